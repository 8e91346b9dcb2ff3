"""Parquet files, alone or as the current version of a Delta table."""

from collections.abc import Iterator
from functools import partial
from urllib.parse import unquote

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from upath import UPath

from lgfr.data.formats import files
from lgfr.data.formats.files import Block, InputFile
from lgfr.errors import LgfrError
from lgfr.spark import session
from lgfr.tables import Table
from lgfr.workspace import locate

_ROWS_PER_BLOCK = 8192


def header(file: InputFile) -> list[str]:
    with files.open_bytes(file) as stream:
        stored = pq.read_schema(stream).names
    return stored + [name for name in _folder_columns(file) if name not in stored]


def blocks(file: InputFile, names: list[str], part: int, parts: int) -> Iterator[Block]:
    with files.open_bytes(file) as stream:
        table = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
        stored = [name for name in names if name in table.schema_arrow.names]
        for group in range(part, table.num_row_groups, parts):
            for batch in table.iter_batches(_ROWS_PER_BLOCK, [group], stored):
                columns = {name: _plain(batch[name]) for name in stored}
                for name in set(names) - set(stored):
                    columns[name] = pa.array([_folder_columns(file)[name]] * len(batch), "string")
                yield Block(columns, partial(_row_as_json, columns))


def delta_files(folder: UPath) -> list[UPath]:
    """The files of the table's current version; the folder also holds deleted rows."""
    spark = session()
    from delta.tables import DeltaTable

    features = DeltaTable.forPath(spark, str(folder)).detail().first()["tableFeatures"]  # type: ignore[index]
    if unsupported := {"deletionVectors", "columnMapping"} & set(features):
        raise LgfrError(
            f"The Delta table {folder} uses {unsupported.pop()}, which lgfr cannot read. "
            "Export it as Parquet first."
        )
    return [locate(unquote(uri)) for uri in Table(folder).read(spark).inputFiles()]


def _folder_columns(file: InputFile) -> dict[str, str | None]:
    """Columns that a partitioned table keeps in its folders' names, such as `rating=5/`."""
    pairs = [part.split("=", 1) for part in UPath(file.uri).parent.parts if "=" in part]
    return {k: None if v == "__HIVE_DEFAULT_PARTITION__" else unquote(v) for k, v in pairs}


def _plain(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _row_as_json(columns: dict[str, pa.Array], row: int) -> str:
    values = {name: column[row].as_py() for name, column in columns.items()}
    return msgspec.json.encode(values, enc_hook=str).decode()
