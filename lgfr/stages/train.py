"""Train a model on the current snapshot, track it and register it."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from lgfr.console import note
from lgfr.errors import LgfrError
from lgfr.experiments.trials import Trials
from lgfr.models import registry
from lgfr.models.blueprint import Blueprint, load_weights
from lgfr.models.fusion.ensemble import EnsembleSettings, Member
from lgfr.serving.history import History
from lgfr.serving.pyfunc import package
from lgfr.serving.registered import Registered
from lgfr.settings import ModelChoice, RefitSettings, TrainSettings
from lgfr.stages.results import model_result
from lgfr.training.fitting import baseline_errors
from lgfr.training.job import Job, Metrics
from lgfr.training.launch import launch
from lgfr.training.loop import Trainer
from lgfr.training.plan import Plan, Start
from lgfr.training.team import Team, started_by_horovodrun
from lgfr.training.tracking import Tracker, model_uri
from lgfr.workspace import HELD_OUT, Workspace, remove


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
    if ModelChoice.of(values).model == registry.ENSEMBLE:
        raise LgfrError("An ensemble is weighted on validation rows, so it cannot be refitted.")
    tested, tracker = Training(workspace, values | {"promote": False}), Tracker(workspace)
    if not (versions := tracker.trained_as(tested.key)):
        note("No version has these settings yet, so the usual training comes first.")
        versions = [tracker.resolve(tested.run(start_workers)["model_uri"])]
    source = Registered(workspace, model_uri(versions[0]))
    if tested.is_network:
        metrics = tracker.client.get_run(source.version.run_id).data.metrics
        values = values | {"epochs": int(metrics["best_epoch"])}
    note(f"Refitting {source.uri} on all rows")
    return Training(workspace, values, source).run(start_workers)


class Training(Plan):
    """A plan that ends in the registry."""

    def __init__(
        self, workspace: Workspace, values: dict[str, Any], refit_of: Registered | None = None
    ) -> None:
        super().__init__(workspace, values, _members(workspace, values), holds_out=not refit_of)
        self.settings, self.refit_of = TrainSettings.of(values), refit_of
        self.name = self.settings.register_as or self.model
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

    def run(self, start_workers: Start = launch) -> dict[str, Any]:
        self.workspace.tracking_uri()
        job, tracker = self.prepare(self.folder), Tracker(self.workspace)
        with self.workspace.lock("training with these settings", self.folder):
            with tracker.run(self.name, self.params(), job.file("run-id")) as run_id:
                blueprint, weights, metrics, _ = self.fit(job, start_workers, tracker, run_id)
                if self.refit_of:  # which has no validation rows to calibrate on
                    interval = self.refit_of.blueprint.interval
                    blueprint = msgspec.structs.replace(blueprint, interval=interval)
                baseline = baseline_errors(blueprint, job.examples)
                tracker.log_errors(run_id, baseline, f"{registry.BASELINE}_")
                self.workspace.pin(self.snapshot)
                with tempfile.TemporaryDirectory() as staging:
                    packaged, tags = Path(staging) / "model", self._tags(blueprint, metrics)
                    ranks = blueprint.reads != "review"
                    history = History.of_examples(blueprint, job.examples) if ranks else None
                    package(blueprint, weights, history, packaged)
                    version = tracker.register(self.name, run_id, packaged, tags)
                is_champion, why = tracker.crown(version, self.settings.promote)
            remove(self.folder)
        note(why)
        return model_result(tracker, version) | {"champion": is_champion}

    def _tags(self, blueprint: Blueprint, metrics: Metrics) -> dict[str, Any]:
        tags = {"model": self.model, "snapshot": self.snapshot.id, "training": self.key}
        tags["reads"] = blueprint.reads
        if self.refit_of:
            return tags | {"refit_of": self.refit_of.uri, "test_score": "none"}
        return tags | {f"{split}_rmse": metrics[split]["rmse"] for split in HELD_OUT}


def _members(workspace: Workspace, values: dict[str, Any]) -> list[Member] | None:
    """A model's name that has no champion on this snapshot is trained now, with its defaults."""
    if ModelChoice.of(values).model != registry.ENSEMBLE:
        return None
    snapshot, trials, members = workspace.snapshot().id, Trials(workspace), []
    for name in dict.fromkeys(EnsembleSettings.of(values).members):
        is_model = name in [entry.name for entry in registry.MODELS]
        champion = trials.tracker.champion(name) if is_model else None
        if is_model and not (champion and champion.tags.get("snapshot") == snapshot):
            members.append(trials.run(name, {"model": name, "seed": values.get("seed")}).member())
            continue
        model = Registered(workspace, name)
        if model.version.tags["snapshot"] != snapshot or "refit_of" in model.version.tags:
            raise LgfrError(
                f"{model.uri} saw another snapshot or all rows, so it may know this snapshot's "
                "validation rows. Train it again, without --refit."
            )
        weights = load_weights(model.folder)
        members.append(Member(model.uri, model.version.run_id, model.blueprint, weights))
    return members
