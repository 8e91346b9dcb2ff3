"""Searches over a model's settings. They see validation rows only."""

from collections.abc import Callable
from typing import Any

import msgspec

from lgfr.models import registry
from lgfr.models.blueprint import settings_of
from lgfr.settings import candidates

Choice = dict[str, Any]
Space = dict[str, list[Any]]


def space_of(model: str, values: dict[str, Any]) -> Space:
    """The values to try, the starting one first. A setting that the user gave stays as given."""
    start = settings_of(model, values)
    fields = [
        f for g in registry.find(model).load().settings_groups for f in msgspec.structs.fields(g)
    ]
    space = {
        field.name: list(dict.fromkeys([start[field.name], *candidates(field, start[field.name])]))
        for field in fields
        if field.name not in values
    }
    return {name: tried for name, tried in space.items() if len(tried) > 1}


def one_at_a_time(space: Space, error: Callable[[Choice], float]) -> None:
    """As in the LGFR paper: each setting keeps its best value while the next is tried."""
    best = {name: tried[0] for name, tried in space.items()}
    error(best)
    for name, tried in space.items():
        best = min((best | {name: value} for value in tried), key=error)


def with_optuna(space: Space, error: Callable[[Choice], float], trials: int, seed: int) -> None:
    """A number may fall anywhere between the grid's ends. The same seed repeats the same search."""
    import optuna

    def suggest(trial: optuna.Trial, name: str, tried: list[Any]) -> Any:
        if isinstance(tried[0], float):
            value = trial.suggest_float(name, min(tried), max(tried), log=min(tried) > 0)
            return float(f"{value:.3g}")
        if isinstance(tried[0], int):
            return trial.suggest_int(name, min(tried), max(tried), log=min(tried) > 0)
        return trial.suggest_categorical(name, tried)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.enqueue_trial({name: tried[0] for name, tried in space.items()})
    study.optimize(lambda t: error({n: suggest(t, n, v) for n, v in space.items()}), trials)
