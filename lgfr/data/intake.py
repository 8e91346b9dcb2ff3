"""Parse sources on Spark, settle the rating scale, and refuse files that are mostly misread."""

from functools import partial

import msgspec
from pyspark.sql import SparkSession
from upath import UPath

from lgfr.data.parsing import Parsed, parse_share
from lgfr.data.shares import on_each, plan_shares
from lgfr.data.sources import Source
from lgfr.data.values import USUAL_SCALES, Scale, format_scale
from lgfr.errors import LgfrError

_MOST_BAD_SHARE = 0.2
_FEW_BAD_ROWS = 20  # in a small file, a handful of bad rows says nothing about the format


class Intake(msgspec.Struct):
    """All that `raw` and `rejects` hold, as recorded with their commits."""

    sources: list[tuple[Source, Parsed]] = []
    scale: Scale = USUAL_SCALES[0]
    shares: int = 0

    def total(self) -> Parsed:
        total = Parsed()
        for _, parsed in self.sources:
            total.add(parsed)
        return total


def take_in(
    spark: SparkSession,
    sources: list[Source],
    scale: Scale | None,
    before: Intake,
    folders: tuple[UPath, UPath],
) -> Intake:
    """Parse the sources that `before` lacks into `folders`, and detect the scale if it is None."""
    known = {source.known_scale for source in sources}
    if scale is None and len(known) == 1:
        scale = next(iter(known))
    intake = _parse_missing(spark, sources, scale or before.scale, before, folders)
    if scale is None and (usual := _usual_scale(intake.total())) != intake.scale:
        intake = _parse_missing(spark, sources, usual, intake, folders)
    for source, parsed in intake.sources:
        refuse_misread(source, parsed, intake.scale)
    return intake


def _parse_missing(
    spark: SparkSession,
    sources: list[Source],
    scale: Scale,
    before: Intake,
    folders: tuple[UPath, UPath],
) -> Intake:
    reusable = before.sources if scale == before.scale else []
    held = {source.file.uri: (source, parsed) for source, parsed in reusable}
    missing = [s for s in sources if held.get(s.file.uri, [None])[0] != s]
    held |= {source.file.uri: (source, Parsed()) for source in missing}
    shares = plan_shares(spark, missing, first_number=before.shares)
    parse = partial(parse_share, scale=scale, raw_folder=folders[0], rejects_folder=folders[1])
    for share, parsed in zip(shares, on_each(spark, shares, parse), strict=True):
        held[share.source.file.uri][1].add(parsed)
    return Intake([held[s.file.uri] for s in sources], scale, before.shares + len(shares))


def _usual_scale(parsed: Parsed) -> Scale:
    for scale, count in zip(USUAL_SCALES, parsed.on_usual_scale, strict=True):
        if count >= 0.99 * parsed.rated:
            return scale
    raise LgfrError(
        f"The ratings fit none of the usual scales ({', '.join(map(format_scale, USUAL_SCALES))}). "
        "Give theirs with --rating-scale LOW-HIGH, or another column with --columns rating=NAME."
    )


def refuse_misread(source: Source, parsed: Parsed, scale: Scale) -> None:
    checks = {
        "unreadable": (f"cannot be read as {source.format}", "Check the file's format"),
        "rating_off_scale": (
            f"have a rating off the scale {format_scale(scale)}",
            "Check --rating-scale and --columns rating=NAME",
        ),
        "time": (
            "have a time that is neither a date nor a Unix time",
            "Name another column with --columns time=NAME, or none with time=",
        ),
    }
    counts = parsed.rejected | {"time": parsed.times_unreadable}
    for reason, (fault, remedy) in checks.items():
        count = counts.get(reason, 0)
        if count > _MOST_BAD_SHARE * parsed.read and (
            count >= _FEW_BAD_ROWS or count == parsed.read
        ):
            raise LgfrError(
                f"{count:,} of the {parsed.read:,} rows in {source.file.uri} {fault}, such as "
                f"{parsed.examples[reason]!r}. {remedy}."
            )
