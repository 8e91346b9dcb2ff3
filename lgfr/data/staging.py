"""Files of any format as Parquet pieces that keep every column, and one schema for them all."""

import math
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession
from upath import UPath

from lgfr.data.intake import refuse_misread
from lgfr.data.output import JSON_TEXT, as_plain_text
from lgfr.data.parsing import Parsed
from lgfr.data.shares import Share, on_each, plan_shares
from lgfr.data.sources import Source
from lgfr.data.values import USUAL_SCALES
from lgfr.parquet_writer import parquet_writer

UNREADABLE = "unreadable_row"


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of a source. Unreadable ones have only the column `UNREADABLE`."""

    source: Source
    file: UPath
    rows: int
    is_readable: bool
    start: int = 0

    def read(self) -> pa.Table:
        with self.file.open("rb") as file:
            return pq.ParquetFile(file).read(use_threads=False).slice(self.start, self.rows)

    def cut(self, most_rows: int) -> list[Piece]:
        size = math.ceil(self.rows / math.ceil(self.rows / most_rows))
        starts = range(0, self.rows, size)
        return [replace(self, start=start, rows=min(size, self.rows - start)) for start in starts]


def stage(
    spark: SparkSession, sources: list[Source], folder: UPath
) -> tuple[list[Piece], pa.Schema]:
    """The pieces in the order of the files, and the schema that holds the values of all."""
    staged = on_each(spark, plan_shares(spark, sources), partial(_stage_share, folder))
    pieces = [piece for share_pieces, _ in staged for piece in share_pieces]
    counts = {source.file.uri: Parsed() for source in sources}
    for piece in pieces:
        parsed = counts[piece.source.file.uri]
        if piece.is_readable:
            parsed.valid += piece.rows
            continue
        parsed.add(Parsed(rejected={"unreadable": piece.rows}))
        if not parsed.examples:
            parsed.examples["unreadable"] = piece.read()[UNREADABLE][0].as_py()[:120]
    for source in sources:
        refuse_misread(source, counts[source.file.uri], USUAL_SCALES[0])
    return pieces, _unify(field for _, fields in staged for field in fields)


def conform(rows: pa.Table, schema: pa.Schema) -> list[pa.ChunkedArray]:
    """The columns of `schema`, with nulls for those that `rows` lack."""

    def column(field: pa.Field) -> pa.ChunkedArray:
        if field.name not in rows.column_names or rows[field.name].null_count == len(rows):
            return pa.nulls(len(rows), field.type)
        if field.type == pa.string():
            return as_plain_text(rows[field.name])
        return rows[field.name].cast(field.type, safe=False)

    return [column(field) for field in schema]


def _stage_share(folder: UPath, share: Share) -> tuple[list[Piece], list[pa.Field]]:
    pieces, fields = [], {}
    for block in share.source.blocks(share.part, share.parts, whole=True):
        unreadable = {UNREADABLE: pa.array(block.unreadable, pa.string())}
        for columns in (block.columns, unreadable)[: 2 if block.unreadable else 1]:
            rows, file = pa.table(columns), folder / f"{uuid.uuid4().hex}.parquet"
            with parquet_writer(file) as write:
                write(rows)
            if len(rows):
                pieces.append(Piece(share.source, file, len(rows), columns is block.columns))
            for name, column in columns.items():
                kind = pa.null() if column.null_count == len(column) else column.type
                marks = JSON_TEXT if name in block.nested else None
                fields[name, kind, bool(marks)] = pa.field(name, kind, metadata=marks)
    return pieces, list(fields.values())


def _unify(fields: Iterable[pa.Field]) -> pa.Schema:
    """A column whose type differs between pieces becomes text, unless all are numbers."""
    by_name: dict[str, list[pa.Field]] = {}
    for field in fields:
        by_name.setdefault(field.name, []).append(field)
    unified = []
    for name, variants in by_name.items():
        kinds = {field.type for field in variants} - {pa.null()}
        if len(kinds) == 1:
            kind = kinds.pop()
        elif kinds and all(map(pa.types.is_signed_integer, kinds)):
            kind = pa.int64()
        elif kinds and all(pa.types.is_integer(k) or pa.types.is_floating(k) for k in kinds):
            kind = pa.float64()
        else:
            kind = pa.string()
        marked = any(field.metadata for field in variants)
        unified.append(pa.field(name, kind, metadata=JSON_TEXT if marked else None))
    return pa.schema(unified)
