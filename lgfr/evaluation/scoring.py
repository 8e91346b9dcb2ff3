"""Scoring a snapshot's held-out rows on Spark."""

from collections.abc import Iterable, Iterator
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType
from upath import UPath

from lgfr.metrics import pooled
from lgfr.models.blueprint import Blueprint
from lgfr.serving.scorer import Scorer, scores_of
from lgfr.spark import confine_task

_KEPT = ["user_id", "item_id", "rating", "split"]


def score(reviews: DataFrame, blueprint: Blueprint, model_folder: UPath) -> DataFrame:
    """`reviews` must carry the model's stored features, so that no text is encoded again."""
    schema = StructType([*reviews.select(_KEPT).schema, *from_arrow_schema(scores_of(blueprint))])
    return reviews.mapInArrow(partial(_score_batches, model_folder), schema)


def errors_by_split(scored: DataFrame) -> dict[str, dict[str, float]]:
    error = F.col("prediction") - F.col("rating")
    shares = {"known_share": ~F.col("unknown_user") & ~F.col("unknown_item")}
    if "lower" in scored.columns:
        shares["interval_share"] = F.col("rating").between(F.col("lower"), F.col("upper"))
    sums = scored.groupBy("split").agg(
        F.sum(error * error), F.sum(F.abs(error)), F.count("*"), *map(F.count_if, shares.values())
    )
    return {
        split: pooled(squared, absolute, rows)
        | {"mse": squared / rows}
        | {name: count / rows for name, count in zip(shares, counts, strict=True)}
        for split, squared, absolute, rows, *counts in sorted(sums.collect(), reverse=True)
    }


def _score_batches(folder: UPath, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    confine_task()
    for rows in batches:
        scores = Scorer.shared(folder).score(rows)
        columns = [rows[name] for name in _KEPT] + scores.columns
        yield from pa.table(columns, _KEPT + scores.column_names).to_batches()
