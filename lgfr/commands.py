"""Every command's definition, which the CLI, the Spark jobs and the Python functions share."""

from __future__ import annotations

import importlib
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from lgfr import settings as s
from lgfr.errors import plain_errors
from lgfr.models import registry

PathLike = str | os.PathLike[str]
_QUIET_LIBRARIES = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_VERBOSITY": "error",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
}


class Command(NamedTuple):
    name: str
    summary: str
    groups: tuple[type[s.Settings], ...]
    takes_inputs: bool = False

    def call(
        self, inputs: Sequence[PathLike], given: dict[str, Any], config: PathLike | None
    ) -> Any:
        """Run the stage. `given` wins over the config file, which may serve several stages."""
        from_file = s.read_config(config)
        values = from_file | {name: value for name, value in given.items() if value is not None}
        model_groups: Sequence[type[s.Settings]] = ()
        if s.ModelChoice in self.groups:
            model_groups = registry.find(s.ModelChoice.of(values).model).load().settings_groups
        s.refuse_unknown(given, [*self.groups, *model_groups])
        if from_file:
            s.refuse_unknown(from_file, _all_groups())
        for variable, value in _QUIET_LIBRARIES.items():
            os.environ.setdefault(variable, value)
        with plain_errors():
            stage = getattr(importlib.import_module(f"lgfr.stages.{self.name}"), self.name)
            arguments: list[Any] = [inputs] if self.takes_inputs else []
            if s.WorkspaceSettings not in self.groups:
                return stage(*arguments, values)
            from lgfr.workspace import Workspace

            workspace = Workspace(s.WorkspaceSettings.of(values).workspace)
            with workspace.in_use(alone=self.name == "clean"):
                return stage(*arguments, workspace, values)


_PREPROCESS = (s.WorkspaceSettings, s.ReadSettings, s.FilterSettings, s.AppendSettings)
_TRAIN = (s.WorkspaceSettings, s.ModelChoice, s.TrainSettings)
_USE = (s.WorkspaceSettings, s.SeedSettings, s.FileSettings)

COMMANDS = {
    command.name: command
    for command in (
        Command("run", "preprocess, embed, train and evaluate", (*_PREPROCESS, *_TRAIN[1:]), True),
        Command(
            "preprocess", "clean, filter and split reviews", (*_PREPROCESS, s.SeedSettings), True
        ),
        Command("embed", "compute the features that a model reads", (*_TRAIN[:2], s.SeedSettings)),
        Command("train", "train a model and register it", (*_TRAIN, s.RefitSettings)),
        Command(
            "evaluate",
            "score a registered model on held-out reviews",
            (*_USE, s.EvaluateSettings, s.RankingSettings, s.MetadataSettings),
        ),
        Command(
            "predict",
            "score every row of files or tables",
            (*_USE, s.PredictSettings, s.SuppliedSettings),
            True,
        ),
        Command(
            "recommend",
            "give the best unseen items for one user or for all",
            (*_USE, s.RecommendSettings, s.SuppliedSettings, s.MetadataSettings),
        ),
        Command(
            "explain",
            "say why a review got its rating, or an item its rank",
            (*_USE, s.ExplainSettings, s.MetadataSettings),
        ),
        Command("status", "show what a workspace holds", (s.WorkspaceSettings,)),
        Command("clean", "free old table versions and exports", (s.WorkspaceSettings,)),
        Command("models", "list the models, or one model's settings", (s.ListSettings,)),
        Command("generate", "write made-up reviews in Amazon 2023's format", (s.GenerateSettings,)),
        Command("setup", "fetch Delta's jars and build Horovod, once after installing", ()),
    )
}


def _all_groups() -> list[type[s.Settings]]:
    stages = [group for command in COMMANDS.values() for group in command.groups]
    return stages + [group for entry in registry.MODELS for group in entry.load().settings_groups]
