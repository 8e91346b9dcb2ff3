"""Copy the kept rows from `raw`'s files into files for `reviews`.

Only row numbers are shuffled. Each task reads its stretch of a raw file directly, so the texts,
which are nearly all of the bytes, never cross the network or enter the JVM.
"""

import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from upath import UPath

from lgfr.data.cleaning import clean_text, titled
from lgfr.data.parsing import RAW, ROW_BITS
from lgfr.parquet_writer import listing, parquet_writer
from lgfr.spark import shuffled

_COPIED = ["user_id", "item_id", "rating", "timestamp"]
REVIEWS = pa.schema([*map(RAW.field, _COPIED), ("text", pa.string()), ("split", pa.string())])
STRETCH_BITS = 16  # a stretch is 65,536 consecutive rows of one raw file


class Gathered(msgspec.Struct):
    fates: dict[str, int] = {}  # rows per split, and per reason for dropping
    files: dict[str, int] = {}
    timed: int = 0

    def add(self, other: Gathered) -> None:
        self.fates = dict(Counter(self.fates) + Counter(other.fates))
        self.files |= other.files
        self.timed += other.timed


def gather(
    judged: DataFrame, raw_files: dict[int, UPath], folder: UPath, with_title: bool
) -> Gathered:
    """`judged` has `row_id`, `dropped` and `split`; `raw_files` has each share's file."""
    stretch = F.shiftright("row_id", STRETCH_BITS).alias("stretch")
    stretches = judged.groupBy(stretch, F.coalesce("dropped", "split").alias("fate")).agg(
        F.count("*").alias("count"),
        F.collect_list(F.when(F.isnull("dropped"), F.col("row_id"))).alias("kept"),
    )
    stretches = shuffled(stretches, "stretch").sortWithinPartitions("stretch", "fate")
    copy = partial(_copy_stretches, raw_files, folder, with_title)
    total = Gathered()
    for row in stretches.mapInArrow(copy, "gathered binary").collect():
        total.add(msgspec.json.decode(row.gathered, type=Gathered))
    return total


def _copy_stretches(
    raw_files: dict[int, UPath], folder: UPath, with_title: bool, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    total, path = Gathered(), folder / f"part-{uuid.uuid4().hex[:12]}.parquet"
    groups = (row for batch in batches for row in batch.to_pandas().itertuples(index=False))
    with parquet_writer(path) as write:
        for stretch, members in groupby(groups, lambda group: group[0]):
            _, fates, counts, kept = zip(*members, strict=True)
            total.add(Gathered(dict(zip(fates, counts, strict=True))))
            if len(ids := np.concatenate(kept).astype(np.int64)):
                splits = np.repeat(np.array(fates, object), list(map(len, kept)))
                order = ids.argsort()
                file = raw_files[stretch >> (ROW_BITS - STRETCH_BITS)]
                reviews = _read(file, ids[order] % (1 << ROW_BITS), with_title)
                write(pa.table([*reviews, splits[order]], schema=REVIEWS))
                total.timed += pc.count(reviews[_COPIED.index("timestamp")]).as_py()
    total.files = listing(path)
    yield pa.RecordBatch.from_pydict({"gathered": [msgspec.json.encode(total)]})


def _read(file: UPath, rows: np.ndarray, with_title: bool) -> list[pa.ChunkedArray]:
    """The copied columns and the cleaned text of the given rows, which are in order."""
    columns = [*_COPIED, "text", "title" if with_title else "cleaned_text"]
    pieces = []
    with file.open("rb") as stream:
        stored, start = pq.ParquetFile(stream), 0
        for group in range(stored.num_row_groups):
            end = start + stored.metadata.row_group(group).num_rows
            if len(wanted := rows[slice(*np.searchsorted(rows, [start, end]))]):
                pieces.append(stored.read_row_group(group, columns, False).take(wanted - start))
            start = end
    table = pa.concat_tables(pieces)
    if with_title:
        text = pa.chunked_array(
            [clean_text(titled(b["title"], b["text"])) for b in table.to_batches()]
        )
    else:
        text = pc.coalesce(table["cleaned_text"], table["text"])
    return [*table.select(_COPIED).columns, text]
