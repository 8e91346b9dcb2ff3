"""Review files in; the `raw`, `rejects` and `reviews` tables out."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import msgspec
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from upath import UPath

from lgfr.console import note
from lgfr.data.filtering import k_core, mark_drops
from lgfr.data.intake import Intake, take_in
from lgfr.data.parsing import RAW, REJECTS, describe_texts
from lgfr.data.sources import Source, find_sources
from lgfr.data.splitting import assign_splits
from lgfr.data.values import Scale, format_scale, parse_scale
from lgfr.errors import LgfrError
from lgfr.settings import AppendSettings, FilterSettings, ReadSettings
from lgfr.spark import read_parquet, session, size_shuffles
from lgfr.workspace import SPLITS, Workspace, remove


def preprocess(
    inputs: Sequence[str | os.PathLike[str]], workspace: Workspace, values: dict[str, Any]
) -> dict[str, Any]:
    reading, append = ReadSettings.of(values), AppendSettings.of(values).append
    FilterSettings.of(values)  # a mistake here is reported before anything is read
    scale = parse_scale(reading.rating_scale) if reading.rating_scale else None
    sources = find_sources(inputs, reading)
    with workspace.created(), workspace.lock("preprocess", workspace.root):
        before = msgspec.convert(workspace.raw.record() or {}, Intake)
        previous = workspace.reviews.record() or {}
        if append and before.sources:
            sources, scale = _appended(sources, scale, before), before.scale
            values = previous.get("settings", {}) | values
        settings = FilterSettings.of(values)
        request = msgspec.to_builtins({"sources": sources, "settings": settings})
        _show_sources(sources)
        if _is_up_to_date(previous, request, scale, workspace):
            note("The reviews table is up to date.")
        else:
            _rebuild(workspace, sources, scale, before, settings, request)
        return summary(workspace)


def summary(workspace: Workspace) -> dict[str, Any]:
    return (workspace.reviews.record() or {})["summary"] | {"snapshot": workspace.snapshot().id}


def _rebuild(
    workspace: Workspace,
    sources: list[Source],
    scale: Scale | None,
    before: Intake,
    settings: FilterSettings,
    request: dict[str, Any],
) -> None:
    spark = session()
    # New files stay invisible until they are committed, after every check has passed.
    batch = f"batch-{uuid.uuid4().hex[:12]}"
    folders = workspace.raw.folder / batch, workspace.rejects.folder / batch
    with ExitStack() as cleanup, ExitStack() as undo:
        for folder in folders:
            undo.callback(remove, folder)
        intake = take_in(spark, sources, scale, before, folders)
        scratch = cleanup.enter_context(workspace.scratch("preprocess"))
        reviews, counts = _select_reviews(spark, workspace, intake, settings, scratch, cleanup)
        undo.pop_all()
        if intake != before:
            total = intake.total()
            workspace.rejects.adopt(spark, total.reject_files, from_arrow_schema(REJECTS), {})
            workspace.raw.adopt(
                spark, total.raw_files, from_arrow_schema(RAW), msgspec.to_builtins(intake)
            )
        made_from = {"raw_version": workspace.raw.version(), "scale_was_given": scale is not None}
        workspace.reviews.write(reviews, "overwrite", request | made_from | {"summary": counts})


def _select_reviews(
    spark: SparkSession,
    workspace: Workspace,
    intake: Intake,
    settings: FilterSettings,
    scratch: UPath,
    cleanup: ExitStack,
) -> tuple[DataFrame, dict[str, Any]]:
    """Decide every row's fate from its narrow columns, and only then fetch the survivors' text."""

    def cached(rows: DataFrame) -> DataFrame:
        cleanup.callback(rows.unpersist)
        return rows.persist()

    def checkpoint(rows: DataFrame) -> DataFrame:
        folder = scratch / uuid.uuid4().hex
        rows.write.parquet(str(folder))
        return read_parquet(spark, rows.schema, folder)

    total = intake.total()
    if not total.valid:
        raise _nothing_left(total.read, total.rejected, settings)
    size_shuffles(spark, sum(total.raw_files.values()))
    files = [workspace.raw.folder / name for name in total.raw_files]
    raw = read_parquet(spark, from_arrow_schema(RAW), *files)
    if settings.with_title:
        raw = checkpoint(_with_titles(raw))

    marked = mark_drops(raw.drop("title", "text", "cleaned_text"), settings.min_words)
    marked = cached(marked.select("row_id", "user_id", "item_id", "timestamp", "dropped"))
    marks = {row[0]: row[1] for row in marked.groupBy("dropped").count().collect()}
    core = k_core(
        marked.where("dropped IS NULL"),
        settings.min_user_reviews,
        settings.min_item_reviews,
        checkpoint,
    )
    kept = cached(assign_splits(core, settings.split_seed, by_time=settings.split == "time"))
    counts = _count(kept)
    marks["too_few_reviews"] = marks.pop(None, 0) - counts["kept"]
    dropped = total.rejected | {reason: marks[reason] for reason in _RULES if marks.get(reason)}
    if not counts["kept"]:
        raise _nothing_left(total.read, dropped, settings)
    if settings.split == "time" and not counts["timed"]:
        raise LgfrError("--split time needs times, and no review has one. Use --columns time=NAME.")

    text = F.coalesce("cleaned_text", "text").alias("text")
    reviews = raw.join(kept.select("row_id", "split"), "row_id").select(
        "user_id", "item_id", "rating", "timestamp", text, "split"
    )
    return reviews, {
        "read": total.read,
        "kept": counts["kept"],
        "dropped": dropped,
        "users": counts["users"],
        "items": counts["items"],
        "splits": {split: counts[split] for split in SPLITS},
        "rating_scale": intake.scale,
        "times_nulled": total.times_nulled,
    }


_RULES = ("too_short", "repeated_pair", "repeated_text", "too_few_reviews")


def _count(kept: DataFrame) -> dict[str, int]:
    counts = kept.select(
        F.count("*").alias("kept"),
        F.count("timestamp").alias("timed"),
        F.count_distinct("user_id").alias("users"),
        F.count_distinct("item_id").alias("items"),
        *[F.count_if(F.col("split") == split).alias(split) for split in SPLITS],
    )
    return counts.collect()[0].asDict()


def _with_titles(raw: DataFrame) -> DataFrame:
    def describe(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            yield pa.RecordBatch.from_pydict(columns | describe_texts(batch["text"]))

    return raw.withColumn("text", F.concat_ws(" ", "title", "text")).mapInArrow(
        describe, raw.schema
    )


def _appended(sources: list[Source], scale: Scale | None, before: Intake) -> list[Source]:
    if scale not in (None, before.scale):
        raise LgfrError(
            f"This workspace's rating scale is {format_scale(before.scale)}, and --append never "
            "changes it. Preprocess all the files without --append to change it."
        )
    by_file = {source.file.uri: source for source in [s for s, _ in before.sources] + sources}
    return [by_file[uri] for uri in sorted(by_file)]


def _is_up_to_date(
    previous: dict[str, Any], request: dict[str, Any], scale: Scale | None, workspace: Workspace
) -> bool:
    if not previous or previous["raw_version"] != workspace.raw.version():
        return False
    if scale is None:
        same_scale = not previous["scale_was_given"]
    else:
        same_scale = scale == tuple(previous["summary"]["rating_scale"])
    return same_scale and all(
        msgspec.json.encode(previous[key]) == msgspec.json.encode(request[key]) for key in request
    )


def _show_sources(sources: list[Source]) -> None:
    alike: dict[str, list[str]] = {}
    for source in sources:
        columns = ", ".join(f"{role}={name}" for role, name in source.columns.items())
        alike.setdefault(f"{source.format} ({columns})", []).append(UPath(source.file.uri).name)
    for how, names in alike.items():
        others = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
        note(f"Reading {names[0]}{others} as {how}")


def _nothing_left(read: int, dropped: dict[str, int], settings: FilterSettings) -> LgfrError:
    steps, left = [f"{read:,} read"], read
    for reason, count in dropped.items():
        left -= count
        steps.append(f"{left:,} after dropping {reason.replace('_', ' ')}")
    remedy = "Check --columns and --rating-scale"
    if "too_few_reviews" in dropped:
        remedy = (
            f"Lower --min-user-reviews (now {settings.min_user_reviews}) "
            f"or --min-item-reviews (now {settings.min_item_reviews})"
        )
    elif "too_short" in dropped:
        remedy = f"Lower --min-words (now {settings.min_words}), or check --columns text=NAME"
    return LgfrError(f"No review is left: {', '.join(steps)}. {remedy}.")
