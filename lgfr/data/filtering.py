"""Which rows become reviews: long enough, no repeats, and in the k-core.

Short and repeated rows are only marked in `dropped`, with the first rule that they break, so that
one count at the end accounts for them. Rows outside the k-core, often most of all, leave at once.
"""

from collections.abc import Callable

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from lgfr.spark import shuffled

REASONS = ("too_short", "repeated_pair", "repeated_text")


def mark_short_and_repeated(rows: DataFrame, min_words: int) -> DataFrame:
    """Of repeats the newest stays; the rating, the text and the item settle ties."""

    def repeats(key: str) -> Column:
        newest_first = Window.partitionBy("user_id", key, "dropped").orderBy(
            F.desc("timestamp"), F.desc("rating"), "text_digest", "item_id"
        )
        return F.row_number().over(newest_first) > 1

    # One shuffle by user serves every later window.
    rows = shuffled(rows, "user_id")
    rows = rows.withColumn("dropped", F.when(F.col("words") < min_words, "too_short"))
    rows = _mark(rows, repeats("item_id"), "repeated_pair")
    return _mark(rows, repeats("text_digest") & (F.col("words") > 0), "repeated_text")


def keep_core(
    rows: DataFrame,
    min_user_reviews: int,
    min_item_reviews: int,
    checkpoint: Callable[[DataFrame], DataFrame],
) -> DataFrame:
    """Remove the unmarked rows of users and items that have too few, until none has.

    `checkpoint` must cut a frame's lineage, which would otherwise grow with every round.
    """
    rows = _keep_many(rows, "user_id", min_user_reviews)
    if min_item_reviews == 1:
        return rows
    left = None
    while True:
        rows = _keep_many(rows, "item_id", min_item_reviews)
        rows = checkpoint(_keep_many(rows, "user_id", min_user_reviews))
        before, left = left, rows.count()
        if left == before:
            return rows


def _keep_many(rows: DataFrame, key: str, minimum: int) -> DataFrame:
    unmarked = F.count_if(F.isnull("dropped")).over(Window.partitionBy(key))
    stays = F.isnotnull("dropped") | (unmarked >= minimum)
    return rows.withColumn("_stays", stays).where("_stays").drop("_stays")


def _mark(rows: DataFrame, broken: Column, reason: str) -> DataFrame:
    return rows.withColumn("dropped", F.coalesce("dropped", F.when(broken, reason)))
