"""One HTML page of a snapshot's data, and of the comparisons and studies that ran on it."""

import html
import re
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from pyspark.sql import functions as F

from lgfr.data.output import new_path
from lgfr.experiments import charts, tables
from lgfr.experiments.comparison import Entrant, Results, scored_rows, word_count
from lgfr.experiments.statistics import rmse
from lgfr.experiments.studies import STUDIES
from lgfr.experiments.tables import Table
from lgfr.experiments.trials import Trial, Trials
from lgfr.explanation import display
from lgfr.explanation.review import explain_review
from lgfr.models import registry
from lgfr.pages import page
from lgfr.serving.scorer import Scorer
from lgfr.settings import ReportSettings
from lgfr.spark import session
from lgfr.training.export import row_key
from lgfr.workspace import Snapshot, Workspace, write_atomically

_MOST_CHARTED = 4  # of the models that read the review, and of those that do not
_EXAMPLE_WORDS = 15, 60


def report(workspace: Workspace, values: dict[str, Any]) -> dict[str, Any]:
    settings, snapshot = ReportSettings.of(values), workspace.snapshot()
    output = (
        new_path(settings.output) if settings.output else workspace.root / "results/report.html"
    )
    folder = new_path(settings.tables) if settings.tables else None
    files = (Results.folder(workspace) / f"{name}.json" for name in ("comparison", *STUDIES))
    results = [msgspec.json.decode(f.read_bytes(), type=Results) for f in files if f.exists()]
    data, figures = _data_tables(snapshot), [table for own in results for table in own.tables]
    sections = ["<h2>Data</h2>", *map(tables.as_html, data), "<h2>Results</h2>"]
    if results:
        sections += [*map(tables.as_html, figures), *_about_models(workspace, results)]
    else:
        sections.append(
            "<p>None yet. Run <code>lgfr compare</code> or <code>lgfr study</code>.</p>"
        )
    title = f"{workspace.root.name}, snapshot {snapshot.id}"
    write_atomically(output, page(title, "\n".join(sections)).encode())
    for table in data + figures if folder else ():
        name = "-".join(re.findall(r"\w+", table.title.lower().replace("'", "")))
        for ending in tables.FORMATS:
            tables.export([table], folder / f"{name}{ending}")  # type: ignore[operator]
    return {"output": str(output), "snapshot": snapshot.id, "tables": len(data + figures)}


def _data_tables(snapshot: Snapshot) -> list[Table]:
    summary, reviews = snapshot.preprocessing()["summary"], snapshot.read(session())
    counted = [F.count_distinct("user_id"), F.count_distinct("item_id"), F.avg("rating")]
    counted += [F.stddev_pop("rating"), F.median(word_count()).cast("long")]
    by_split = reviews.rollup("split").agg(F.count("*"), *counted).collect()
    splits = [[row[0] or "all", *row[1:]] for row in sorted(by_split, key=lambda row: -row[1])]
    fates = {"read": summary["read"]} | summary["dropped"] | {"kept": summary["kept"]}
    shares = [[name.replace("_", " "), n, n / summary["read"]] for name, n in fates.items()]
    columns = ["Split", "Reviews", "Users", "Items", "Mean rating", "Deviation", "Median words"]
    return [
        Table(
            "Reviews",
            columns,
            splits,
            "Ratings run from {:g} to {:g}.".format(*summary["rating_scale"]),
        ),
        Table("What was dropped", ["Rows", "Count", "Share"], shares),
    ]


def _about_models(workspace: Workspace, results: list[Results]) -> list[str]:
    snapshot, folder = workspace.snapshot(), Trials.folder_in(workspace)
    rows, found = scored_rows(snapshot), dict[str, Entrant]()
    for label, names in (entry for own in results for entry in own.trials.items()):
        if all((folder / name / "outcome.json").exists() for name in names):
            trials = [Trial.at(label, folder / name) for name in names]
            found.setdefault(names[0], Entrant(trials, rows["rating"].to_numpy(np.float32)))
    # Variants of a model are in the tables; the charts show each model once.
    models = {e.trials[0].outcome.blueprint.name: e for e in reversed(found.values())}
    ranked = sorted(models.values(), key=lambda entrant: rmse(entrant.errors))
    if not ranked:
        return []
    readers = [entrant for entrant in ranked if entrant.reads == "review"]
    others = [e for e in ranked if e.reads != "review" and e.label != registry.BASELINE]
    yardstick = [entrant for entrant in ranked if entrant.label == registry.BASELINE]
    charted = readers[:_MOST_CHARTED] + others[: _MOST_CHARTED - 1] + yardstick
    sections = []
    if networks := [entrant for entrant in ranked if entrant.trials[0].outcome.epochs]:
        about = "Grey is training and blue is validation, a line per seed."
        sections += [_heading("Learning curves", about), charts.learning_curves(networks)]
    about = "The median, the middle half and the middle 90% of predictions, for the best models."
    scale = ranked[0].trials[0].outcome.blueprint.scale
    sections += [_heading("Predicted against true stars", about)]
    sections += [charts.predicted_against_true(charted, scale)]
    about = "Solid lines are models that read the review, and dashed ones do not."
    sections += [_heading("Error by review length", about), charts.error_by_length(charted, rows)]
    if readers:
        best = min(readers, key=lambda e: not e.trials[0].outcome.blueprint.name.startswith("lgfr"))
        sections += _examples(snapshot, rows, best.trials[0])
    return sections


def _examples(snapshot: Snapshot, rows: pd.DataFrame, trial: Trial) -> list[str]:
    rows = rows.assign(predicted=trial.predictions())
    readable = rows[rows["words"].between(*_EXAMPLE_WORDS)]
    rows = (readable if len(readable) else rows).set_index("row")
    misses = (rows["predicted"] - rows["rating"]).abs()
    chosen = [rows["predicted"].idxmax(), rows["predicted"].idxmin(), misses.idxmax()]
    reviews = snapshot.read(session()).where(row_key().isin(list(map(int, chosen))))
    reviews = reviews.orderBy(F.desc("rating"), "user_id").select(
        "user_id", "item_id", "text", "rating"
    )
    scorer = Scorer(trial.folder, trial.outcome.blueprint)
    about = f"The short test reviews that {trial.label} rates highest and lowest, and misses most."
    sections = [_heading("Explained examples", about)]
    for review in reviews.toArrow().to_batches(max_chunksize=1):
        explanation = explain_review(scorer, review.select(["user_id", "item_id", "text"]))
        stars = f"Rated {review['rating'][0].as_py():g}, predicted {explanation['prediction']:.2f}"
        sections += [f"<h3>{stars}</h3>", display.as_html(explanation, "h4")]
    return sections


def _heading(title: str, about: str) -> str:
    return f"<h2>{title}</h2>\n<p class=note>{html.escape(about)}</p>"
