"""Errors with intervals, and paired tests, from resampling users and seeds."""

from typing import NamedTuple

import numpy as np

from lgfr.models.blocks.algebra import sum_by

RESAMPLES = 2000
_WEIGHTS_AT_ONCE = 1 << 24


class Score(NamedTuple):
    """Means over seeds. `resampled` has the RMSE of each resample, the same for all entrants."""

    rmse: float
    mae: float
    rmse_interval: list[float]
    mae_interval: list[float]
    resampled: np.ndarray

    def p_value(self, other: Score) -> float:
        """Two-sided: how often resampling reverses which of the two is better."""
        gaps = self.resampled - other.resampled
        reversals = min((gaps <= 0).sum(), (gaps >= 0).sum())
        return min(1.0, float(2 * (reversals + 1) / (len(gaps) + 1)))


def scores(errors: list[np.ndarray], users: np.ndarray) -> list[Score]:
    """`errors` has an array of (seeds, rows) per entrant.

    A user's reviews are not independent of each other, so whole users are drawn.
    """
    random, (_, users) = np.random.default_rng(0), np.unique(users, return_inverse=True)
    count = int(users.max()) + 1
    columns = [np.bincount(users)[:, None]]
    columns += [sum_by(users, np.vstack([e**2, np.abs(e)]).T, count) for e in errors]
    by_user, totals = np.hstack(columns, dtype=np.float32), []
    step = max(1, _WEIGHTS_AT_ONCE // count)
    for start in range(0, RESAMPLES, step):
        draws = (random.integers(count, size=count) for _ in range(min(step, RESAMPLES - start)))
        times = np.array([np.bincount(drawn, minlength=count) for drawn in draws], np.float32)
        totals.append(times @ by_user)
    rows, *sums = np.split(np.vstack(totals), np.cumsum([c.shape[1] for c in columns])[:-1], 1)
    results = []
    for own, summed in zip(errors, sums, strict=True):
        squared, absolute = np.split(summed / rows, 2, axis=1)
        seeds = np.random.default_rng(1).integers(len(own), size=squared.shape)
        drawn = [np.take_along_axis(e, seeds, 1).mean(axis=1) for e in (np.sqrt(squared), absolute)]
        intervals = (np.quantile(figures, [0.025, 0.975]).tolist() for figures in drawn)
        results.append(Score(rmse(own), mae(own), next(intervals), next(intervals), drawn[0]))
    return results


def rmse(errors: np.ndarray) -> float:
    """The mean over seeds of each one's RMSE."""
    return float(np.sqrt(np.mean(errors**2, axis=1, dtype=float)).mean())


def mae(errors: np.ndarray) -> float:
    return float(np.abs(errors).mean(dtype=float))
