"""Stochastic gradient descent on biases and factors."""

import numpy as np

from lgfr.features.base import Batch
from lgfr.kernels import kernel
from lgfr.models.base import Weights
from lgfr.models.settings import Factors, Penalty, Rate, Sweeps
from lgfr.ragged import Grouped
from lgfr.settings import Settings


class StepSettings(Settings):
    regularization: Penalty = 0.1
    learning_rate: Rate = 0.005
    sweeps: Sweeps = 30


class DescentSettings(StepSettings):
    factors: Factors = 20


class Descent:
    """Fits target = b_u + b_i + sum_f gain_f (p_u + shift_u)_f (q_i + shift_i)_f, in place.

    Each rating also pays for the squares of its parameters. With an `implicit` table
    among the weights, a user's shift is the sum of their items' rows over the root of their count.
    """

    def __init__(self, train: Batch, weights: Weights, settings: StepSettings, seed: int) -> None:
        self.weights, self.random = weights, np.random.default_rng(seed)
        self.rate, self.penalty = map(np.float32, (settings.learning_rate, settings.regularization))
        self.rows = Grouped.of(train["user"], train["item"], len(weights["user"]))

    def epoch(
        self,
        targets: np.ndarray,
        gains: np.ndarray | None = None,
        shifts: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        """Users take turns in a random order. `gains` has a row per rating."""
        weights = self.weights
        optional = [gains, *(shifts or (None, None)), weights.get("implicit")]
        _epoch(
            self.random.permutation(len(weights["user"])),
            *self.rows,
            targets.astype(np.float32, copy=False),
            *(weights[name] for name in ("user_bias", "item_bias", "user", "item")),
            *(None if part is None else np.asarray(part, np.float32, "C") for part in optional),
            self.rate,
            self.penalty,
        )


def surprises(weights: Weights, train: Batch, targets: np.ndarray) -> np.ndarray:
    """What the biases leave of the targets."""
    return targets - weights["user_bias"][train["user"]] - weights["item_bias"][train["item"]]


def gain_step(errors: np.ndarray, slopes: np.ndarray) -> float:
    """A damped Gauss-Newton step for one number that all ratings share."""
    return 0.5 * float(errors @ slopes) / (float(slopes @ slopes) + 1)


def dots(left: np.ndarray, right: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """left[rows[n]] . right[columns[n]] for each n."""
    tables = (np.ascontiguousarray(table, np.float32) for table in (left, right))
    return _dots(*tables, np.array(rows, np.int32), np.array(columns, np.int32))


@kernel
def _dots(left: np.ndarray, right: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    products = np.empty(len(rows), np.float32)
    for n in range(len(rows)):
        product = np.float32(0)
        for f in range(left.shape[1]):
            product += left[rows[n], f] * right[columns[n], f]
        products[n] = product
    return products


@kernel
def _epoch(
    order: np.ndarray,
    bounds: np.ndarray,
    items: np.ndarray,
    places: np.ndarray,
    targets: np.ndarray,
    user_bias: np.ndarray,
    item_bias: np.ndarray,
    user_vectors: np.ndarray,
    item_vectors: np.ndarray,
    gains: np.ndarray | None,
    user_shifts: np.ndarray | None,
    item_shifts: np.ndarray | None,
    implicit: np.ndarray | None,
    rate: float,
    penalty: float,
) -> None:
    """Numba compiles this anew for each set of tables that are None, without their terms."""
    size, keep = user_vectors.shape[1], np.float32(1) - rate * penalty
    summed, moved = np.zeros(size, np.float32), np.zeros(size, np.float32)
    for user in order:
        start, end = bounds[user], bounds[user + 1]
        root = np.float32(np.sqrt(max(end - start, 1)))
        if implicit is not None:
            summed[:] = 0
            for n in range(start, end):
                for f in range(size):
                    summed[f] += implicit[items[n], f] / root
            moved[:] = summed
        for n in range(start, end):
            item, place = items[n], places[n]
            error = targets[place] - user_bias[user] - item_bias[item]
            for f in range(size):
                p = user_vectors[user, f] + _entry(user_shifts, user, f, 0)
                p = p if implicit is None else p + moved[f]
                q = item_vectors[item, f] + _entry(item_shifts, item, f, 0)
                error -= _entry(gains, place, f, 1) * p * q
            step = rate * error
            user_bias[user] = keep * user_bias[user] + step
            item_bias[item] = keep * item_bias[item] + step
            for f in range(size):
                p, q = user_vectors[user, f], item_vectors[item, f]
                scale = step * _entry(gains, place, f, 1)
                along_p = scale * (q + _entry(item_shifts, item, f, 0))
                along_q = scale * (p + _entry(user_shifts, user, f, 0))
                if implicit is not None:
                    # All the user's implicit rows take the same step; only their sum takes it now.
                    along_q += scale * moved[f]
                    moved[f] = keep * moved[f] + along_p
                user_vectors[user, f] = keep * p + along_p
                item_vectors[item, f] = keep * q + along_q
        if implicit is not None:
            kept = np.float32(keep ** (end - start))
            for f in range(size):
                moved[f] = (moved[f] - kept * summed[f]) / root
            for n in range(start, end):
                for f in range(size):
                    implicit[items[n], f] = kept * implicit[items[n], f] + moved[f]


@kernel
def _entry(table: np.ndarray | None, row: int, column: int, absent: int) -> np.float32:
    return np.float32(absent) if table is None else table[row, column]
