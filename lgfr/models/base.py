"""The interface of every model. A model holds its settings and its mathematics, nothing else."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from lgfr.features.base import Batch, Feature
from lgfr.settings import Settings

Weights = dict[str, np.ndarray]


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

    @abstractmethod
    def get_weights(self) -> Weights: ...

    @abstractmethod
    def set_weights(self, weights: Weights) -> None: ...


class SingleMachineModel(Model):
    """A model that is fitted on all training rows at once, in the driver's memory."""

    most_rows: ClassVar[int]
    weights: Weights

    @abstractmethod
    def fit(self, train: Batch) -> Weights: ...

    def get_weights(self) -> Weights:
        return self.weights

    def set_weights(self, weights: Weights) -> None:
        self.weights = weights
