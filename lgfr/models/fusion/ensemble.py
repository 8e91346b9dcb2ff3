from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from scipy.optimize import nnls

from lgfr.errors import LgfrError
from lgfr.features.base import Batch
from lgfr.models import registry
from lgfr.models.base import (
    Clue,
    Evidence,
    Model,
    SingleMachineModel,
    TrainingData,
    Weights,
    pair,
    prefixed,
    within,
)
from lgfr.models.blocks.algebra import shares
from lgfr.models.blueprint import Blueprint
from lgfr.settings import Settings, about

_RESAMPLES, _SMALLEST_SHARE = 40, 0.02


class EnsembleSettings(Settings):
    members: Annotated[
        tuple[str, ...], about("registered models, or models to train now", min_length=1)
    ] = ("bias", "pmf", "neumf", "hft", "rblt")


class Member(NamedTuple):
    label: str
    origin: str  # names the training that made it
    blueprint: Blueprint
    weights: Weights


class Ensemble(SingleMachineModel):
    """rating = a weighted mean of its members' ratings, with weights fitted on validation rows.

    The weights are the mean of non-negative least-squares fits on resampled rows, which is steadier
    than one fit. Each member treats unknown ids in its own way.
    """

    settings_groups = (EnsembleSettings,)
    fitted_on = "validation"

    @staticmethod
    def of(members: list[Member]) -> tuple[list[dict[str, Any]], list[Any], Weights]:
        """Its `blended` setting, its features and its first weights: all the members' own."""
        features: dict[tuple[type, str], Any] = {}
        blended, weights = [], Weights()
        for number, (label, origin, blueprint, own) in enumerate(members):
            if blueprint.name == registry.ENSEMBLE:
                raise LgfrError(f"{label} is an ensemble itself. Give --members its members.")
            names = {}
            for feature in blueprint.features:
                name = feature.name if feature in blueprint.ids else f"{feature.name}_{number}"
                renamed = msgspec.structs.replace(feature, name=name)
                names[feature.name] = features.setdefault(
                    (type(feature), feature.key), renamed
                ).name
            about_it = {"model": blueprint.name, "values": blueprint.values, "features": names}
            blended.append(about_it | {"label": label, "origin": origin})
            weights |= prefixed(f"{number}/", own)
        return blended, list(features.values()), weights

    def __init__(self, values: dict[str, Any], data: TrainingData) -> None:
        super().__init__(values, data)
        self._built: dict[int, Model] = {}

    def condense(self, rows: Batch) -> Batch:
        numbers = range(len(self.values["blended"]))
        ratings = np.column_stack([self._predict(number, rows) for number in numbers])
        return {"errors": ratings - rows["rating"][:, None]}

    def fit(self, train: Batch) -> Weights:
        errors, random = train["errors"], np.random.default_rng(0)
        rows = min(len(errors), 50_000)
        fits = [_blend(errors[random.integers(len(errors), size=rows)]) for _ in range(_RESAMPLES)]
        blend = np.mean(fits, axis=0)
        blend = shares(blend * (blend >= min(_SMALLEST_SHARE, blend.max())))
        used = tuple(f"{number}/" for number in np.flatnonzero(blend))
        return {n: w for n, w in self.weights.items() if n.startswith(used)} | {"blend": blend}

    @property
    def blend(self) -> dict[int, float]:
        return {n: share for n, share in enumerate(self.weights["blend"].tolist()) if share}

    def predict(self, batch: Batch) -> np.ndarray:
        return np.sum([share * self._predict(n, batch) for n, share in self.blend.items()], axis=0)

    def ratings(self, users: np.ndarray) -> np.ndarray:
        total = np.zeros((len(users), self.data.items), np.float32)
        for number, share in self.blend.items():
            total += share * np.clip(self._member(number).ratings(users), *self.data.scale)
        return total

    def score_parts(self, user: int, item: int) -> dict[str, float]:
        rows, members = pair(user, item), self.values["blended"]
        return {members[n]["label"]: s * self._predict(n, rows)[0] for n, s in self.blend.items()}

    def evidence(self, user: int, item: int) -> Evidence:
        members = self.values["blended"]
        return {"Members, by weight": [Clue(s, members[n]["label"]) for n, s in self.blend.items()]}

    def _predict(self, number: int, batch: Batch) -> np.ndarray:
        names = self.values["blended"][number]["features"]
        own = {name: batch[ours] for name, ours in names.items() if ours in batch}
        return np.clip(self._member(number).predict(own), *self.data.scale)

    def _member(self, number: int) -> Model:
        if number not in self._built:
            member = self.values["blended"][number]
            features = {name: self.data.features[ours] for name, ours in member["features"].items()}
            model = registry.find(member["model"]).load()
            self._built[number] = model(member["values"], replace(self.data, features=features))
            self._built[number].set_weights(within(f"{number}/", self.weights))
        return self._built[number]


def _blend(errors: np.ndarray) -> np.ndarray:
    """The shares, which add up to 1, with the least squared error."""
    count, scaled = errors.shape[1], errors / (np.linalg.norm(errors, axis=0).min() + 1e-9)
    factor = np.linalg.qr(scaled, mode="r")
    # Any pull towards a sum of 1 gives the best shares up to a factor.
    rows = np.vstack([factor, np.ones(count)])
    return shares(nnls(rows, np.append(np.zeros(len(factor)), 1), maxiter=100 * count)[0])
