"""Lists of unequal length, laid end to end."""

from typing import NamedTuple

import numpy as np


class Grouped(NamedTuple):
    """Rows in the order of their owners. An owner's lie from `bounds[owner]` to the next bound."""

    bounds: np.ndarray
    others: np.ndarray  # each row's other party
    places: np.ndarray  # where each row stood before

    @classmethod
    def of(cls, owners: np.ndarray, others: np.ndarray, size: int) -> Grouped:
        """An owner's rows keep their order."""
        # With its place in the low bits no two keys are equal, so the quickest sort is stable.
        places = np.sort(owners.astype(np.int64) << 32 | np.arange(len(owners))) & 0xFFFFFFFF
        bounds = bounds_of(np.bincount(owners, minlength=size))
        return cls(bounds, others[places].astype(np.int32), places)

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.bounds)


def bounds_of(lengths: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(lengths, dtype=np.int64))


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`lengths[n]` consecutive numbers from each `starts[n]`."""
    bounds = bounds_of(lengths)
    return np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], lengths)


def padded(values: np.ndarray, lengths: np.ndarray, width: int) -> np.ndarray:
    """A row per list, filled up with zeros."""
    rows = np.zeros((len(lengths), width), values.dtype)
    rows[np.arange(width) < lengths[:, None]] = values
    return rows
