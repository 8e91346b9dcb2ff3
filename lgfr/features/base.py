"""What every model input has in common, from Spark to a served request."""

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import msgspec
import numpy as np
import pyarrow as pa
from upath import UPath

from lgfr.ragged import bounds_of
from lgfr.settings import fingerprint
from lgfr.workspace import Snapshot, Workspace, write_atomically

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

Batch = dict[str, Any]  # each feature's NumPy arrays under its name, and "rating" if known


class Feature(msgspec.Struct, tag=True, dict=True, kw_only=True):
    """One column of a model's input, or a table made from all training rows.

    A feature is a small description plus a `folder` of whatever was fitted for it. It therefore
    travels cheaply to executors and workers, and into a registered model as a copy of that folder.
    Only `fit`, `require` and `attach` may use Spark.
    """

    name: str
    folder: str = ""
    packages: ClassVar[tuple[str, ...]] = ()  # what `column` needs in order to serve
    reads_text: ClassVar[bool] = True  # whether `column` needs the row's own review
    per_row: ClassVar[bool] = True  # if not, it has no column: models read its folder

    @property
    def key(self) -> str:
        return fingerprint(msgspec.structs.replace(self, name="", folder=""))

    def located(self, workspace: Workspace, snapshot: Snapshot) -> Self:
        name = f"{type(self).__name__.lower()}-{self.key}"
        return msgspec.structs.replace(self, folder=str(workspace.fitted(snapshot, name)))

    def fit(self, workspace: Workspace, snapshot: Snapshot) -> dict[str, int]:
        """Compute and store whatever is missing. Returns counts for `lgfr embed` to report."""
        raise NotImplementedError

    def fitted(self, workspace: Workspace, snapshot: Snapshot) -> Self:
        located = self.located(workspace, snapshot)
        located.fit(workspace, snapshot)
        return located

    def require(self, workspace: Workspace, snapshot: Snapshot) -> None:
        """Get ready for training. A feature that takes hours refuses instead of fitting."""
        self.fit(workspace, snapshot)

    def attach(self, reviews: DataFrame, workspace: Workspace) -> DataFrame:
        """Join any values that are stored per review, as a column of this feature's name."""
        return reviews

    def column(self, rows: pa.RecordBatch) -> pa.Array:
        """This feature of cleaned rows, as numbers or bytes, the types that Petastorm reads."""
        raise NotImplementedError

    def arrays(self, values: np.ndarray) -> Any:
        """A batch of `column`'s values as the model takes them."""
        return values

    def blank(self) -> Any:
        """A batch of no rows, which has this feature's types and widths."""
        return self.arrays(np.zeros(0, np.int32))

    def copied_to(self, folder: UPath) -> Self:
        folder.mkdir(parents=True)
        for file in UPath(self.folder).glob("[!.]*"):
            (folder / file.name).write_bytes(file.read_bytes())
        return self.moved_to(folder)

    def moved_to(self, folder: UPath) -> Self:
        return msgspec.structs.replace(self, folder=str(folder))

    def file(self, name: str) -> UPath:
        return UPath(self.folder) / name


class Stored(Feature):
    """Arrays computed from a snapshot's training rows, once for all models that read them."""

    per_row = False

    def compute(self, workspace: Workspace, snapshot: Snapshot) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def fit(self, workspace: Workspace, snapshot: Snapshot) -> dict[str, int]:
        if not self.file("arrays.npz").exists():
            save_arrays(self.file("arrays.npz"), self.compute(workspace, snapshot))
        return {}

    def load(self) -> dict[str, np.ndarray]:
        return load_arrays(self.file("arrays.npz"))


def joined(batches: Iterable[Batch]) -> Batch:
    """Several batches as one. Each column's pieces are freed as soon as they are joined."""
    pieces = list(batches)

    def join(arrays: Sequence[Any]) -> Any:
        if isinstance(arrays[0], tuple):
            return tuple(map(join, zip(*arrays, strict=True)))
        return np.concatenate(arrays)

    return {name: join([piece.pop(name) for piece in pieces]) for name in list(pieces[0])}


def sliced(batch: Batch, size: int) -> Iterator[Batch]:
    """At least one batch, each of at most `size` rows."""
    ragged = {name: bounds_of(c[1]) for name, c in batch.items() if isinstance(c, tuple)}
    rows = len(next(column for name, column in batch.items() if name not in ragged))
    for start in range(0, rows or 1, size):
        end = min(start + size, rows)
        yield {name: column[start:end] for name, column in batch.items()} | {
            name: (batch[name][0][bounds[start] : bounds[end]], batch[name][1][start:end])
            for name, bounds in ragged.items()
        }


def save_arrays(path: UPath, arrays: dict[str, Any]) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    write_atomically(path, buffer.getvalue())


def load_arrays(path: UPath) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        return dict(np.load(file, allow_pickle=False))


def as_bytes(values: np.ndarray, offsets: np.ndarray) -> pa.Array:
    """Slices of a flat array as a binary column."""
    buffers = [
        None,
        pa.py_buffer((offsets * values.itemsize).astype(np.int32)),
        pa.py_buffer(values),
    ]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)
