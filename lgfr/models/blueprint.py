"""All that it takes to build a model in another process, and a trained model as a folder."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from upath import UPath

from lgfr.errors import LgfrError
from lgfr.features.base import Batch, Feature, load_arrays, save_arrays
from lgfr.features.index import ID_FEATURES, Ids
from lgfr.features.opinions import Opinions, TaggedWords
from lgfr.features.profiles import Profiles
from lgfr.features.tagging import Lexicon
from lgfr.features.topics import Topics
from lgfr.features.vectors import Vectors
from lgfr.features.vocabulary import Sentences, Words
from lgfr.intervals import Widths
from lgfr.models import registry
from lgfr.models.base import Model, TrainingData, Weights
from lgfr.settings import PresetSettings
from lgfr.workspace import Snapshot, Workspace

MODEL_FORMAT = 1
AnyFeature = (
    Ids | Words | Vectors | Sentences | Profiles | Topics | Lexicon | Opinions | TaggedWords
)


class Blueprint(msgspec.Struct, frozen=True):
    name: str
    values: dict[str, Any]
    features: list[AnyFeature]
    snapshot: str
    mean: float
    scale: tuple[float, float]
    with_title: bool = False
    format: int = MODEL_FORMAT
    seed: int = 0
    interval: Widths = []

    @property
    def names(self) -> list[str]:
        """Of the model, and of any members."""
        return [self.name, *(member["model"] for member in self.values.get("blended", ()))]

    @property
    def reads(self) -> str:
        """An ensemble reads whatever its members read."""
        return max((registry.find(name).reads for name in self.names), key=registry.READS.index)

    @property
    def row_features(self) -> list[Any]:
        return [feature for feature in self.features if feature.per_row]

    @property
    def ids(self) -> list[Any]:
        return [feature for feature in self.features if isinstance(feature, Ids)]

    @property
    def scoring_features(self) -> list[Any]:
        """What `predict` gets. A model that may not read the review is never shown it."""
        shown = {f.name for f in self.features if registry.find(self.name).reads == "review"}
        for member in self.values.get("blended", ()):
            if registry.find(member["model"]).reads == "review":
                shown.update(member["features"].values())
        return [f for f in self.row_features if f.name in shown or not f.reads_text]

    def training_data(self) -> TrainingData:
        return TrainingData({f.name: f for f in self.features}, self.mean, self.scale, self.seed)

    def build(self, weights: Weights | None = None) -> Model:
        model = registry.find(self.name).load()(self.values, self.training_data())
        if weights is not None:
            model.set_weights(weights)
        return model

    def packages(self) -> set[str]:
        parts = [*(registry.find(name).load() for name in self.names), *self.features]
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
    model = registry.find(name).load()
    published = model.paper if PresetSettings.of(values).preset == "paper" else {}
    values = model.defaults | published | values
    groups = model.settings_groups
    return {key: value for group in groups for key, value in group.of(values).as_dict().items()}


def features_of(
    name: str, values: dict[str, Any], workspace: Workspace, snapshot: Snapshot
) -> list[Any]:
    """Refuses data that the model cannot hold, before any feature is computed for it."""
    model = registry.find(name).load()
    if model.most_rows and (rows := snapshot.training_rows()) > model.most_rows:
        raise LgfrError(
            f"{name} holds its training rows on one machine, at most {model.most_rows:,}, and "
            f"there are {rows:,}. Raise --min-user-reviews, or choose a model without a limit."
        )
    features = [*model.features(values), *ID_FEATURES]
    return [feature.located(workspace, snapshot) for feature in features]


def columns_of(features: list[Any], rows: pa.RecordBatch) -> dict[str, pa.Array]:
    return {feature.name: feature.column(rows) for feature in features}


def batch_of(features: Sequence[Feature], columns: dict[str, np.ndarray]) -> Batch:
    """Stored or freshly computed columns, as a model takes them."""
    return columns | {feature.name: feature.arrays(columns[feature.name]) for feature in features}
