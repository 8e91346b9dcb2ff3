"""One snapshot, as shuffled Parquet files of model inputs that workers can stream."""

from __future__ import annotations

from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from upath import UPath

from lgfr.features.base import Batch
from lgfr.models.blueprint import batch_of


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

    def mean(self) -> float:
        return sum(part.rating_sum for part in self.of("train")) / self.rows("train")

    def load(self, split: str, features: list[Any], most_rows: int | None = None) -> Batch:
        """A split in memory: all of it, or the first rows, which are a random sample."""
        names = ["rating", *(feature.name for feature in features)]
        tables: list[pa.Table] = []
        for part in self.of(split):
            if most_rows is None or sum(map(len, tables)) < most_rows:
                with (UPath(self.folder) / part.name).open("rb") as file:
                    tables.append(pq.read_table(file, columns=names))
        table = pa.concat_tables(tables).slice(0, most_rows)
        return batch_of(features, {name: table[name].to_numpy() for name in names})
