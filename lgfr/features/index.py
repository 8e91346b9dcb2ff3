"""Numbers for the ids or words of the training split. 0 stands for any other."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
from upath import UPath

from lgfr.features.base import Feature
from lgfr.workspace import Snapshot, Workspace, write_atomically

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

UNKNOWN = 0


class Index:
    def __init__(self, names: list[str]) -> None:
        self.names = pd.Index(names, dtype=object)

    def __len__(self) -> int:
        """The number of rows that a table needs, the unknown's included."""
        return len(self.names) + 1

    def numbers(self, names: pa.Array) -> np.ndarray:
        distinct = names.dictionary_encode(null_encoding="encode")
        found = self.names.get_indexer(distinct.dictionary.to_numpy(zero_copy_only=False))
        return (found + 1).astype(np.int32)[distinct.indices.to_numpy()]

    def names_of(self, numbers: np.ndarray) -> pa.Array:
        return pa.array(self.names.to_numpy()[numbers - 1], pa.string())

    def all_names(self) -> pa.Array:
        return pa.array(self.names.to_numpy(), pa.string())

    def save(self, path: UPath) -> None:
        write_atomically(path, json.dumps(self.names.tolist()).encode())

    @staticmethod
    @lru_cache(maxsize=16)  # an executor's tasks share it; a fitted file never changes
    def load(path: UPath) -> Index:
        return Index(json.loads(path.read_bytes()))


class Ids(Feature):
    """The number of each row's user or item."""

    source: str
    reads_text = False

    @cached_property
    def index(self) -> Index:
        return Index.load(self.file("ids.json"))

    def extended(self, ids: pa.Array) -> Ids:
        """A copy that also numbers those of `ids` that are new, after all others."""
        new = ids.filter(pa.array(self.index.numbers(ids) == UNKNOWN)).drop_null().unique()
        extended = msgspec.structs.replace(self)
        extended.index = Index([*self.index.names, *new.to_pylist()]) if len(new) else self.index
        return extended

    def fit(self, workspace: Workspace, snapshot: Snapshot) -> dict[str, int]:
        from lgfr.spark import training_rows

        if not self.file("ids.json").exists():
            ids = training_rows(snapshot).select(self.source).distinct().toArrow()[0]
            Index(sorted(ids.to_numpy())).save(self.file("ids.json"))
        return {}

    def column(self, rows: pa.RecordBatch) -> pa.Array:
        return pa.array(self.index.numbers(rows[self.source]))


ID_FEATURES = (Ids("user_id", name="user"), Ids("item_id", name="item"))


def map_numbered(
    workspace: Workspace, snapshot: Snapshot, rows: DataFrame, work: Callable, schema: str
) -> DataFrame:
    """What `work(batch, user numbers, item numbers)` makes of `rows`, on the executors."""
    ids = [feature.fitted(workspace, snapshot) for feature in ID_FEATURES]

    def each(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            columns = work(batch, *(feature.column(batch).to_numpy() for feature in ids))
            yield pa.RecordBatch.from_pydict(columns)

    return rows.mapInArrow(each, schema)
