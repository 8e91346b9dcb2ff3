"""Models trained under several seeds, and scored on the same test rows."""

from dataclasses import dataclass
from functools import cached_property
from statistics import mean
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from pyspark.sql import Column, Window
from pyspark.sql import functions as F
from upath import UPath

from lgfr.errors import LgfrError
from lgfr.experiments import statistics
from lgfr.experiments.tables import Table
from lgfr.experiments.trials import Trial, Trials
from lgfr.models import registry
from lgfr.models.blueprint import features_of, settings_of
from lgfr.settings import CompareSettings
from lgfr.spark import session
from lgfr.training.export import row_key
from lgfr.workspace import Snapshot, Workspace, write_atomically

MOST_TEST_ROWS = 5_000_000
Entrants = dict[str, dict[str, Any]]  # each label's settings, `model` among them
_GROUPS = {True: "models that read the review", False: "models that do not read the review"}


@dataclass(frozen=True)
class Entrant:
    trials: list[Trial]  # one per seed
    ratings: np.ndarray

    @property
    def label(self) -> str:
        blueprint, label = self.trials[0].outcome.blueprint, self.trials[0].label
        return f"{label} (after)" if registry.find(blueprint.name).after else label

    @property
    def reads(self) -> str:
        return self.trials[0].outcome.blueprint.reads

    @cached_property
    def errors(self) -> np.ndarray:
        """Seeds by test rows."""
        return np.stack([trial.predictions() for trial in self.trials]) - self.ratings


class Results(msgspec.Struct):
    """What a comparison or a study leaves for the report. `trials` has folders' names by label."""

    tables: list[Table]
    trials: dict[str, list[str]]

    @staticmethod
    def folder(workspace: Workspace) -> UPath:
        return workspace.root / "results" / workspace.snapshot().id

    def save(self, workspace: Workspace, name: str) -> None:
        write_atomically(self.folder(workspace) / f"{name}.json", msgspec.json.encode(self))


class Contest:
    def __init__(self, workspace: Workspace, values: dict[str, Any]) -> None:
        self.workspace, self.values = workspace, values
        self.settings, self.trials = CompareSettings.of(values), Trials(workspace)
        self.rows = scored_rows(workspace.snapshot())
        self.entered: dict[str, Entrant] = {}

    def enter(self, entrants: Entrants) -> dict[str, Entrant]:
        """Train what is missing. An ensemble blends the others that do not read the review."""
        chosen = {label: self.values | own for label, own in entrants.items()}
        for values in chosen.values():  # a mistake in the last should not cost all the others
            own = settings_of(values["model"], values)
            features_of(values["model"], own, self.workspace, self.workspace.snapshot())
        seeds = range(self.settings.seed, self.settings.seed + self.settings.repeats)
        done: dict[str, Entrant] = {}
        for label in sorted(chosen, key=lambda name: chosen[name]["model"] == registry.ENSEMBLE):
            values, trials = chosen[label], []
            blends_others = values["model"] == registry.ENSEMBLE and "members" not in values
            single = [done[name] for name in done if chosen[name]["model"] != registry.ENSEMBLE]
            others = [entrant for entrant in single if blends_others and entrant.reads != "review"]
            for number, seed in enumerate(seeds):
                members = [other.trials[number] for other in others] if len(others) > 1 else None
                trials.append(self.trials.run(label, values | {"seed": seed}, members))
            done[label] = Entrant(trials, self.rows["rating"].to_numpy(np.float32))
        self.entered |= done
        return {label: done[label] for label in entrants}

    def standings(self, entrants: dict[str, Entrant]) -> list[dict[str, Any]]:
        """Best first. Each is tested against the best that sees what it sees."""
        errors = [entrant.errors for entrant in entrants.values()]
        scored = zip(entrants, statistics.scores(errors, self.rows["user"].to_numpy()), strict=True)
        best: dict[bool, statistics.Score] = {}
        standings = []
        for name, score in sorted(scored, key=lambda pair: pair[1].rmse):
            entrant = entrants[name]
            leader = best.setdefault(entrant.reads == "review", score)
            figures = {key: value for key, value in score._asdict().items() if key != "resampled"}
            standings.append(
                {"model": name, "label": entrant.label, "reads": entrant.reads}
                | figures
                | {
                    "p_value": None if leader is score else score.p_value(leader),
                    "training_seconds": mean(trial.outcome.seconds for trial in entrant.trials),
                    "run_ids": [trial.outcome.run_id for trial in entrant.trials],
                }
            )
        return standings

    def leaderboard(self, title: str, standings: list[dict[str, Any]]) -> list[Table]:
        """Models that read the review answer another question, so they get their own table."""
        columns = {"label": "Model", "reads": "Reads", "rmse": "RMSE", "rmse_interval": "RMSE 95%"}
        columns |= {"mae": "MAE", "mae_interval": "MAE 95%", "p_value": "p"}
        seeds = f"{self.settings.repeats} seeds" if self.settings.repeats > 1 else "1 seed"
        note = (
            f"{len(self.rows):,} test reviews, {seeds}. Intervals and p, a paired test of RMSE "
            f"against the first row, come from {statistics.RESAMPLES:,} resamples of users and "
            "seeds."
        )
        tables = []
        for reads_review, group in _GROUPS.items():
            rows = [
                [*(row[key] for key in columns), round(row["training_seconds"])]
                for row in standings
                if (row["reads"] == "review") == reads_review
            ]
            if rows:
                tables.append(
                    Table(f"{title}: {group}", [*columns.values(), "Seconds"], rows, note)
                )
        return tables

    def keep(self, name: str, tables: list[Table]) -> None:
        """For the report, and with the MLflow run."""
        trials = {n: [t.folder.name for t in entrant.trials] for n, entrant in self.entered.items()}
        Results(tables, trials).save(self.workspace, name)
        self.trials.tracker.client.log_dict(
            self.trials.parent, {"tables": msgspec.to_builtins(tables)}, f"{name}.json"
        )
        self.entered = {}


def scored_rows(snapshot: Snapshot) -> pd.DataFrame:
    """In the order of a trial's predictions: `user`, `rating`, `words`, and how many training
    reviews the user and the item have."""
    if snapshot.rows() > 5 * MOST_TEST_ROWS:
        raise LgfrError(
            f"A comparison holds every model's test predictions in memory, at most about "
            f"{MOST_TEST_ROWS:,}. Preprocess fewer reviews, or use `lgfr train` for each model."
        )
    reviews = snapshot.read(session())  # which starts Spark, as the functions below need
    trained = F.count_if(F.col("split") == "train")
    rows = reviews.select(
        "user_id", "item_id", "split", "rating", word_count().alias("words")
    ).withColumns(
        {f"{p}_reviews": trained.over(Window.partitionBy(f"{p}_id")) for p in ("user", "item")}
        | {"row": row_key(), "user": F.xxhash64("user_id")}
    )
    rows = rows.where("split = 'test'").drop("user_id", "item_id", "split")
    return rows.toArrow().sort_by("row").to_pandas()


def word_count() -> Column:
    return F.size(F.split("text", " ")) - (F.col("text") == "").cast("int")
