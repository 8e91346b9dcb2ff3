"""A worker's batches, streamed through Petastorm."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from upath import UPath

from lgfr.features.base import Batch
from lgfr.models.blueprint import batch_of
from lgfr.training.examples import Examples, Part
from lgfr.training.row_groups import row_groups

_ROW_GROUPS_MIXED = 4
_SCORING_ROWS = 512
Columns = dict[str, np.ndarray]


class Shard:
    """The share of the examples that one of `size` workers reads."""

    def __init__(self, examples: Examples, features: list[Any], rank: int, size: int) -> None:
        self.examples, self.features, self.rank, self.size = examples, features, rank, size

    def training(self, batch_size: int, seed: int, epoch: int) -> tuple[int, Iterator[Batch]]:
        """The number of steps and their batches.

        Every row is used once. All workers take the same number of steps, or Horovod would wait
        for ever: one with fewer rows takes smaller batches, empty ones if need be.
        """
        owners = np.random.default_rng([seed, epoch]).permutation(self.examples.parts_per_split)
        shares = self._deal("train", owners % self.size)
        rows = [sum(part.rows for part in share) for share in shares]
        steps = math.ceil(max(rows) / batch_size)
        sizes = np.diff(np.arange(steps + 1) * rows[self.rank] // steps)
        random = np.random.default_rng([seed, epoch, self.rank + 1])
        return steps, self._batches(shares[self.rank], sizes.tolist(), random)

    def scoring(self, split: str) -> Iterator[Batch]:
        share = self._deal(split, np.arange(self.examples.parts_per_split) % self.size)[self.rank]
        full, rest = divmod(sum(part.rows for part in share), _SCORING_ROWS)
        return self._batches(share, [_SCORING_ROWS] * full + [rest], None)

    def _deal(self, split: str, owners: np.ndarray) -> list[list[Part]]:
        parts = self.examples.of(split)
        return [[p for p in parts if owners[p.number] == rank] for rank in range(self.size)]

    def _batches(
        self, parts: list[Part], sizes: list[int], random: np.random.Generator | None
    ) -> Iterator[Batch]:
        seed = None if random is None else int(random.integers(1, 2**31))
        files = [part.name for part in parts]
        groups = row_groups(UPath(self.examples.folder), files, seed, _ROW_GROUPS_MIXED)
        held: Columns = {feature.name: np.zeros(0, np.int32) for feature in self.features}
        held["rating"] = np.zeros(0, np.float32)
        for size in sizes:
            while len(held["rating"]) < size:
                fresh = [next(groups), *islice(groups, _ROW_GROUPS_MIXED - 1)]
                held = {name: np.concatenate([g[name] for g in [held, *fresh]]) for name in held}
                if random is not None:
                    order = _even_shuffle(held, max(sizes), random)
                    held = {name: column[order] for name, column in held.items()}
            yield batch_of(self.features, {name: column[:size] for name, column in held.items()})
            held = {name: column[size:] for name, column in held.items()}


def _even_shuffle(rows: Columns, batch_size: int, random: np.random.Generator) -> np.ndarray:
    """A random order in which every batch has its share of short and of long reviews.

    Steps then take equally long on all workers, and none waits for one that drew long texts.
    """
    order = random.permutation(len(rows["rating"]))
    texts = [column for column in rows.values() if column.dtype == object]
    if texts:
        lengths = sum(np.fromiter(map(len, column), int, len(column)) for column in texts)
        whole = order[: len(order) // batch_size * batch_size]
        strata = whole[np.argsort(np.take(lengths, whole), kind="stable")].reshape(batch_size, -1)
        whole[:] = random.permuted(strata, axis=1).T.ravel()
    return order
