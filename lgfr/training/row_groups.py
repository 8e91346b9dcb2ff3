"""Row groups, streamed by Petastorm. No other module imports it.

Petastorm is written for a Parquet interface that PyArrow has since removed. It gets the little that
it uses of that interface from here, and PyArrow itself stays as it is.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from upath import UPath


def row_groups(
    folder: UPath, files: list[str], seed: int | None, ahead: int
) -> Iterator[dict[str, np.ndarray]]:
    """In a random order if there is a seed. Up to `ahead` are read before they are needed."""
    with _petastorm().make_batch_reader(
        [f"file:{name}" for name in files],
        filesystem=SimpleNamespace(open=lambda name: (folder / name).open("rb")),
        shuffle_row_groups=seed is not None,
        seed=seed,
        workers_count=1,  # one thread reads ahead fast enough, and keeps the order repeatable
        results_queue_size=ahead,
    ) as reader:
        for group in reader:
            yield group._asdict()


@dataclass
class _Piece:
    """A file, or one of its row groups."""

    path: str
    open_file_func: Any
    row_group: int | None = None
    partition_keys: Any = ()

    def get_metadata(self) -> pq.FileMetaData:
        with self.open_file_func(self.path) as file:
            return pq.read_metadata(file)

    def read(self, columns: set[str], partitions: None) -> pa.Table:
        with self.open_file_func(self.path) as file:
            return pq.ParquetFile(file).read_row_group(self.row_group, columns, use_threads=False)


class _Dataset:
    metadata = common_metadata = partitions = None

    def __init__(self, paths: list[str], filesystem: Any, **_: Any) -> None:
        self.fs, self.pieces = filesystem, [_Piece(path, filesystem.open) for path in paths]


@cache
def _petastorm() -> Any:
    # Only its own ways to reach files need these, and it is given ours.
    unused: dict[str, Any] = {
        "pyarrow.filesystem": SimpleNamespace(LocalFileSystem=None),
        "petastorm.hdfs.namenode": SimpleNamespace(HdfsNamenodeResolver=None, HdfsConnector=None),
    }
    sys.modules.update(unused)
    try:
        import petastorm
        from petastorm import arrow_reader_worker, reader, unischema
        from petastorm.etl import dataset_metadata
    finally:
        for name in unused:
            del sys.modules[name]
    for module in (arrow_reader_worker, dataset_metadata, reader):
        module.pq = SimpleNamespace(ParquetDataset=_Dataset, ParquetDatasetPiece=_Piece)
    unischema._numpy_and_codec_from_arrow_type = pa.DataType.to_pandas_dtype  # for NumPy 2
    return petastorm
