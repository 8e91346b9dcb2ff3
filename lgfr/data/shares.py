"""Dividing input files among Spark's tasks."""

import math
from collections.abc import Callable

import msgspec
from pyspark.sql import SparkSession

from lgfr.data.sources import Source
from lgfr.spark import task_slots

_FEWEST_BYTES, _MOST_BYTES = 4 << 20, 256 << 20


class Share(msgspec.Struct, frozen=True):
    source: Source
    part: int
    parts: int
    number: int


def plan_shares(spark: SparkSession, sources: list[Source], first_number: int = 0) -> list[Share]:
    """Shares that fill whole waves of tasks, as far as the files' formats allow."""
    total, slots = sum(source.file.size for source in sources), task_slots(spark)
    share_bytes = max(_FEWEST_BYTES, math.ceil(total / _tasks(spark, total)))
    shares: list[Share] = []
    for source in sources:
        parts = min(math.ceil(source.file.size / share_bytes), source.most_parts(slots))
        first = first_number + len(shares)
        shares += [Share(source, part, parts, first + part) for part in range(parts)]
    return shares


def on_each[T](spark: SparkSession, shares: list[Share], work: Callable[[Share], T]) -> list[T]:
    """Run `work` on the executors. Many small files share a task."""
    if not shares:
        return []
    tasks = _tasks(spark, sum(share.source.file.size // share.parts for share in shares))
    return spark.sparkContext.parallelize(shares, min(len(shares), 4 * tasks)).map(work).collect()


def _tasks(spark: SparkSession, total_bytes: int) -> int:
    slots = task_slots(spark)
    return slots * (math.ceil(total_bytes / (slots * _MOST_BYTES)) or 1)
