"""Search a model's settings on validation rows, and write the best as a config file."""

import math
from typing import Any

import msgspec
import yaml

from lgfr.console import note
from lgfr.data.output import new_path
from lgfr.errors import Diverged, LgfrError
from lgfr.experiments import tuning
from lgfr.experiments.tables import Table
from lgfr.experiments.trials import Trials
from lgfr.models.blueprint import settings_of
from lgfr.settings import ModelChoice, TuneSettings, fingerprint, flag
from lgfr.workspace import Workspace, write_atomically

_MOST_SHOWN = 10


def tune(workspace: Workspace, values: dict[str, Any]) -> dict[str, Any]:
    model, settings = ModelChoice.of(values).model, TuneSettings.of(values)
    output = new_path(settings.output or f"{model}-tuned.yaml")
    space, trials = tuning.space_of(model, values), Trials(workspace, sees_test=False)
    tried: dict[str, tuple[float, tuning.Choice]] = {}

    def error(choice: tuning.Choice) -> float:
        if (key := fingerprint(choice)) not in tried:
            changed = [f"{flag(n)} {v}" for n, v in choice.items() if v != space[n][0]]
            label = " ".join([model, *changed])
            try:
                outcome = trials.run(label, values | {"model": model} | choice).outcome
                tried[key] = outcome.metrics["validation"]["rmse"], choice
            except Diverged:
                note(f"  {label}: diverged")
                tried[key] = math.inf, choice
        return tried[key][0]

    request = {"model": model, "search": settings.search, "seed": settings.seed}
    with trials.under(f"tune {model}", request, values) as run_id:
        if settings.search == "optuna" and space:
            tuning.with_optuna(space, error, settings.trials, settings.seed)
        else:
            tuning.one_at_a_time(space, error)
        ranked = sorted((t for t in tried.values() if t[0] < math.inf), key=lambda t: t[0])
        if not ranked:
            raise LgfrError(f"{model} diverged under every setting. Lower --learning-rate.")
        trials.tracker.log(run_id, {"validation_rmse": ranked[0][0]})
    best = {"model": model} | settings_of(model, values | ranked[0][1])
    write_atomically(output, yaml.safe_dump(best, sort_keys=False, allow_unicode=True).encode())
    rows = [[rmse, *map(str, choice.values())] for rmse, choice in ranked[:_MOST_SHOWN]]
    remark = f"The best of {len(tried)} tried. Train the first: lgfr train --config {output}"
    table = Table(f"Tuning {model}", ["Validation RMSE", *space], rows, remark)
    return {
        "model": model,
        "run_id": run_id,
        "output": str(output),
        "settings": best,
        "validation_rmse": ranked[0][0],
        "trials": [{"settings": choice, "validation_rmse": rmse} for rmse, choice in ranked],
        "tables": [msgspec.to_builtins(table)],
    }
