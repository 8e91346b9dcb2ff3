"""Train a model on the current snapshot, track it and register it."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from upath import UPath

from lgfr.console import note
from lgfr.errors import LgfrError
from lgfr.models import registry
from lgfr.models.base import SingleMachineModel
from lgfr.models.blueprint import Blueprint, features_of, settings_of
from lgfr.serving.history import History
from lgfr.serving.pyfunc import package
from lgfr.settings import ModelChoice, RefitSettings, TrainSettings, fingerprint
from lgfr.stages.results import model_result
from lgfr.training.export import export
from lgfr.training.fitting import baseline_errors, fit_here, fit_network
from lgfr.training.job import Job, Metrics
from lgfr.training.launch import launch
from lgfr.training.loop import Trainer
from lgfr.training.team import Team, started_by_horovodrun
from lgfr.training.tracking import Tracker, model_uri
from lgfr.workspace import HELD_OUT, SPLITS, Workspace, remove

Start = Callable[[Job], None]


def train(workspace: Workspace, values: dict[str, Any]) -> dict[str, Any] | None:
    """Under horovodrun, rank 0 leads and trains, and the other ranks only train and return None."""
    if not started_by_horovodrun():
        return _train(workspace, values, launch)
    all_cores, team = os.sched_getaffinity(0), Team.join()
    own_cores = os.sched_getaffinity(0)

    def train_with_team(job: Job) -> None:
        os.sched_setaffinity(0, own_cores)
        team.share(job.folder)
        Trainer(job, team).run()

    if team.rank > 0:
        while folder := team.share(""):
            with suppress(LgfrError):  # rank 0 meets the same error, and reports it
                Trainer(Job.load(folder), team).run()
        return None
    os.sched_setaffinity(0, all_cores)  # for Spark, which prepares the job
    try:
        if TrainSettings.of(values).workers not in (None, team.size):
            raise LgfrError("Under horovodrun, -np sets the number of workers. Drop --workers.")
        result = _train(workspace, values | {"workers": team.size}, train_with_team)
    except LgfrError:
        team.share("")
        raise
    team.share("")  # the others are waiting to hear of another job
    return result


def _train(workspace: Workspace, values: dict[str, Any], start_workers: Start) -> dict[str, Any]:
    if not RefitSettings.of(values).refit:
        return Training(workspace, values).run(start_workers)
    tested, tracker = Training(workspace, values | {"promote": False}), Tracker(workspace)
    if not tracker.trained_as(tested.key):
        note("No version has these settings yet, so the usual training comes first.")
        tested.run(start_workers)
    source = tracker.trained_as(tested.key)[0]
    if tested.is_network:
        values = values | {
            "epochs": int(tracker.client.get_run(source.run_id).data.metrics["best_epoch"])
        }
    note(f"Refitting {model_uri(source)} on all rows")
    return Training(workspace, values, refit_of=model_uri(source)).run(start_workers)


class Training:
    def __init__(self, workspace: Workspace, values: dict[str, Any], refit_of: str = "") -> None:
        self.workspace, self.refit_of = workspace, refit_of
        self.settings, self.model = TrainSettings.of(values), ModelChoice.of(values).model
        self.model_class = registry.find(self.model).load()
        self.values = settings_of(self.model, values)
        self.snapshot = replace(workspace.snapshot(), holds_out=not refit_of)
        self.features = features_of(self.model, self.values, workspace, self.snapshot)
        self.name = self.settings.register_as or self.model
        self.is_network = not issubclass(self.model_class, SingleMachineModel)
        self.workers = (self.settings.workers or 1) if self.is_network else 1
        parts = [self.snapshot.key, self.model, self.values, [f.key for f in self.features]]
        self.key = fingerprint(parts, self.settings.seed, self.workers)
        self.folder = workspace.root / "runs" / f"{self.name}-{self.key}"

    def finished_before(self) -> dict[str, Any] | None:
        """The result of an earlier training on the same data with the same settings."""
        if self.folder.exists():
            return None
        tracker = Tracker(self.workspace)
        for version in tracker.versions(self.name):
            if version.tags.get("training") == self.key:
                if self.settings.promote:
                    note(tracker.crown(version, promote=True)[1])
                return model_result(tracker, version)
        return None

    def prepare(self, folder: UPath) -> Job:
        """Make sure of the features, and export the examples."""
        for feature in self.features:
            feature.require(self.workspace, self.snapshot)
        examples = export(self.workspace, self.snapshot, self.features, self.workers)
        if self.snapshot.holds_out and not all(map(examples.rows, HELD_OUT)):
            raise LgfrError(
                "No user has the three reviews that training, validation and test need. "
                "Preprocess more reviews, or lower --min-words."
            )
        made = self.snapshot.preprocessing()
        blueprint = Blueprint(
            self.model,
            self.values,
            self.features,
            self.snapshot.id,
            examples.mean(),
            tuple(made["summary"]["rating_scale"]),
            made["settings"]["with_title"],
        )
        return Job(str(folder), blueprint, examples, self.settings.seed, self.workers)

    def run(self, start_workers: Start = launch) -> dict[str, Any]:
        self.workspace.tracking_uri()
        job, tracker = self.prepare(self.folder), Tracker(self.workspace)
        with self.workspace.lock("training with these settings", self.folder):
            with tracker.run(self.name, self._params(), job.file("run-id")) as run_id:
                began = time.monotonic()
                if self.is_network:
                    weights, metrics = fit_network(job, start_workers, tracker, run_id)
                else:
                    weights, metrics = fit_here(job.blueprint, job.examples)
                tracker.log(run_id, {"training_seconds": time.monotonic() - began})
                tracker.log_errors(run_id, metrics)
                baseline = baseline_errors(job.blueprint, job.examples)
                tracker.log_errors(run_id, baseline, f"{registry.BASELINE}_")
                self.workspace.pin(self.snapshot)
                with tempfile.TemporaryDirectory() as staging:
                    packaged = Path(staging) / "model"
                    package(job.blueprint, weights, _history(job), packaged)
                    version = tracker.register(self.name, run_id, packaged, self._tags(metrics))
                is_champion, why = tracker.crown(version, self.settings.promote)
            remove(self.folder)
        note(why)
        return model_result(tracker, version) | {"champion": is_champion}

    def _tags(self, metrics: Metrics) -> dict[str, Any]:
        tags = {"model": self.model, "snapshot": self.snapshot.id, "training": self.key}
        if self.refit_of:
            return tags | {"refit_of": self.refit_of, "test_score": "none"}
        return tags | {f"{split}_rmse": metrics[split]["rmse"] for split in HELD_OUT}

    def _params(self) -> dict[str, Any]:
        params = self.values | {
            "model": self.model,
            "seed": self.settings.seed,
            "workers": self.workers,
            "refit": bool(self.refit_of),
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


def _history(job: Job) -> History | None:
    if registry.find(job.blueprint.name).reads == "review":
        return None
    data = job.blueprint.training_data()
    train, *held_out = (list(job.examples.batches(split, job.blueprint.ids)) for split in SPLITS)
    return History.of(train, list(chain(*held_out)), (data.users, data.items))
