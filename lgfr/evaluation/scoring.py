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

_KEPT = ["user_id", "item_id", "rating", "split"]


def score(reviews: DataFrame, model_folder: UPath) -> DataFrame:
    """`reviews` must carry the model's stored features, so that no text is encoded again."""
    schema = StructType([*reviews.select(_KEPT).schema, *from_arrow_schema(SCORES)])
    return reviews.mapInArrow(partial(_score_batches, model_folder), schema)


def errors_by_split(scored: DataFrame) -> dict[str, dict[str, float]]:
    error = F.col("prediction") - F.col("rating")
    sums = scored.groupBy("split").agg(F.sum(error * error), F.sum(F.abs(error)), F.count("*"))
    return {split: pooled(*totals) for split, *totals in sorted(sums.collect(), reverse=True)}


def _score_batches(folder: UPath, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for rows in batches:
        scores = Scorer.shared(folder).score(rows)
        columns = [rows[name] for name in _KEPT] + scores.columns
        yield from pa.table(columns, _KEPT + SCORES.names).to_batches()
