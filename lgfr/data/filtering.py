"""Which rows become reviews: long enough, no repeats, and in the k-core."""

from __future__ import annotations

from collections.abc import Callable

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F


def mark_drops(rows: DataFrame, min_words: int) -> DataFrame:
    """Add `dropped`: null, or the first rule that a row breaks.

    Of repeats the newest stays; the rating, the text and the item settle ties.
    """

    def repeats(key: str) -> Column:
        newest_first = Window.partitionBy("user_id", key, "dropped").orderBy(
            F.desc("timestamp"), F.desc("rating"), "text_digest", "item_id"
        )
        return F.row_number().over(newest_first) > 1

    def drop(rows: DataFrame, broken: Column, reason: str) -> DataFrame:
        return rows.withColumn("dropped", F.coalesce("dropped", F.when(broken, reason)))

    # One shuffle by user serves every later window.
    rows = rows.repartition("user_id")
    rows = rows.withColumn("dropped", F.when(F.col("words") < min_words, "too_short"))
    rows = drop(rows, repeats("item_id"), "repeated_pair")
    return drop(rows, repeats("text_digest") & (F.col("words") > 0), "repeated_text")


def k_core(
    rows: DataFrame,
    min_user_reviews: int,
    min_item_reviews: int,
    checkpoint: Callable[[DataFrame], DataFrame],
) -> DataFrame:
    """Drop users and items with too few rows, until none is left to drop.

    `checkpoint` must cut a frame's lineage, which would otherwise grow with every round.
    """
    rows = _at_least(rows, "user_id", min_user_reviews)
    if min_item_reviews == 1:
        return rows
    count = None
    while True:
        rows = _at_least(_at_least(rows, "item_id", min_item_reviews), "user_id", min_user_reviews)
        rows = checkpoint(rows)
        previous, count = count, rows.count()
        if count == previous:
            return rows


def _at_least(rows: DataFrame, key: str, minimum: int) -> DataFrame:
    counted = rows.withColumn("_count", F.count("*").over(Window.partitionBy(key)))
    return counted.where(F.col("_count") >= minimum).drop("_count")
