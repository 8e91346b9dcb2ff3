"""The LGFR paper's studies, and ours. Each gives tables; trainings are shared between them."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from lgfr.experiments.comparison import Contest, Entrant, Entrants
from lgfr.experiments.statistics import mae, rmse
from lgfr.experiments.tables import Table
from lgfr.experiments.transfer import transfer
from lgfr.models.fusion.lgfr import FUSIONS

_BASELINES = ("bias", "pmf", "neumf", "hft", "deepconn", "aenar", "ucam", "rarv2", "lgfr")
_BY_LENGTH = ("aenar", "ucam", "rarv2", "lgfr")
_ABLATIONS = {"local only": "local", "global only": "global", "lgfr": "both"}
_FEWEST_REVIEWS = {"user": (0, 3, 5, 10, 20), "item": (0, 1, 3, 10, 30)}


def baselines(contest: Contest) -> list[Table]:
    return _ranked(contest, "Baselines", _plain(_BASELINES))


def ablation(contest: Contest) -> list[Table]:
    return _ranked(contest, "Ablation", _ablations())


def fusion(contest: Contest) -> list[Table]:
    fusions = {name: {"model": "lgfr", "fusion": name} for name in FUSIONS}
    return _ranked(contest, "Fusion", fusions)


def length(contest: Contest) -> list[Table]:
    words = contest.rows["words"].to_numpy()
    quarters = np.array_split(np.argsort(words, kind="stable"), 4)
    short, long = quarters[0], quarters[-1] if len(words) > 3 else quarters[0]
    rows = [
        [e.label, e.reads, *(f(e.errors[:, part]) for part in (short, long) for f in (rmse, mae))]
        for e in contest.enter(_plain(_BY_LENGTH)).values()
    ]
    columns = ["Model", "Reads", "Short RMSE", "Short MAE", "Long RMSE", "Long MAE"]
    note = (
        f"The shortest quarter of test reviews has up to {words[short].max():,} words, and the "
        f"longest at least {words[long].min():,}. Compare only models that read the same."
    )
    return [Table("Review length", columns, rows, note)]


def complementarity(contest: Contest) -> list[Table]:
    """A commonality analysis: what is lost by leaving one kind of feature out is its own."""
    entered = contest.enter(_plain(["bias"]) | _ablations())
    base, local, whole, both = (entrant.errors for entrant in entered.values())
    rows, groups = [], {"All": np.ones(len(contest.rows), bool)} | length_groups(contest.rows, 2)
    for name, chosen in groups.items():
        none, one, other, two = (
            np.mean(e[:, chosen] ** 2, dtype=float) for e in (base, local, whole, both)
        )
        shares = np.array([other - two, one - two, none - one - other + two, two]) / none
        alike = np.corrcoef(local[:, chosen].mean(axis=0), whole[:, chosen].mean(axis=0))[0, 1]
        rows.append([name, *shares.tolist(), float(alike) if np.isfinite(alike) else None])
    columns = ["Reviews", "Only local", "Only global", "Either", "Neither", "Errors' correlation"]
    note = (
        "Shares of bias's squared error, by the features that explain them. A negative share means "
        "that adding those features did harm. The correlation is of local only with global only."
    )
    return [Table("Complementarity", columns, rows, note)]


def cold_start(contest: Contest) -> list[Table]:
    entered, tables = contest.enter(_plain(_BASELINES)), []
    for party, fewest in _FEWEST_REVIEWS.items():
        groups = _ranges(contest.rows[f"{party}_reviews"].to_numpy(), np.array(fewest), "")
        title = f"Cold start: RMSE by the {party}'s training reviews"
        tables.append(rmse_by_group(title, entered, groups))
    return tables


def length_groups(rows: pd.DataFrame, count: int) -> dict[str, np.ndarray]:
    """About equally many reviews in each."""
    words = rows["words"].to_numpy()
    edges = np.quantile(words, np.arange(count) / count, method="lower")
    return _ranges(words, np.unique(edges), " words")


def rmse_by_group(title: str, entrants: dict[str, Entrant], groups: dict[str, np.ndarray]) -> Table:
    apart = sorted(entrants.values(), key=lambda entrant: entrant.reads == "review")
    rows = [[e.label, e.reads, *(rmse(e.errors[:, g]) for g in groups.values())] for e in apart]
    sizes = ", ".join(f"{chosen.sum():,}" for chosen in groups.values())
    note = f"The columns have {sizes} test reviews. Compare only models that read the same."
    return Table(title, ["Model", "Reads", *groups], rows, note)


def _ranges(numbers: np.ndarray, fewest: np.ndarray, unit: str) -> dict[str, np.ndarray]:
    groups = {}
    for low, high in zip(fewest, [*(fewest[1:] - 1), np.inf], strict=True):
        name = (
            f"{low}" if low == high else f"{low} or more" if high == np.inf else f"{low} to {high}"
        )
        groups[name + unit] = (numbers >= low) & (numbers <= high)
    return {name: chosen for name, chosen in groups.items() if chosen.any()}


def _ranked(contest: Contest, title: str, entrants: Entrants) -> list[Table]:
    return contest.leaderboard(title, contest.standings(contest.enter(entrants)))


def _plain(names: Iterable[str]) -> Entrants:
    return {name: {"model": name} for name in names}


def _ablations() -> Entrants:
    return {label: {"model": "lgfr", "text_features": used} for label, used in _ABLATIONS.items()}


STUDIES: dict[str, Callable[[Contest], list[Table]]] = {
    study.__name__.replace("_", "-"): study
    for study in (baselines, ablation, fusion, length, complementarity, cold_start, transfer)
}
