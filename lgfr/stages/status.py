"""What a workspace holds, read without starting Spark."""

import os
import sqlite3
from contextlib import closing
from typing import Any

import msgspec

from lgfr.workspace import Workspace

_VERSIONS = """
    SELECT v.name, v.version,
        (SELECT json_group_object(key, value) FROM model_version_tags t
            WHERE t.name = v.name AND t.version = v.version),
        (SELECT json_group_array(alias) FROM registered_model_aliases a
            WHERE a.name = v.name AND a.version = v.version)
    FROM model_versions v WHERE v.current_stage != 'Deleted_Internal'
"""


def status(workspace: Workspace, values: dict[str, Any]) -> dict[str, Any]:
    snapshot = workspace.snapshot()
    record = workspace.reviews.record() or {}
    features = workspace.features
    latest = features.version()
    commits = [features.record(v) for v in range(0 if latest is None else latest + 1)]
    recipes = {str(commit["recipe"]): commit["recipe"] for commit in commits if commit}
    models = [
        {
            "name": name,
            "version": int(version),
            "aliases": aliases,
            "model": tags["model"],
            "snapshot": tags["snapshot"],
            "refit_of": tags.get("refit_of"),
            **{key: float(tags[key]) for key in ("validation_rmse", "test_rmse") if key in tags},
        }
        for name, version, tags, aliases in _versions(workspace)
        if tags.get("snapshot", "").startswith(snapshot.id.partition("-")[0])
    ]
    return {
        "workspace": str(workspace),
        "snapshot": snapshot.id,
        "files": [source["file"]["uri"] for source in record.get("sources", [])],
        "reviews": record.get("summary"),
        "features": list(recipes.values()),
        "models": sorted(models, key=lambda model: (model["name"], model["version"])),
    }


def _versions(workspace: Workspace) -> list[tuple[str, int, dict[str, str], list[str]]]:
    if os.environ.get("MLFLOW_TRACKING_URI"):
        from lgfr.training.tracking import Tracker

        client = Tracker(workspace).client
        page = client.search_model_versions()
        listed = list(page)
        while page.token:
            listed += (page := client.search_model_versions(page_token=page.token))
        found = [client.get_model_version(v.name, v.version) for v in listed]
        return [(v.name, v.version, v.tags, list(v.aliases)) for v in found]
    # Importing MLflow takes longer than all of this command may, so its file is read directly.
    if not workspace.is_local or not workspace.mlflow_file.exists():
        return []
    with closing(
        sqlite3.connect(f"{workspace.mlflow_file.as_uri()}?mode=ro", uri=True)
    ) as database:
        rows = database.execute(_VERSIONS).fetchall()
    return [(n, v, msgspec.json.decode(tags), msgspec.json.decode(a)) for n, v, tags, a in rows]
