"""The interface of every model. A model holds its settings and its mathematics, nothing else."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from lgfr.features.base import Batch, Feature
from lgfr.features.index import UNKNOWN
from lgfr.settings import Settings

Weights = dict[str, np.ndarray]
Shape = tuple[int, int]  # rows of a user table and of an item table
SAMPLE_ROWS = 16_384  # what `adapt` gets
PAIRS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class TrainingData:
    """What a model may know of the training split when it is built."""

    features: dict[str, Any]
    mean: float
    scale: tuple[float, float]
    seed: int = 0

    @property
    def users(self) -> int:
        """Rows of a user table. Row 0 stands for every unknown user."""
        return len(self.features["user"].index)

    @property
    def items(self) -> int:
        return len(self.features["item"].index)

    @property
    def shape(self) -> Shape:
        return self.users, self.items


class Clue(NamedTuple):
    """Something that bears on a rating: a text, a user, an item, or that user's review of it."""

    amount: float
    text: str = ""
    user: int = UNKNOWN
    item: int = UNKNOWN


Evidence = dict[str, list[Clue]]  # by heading


class Model(ABC):
    settings_groups: ClassVar[tuple[type[Settings], ...]] = ()
    defaults: ClassVar[dict[str, Any]] = {}  # where they differ from a shared group's
    paper: ClassVar[dict[str, Any]] = {}  # the published settings, where ours differ
    packages: ClassVar[tuple[str, ...]] = ()  # what `predict` needs in order to serve
    most_rows: ClassVar[int | None] = None  # of training, if one machine must hold them
    settings: Any  # the first of `settings_groups`

    def __init__(self, values: dict[str, Any], data: TrainingData) -> None:
        self.values, self.data = self.defaults | values, data
        self.settings = self.settings_groups[0].of(self.values)

    @classmethod
    def features(cls, values: dict[str, Any]) -> list[Feature]:
        """What the model reads besides the user's and the item's number."""
        return []

    @abstractmethod
    def predict(self, batch: Batch) -> np.ndarray:
        """Ratings, not yet clipped to the scale."""

    def adapt(self, sample: Batch) -> None:  # noqa: B027 - most models need none
        """Take any statistics from a sample of training rows, before fitting."""

    def ratings(self, users: np.ndarray) -> np.ndarray:
        """A new matrix: each user's rating of every item. Override it to be faster."""
        items = np.arange(self.data.items, dtype=np.int32)
        step, rows = max(1, PAIRS_AT_ONCE // len(items)), [np.zeros(0)]
        for block in (users[start : start + step] for start in range(0, len(users), step)):
            pairs = {"user": block.repeat(len(items)), "item": np.tile(items, len(block))}
            rows.append(self.predict(pairs))
        return np.concatenate(rows, dtype=np.float32).reshape(len(users), len(items))

    def scores(self, users: np.ndarray) -> np.ndarray:
        """A new matrix, by which each user's row ranks all items."""
        return self.ratings(users)

    def score_parts(self, user: int, item: int) -> dict[str, float]:
        """Named parts that add up to the pair's entry of `scores`."""
        rating = float(self.predict(pair(user, item))[0])
        return {"mean": self.data.mean, "this user and item": rating - self.data.mean}

    def evidence(self, user: int, item: int) -> Evidence:
        """The neighbours, topics, aspects or reviews behind a pair's rating."""
        return {}

    def with_reviews(self, reviews: Batch, data: TrainingData) -> Self:
        """For a model that can take more reviews: a copy whose profiles also hold these."""
        raise NotImplementedError

    @classmethod
    def overrides(cls, method: str) -> bool:
        return getattr(cls, method) is not getattr(Model, method)

    @abstractmethod
    def get_weights(self) -> Weights: ...

    @abstractmethod
    def set_weights(self, weights: Weights) -> None: ...


class SingleMachineModel(Model):
    """A model that is fitted on all training rows at once, in the driver's memory."""

    fitted_on: ClassVar[str] = "train"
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


def pair(user: int, item: int) -> Batch:
    return {"user": np.array([user], np.int32), "item": np.array([item], np.int32)}


def within(prefix: str, weights: Weights) -> Weights:
    """The weights of a part, which `prefixed` stored."""
    return {n.removeprefix(prefix): w for n, w in weights.items() if n.startswith(prefix)}


def prefixed(prefix: str, weights: Weights) -> Weights:
    return {prefix + name: array for name, array in weights.items()}
