"""The bases of models that give each user and item a bias and a vector."""

from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np

from lgfr.features.base import Batch
from lgfr.features.index import UNKNOWN
from lgfr.models.base import SingleMachineModel, TrainingData, Weights, pair
from lgfr.models.blocks.algebra import means_by, with_rows
from lgfr.models.blocks.sgd import dots


class BiasedModel(SingleMachineModel):
    """rating = mean + b_u + b_i + affinity(u, i).

    It is fitted in the units of a 1-5 scale, so that one set of defaults suits every scale.
    """

    packages: ClassVar[tuple[str, ...]] = ("numba",)
    most_rows: ClassVar[int | None] = 50_000_000

    @abstractmethod
    def affinity(self, users: np.ndarray, items: np.ndarray) -> np.ndarray: ...

    @property
    def unit(self) -> float:
        return (self.data.scale[1] - self.data.scale[0]) / 4

    @property
    def origin(self) -> float:
        """The rating that a target of 0 stands for: the mean, or else one unit below the scale."""
        return self.data.mean if self.is_centred else self.data.scale[0] - self.unit

    @property
    def is_centred(self) -> bool:
        return getattr(self.settings, "center", True)

    def targets(self, rows: Batch) -> np.ndarray:
        return ((rows["rating"] - self.origin) / self.unit).astype(np.float32)

    def start(self, factors: int, spread: float = 0.1) -> Weights:
        """Zero biases and random vectors. An unknown id's row is zero."""
        random, weights = np.random.default_rng(self.data.seed), {}
        for party, size in zip(("user", "item"), self.data.shape, strict=True):
            weights[party] = spread * random.standard_normal((size, factors), np.float32)
            weights[party][UNKNOWN] = 0
            weights[f"{party}_bias"] = np.zeros(size, np.float32)
        return weights

    def predict(self, batch: Batch) -> np.ndarray:
        users, items = batch["user"], batch["item"]
        biases = self.weights["user_bias"][users] + self.weights["item_bias"][items]
        return self.origin + self.unit * (biases + self.affinity(users, items))

    def score_parts(self, user: int, item: int) -> dict[str, float]:
        parts = {
            "user bias": self.weights["user_bias"][user],
            "item bias": self.weights["item_bias"][item],
            "affinity": self.affinity(*pair(user, item).values())[0],
        }
        return {"base": self.origin} | {n: self.unit * float(v) for n, v in parts.items() if v}


class FactorModel(BiasedModel):
    """The affinity is p_u . q_i."""

    def affinity(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return dots(self.weights["user"], self.weights["item"], users, items)

    def ratings(self, users: np.ndarray) -> np.ndarray:
        ratings = self.unit * self.weights["user"][users] @ self.weights["item"].T
        ratings += self.origin + self.unit * self.weights["user_bias"][users, None]
        ratings += self.unit * self.weights["item_bias"]
        return ratings

    def grown(self, data: TrainingData) -> Self:
        """A copy with zero rows for the users and items that `data` adds."""
        grown, weights = type(self)(self.values, data), dict(self.weights)
        for party, size in zip(("user", "item"), data.shape, strict=True):
            weights |= {n: with_rows(weights[n], size) for n in weights if n.startswith(party)}
        grown.set_weights(weights)
        return grown


class NonNegativeModel(FactorModel):
    """No vector is negative, so the ratings are not centred and an unknown id gets a mean."""

    is_centred = False

    def start(self, factors: int, spread: float = 0.1) -> Weights:
        """Vectors whose products are near the mean rating."""
        weights = super().start(factors, spread)
        size = np.sqrt((self.data.mean - self.origin) / self.unit / factors, dtype=np.float32)
        return weights | {party: size * np.exp(weights[party]) for party in ("user", "item")}

    def predict(self, batch: Batch) -> np.ndarray:
        known = (batch["user"] != UNKNOWN) & (batch["item"] != UNKNOWN)
        means = mean_rating(self.weights, batch["user"], batch["item"])
        return np.where(known, super().predict(batch), means)

    def ratings(self, users: np.ndarray) -> np.ndarray:
        ratings = super().ratings(users)
        ratings[:, UNKNOWN] = self.weights["user_mean"][users]
        ratings[users == UNKNOWN] = self.weights["item_mean"]
        return ratings


def fit_means(rows: Batch, shape: tuple[int, int]) -> Weights:
    """Each user's and item's mean rating. An unknown one has that of all ratings."""
    mean = rows["rating"].mean(dtype=float)
    return {
        f"{party}_mean": means_by(rows[party], rows["rating"], size, mean).astype(np.float32)
        for party, size in zip(("user", "item"), shape, strict=True)
    }


def mean_rating(weights: Weights, users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The user's mean, else the item's, else that of all ratings."""
    return np.where(users != UNKNOWN, weights["user_mean"][users], weights["item_mean"][items])
