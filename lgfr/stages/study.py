"""Run studies, and keep their tables for the report."""

from collections.abc import Sequence
from typing import Any

import msgspec

from lgfr.console import note
from lgfr.errors import LgfrError
from lgfr.experiments import tables
from lgfr.experiments.comparison import Contest
from lgfr.experiments.studies import STUDIES
from lgfr.settings import CompareSettings, TransferSettings
from lgfr.workspace import Workspace


def study(names: Sequence[str], workspace: Workspace, values: dict[str, Any]) -> dict[str, Any]:
    if not names or set(names) - {*STUDIES, "all"}:
        raise LgfrError(f"Choose studies from {', '.join(STUDIES)}, or all.")
    settings, source = CompareSettings.of(values), TransferSettings.of(values).source
    if "all" in names:
        names = [name for name in STUDIES if name != "transfer" or source]
        if not source:
            note("The transfer study needs --source WORKSPACE, so it is left out.")
    if source:
        Workspace(source).snapshot()  # a wrong path is reported before anything is trained
    output, contest = tables.destination(settings.output), Contest(workspace, values)
    made: dict[str, list[tables.Table]] = {}
    for name in names:
        note(f"Study: {name}")
        request = {"study": name, "seed": settings.seed, "repeats": settings.repeats}
        with contest.trials.under(f"study {name}", request, values):
            made[name] = STUDIES[name](contest)
            contest.keep(name, made[name])
    every = [table for own in made.values() for table in own]
    if output:
        tables.export(every, output)
    return {
        "snapshot": workspace.snapshot().id,
        "studies": list(made),
        "tables": msgspec.to_builtins(every),
    }
