"""Trainings that are tracked but not registered, and kept so that none is ever repeated."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from upath import UPath

from lgfr.console import note
from lgfr.features.base import load_arrays, save_arrays
from lgfr.models import registry
from lgfr.models.blueprint import Blueprint, load_weights
from lgfr.models.fusion.ensemble import EnsembleSettings, Member
from lgfr.settings import ModelChoice, fingerprint
from lgfr.training.fitting import predictions
from lgfr.training.job import Epoch, Metrics
from lgfr.training.launch import launch_quickly
from lgfr.training.plan import Plan
from lgfr.training.tracking import Tracker
from lgfr.workspace import Workspace, write_atomically


class Outcome(msgspec.Struct):
    blueprint: Blueprint
    run_id: str
    metrics: Metrics
    seconds: float
    epochs: list[Epoch]


@dataclass(frozen=True)
class Trial:
    label: str
    folder: UPath
    outcome: Outcome

    @classmethod
    def at(cls, label: str, folder: UPath) -> Trial:
        outcome = msgspec.json.decode((folder / "outcome.json").read_bytes(), type=Outcome)
        return cls(label, folder, outcome)

    def predictions(self) -> np.ndarray:
        """Of the test rows, in the order of `row_key`."""
        return load_arrays(self.folder / "predictions.npz")["test"]

    def member(self) -> Member:
        weights = load_weights(self.folder)
        return Member(self.label, self.folder.name, self.outcome.blueprint, weights)


class Trials:
    """Without `sees_test`, no test row is scored, so none can sway a choice."""

    def __init__(self, workspace: Workspace, sees_test: bool = True) -> None:
        self.workspace, self.sees_test = workspace, sees_test
        self.folder = self.folder_in(workspace)
        self.tracker = Tracker(workspace)
        self.parent: str | None = None

    @staticmethod
    def folder_in(workspace: Workspace) -> UPath:
        return workspace.root / "trials" / workspace.snapshot().id

    @contextmanager
    def under(self, name: str, params: dict[str, Any], values: dict[str, Any]) -> Iterator[str]:
        """Nest the block's trials in one MLflow run, which the same request reopens."""
        request = {key: str(value) for key, value in values.items() if key != "output"}
        id_file = self.folder / f"{fingerprint(name, params, request)}.run-id"
        with self.tracker.run(name, params, id_file) as run_id:
            self.parent = run_id
            yield run_id

    def run(self, label: str, values: dict[str, Any], members: list[Trial] | None = None) -> Trial:
        """An ensemble without `members` trains those that its settings name."""
        if ModelChoice.of(values).model == registry.ENSEMBLE and not members:
            names = [n for n in EnsembleSettings.of(values).members if n != registry.ENSEMBLE]
            members = [self.run(name, values | {"model": name}) for name in names]
        plan = Plan(self.workspace, values, [trial.member() for trial in members or ()])
        folder = self.folder / (plan.key if self.sees_test else f"{plan.key}-blind")
        if not (folder / "outcome.json").exists():
            with self.workspace.lock("trial with these settings", folder):
                self._train(label, plan, folder)
            gc.collect()  # TensorFlow's graphs are cycles
        return Trial.at(label, folder)

    def _train(self, label: str, plan: Plan, folder: UPath) -> None:
        for feature in plan.features:
            feature.fit(self.workspace, plan.snapshot)
        job = plan.prepare(folder)
        if not self.sees_test:
            job = msgspec.structs.replace(job, examples=job.examples.without("test"))
        with self.tracker.run(label, plan.params(), job.file("run-id"), self.parent) as run_id:
            blueprint, weights, metrics, seconds = plan.fit(
                job, launch_quickly, self.tracker, run_id, quiet=True
            )
            if not plan.is_network:
                save_arrays(job.file("weights.npz"), weights)
            if self.sees_test:
                test, _ = predictions(blueprint.build(weights), blueprint, job.examples, "test")
                ordered = test[job.examples.order("test")].astype(np.float32)
                save_arrays(job.file("predictions.npz"), {"test": ordered})
        epochs = job.progress().epochs
        seconds = max(seconds, sum(epoch.seconds for epoch in epochs))  # if it was resumed
        outcome = Outcome(blueprint, run_id, metrics, seconds, epochs)
        write_atomically(job.file("outcome.json"), msgspec.json.encode(outcome))
        job.file("checkpoint.npz").unlink(missing_ok=True)
        error = metrics["validation"]["rmse"]
        note(f"  {label}, seed {plan.seed}: validation RMSE {error:.4f} in {seconds:.1f} s")
