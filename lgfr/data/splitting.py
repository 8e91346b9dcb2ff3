"""The 70/10/20 split of each user's reviews."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F


def assign_splits(rows: DataFrame, seed: int, by_time: bool) -> DataFrame:
    """Add `split` to the rows that are not `dropped`, in the order of a seeded hash or of time.

    Of n reviews, test gets max(1, round(0.2 n)) and validation max(1, round(0.1 n)), halves
    rounding up. Training always gets one, and test comes before validation.
    """
    kept = F.isnull("dropped")
    shuffled = F.when(kept, F.md5(F.concat_ws("\t", F.lit(str(seed)), "user_id", "item_id")))
    order = [F.desc("timestamp"), shuffled] if by_time else [shuffled]
    last_first = Window.partitionBy("user_id", "dropped").orderBy(*order)
    whole = last_first.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    rows = rows.withColumns(
        {"_place": F.row_number().over(last_first), "_count": F.count("*").over(whole)}
    )
    place, count = F.col("_place"), F.col("_count")
    test = F.greatest(F.lit(1), F.floor((2 * count + 5) / 10))
    validation = F.greatest(F.lit(1), F.floor((count + 5) / 10))
    split = (
        F.when(place == count, "train")
        .when(place <= test, "test")
        .when(place <= test + validation, "validation")
        .otherwise("train")
    )
    return rows.withColumn("split", F.when(kept, split)).drop("_place", "_count")
