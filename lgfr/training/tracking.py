"""MLflow: a run per training, the registry, and the `champion` alias."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from upath import UPath

from lgfr.errors import LgfrError
from lgfr.models.registry import MODELS, find
from lgfr.workspace import HELD_OUT, Workspace, write_atomically

CHAMPION = "champion"
_EXPERIMENT = "lgfr"
_ABSENT = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")


class Tracker:
    def __init__(self, workspace: Workspace, create: bool = True) -> None:
        self.workspace = workspace
        self.uri = workspace.tracking_uri()
        own_file = workspace.mlflow_file
        if self.uri.endswith(str(own_file)) and not own_file.exists():
            if not create:
                raise LgfrError(f"No model was trained in {workspace} yet. Run `lgfr train` first.")
            _create_store(own_file)
        self.client = MlflowClient(self.uri, os.environ.get("MLFLOW_REGISTRY_URI") or self.uri)

    @contextmanager
    def run(
        self, name: str, params: dict[str, Any], id_file: UPath, parent: str | None = None
    ) -> Iterator[str]:
        """Open a run, or reopen the interrupted one whose id is in `id_file`."""
        run_id = id_file.read_text() if id_file.exists() else None
        if run_id and self._optional(self.client.get_run, run_id):
            self.client.restore_run(run_id)
            self.client.update_run(run_id, "RUNNING")
        else:
            tags = {"mlflow.parentRunId": parent} if parent else {}
            run_id = self.client.create_run(self._experiment(), None, tags, name).info.run_id
            self.client.log_batch(run_id, params=[Param(k, str(v)) for k, v in params.items()])
            write_atomically(id_file, run_id.encode())
        try:
            yield run_id
        except BaseException as error:
            self.client.set_terminated(
                run_id, "FAILED" if isinstance(error, Exception) else "KILLED"
            )
            raise
        self.client.set_terminated(run_id, "FINISHED")

    def log(self, run_id: str, metrics: dict[str, float], step: int = 0) -> None:
        now = int(time.time() * 1000)
        self.client.log_batch(run_id, [Metric(k, v, now, step) for k, v in metrics.items()])

    def log_errors(
        self, run_id: str, errors: dict[str, dict[str, float]], prefix: str = ""
    ) -> None:
        self.log(run_id, {f"{prefix}{s}_{k}": v for s in errors for k, v in errors[s].items()})

    def errors(self, run_id: str, prefix: str = "") -> dict[str, dict[str, float]]:
        """What `log_errors` logged."""
        logged = self.client.get_run(run_id).data.metrics
        return {
            split: {key: logged[f"{prefix}{split}_{key}"] for key in ("rmse", "mae")}
            | {"rows": int(logged[f"{prefix}{split}_rows"])}
            for split in HELD_OUT
            if f"{prefix}{split}_rows" in logged
        }

    def register(self, name: str, run_id: str, folder: Path, tags: dict[str, Any]) -> ModelVersion:
        """The version appears only once all of its files are stored."""
        if registered := [v for v in self.versions(name) if v.run_id == run_id]:
            return registered[0]
        self.client.log_artifacts(run_id, str(folder), "model")
        try:
            self.client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        source = f"{self.client.get_run(run_id).info.artifact_uri}/model"
        return self.client.create_model_version(name, source, run_id, tags)

    def crown(self, version: ModelVersion, promote: bool) -> tuple[bool, str]:
        """Move `champion` if the version earns it. Returns whether it holds the alias, and why."""
        holder = self.champion(version.name)
        if holder is None or str(holder.version) == str(version.version):
            moves, why = True, "it is the first"
        elif promote:
            moves, why = True, "--promote was given"
        elif holder.tags.get("snapshot") != version.tags["snapshot"]:
            moves, why = False, "the two saw different snapshots; --promote overrides that"
        elif "refit_of" in holder.tags | version.tags:
            moves, why = False, "a refit has no validation score; --promote overrides that"
        else:
            new, old = (float(v.tags["validation_rmse"]) for v in (version, holder))
            moves, why = new < old, f"validation RMSE {new:.4f} against the champion's {old:.4f}"
        if moves:
            self.client.set_registered_model_alias(version.name, CHAMPION, version.version)
            return True, f"Version {version.version} is the champion: {why}."
        return False, f"The champion stays version {holder.version}: {why}."

    def champion(self, name: str) -> Any:
        """Its version, or None."""
        return self._optional(self.client.get_model_version_by_alias, name, CHAMPION)

    def versions(self, name: str) -> list[ModelVersion]:
        return list(self.client.search_model_versions(f"name = '{name}'"))

    def trained_as(self, key: str) -> list[ModelVersion]:
        """The versions, under any name, whose data and settings have this key; newest first."""
        found = self.client.search_model_versions(f"tags.training = '{key}'")
        return sorted(found, key=lambda version: -version.creation_timestamp)

    def resolve(self, model: str) -> ModelVersion:
        """`NAME` (its champion), `models:/NAME@ALIAS` or `models:/NAME/VERSION`."""
        reference = model.removeprefix("models:/")
        if "/" in reference:
            found = self._optional(self.client.get_model_version, *reference.split("/", 1))
        else:
            name, _, alias = reference.partition("@")
            found = self._optional(self.client.get_model_version_by_alias, name, alias or CHAMPION)
        if found is None or "snapshot" not in found.tags:
            chosen = f" --model {model}" if model in [entry.name for entry in MODELS] else ""
            raise LgfrError(
                f"No lgfr model '{model}' is registered for {self.workspace}. Run `lgfr train"
                f"{chosen}` first, or choose among those that `lgfr status` lists."
            )
        return found

    def download(self, version: ModelVersion) -> UPath:
        """The model's folder on this machine. A local store's is used where it lies."""
        return UPath(get_artifact_repository(version.source, self.uri).download_artifacts(""))

    def _experiment(self) -> str:
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME", _EXPERIMENT)
        if found := self.client.get_experiment_by_name(name):
            return found.experiment_id
        # Without a server, MLflow would put models in ./mlruns of wherever it was started.
        served = self.uri.startswith(("http", "databricks"))
        artifacts = None if served else (self.workspace.root / "mlartifacts").as_uri()
        return self.client.create_experiment(name, artifacts)

    @staticmethod
    def _optional(getter: Any, *arguments: str) -> Any:
        try:
            return getter(*arguments)
        except MlflowException as error:
            if error.error_code in _ABSENT:
                return None
            raise


def _create_store(file: UPath) -> None:
    """MLflow makes its tables in many steps, and cannot mend a file that was left half-made."""
    content = _empty_store()
    if not file.exists():  # another job may have made it meanwhile
        write_atomically(file, content)


@cache
def _empty_store() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        MlflowClient(f"sqlite:///{folder}/mlflow.db").search_experiments()
        return Path(folder, "mlflow.db").read_bytes()


def model_uri(version: ModelVersion) -> str:
    return f"models:/{version.name}/{version.version}"


def reads_of(version: ModelVersion) -> str:
    """An ensemble's depends on its members, so a version may say for itself."""
    return version.tags.get("reads") or find(version.tags["model"]).reads
