"""Train models on one split under several seeds, and rank them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from lgfr.errors import LgfrError
from lgfr.experiments import tables
from lgfr.experiments.comparison import Contest, Entrants
from lgfr.models import registry
from lgfr.settings import CompareSettings, ModelChoice, PresetSettings, read_config, refuse_unknown
from lgfr.workspace import Workspace


def compare(
    models: Sequence[str | os.PathLike[str]], workspace: Workspace, values: dict[str, Any]
) -> dict[str, Any]:
    settings, entrants = CompareSettings.of(values), _entrants([os.fspath(name) for name in models])
    output, contest = tables.destination(settings.output), Contest(workspace, values)
    request = {"models": " ".join(entrants), "seed": settings.seed, "repeats": settings.repeats}
    with contest.trials.under("compare", request, values) as run_id:
        standings = contest.standings(contest.enter(entrants))
        boards = contest.leaderboard("Comparison", standings)
        contest.keep("comparison", boards)
    if output:
        tables.export(boards, output)
    return {
        "run_id": run_id,
        "snapshot": workspace.snapshot().id,
        "rows": len(contest.rows),
        "models": standings,
        "tables": msgspec.to_builtins(boards),
    }


def _entrants(names: list[str]) -> Entrants:
    """Each is a model's name, `all`, or a config file such as `lgfr tune` writes."""
    if not names:
        raise LgfrError("Name the models to compare, or `all`. `lgfr models` lists them.")
    entrants: Entrants = {registry.BASELINE: {"model": registry.BASELINE}}
    for name in names:
        if name.lower().endswith((".yaml", ".yml")):
            own = read_config(name)
            if "model" not in own:
                raise LgfrError(f"{name} must name its model, in a line such as `model: pmf`.")
            groups = registry.find(ModelChoice.of(own).model).load().settings_groups
            refuse_unknown(own, [ModelChoice, PresetSettings, *groups])
            entrants[Path(name).name if Path(name).name not in entrants else name] = own
        else:
            chosen = registry.MODELS if name == "all" else [registry.find(name)]
            entrants |= {entry.name: {"model": entry.name} for entry in chosen}
    return entrants
