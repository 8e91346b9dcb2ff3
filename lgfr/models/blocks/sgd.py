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
        weights, rows = self.weights, self.rows
        absent = np.zeros((0, weights["user"].shape[1]), np.float32)
        optional = [gains, *(shifts or (None, None)), weights.get("implicit")]
        _epoch(
            self.random.permutation(len(weights["user"])),
            *rows,
            targets.astype(np.float32, copy=False),
            *(weights[name] for name in ("user_bias", "item_bias", "user", "item")),
            *(absent if part is None else np.asarray(part, np.float32, "C") for part in optional),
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
    gains: np.ndarray,
    user_shifts: np.ndarray,
    item_shifts: np.ndarray,
    implicit: np.ndarray,
    rate: float,
    penalty: float,
) -> None:
    size = user_vectors.shape[1]
    ones, zeros = np.ones(size, np.float32), np.zeros(size, np.float32)
    summed, moved = np.zeros(size, np.float32), np.zeros(size, np.float32)
    keep = np.float32(1) - rate * penalty
    for user in order:
        start, end, p = bounds[user], bounds[user + 1], user_vectors[user]
        root = np.float32(np.sqrt(max(end - start, 1)))
        if len(implicit):
            summed[:] = 0
            for n in range(start, end):
                for f in range(size):
                    summed[f] += implicit[items[n], f] / root
        for f in range(size):
            moved[f] = user_shifts[user, f] if len(user_shifts) else summed[f]
        for n in range(start, end):
            item, q = items[n], item_vectors[items[n]]
            gain = gains[places[n]] if len(gains) else ones
            shift = item_shifts[item] if len(item_shifts) else zeros
            error = targets[places[n]] - user_bias[user] - item_bias[item]
            for f in range(size):
                error -= gain[f] * (p[f] + moved[f]) * (q[f] + shift[f])
            step = rate * error
            user_bias[user] = keep * user_bias[user] + step
            item_bias[item] = keep * item_bias[item] + step
            if len(implicit):
                # All the user's implicit rows take the same step, so only their sum takes it now.
                for f in range(size):
                    along_p, along_q = step * q[f], step * (p[f] + moved[f])
                    p[f], q[f] = keep * p[f] + along_p, keep * q[f] + along_q
                    moved[f] = keep * moved[f] + along_p
            else:
                for f in range(size):
                    along_p = step * gain[f] * (q[f] + shift[f])
                    along_q = step * gain[f] * (p[f] + moved[f])
                    p[f], q[f] = keep * p[f] + along_p, keep * q[f] + along_q
        if len(implicit):
            kept = np.float32(keep ** (end - start))
            for n in range(start, end):
                for f in range(size):
                    row = implicit[items[n]]
                    row[f] = kept * row[f] + (moved[f] - kept * summed[f]) / root
