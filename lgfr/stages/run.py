"""All stages in one process, skipping those that are up to date."""

import os
from collections.abc import Sequence
from typing import Any

from lgfr.console import note
from lgfr.models import registry
from lgfr.models.blueprint import settings_of
from lgfr.presentation import describe_reviews
from lgfr.settings import ModelChoice, TrainSettings
from lgfr.stages.embed import embed
from lgfr.stages.evaluate import evaluate
from lgfr.stages.preprocess import preprocess
from lgfr.stages.train import Training
from lgfr.workspace import Workspace


def run(
    inputs: Sequence[str | os.PathLike[str]], workspace: Workspace, values: dict[str, Any]
) -> dict[str, Any]:
    # A mistake in a later stage's settings should not cost the earlier stages first.
    name = ModelChoice.of(values).model
    registry.find(name).load().features(settings_of(name, values))
    TrainSettings.of(values)
    workspace.tracking_uri()

    reviews = preprocess(inputs, workspace, values)
    note(describe_reviews(reviews))
    earlier = {"preprocess": reviews, "embed": embed(workspace, values)}
    training = Training(workspace, values)
    if result := training.finished_before():
        note(f"{result['model_uri']} is up to date.")
        return result | earlier
    result = training.run()
    return result | evaluate(workspace, {"model": result["model_uri"]}) | earlier
