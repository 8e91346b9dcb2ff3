"""The interface of every model. A model holds its settings and its mathematics, nothing else."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from lgfr.features.base import Batch, Feature
from lgfr.settings import Settings

Weights = dict[str, np.ndarray]
SAMPLE_ROWS = 16_384  # what `adapt` gets


@dataclass(frozen=True)
class TrainingData:
    """What a model may know of the training split when it is built."""

    features: dict[str, Any]
    mean: float
    scale: tuple[float, float]

    @property
    def users(self) -> int:
        """Rows of a user table. Row 0 stands for every unknown user."""
        return len(self.features["user"].index)

    @property
    def items(self) -> int:
        return len(self.features["item"].index)


class Model(ABC):
    settings_groups: ClassVar[tuple[type[Settings], ...]] = ()
    packages: ClassVar[tuple[str, ...]] = ()  # what `predict` needs in order to serve

    def __init__(self, values: dict[str, Any], data: TrainingData) -> None:
        self.values, self.data = values, data

    @classmethod
    def features(cls, values: dict[str, Any]) -> list[Feature]:
        """What the model reads besides the user's and the item's number."""
        return []

    @abstractmethod
    def predict(self, batch: Batch) -> np.ndarray:
        """Ratings, not yet clipped to the scale."""

    def adapt(self, sample: Batch) -> None:  # noqa: B027 - most models need none
        """Take any statistics from a sample of training rows, before fitting."""

    def scores(self, users: np.ndarray) -> np.ndarray:
        """A new matrix, by which each user's row ranks all items. Override it to be faster."""
        items = np.arange(self.data.items, dtype=np.int32)
        rows = [self.predict({"user": np.full_like(items, user), "item": items}) for user in users]
        return np.array(rows, np.float32)

    def score_parts(self, user: int, item: int) -> dict[str, float]:
        """Named parts that add up to the pair's entry of `scores`."""
        return {"score": float(self.scores(np.array([user]))[0, item])}

    def with_reviews(self, reviews: Batch, data: TrainingData) -> Self:
        """For a model that reads profiles: a copy whose profiles also hold these reviews."""
        raise NotImplementedError

    @abstractmethod
    def get_weights(self) -> Weights: ...

    @abstractmethod
    def set_weights(self, weights: Weights) -> None: ...


class SingleMachineModel(Model):
    """A model that is fitted on all training rows at once, in the driver's memory."""

    most_rows: ClassVar[int]
    weights: Weights

    def condense(self, rows: Batch) -> Batch:
        """What `fit` needs of some training rows, so that wide features are never all in memory."""
        return rows

    @abstractmethod
    def fit(self, train: Batch) -> Weights: ...

    def get_weights(self) -> Weights:
        return self.weights

    def set_weights(self, weights: Weights) -> None:
        self.weights = weights
