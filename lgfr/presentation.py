"""Results as people read them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from lgfr.settings import flag

Result = dict[str, Any]
_READS = {"ids": "ids only", "profiles": "earlier reviews", "review": "the review itself"}
_RANKING_METRICS = {
    "ndcg": "NDCG",
    "precision": "Precision",
    "recall": "Recall",
    "hit_rate": "Hit rate",
    "auc": "AUC",
    "half_life": "Half-life score",
    "half_life_share": "  as a share of the best",
    "novelty": "Novelty",
    "coverage": "Coverage",
    "click_through_rate": "Click-through rate",
    "shown": "  from logged rows",
}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Users' text without the characters that a terminal would obey."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def show(command: str, result: Result) -> None:
    if command == "explain":
        from rich.console import Console

        from lgfr.explanation.display import print_explanation

        print_explanation(result, Console())
        return
    describe = {
        "preprocess": describe_reviews,
        "embed": lambda r: f"Encoded {r['encoded']:,} texts, and reused {r['reused']:,}.",
        "generate": lambda r: f"Wrote {r['rows']:,} generated reviews to {r['output']}.",
        "setup": lambda r: f"Ready: {', '.join(r['installed'])}.",
        "clean": lambda r: (
            f"Freed {r['freed_bytes'] / 1e6:,.1f} MB. Kept {', '.join(r['snapshots'])}."
        ),
        "predict": _describe_predictions,
        "recommend": _describe_recommendations,
        "status": _describe_status,
        "models": _describe_models,
        **dict.fromkeys(("compare", "study", "tune"), _describe_tables),
        "report": lambda r: f"Wrote {r['output']}.",
        "download": lambda r: "\n".join(
            f"{c['category']}\n  reviews:  {c['reviews']}\n  metadata: {c['metadata']}"
            for c in r["categories"]
        ),
    }
    print(describe.get(command, _describe_errors)(result))


def describe_reviews(summary: Result) -> str:
    dropped = ", ".join(f"{n:,} {why.replace('_', ' ')}" for why, n in summary["dropped"].items())
    splits = ", ".join(f"{count:,} {split}" for split, count in summary["splits"].items())
    low, high = summary["rating_scale"]
    lines = [
        f"Kept {summary['kept']:,} of {summary['read']:,} rows: {summary['users']:,} users, "
        f"{summary['items']:,} items, ratings {low:g}-{high:g}",
        f"  dropped: {dropped or 'none'}",
        f"  split:   {splits}",
    ]
    if summary["times_nulled"]:
        lines.append(f"  {summary['times_nulled']:,} impossible or unreadable times became null")
    return "\n".join(lines)


def _describe_errors(result: Result) -> str:
    store = f" in {result['tracking_uri']}" if result["tracking_uri"] else ""
    if source := result["refit_of"]:
        return f"Registered {result['model_uri']}{store}: {source} on all rows, with no test score."
    entrants = [(result["model"], result["reads"], result["metrics"])]
    baseline = result["baseline"]
    if baseline["metrics"] and baseline["model"] != result["model"]:
        entrants.append((f"{baseline['model']} (baseline)", "ids", baseline["metrics"]))
    table = _table(
        ["Model", "Reads", "Test RMSE", "Test MAE", "Validation RMSE"],
        [
            [name, _READS[reads], m["test"]["rmse"], m["test"]["mae"], m["validation"]["rmse"]]
            for name, reads, m in entrants
        ],
    )
    rows = result["metrics"]["test"]["rows"]
    if share := result["metrics"]["test"].get("interval_share"):
        table += f"\n\nIts intervals hold {share:.1%} of the test ratings."
    ranking = f"{_describe_ranking(result)}\n\n" if "ranking" in result else ""
    return (
        f"\n{table}\n\n{ranking}{rows:,} test reviews. Registered as {result['model_uri']}{store}"
    )


def _describe_ranking(result: Result) -> str:
    ranking = result["ranking"]
    ours, popular = ranking["model"], ranking["popularity"]
    rows = [
        [label, *("" if m[key] is None else m[key] for m in (ours, popular))]
        for key, label in _RANKING_METRICS.items()
        if ours.get(key) is not None or popular.get(key) is not None
    ]
    header = [
        f"Top {ranking['top']} of {ranking['catalogue']:,} items",
        result["model"],
        "popularity",
    ]
    return (
        f"{_table(header, rows)}\n\n{ours['users']:,} users ranked; {ours['users_left_out']:,} "
        f"left out, who have no test rating of {ranking['relevant_rating']:g} or more."
    )


def _describe_predictions(result: Result) -> str:
    remarks = {
        "unknown_user": "with an unknown user",
        "unknown_item": "with an unknown item",
        "empty_text": "with no text",
        "unreadable": "unreadable, and not scored",
    }
    lines = [f"Wrote {result['rows']:,} rows to {result['output']} as {result['format']}."]
    return "\n".join(
        lines + [f"  {result[k]:,} {text}" for k, text in remarks.items() if result[k]]
    )


def _describe_recommendations(result: Result) -> str:
    if result["output"]:
        return f"Wrote {result['rows']:,} rows for {result['users']:,} users to {result['output']}."
    rows = result["recommendations"]
    if not rows:
        return "Every item has been reviewed already."
    shown = {
        "user_id": "User",
        "rank": "Rank",
        "item_id": "Item",
        "score": "Score",
        "title": "Title",
    }
    keys = [key for key in shown if key in rows[0]]
    table = _table(
        [shown[k] for k in keys], [["" if r[k] is None else r[k] for k in keys] for r in rows]
    )
    if any(row["unknown_user"] for row in rows):
        return f"{table}\n\nThis user is unknown, so these are the most reviewed items."
    return table


def _describe_status(result: Result) -> str:
    lines = [f"Workspace {result['workspace']}, snapshot {result['snapshot']}"]
    edited = "The reviews table was changed after preprocessing."
    lines.append(describe_reviews(result["reviews"]) if result["reviews"] else edited)
    for recipe in result["features"]:
        layers = ",".join(map(str, recipe["layers"]))
        lines.append(
            f"Vectors from {recipe['encoder']}: layer {layers}, {recipe['pooling']} pooling"
        )
    if not result["models"]:
        return "\n".join([*lines, "No model is registered yet."])
    rows = [
        [m["name"], m["version"], ",".join(m["aliases"]), m["snapshot"]]
        + [m.get("validation_rmse", ""), m.get("test_rmse", "")]
        for m in result["models"]
    ]
    header = ["Model", "Version", "Alias", "Snapshot", "Validation RMSE", "Test RMSE"]
    return "\n".join([*lines, "", _table(header, rows)])


def _describe_tables(result: Result) -> str:
    return "\n".join(
        f"\n{printable(t['title'])}\n\n{_table(t['columns'], t['rows'])}\n\n{printable(t['note'])}"
        for t in result["tables"]
    )


def _describe_models(result: Result) -> str:
    rows = [
        [m["name"], m["family"], m["reads"], m["summary"] + " (after its paper)" * m["after"]]
        for m in result["models"]
    ]
    text = _table(["Model", "Family", "Reads", "What it is"], rows)
    if settings := result["models"][0].get("settings"):
        rows = [
            [flag(s["name"]), _default(s["default"]), _default(s["paper"]), s["about"]]
            for s in settings
        ]
        text += "\n\n" + _table(["Setting", "Default", "In --preset paper", "Meaning"], rows)
    return text


def _default(value: Any) -> str:
    values = value if isinstance(value, tuple) else [value]
    return ",".join(str(part) for part in values if part is not None)


def cell(value: Any) -> str:
    """A list is an interval."""
    if isinstance(value, list):
        return " to ".join(map(cell, value))
    if isinstance(value, float | int):
        return f"{value:.4f}" if isinstance(value, float) else f"{value:,}"
    return "" if value is None else printable(str(value))


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    cells = [list(map(cell, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]
    lines = [header, ["-" * width for width in widths], *cells]
    return "\n".join(
        "  ".join(map(str.ljust, line, widths, strict=False)).rstrip() for line in lines
    )
