"""The driver's side of fitting: follow a network's workers, or fit a small model itself."""

import statistics
from collections.abc import Callable
from typing import cast

import msgspec
import numpy as np
from upath import UPath

from lgfr.console import note, progress
from lgfr.errors import Diverged
from lgfr.features.base import joined
from lgfr.metrics import error_sums, pooled
from lgfr.models import registry
from lgfr.models.base import SAMPLE_ROWS, Model, SingleMachineModel, Weights
from lgfr.models.blueprint import Blueprint, load_weights
from lgfr.training.examples import Examples
from lgfr.training.job import Job, Metrics
from lgfr.training.tracking import Tracker


def fit_network(
    job: Job, start_workers: Callable[[Job], None], tracker: Tracker, run_id: str, quiet: bool
) -> tuple[Weights, Metrics]:
    """Only the driver talks to MLflow; it logs each epoch that the workers report."""
    job.save()
    say = (lambda message: None) if quiet else note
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
            say(
                f"  epoch {logged:>3}: RMSE {epoch.train_rmse:.4f} in training{validation} "
                f"({epoch.rows_per_second:,.0f} rows/s)"
            )
        return state.step, state.steps

    workers = f"{job.workers} workers" if job.workers > 1 else "1 worker"
    resumed = f", resuming after epoch {logged}" if logged else ""
    rows = job.examples.rows("train")
    say(f"Training {job.blueprint.name} on {rows:,} reviews with {workers}{resumed}")
    with progress("This epoch", follow):
        start_workers(job)
    follow()
    state = job.progress()
    rate = statistics.median(epoch.rows_per_second for epoch in state.epochs)
    tracker.log(run_id, {"best_epoch": state.best_epoch, "rows_per_second": rate})
    return load_weights(UPath(job.folder)), state.metrics


def fit_here(
    blueprint: Blueprint, examples: Examples, given: Weights | None = None
) -> tuple[Weights, Metrics]:
    """An ensemble is `given` its members' weights."""
    model = cast(SingleMachineModel, blueprint.build(given))
    features = blueprint.row_features if model.fitted_on == "train" else blueprint.scoring_features
    if model.overrides("adapt"):
        model.adapt(examples.load("train", features, SAMPLE_ROWS))
    with np.errstate(over="ignore", invalid="ignore"):
        rows = joined(map(model.condense, examples.batches(model.fitted_on, features)))
        weights = model.fit(rows)
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise Diverged(
            f"{blueprint.name}'s weights stopped being finite. Lower --learning-rate, if it has "
            "one, or raise --regularization."
        )
    model.set_weights(weights)
    scored = {split: predictions(model, blueprint, examples, split) for split in examples.held_out}
    return weights, {s: pooled(*error_sums(*scored[s], blueprint.scale)) for s in scored}


def predictions(
    model: Model, blueprint: Blueprint, examples: Examples, split: str
) -> tuple[np.ndarray, np.ndarray]:
    """A split's clipped predictions, and its ratings."""
    batches = examples.batches(split, blueprint.scoring_features)
    pairs = [(model.predict(rows), rows["rating"]) for rows in batches]
    predicted, rated = map(np.concatenate, zip(*pairs, strict=True))
    return np.clip(predicted, *blueprint.scale), rated


def baseline_errors(blueprint: Blueprint, examples: Examples) -> Metrics:
    """The yardstick's errors on the same rows, unless they are too many for it."""
    most_rows = registry.find(registry.BASELINE).load().most_rows or 0
    if examples.rows("train") > most_rows or not examples.held_out:
        return {}
    plain = msgspec.structs.replace(
        blueprint, name=registry.BASELINE, values={}, features=blueprint.ids
    )
    return fit_here(plain, examples)[1]
