"""From the rows of `raw` to the files of `reviews`, with a count of what became of every row."""

import uuid
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from upath import UPath

from lgfr.data.cleaning import titled
from lgfr.data.filtering import REASONS, keep_core, mark_short_and_repeated
from lgfr.data.gathering import REVIEWS, gather
from lgfr.data.intake import Intake
from lgfr.data.parsing import RAW, describe_texts, share_of
from lgfr.data.splitting import assign_splits
from lgfr.errors import LgfrError
from lgfr.settings import FilterSettings
from lgfr.spark import read_parquet, size_shuffles
from lgfr.workspace import SPLITS

_NARROW = pa.schema([field for field in RAW if field.name not in ("title", "text", "cleaned_text")])


def select_reviews(
    spark: SparkSession,
    intake: Intake,
    settings: FilterSettings,
    raw_folder: UPath,
    batch_folder: UPath,
    scratch: UPath,
) -> tuple[dict[str, int], dict[str, Any]]:
    """Write the reviews into `batch_folder`. Returns their files, and the stage's summary."""

    def checkpoint(rows: DataFrame) -> DataFrame:
        folder = scratch / uuid.uuid4().hex
        rows.write.parquet(str(folder))
        return read_parquet(spark, rows.schema, folder)

    parsed = intake.total()
    if not parsed.valid:
        raise _nothing_left(parsed.read, parsed.rejected, settings)
    size_shuffles(spark, sum(parsed.raw_files.values()))
    raw_files = {share_of(name): raw_folder / name for name in parsed.raw_files}
    rows = read_parquet(spark, from_arrow_schema(RAW), *raw_files.values())
    if settings.with_title:
        rows = rows.mapInArrow(_describe_titled, from_arrow_schema(_NARROW))

    rows = mark_short_and_repeated(rows.select(_NARROW.names), settings.min_words)
    rows = keep_core(rows, settings.min_user_reviews, settings.min_item_reviews, checkpoint)
    rows = assign_splits(rows, settings.split_seed, by_time=settings.split == "time")
    gathered = gather(rows, raw_files, batch_folder, settings.with_title)

    fates = gathered.fates
    dropped = parsed.rejected | {reason: fates[reason] for reason in REASONS if reason in fates}
    if outside_core := parsed.valid - sum(fates.values()):
        dropped["too_few_reviews"] = outside_core
    if not gathered.files:
        raise _nothing_left(parsed.read, dropped, settings)
    if settings.split == "time" and not gathered.timed:
        raise LgfrError("--split time needs times, and no review has one. Use --columns time=NAME.")
    files = [batch_folder.parent / name for name in gathered.files]
    reviews = read_parquet(spark, from_arrow_schema(REVIEWS), *files)
    users, items = reviews.select(*map(F.count_distinct, ("user_id", "item_id"))).collect()[0]
    splits = {split: fates.get(split, 0) for split in SPLITS}
    return gathered.files, {
        "read": parsed.read,
        "kept": sum(splits.values()),
        "dropped": dropped,
        "users": users,
        "items": items,
        "splits": splits,
        "rating_scale": intake.scale,
        "times_nulled": parsed.times_nulled,
    }


def _describe_titled(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        described = describe_texts(titled(batch["title"], batch["text"]))
        yield pa.RecordBatch.from_pydict(columns | described).select(_NARROW.names)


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
