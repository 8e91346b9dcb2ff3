"""Results as CSV, JSON lines, Parquet or Delta. An output appears whole, or not at all."""

import codecs
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import fsspec.utils
import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from upath import UPath

from lgfr.data.columns import unique_names
from lgfr.errors import LgfrError
from lgfr.parquet_writer import parquet_writer
from lgfr.tables import Table
from lgfr.workspace import exclusive, locate, remove

JSON_TEXT = {b"lgfr.json": b"true"}  # marks a text column that holds lists or objects as JSON
_FORMATS = {".csv": "CSV", ".jsonl": "JSON lines", ".ndjson": "JSON lines", ".parquet": "Parquet"}
_OTHER_FORMATS = (".json", ".tsv", ".txt", ".xls", ".xlsx", ".orc", ".avro", ".html")
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_NUMBER = r"^[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?$"


@dataclass(frozen=True)
class Output:
    """Tasks write parts into a draft folder, and the driver publishes them."""

    path: UPath
    format: str

    @classmethod
    def at(cls, given: str) -> Output:
        path = new_path(given)
        packed = fsspec.utils.infer_compression(path.name)
        ending = UPath(path.stem if packed else path.name).suffix.lower()
        kind = _FORMATS.get(ending, "Delta")
        if ending in _OTHER_FORMATS or (packed and kind in ("Parquet", "Delta")) or packed == "zip":
            raise LgfrError(
                f"lgfr does not write {path.name}. End --output in .csv or .jsonl (and .gz if you "
                "like) or .parquet, or give a plain name for a Delta table."
            )
        return cls(path, kind)

    @contextmanager
    def draft(self) -> Iterator[UPath]:
        """A temporary folder beside the output, where executors can reach it."""
        folder = self.path.with_name(f".{self.path.name}.lgfr-draft")
        with exclusive(folder, f"Another job is writing {self.path}. Let it finish."):
            try:
                for left_by_a_killed_job in folder.glob("*"):
                    remove(left_by_a_killed_job)
                yield folder / uuid.uuid4().hex
            finally:
                remove(folder)

    def write_part(self, draft: UPath, tables: Iterable[pa.Table]) -> list[UPath]:
        """Returns the file, if there were any rows. A retried task writes another."""
        path = draft / "parts" / uuid.uuid4().hex
        path.parent.mkdir(parents=True, exist_ok=True)
        if self.format in ("Parquet", "Delta"):
            with parquet_writer(path) as write:
                for rows in tables:
                    write(self._storable(rows))
        else:
            with path.open("wb") as file:
                for rows in tables:
                    file.write(as_csv(rows) if self.format == "CSV" else _json_lines(rows))
        return [path] if path.exists() else []

    def publish(self, draft: UPath, parts: list[UPath], schema: pa.Schema) -> None:
        """Join the parts in their order, and give them the output's name."""
        whole = draft / "whole"
        draft.mkdir(parents=True, exist_ok=True)
        if self.format in ("Parquet", "Delta"):
            self._gather_files(parts, whole, self._storable(schema.empty_table()))
        else:
            packing = fsspec.utils.infer_compression(self.path.name)
            with whole.fs.open(whole.path, "wb", compression=packing) as file:
                if self.format == "CSV":
                    file.write(as_csv(schema.empty_table(), with_header=True))
                for part in parts:
                    with part.open("rb") as rows:
                        shutil.copyfileobj(rows, file, 1 << 20)
        whole.fs.mv(whole.path, new_path(str(self.path)).path, recursive=whole.is_dir())

    def _gather_files(self, parts: list[UPath], folder: UPath, empty: pa.Table) -> None:
        folder.mkdir(exist_ok=True)
        files = [folder / f"part-{number:06}.parquet" for number in range(len(parts) or 1)]
        for part, file in zip(parts, files, strict=False):
            part.fs.mv(part.path, file.path)
        if not parts:
            with files[0].open("wb") as stream:
                pq.write_table(empty, stream)
        if self.format == "Delta":
            from lgfr.spark import session

            sizes = {file.name: file.stat().st_size for file in files}
            Table(folder).adopt(session(), sizes, empty.schema, {}, keep_history=False)

    def _storable(self, rows: pa.Table) -> pa.Table:
        if self.format != "Delta":
            return rows
        names = unique_names(
            [re.sub(r"[ ,;{}()\n\t=]", "_", name) for name in rows.column_names], str.lower
        )
        return pa.table([_for_spark(column) for column in rows.columns], names)


def new_path(given: str) -> UPath:
    path = locate(given)
    if path.exists():
        raise LgfrError(f"{path} exists already. Delete it, or give --output a new path.")
    return path


def as_plain_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Any column as text. What Arrow cannot cast, such as lists, becomes JSON."""
    with suppress(pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return column.cast(pa.string())
    values = (None if v is None else _encode(v).decode() for v in column.to_pylist())
    return pa.chunked_array([pa.array(values, pa.string())])


def _for_spark(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spark lacks some of Parquet's types."""
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp("us", "UTC"), safe=False)
    if pa.types.is_unsigned_integer(column.type):
        return column.cast(pa.decimal128(20) if column.type == pa.uint64() else pa.int64())
    foreign = re.search(r"\b(uint|time|duration|null|halffloat|fixed_size)", str(column.type))
    return as_plain_text(column) if foreign else column


def as_csv(rows: pa.Table, with_header: bool = False) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if with_header:  # without the mark, Excel misreads UTF-8
        header = pa.table([[name] for name in rows.column_names], rows.column_names)
        return codecs.BOM_UTF8 + as_csv(header) + as_csv(rows)
    columns = []
    for column in rows.columns:
        if not pa.types.is_primitive(column.type):
            column = as_plain_text(column)
            matches = (pc.match_substring_regex(column, p) for p in (_FORMULA, _NUMBER))
            column = pc.if_else(
                pc.and_not(*matches), pc.utf8_replace_slice(column, 0, 0, "'"), column
            )
        columns.append(column)
    sink = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=False)
    pyarrow.csv.write_csv(pa.table(columns, rows.column_names), sink, options)
    return sink.getvalue().to_pybytes()


def _json_lines(rows: pa.Table) -> bytes:
    columns = [
        map(_nested, column.to_pylist()) if field.metadata == JSON_TEXT else column.to_pylist()
        for field, column in zip(rows.schema, rows.columns, strict=True)
    ]
    names = rows.column_names
    return _ENCODER.encode_lines(
        [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    )


def _nested(text: str | None) -> Any:
    with suppress(msgspec.DecodeError):
        if text and text[0] in "[{":
            return msgspec.json.decode(text)
    return text


_ENCODER = msgspec.json.Encoder(enc_hook=str, decimal_format="number")
_encode = _ENCODER.encode
