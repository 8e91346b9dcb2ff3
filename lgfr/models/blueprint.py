"""All that it takes to build a model in another process, and a trained model as a folder."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from upath import UPath

from lgfr.errors import LgfrError
from lgfr.features.base import Batch, Feature, load_arrays, save_arrays
from lgfr.features.index import ID_FEATURES, Ids
from lgfr.features.vectors import Vectors
from lgfr.features.vocabulary import Words
from lgfr.models import registry
from lgfr.models.base import Model, TrainingData, Weights
from lgfr.workspace import Snapshot, Workspace

MODEL_FORMAT = 1
AnyFeature = Ids | Words | Vectors


class Blueprint(msgspec.Struct, frozen=True):
    name: str
    values: dict[str, Any]
    features: list[AnyFeature]
    snapshot: str
    mean: float
    scale: tuple[float, float]
    with_title: bool = False
    format: int = MODEL_FORMAT

    @property
    def ids(self) -> list[Any]:
        return [feature for feature in self.features if isinstance(feature, Ids)]

    @property
    def scoring_features(self) -> list[Any]:
        """What `predict` gets. A model that may not read the review is never shown it."""
        may_read = registry.find(self.name).reads == "review"
        return [feature for feature in self.features if may_read or not feature.reads_text]

    def training_data(self) -> TrainingData:
        return TrainingData({f.name: f for f in self.features}, self.mean, self.scale)

    def build(self, weights: Weights | None = None) -> Model:
        model = registry.find(self.name).load()(self.values, self.training_data())
        if weights is not None:
            model.set_weights(weights)
        return model

    def packages(self) -> set[str]:
        parts = [registry.find(self.name).load(), *self.features]
        return {package for part in parts for package in part.packages}

    def save(self, folder: UPath, weights: Weights) -> None:
        """Write a folder that holds or pins all that `load` needs."""
        features = [feature.copied_to(folder / feature.name) for feature in self.features]
        features = [feature.moved_to(UPath(feature.name)) for feature in features]
        description = msgspec.json.encode(msgspec.structs.replace(self, features=features))
        (folder / "model.json").write_bytes(msgspec.json.format(description))
        save_arrays(folder / "weights.npz", weights)

    @staticmethod
    def load(folder: UPath) -> Blueprint:
        description = msgspec.json.decode((folder / "model.json").read_bytes())
        if description["format"] > MODEL_FORMAT:
            raise LgfrError(f"This model has format {description['format']}. Upgrade lgfr.")
        saved = msgspec.convert(description, Blueprint)
        features = [feature.moved_to(folder / feature.name) for feature in saved.features]
        return msgspec.structs.replace(saved, features=features)


def load_weights(folder: UPath) -> Weights:
    return load_arrays(folder / "weights.npz")


def settings_of(name: str, values: dict[str, Any]) -> dict[str, Any]:
    """The model's own settings out of `values`, checked, with the defaults filled in."""
    groups = registry.find(name).load().settings_groups
    return {key: value for group in groups for key, value in group.of(values).as_dict().items()}


def features_of(
    name: str, values: dict[str, Any], workspace: Workspace, snapshot: Snapshot
) -> list[Any]:
    features = [*registry.find(name).load().features(values), *ID_FEATURES]
    return [feature.located(workspace, snapshot) for feature in features]


def columns_of(features: list[Any], rows: pa.RecordBatch) -> dict[str, pa.Array]:
    return {feature.name: feature.column(rows) for feature in features}


def batch_of(features: Sequence[Feature], columns: dict[str, np.ndarray]) -> Batch:
    """Stored or freshly computed columns, as a model takes them."""
    return columns | {feature.name: feature.arrays(columns[feature.name]) for feature in features}
