"""Score a registered model on the held-out rows of the snapshot that it was trained on."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

from lgfr.console import note
from lgfr.errors import LgfrError
from lgfr.evaluation.scoring import errors_by_split, score
from lgfr.models.blueprint import Blueprint
from lgfr.serving.pyfunc import data_folder
from lgfr.settings import EvaluateSettings
from lgfr.spark import is_local, read_parquet, session
from lgfr.stages.results import model_result
from lgfr.training.export import reviews_with_features
from lgfr.training.tracking import Tracker, model_uri
from lgfr.workspace import Workspace, locate


def evaluate(workspace: Workspace, values: dict[str, Any]) -> dict[str, Any]:
    settings = EvaluateSettings.of(values)
    output = locate(settings.output) if settings.output else None
    if output and output.exists():
        raise LgfrError(f"{output} exists already. Give --output a new path.")
    workspace.snapshot()
    tracker = Tracker(workspace, create=False)
    version = tracker.resolve(settings.model)
    snapshot = workspace.snapshot(version.tags["snapshot"])
    folder = data_folder(tracker.download(version))
    features = Blueprint.load(folder).features
    note(f"Evaluating {model_uri(version)} on snapshot {snapshot.id}")
    spark = session()
    with ExitStack() as cleanup:
        if not is_local(spark):
            folder = cleanup.enter_context(workspace.shared_copy(folder))
        held_out = reviews_with_features(workspace, snapshot, features).where("split != 'train'")
        scored = score(held_out, folder)
        if output:
            scored.write.parquet(str(output))
            scored = read_parquet(spark, scored.schema, output)
        return model_result(tracker, version) | {"metrics": errors_by_split(scored)}
