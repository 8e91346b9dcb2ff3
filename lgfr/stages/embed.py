"""Compute every feature that a model declares."""

from collections import Counter
from typing import Any

from lgfr.models.blueprint import features_of, settings_of
from lgfr.settings import ModelChoice
from lgfr.workspace import Workspace


def embed(workspace: Workspace, values: dict[str, Any]) -> dict[str, Any]:
    name, snapshot = ModelChoice.of(values).model, workspace.snapshot()
    counts = Counter(encoded=0, reused=0)
    for feature in features_of(name, settings_of(name, values), workspace, snapshot):
        counts.update(feature.fit(workspace, snapshot))
    return dict(counts)
