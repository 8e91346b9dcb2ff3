"""The largest scores of each row, without sorting the rows."""

import numpy as np

_SCORES_AT_ONCE = 1 << 24
_FEWEST_GROUPS = 256


def rows_at_once(columns: int) -> int:
    """How many rows make a block of scores that is large enough to multiply quickly."""
    return max(1, min(2048, _SCORES_AT_ONCE // columns))


def top_n(scores: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(row, column, rank from 0) of each row's best n, in order. The lower column wins a tie.

    A score of minus infinity is never chosen. The n-th largest among the maxima of groups of
    columns is a floor for the n-th largest score, and only a few scores reach that floor.
    """
    width = scores.shape[1]
    floors = np.full(len(scores), np.finfo(scores.dtype).min)
    if (groups := min(width, max(_FEWEST_GROUPS, 8 * n))) >= n:
        grouped = scores[:, : width // groups * groups].reshape(
            len(scores), width // groups, groups
        )
        floors = np.maximum(floors, np.partition(grouped.max(axis=1), -n, axis=1)[:, -n])
    rows, columns = np.divmod(np.flatnonzero(scores >= floors[:, None]), width)
    order = np.lexsort((-scores[rows, columns], rows))
    rows, columns = rows[order], columns[order]
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    return rows[ranks < n], columns[ranks < n], ranks[ranks < n]
