"""Results as people read them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from lgfr.settings import flag

Result = dict[str, Any]
_READS = {"ids": "ids only", "profiles": "earlier reviews", "review": "the review itself"}


def show(command: str, result: Result) -> None:
    describe = {
        "preprocess": describe_reviews,
        "embed": lambda r: f"Encoded {r['encoded']:,} texts, and reused {r['reused']:,}.",
        "generate": lambda r: f"Wrote {r['rows']:,} generated reviews to {r['output']}.",
        "setup": lambda r: f"Ready: {', '.join(r['installed'])}.",
        "status": _describe_status,
        "models": _describe_models,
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
    store = f" in {result['tracking_uri']}" if result["tracking_uri"] else ""
    rows = result["metrics"]["test"]["rows"]
    return f"\n{table}\n\n{rows:,} test reviews. Registered as {result['model_uri']}{store}"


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


def _describe_models(result: Result) -> str:
    rows = [[m["name"], m["family"], m["reads"], m["summary"]] for m in result["models"]]
    text = _table(["Model", "Family", "Reads", "What it is"], rows)
    if settings := result["models"][0].get("settings"):
        rows = [[flag(s["name"]), _default(s["default"]), s["about"]] for s in settings]
        text += "\n\n" + _table(["Setting", "Default", "Meaning"], rows)
    return text


def _default(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    cells = [[f"{v:.4f}" if isinstance(v, float) else str(v) for v in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]
    lines = [header, ["-" * width for width in widths], *cells]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
