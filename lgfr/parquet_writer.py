"""Writing Parquet from a Python task, without a trip through the JVM."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import pyarrow as pa
import pyarrow.parquet as pq
from upath import UPath


@contextmanager
def parquet_writer(
    path: UPath, group_bytes: int = 32 << 20, compression: str = "snappy"
) -> Iterator[Callable[[pa.Table], None]]:
    """Yield a function that appends rows. The file comes to exist only if it gets any."""
    waiting: list[pa.Table] = []
    writer = None

    def flush() -> None:
        nonlocal writer
        rows = pa.concat_tables(waiting)
        waiting.clear()
        if writer is None:
            path.parent.mkdir(parents=True, exist_ok=True)
            writer = open_files.enter_context(
                pq.ParquetWriter(
                    open_files.enter_context(path.open("wb")),
                    rows.schema,
                    compression=compression,
                    use_dictionary=False,
                    write_statistics=False,
                )
            )
        writer.write_table(rows)

    def write(rows: pa.Table) -> None:
        if len(rows):
            waiting.append(rows)
        if sum(table.nbytes for table in waiting) > group_bytes:
            flush()

    with ExitStack() as open_files:
        yield write
        if waiting:
            flush()


def listing(path: UPath) -> dict[str, int]:
    """The file's size by its name within its table, or nothing if it got no rows."""
    return {f"{path.parent.name}/{path.name}": path.stat().st_size} if path.exists() else {}
