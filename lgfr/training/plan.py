"""One model with its settings, on the current snapshot: all that comes before registering."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
from upath import UPath

from lgfr.errors import LgfrError
from lgfr.intervals import IntervalSettings, calibrate
from lgfr.models import registry
from lgfr.models.base import SingleMachineModel, Weights
from lgfr.models.blueprint import Blueprint, features_of, settings_of
from lgfr.models.fusion.ensemble import Ensemble, Member
from lgfr.settings import ModelChoice, WorkerSettings, fingerprint
from lgfr.training.export import export
from lgfr.training.fitting import fit_here, fit_network, predictions
from lgfr.training.job import Job, Metrics
from lgfr.training.tracking import Tracker
from lgfr.workspace import HELD_OUT, Workspace

Start = Callable[[Job], None]


class Fitted(NamedTuple):
    blueprint: Blueprint
    weights: Weights
    metrics: Metrics
    seconds: float


class Plan:
    def __init__(
        self,
        workspace: Workspace,
        values: dict[str, Any],
        members: list[Member] | None = None,
        holds_out: bool = True,
    ) -> None:
        """An ensemble needs its `members`."""
        self.model, settings = ModelChoice.of(values).model, WorkerSettings.of(values)
        self.values, self.seed = settings_of(self.model, values), settings.seed
        self.workspace, self.snapshot = (
            workspace,
            replace(workspace.snapshot(), holds_out=holds_out),
        )
        self.features = features_of(self.model, self.values, workspace, self.snapshot)
        self.is_network = not issubclass(registry.find(self.model).load(), SingleMachineModel)
        self.workers = (settings.workers or 1) if self.is_network else 1
        self.given: Weights | None = None
        if members:
            self.values["blended"], features, self.given = Ensemble.of(members)
            self.features = [feature.located(workspace, self.snapshot) for feature in features]
        parts = [self.snapshot.key, self.model, self.values, [f.key for f in self.features]]
        self.key = fingerprint(parts, self.seed, self.workers)

    def prepare(self, folder: UPath) -> Job:
        """Make sure of the features, and export the examples."""
        for feature in self.features:
            feature.require(self.workspace, self.snapshot)
        made = self.snapshot.preprocessing()
        scale, with_title = tuple(made["summary"]["rating_scale"]), made["settings"]["with_title"]
        blueprint = Blueprint(
            self.model, self.values, self.features, self.snapshot.id, 0, scale, with_title
        )
        exported = blueprint.row_features if self.given is None else blueprint.scoring_features
        examples = export(self.workspace, self.snapshot, exported, self.workers)
        if self.snapshot.holds_out and not all(map(examples.rows, HELD_OUT)):
            raise LgfrError(
                "No user has the three reviews that training, validation and test need. "
                "Preprocess more reviews, or lower --min-words."
            )
        blueprint = msgspec.structs.replace(blueprint, mean=examples.mean(), seed=self.seed)
        return Job(str(folder), blueprint, examples, self.seed, self.workers)

    def fit(
        self, job: Job, start_workers: Start, tracker: Tracker, run_id: str, quiet: bool = False
    ) -> Fitted:
        began, blueprint = time.monotonic(), job.blueprint
        if self.is_network:
            weights, metrics = fit_network(job, start_workers, tracker, run_id, quiet)
        else:
            weights, metrics = fit_here(blueprint, job.examples, self.given)
        if (level := IntervalSettings.of(self.values).interval) and job.examples.held_out:
            scored = predictions(blueprint.build(weights), blueprint, job.examples, "validation")
            blueprint = msgspec.structs.replace(blueprint, interval=calibrate(*scored, level))
        seconds = time.monotonic() - began
        tracker.log(run_id, {"training_seconds": seconds})
        tracker.log_errors(run_id, metrics)
        return Fitted(blueprint, weights, metrics, seconds)

    def params(self) -> dict[str, Any]:
        """What the MLflow run records."""
        params = {name: value for name, value in self.values.items() if name != "blended"} | {
            "model": self.model,
            "seed": self.seed,
            "workers": self.workers,
            "refit": not self.snapshot.holds_out,
            "snapshot": self.snapshot.id,
            "reviews_version": self.snapshot.version,
            "features_version": self.workspace.features.version(),
        }
        params |= (self.snapshot.table.record(self.snapshot.version) or {}).get("settings", {})
        params |= {f"{feature.name}_feature": feature.key for feature in self.features}
        if self.is_network:
            params |= {
                "global_batch_size": self.workers * self.values["batch_size"],
                "rate_scaling": 1,
            }
        return params
