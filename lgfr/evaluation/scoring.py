"""Scoring a snapshot's held-out rows on Spark."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType
from upath import UPath

from lgfr.metrics import pooled
from lgfr.serving.scorer import SCORES, Scorer
from lgfr.spark import confine_task

_KEPT = ["user_id", "item_id", "rating", "split"]


def score(reviews: DataFrame, model_folder: UPath) -> DataFrame:
    """`reviews` must carry the model's stored features, so that no text is encoded again."""
    schema = StructType([*reviews.select(_KEPT).schema, *from_arrow_schema(SCORES)])
    return reviews.mapInArrow(partial(_score_batches, model_folder), schema)


def errors_by_split(scored: DataFrame) -> dict[str, dict[str, float]]:
    error = F.col("prediction") - F.col("rating")
    known = F.count_if(~F.col("unknown_user") & ~F.col("unknown_item"))
    sums = scored.groupBy("split").agg(
        known, F.sum(error * error), F.sum(F.abs(error)), F.count("*")
    )
    return {
        split: pooled(squared, absolute, rows)
        | {"mse": squared / rows, "known_share": known / rows}
        for split, known, squared, absolute, rows in sorted(sums.collect(), reverse=True)
    }


def _score_batches(folder: UPath, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    confine_task()
    for rows in batches:
        scores = Scorer.shared(folder).score(rows)
        columns = [rows[name] for name in _KEPT] + scores.columns
        yield from pa.table(columns, _KEPT + SCORES.names).to_batches()
