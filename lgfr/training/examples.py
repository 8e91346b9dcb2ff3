"""One snapshot, as shuffled Parquet files of model inputs that workers can stream."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from upath import UPath

from lgfr.features.base import Batch
from lgfr.models.blueprint import batch_of
from lgfr.workspace import HELD_OUT


class Part(msgspec.Struct, frozen=True):
    """One file. `number` is its place among its split's files."""

    split: str
    number: int
    name: str
    rows: int
    rating_sum: float


class Examples(msgspec.Struct, frozen=True):
    folder: str
    parts: list[Part]
    parts_per_split: int

    def of(self, split: str) -> list[Part]:
        return [part for part in self.parts if part.split == split]

    def rows(self, split: str) -> int:
        return sum(part.rows for part in self.of(split))

    @property
    def held_out(self) -> list[str]:
        """The splits to score; none in a refit."""
        return [split for split in HELD_OUT if self.rows(split)]

    def without(self, split: str) -> Examples:
        return msgspec.structs.replace(self, parts=[p for p in self.parts if p.split != split])

    def order(self, split: str) -> np.ndarray:
        """Sorts a split's rows by `row_key`, whatever the features and the number of files."""
        keys = pa.concat_tables(self._tables(split, ["row"]))["row"]
        return np.argsort(keys.to_numpy(), kind="stable")

    def mean(self) -> float:
        return sum(part.rating_sum for part in self.of("train")) / self.rows("train")

    def load(self, split: str, features: list[Any], most_rows: int | None = None) -> Batch:
        """A split in memory: all of it, or the first rows, which are a random sample."""
        tables: list[pa.Table] = []
        for table in self._tables(split, _columns(features)):
            tables.append(table)
            if most_rows is not None and sum(map(len, tables)) >= most_rows:
                break
        return _batch(pa.concat_tables(tables).slice(0, most_rows), features)

    def batches(self, split: str, features: list[Any]) -> Iterator[Batch]:
        """A split, one file at a time."""
        return (_batch(table, features) for table in self._tables(split, _columns(features)))

    def _tables(self, split: str, columns: list[str]) -> Iterator[pa.Table]:
        for part in self.of(split):
            with (UPath(self.folder) / part.name).open("rb") as file:
                yield pq.read_table(file, columns=columns)


def _columns(features: list[Any]) -> list[str]:
    return ["rating", *(feature.name for feature in features)]


def _batch(table: pa.Table, features: list[Any]) -> Batch:
    return batch_of(features, {name: table[name].to_numpy() for name in table.column_names})
