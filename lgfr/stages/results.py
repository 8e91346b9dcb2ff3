"""What `train`, `evaluate` and `run` report about a registered version."""

from typing import Any

from mlflow.entities.model_registry import ModelVersion

from lgfr.models.registry import BASELINE
from lgfr.training.tracking import Tracker, model_uri, reads_of


def model_result(tracker: Tracker, version: ModelVersion) -> dict[str, Any]:
    return {
        "model": version.tags["model"],
        "model_uri": model_uri(version),
        "run_id": version.run_id,
        "metrics": tracker.errors(version.run_id),
        "baseline": {"model": BASELINE, "metrics": tracker.errors(version.run_id, f"{BASELINE}_")},
        "reads": reads_of(version),
        "snapshot": version.tags["snapshot"],
        "refit_of": version.tags.get("refit_of"),
        "tracking_uri": tracker.uri if tracker.uri.startswith("sqlite") else None,
    }
