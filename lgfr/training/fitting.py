"""The driver's side of fitting: follow a network's workers, or fit a small model itself."""

from __future__ import annotations

import statistics
from collections.abc import Callable
from typing import cast

import msgspec
import numpy as np
from upath import UPath

from lgfr.console import note, progress
from lgfr.errors import LgfrError
from lgfr.features.base import joined
from lgfr.metrics import error_sums, pooled
from lgfr.models import registry
from lgfr.models.base import SAMPLE_ROWS, SingleMachineModel, Weights
from lgfr.models.blueprint import Blueprint, load_weights
from lgfr.training.examples import Examples
from lgfr.training.job import Job, Metrics
from lgfr.training.tracking import Tracker


def fit_network(
    job: Job, start_workers: Callable[[Job], None], tracker: Tracker, run_id: str
) -> tuple[Weights, Metrics]:
    """Only the driver talks to MLflow; it logs each epoch that the workers report."""
    job.save()
    logged = len(tracker.client.get_metric_history(run_id, "epoch_seconds"))

    def follow() -> tuple[int, int]:
        nonlocal logged
        state = job.progress()
        for epoch in state.epochs[logged:]:
            logged += 1
            curves = msgspec.structs.asdict(epoch).items()
            tracker.log(run_id, {f"epoch_{k}": v for k, v in curves if v is not None}, step=logged)
            error = epoch.validation_rmse
            validation = "" if error is None else f", {error:.4f} on validation"
            note(
                f"  epoch {logged:>3}: RMSE {epoch.train_rmse:.4f} in training{validation} "
                f"({epoch.rows_per_second:,.0f} rows/s)"
            )
        return state.step, state.steps

    workers = f"{job.workers} workers" if job.workers > 1 else "1 worker"
    resumed = f", resuming after epoch {logged}" if logged else ""
    rows = job.examples.rows("train")
    note(f"Training {job.blueprint.name} on {rows:,} reviews with {workers}{resumed}")
    with progress("This epoch", follow):
        start_workers(job)
    follow()
    state = job.progress()
    rate = statistics.median(epoch.rows_per_second for epoch in state.epochs)
    tracker.log(run_id, {"best_epoch": state.best_epoch, "rows_per_second": rate})
    return load_weights(UPath(job.folder)), state.metrics


def fit_here(blueprint: Blueprint, examples: Examples) -> tuple[Weights, Metrics]:
    model = cast(SingleMachineModel, blueprint.build())
    if examples.rows("train") > model.most_rows:
        raise LgfrError(
            f"{blueprint.name} is fitted on one machine, on at most {model.most_rows:,} rows, and "
            f"there are {examples.rows('train'):,}. Raise --min-user-reviews, or train a network."
        )
    model.adapt(examples.load("train", blueprint.features, SAMPLE_ROWS))
    model.set_weights(
        model.fit(joined(map(model.condense, examples.batches("train", blueprint.features))))
    )
    metrics = {}
    for split in examples.held_out:
        batches = examples.batches(split, blueprint.scoring_features)
        sums = [
            error_sums(model.predict(rows), rows["rating"], blueprint.scale) for rows in batches
        ]
        metrics[split] = pooled(*np.sum(sums, axis=0))
    return model.get_weights(), metrics


def baseline_errors(blueprint: Blueprint, examples: Examples) -> Metrics:
    """The yardstick's errors on the same rows, unless they are too many for it."""
    yardstick = cast(type[SingleMachineModel], registry.find(registry.BASELINE).load())
    if examples.rows("train") > yardstick.most_rows or not examples.held_out:
        return {}
    plain = msgspec.structs.replace(
        blueprint, name=registry.BASELINE, values={}, features=blueprint.ids
    )
    return fit_here(plain, examples)[1]
