"""Review files in; the `raw`, `rejects` and `reviews` tables out."""

import os
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import msgspec

from lgfr.console import note
from lgfr.data.gathering import REVIEWS
from lgfr.data.intake import Intake, take_in
from lgfr.data.parsing import RAW, REJECTS
from lgfr.data.selection import select_reviews
from lgfr.data.sources import Source, find_sources, show_sources
from lgfr.data.values import Scale, format_scale, parse_scale
from lgfr.errors import LgfrError
from lgfr.settings import AppendSettings, FilterSettings, ReadSettings
from lgfr.spark import session
from lgfr.workspace import Workspace, remove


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
        show_sources(sources)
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
    raw, rejects, reviews = (
        table.folder / batch for table in (workspace.raw, workspace.rejects, workspace.reviews)
    )
    with ExitStack() as undo, workspace.scratch("preprocess") as scratch:
        for folder in (raw, rejects, reviews):
            undo.callback(remove, folder)
        intake = take_in(spark, sources, scale, before, (raw, rejects))
        files, counts = select_reviews(spark, intake, settings, raw.parent, reviews, scratch)
        undo.pop_all()
    if intake != before:
        parsed = intake.total()
        workspace.rejects.adopt(spark, parsed.reject_files, REJECTS, {})
        workspace.raw.adopt(spark, parsed.raw_files, RAW, intake)
    made_from = {"raw_version": workspace.raw.version(), "scale_was_given": scale is not None}
    workspace.reviews.adopt(spark, files, REVIEWS, request | made_from | {"summary": counts})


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
