"""Write a snapshot's examples on Spark, once for every model that reads the same features."""

import math
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from upath import UPath

from lgfr.models.blueprint import columns_of
from lgfr.parquet_writer import parquet_writer
from lgfr.settings import fingerprint
from lgfr.spark import session
from lgfr.training.examples import Examples, Part
from lgfr.workspace import SPLITS, Snapshot, Workspace, write_atomically

_ROWS_PER_PART = 32_768
_MOST_PARTS = 4096
_ROW_GROUP_BYTES = 8 << 20  # Petastorm holds and shuffles whole row groups


def export(workspace: Workspace, snapshot: Snapshot, features: list[Any], workers: int) -> Examples:
    """The number of files is a multiple of `workers`, so that all get equal shares."""
    parts = workers * math.ceil(min(snapshot.rows() / _ROWS_PER_PART, _MOST_PARTS) / workers)
    key = fingerprint([(feature.name, feature.key) for feature in features], "row", parts)
    folder = workspace.root / "examples" / snapshot.key / key
    manifest = folder / "examples.json"
    if not manifest.exists():
        # A row's file and place depend on its ids alone, never on other rows or on the cluster.
        rows = reviews_with_features(workspace, snapshot, features).repartition(
            parts, "user_id", "item_id"
        )
        rows = rows.withColumn("row", row_key()).sortWithinPartitions("row", "user_id", "item_id")
        written = rows.mapInArrow(partial(_write_part, features, folder), "part binary").collect()
        listed = [msgspec.json.decode(row.part, type=Part) for row in written]
        write_atomically(manifest, msgspec.json.encode(listed))
    return Examples(str(folder), msgspec.json.decode(manifest.read_bytes(), type=list[Part]), parts)


def row_key() -> Column:
    return F.xxhash64("user_id", "item_id")


def reviews_with_features(
    workspace: Workspace, snapshot: Snapshot, features: list[Any]
) -> DataFrame:
    reviews = snapshot.read(session()).drop("timestamp")
    for feature in features:
        reviews = feature.attach(reviews, workspace)
    return reviews


def _write_part(
    features: list[Any], folder: UPath, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    number = TaskContext.get().partitionId()  # type: ignore[union-attr]
    names = {split: f"{split}-{number:04}-{uuid.uuid4().hex[:8]}.parquet" for split in SPLITS}
    rows: Counter[str] = Counter()
    sums = dict.fromkeys(SPLITS, 0.0)
    with ExitStack() as files:
        writers = {
            split: files.enter_context(parquet_writer(folder / name, _ROW_GROUP_BYTES, "none"))
            for split, name in names.items()
        }
        for batch in batches:
            ratings = batch["rating"].cast(pa.float32(), safe=False)
            examples = pa.table(
                columns_of(features, batch) | {"rating": ratings, "row": batch["row"]}
            )
            for split, write in writers.items():
                chosen = examples.filter(pc.equal(batch["split"], split))
                write(chosen)
                rows[split] += len(chosen)
                sums[split] += pc.sum(chosen["rating"], min_count=0).as_py()
    parts = [Part(split, number, names[split], rows[split], sums[split]) for split in +rows]
    encoded = pa.array(map(msgspec.json.encode, parts), pa.binary())
    yield pa.RecordBatch.from_pydict({"part": encoded})
