"""The folder or URI in which the stages meet."""

import fcntl
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fsspec.config
from upath import UPath

from lgfr.errors import LgfrError, without_secrets
from lgfr.settings import fingerprint
from lgfr.tables import Table

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

FORMAT_VERSION = 1
HELD_OUT = ("validation", "test")
SPLITS = ("train", *HELD_OUT)
_BYTES_PER_REVIEW = 2000
_OWN_NAMES = (
    "raw",
    "rejects",
    "reviews",
    "features",
    "fitted",
    "examples",
    "runs",
    "scratch",
    "pins",
    "trials",
    "results",
)

# Other processes write here too, so a listing that an object store's client kept would be stale.
for _protocol in ("s3", "gs", "abfs"):
    fsspec.config.conf.setdefault(_protocol, {}).setdefault("use_listings_cache", False)


@dataclass(frozen=True)
class Snapshot:
    """One state of the `reviews` table."""

    table: Table
    version: int
    id: str
    holds_out: bool = True  # if not, every row counts as a training row

    @property
    def key(self) -> str:
        """Names the folders of whatever was made from these training rows."""
        return self.id if self.holds_out else f"{self.id}-all"

    def read(self, spark: SparkSession) -> DataFrame:
        """The reviews, with Spark's shuffles sized for them and their vectors."""
        from pyspark.sql.functions import lit

        from lgfr.spark import size_shuffles

        size_shuffles(spark, self.rows() * _BYTES_PER_REVIEW)
        reviews = self.table.read(spark, self.version)
        return reviews if self.holds_out else reviews.withColumn("split", lit("train"))

    def preprocessing(self) -> dict[str, Any]:
        """The record of the last commit that preprocessing made; later ones are users' edits."""
        for record in filter(None, map(self.table.record, range(self.version, -1, -1))):
            return record
        raise LgfrError(
            "The reviews table was not made by lgfr. Give it to `lgfr preprocess` as input."
        )

    def rows(self) -> int:
        from lgfr.spark import session

        record = self.table.record(self.version)
        return (
            record["summary"]["kept"]
            if record
            else self.table.read(session(), self.version).count()
        )

    def training_rows(self) -> int:
        from lgfr.spark import training_rows

        record = self.table.record(self.version)
        if record and self.holds_out:
            return record["summary"]["splits"]["train"]
        return self.rows() if record else training_rows(self).count()


class Workspace:
    def __init__(self, uri: str) -> None:
        self.root = locate(uri)
        self.raw = Table(self.root / "raw")
        self.rejects = Table(self.root / "rejects")
        self.reviews = Table(self.root / "reviews")
        self.features = Table(self.root / "features")
        self.mlflow_file = self.root / "mlflow.db"
        self._marker = self.root / "lgfr.json"
        if self._marker.exists():
            version = json.loads(self._marker.read_bytes())["format"]
            if version > FORMAT_VERSION:
                raise LgfrError(f"{self} has format {version}, newer than this lgfr. Upgrade lgfr.")

    def __str__(self) -> str:
        return str(self.root)

    @property
    def is_local(self) -> bool:
        return not self.root.protocol

    def snapshot(self, snapshot_id: str | None = None) -> Snapshot:
        """The current state of `reviews`, or an earlier one by its id."""
        latest = self.reviews.version()
        if latest is None:
            raise LgfrError(
                f"{self} holds no reviews yet. Run `lgfr preprocess INPUT --workspace {self}` "
                "first, or give --workspace the folder that you used."
            )
        table_id = self.reviews.id()[:8]
        if snapshot_id is None:
            return Snapshot(self.reviews, latest, f"{table_id}-v{latest}")
        table, _, version = snapshot_id.partition("-v")
        if table != table_id or int(version) > latest:
            raise LgfrError(
                f"{self} does not hold the snapshot {snapshot_id} that this model was trained on. "
                "Give --workspace the one in which it was trained."
            )
        return Snapshot(self.reviews, int(version), snapshot_id)

    def tracking_uri(self) -> str:
        if uri := os.environ.get("MLFLOW_TRACKING_URI"):
            return uri
        if not self.is_local:
            raise LgfrError(f"MLflow's SQLite file cannot live in {self}. Set MLFLOW_TRACKING_URI.")
        return f"sqlite:///{self.mlflow_file}"

    def fitted(self, snapshot: Snapshot, name: str) -> UPath:
        """Where something fitted on a snapshot's training rows is kept."""
        return self.root / "fitted" / snapshot.key / name

    def pin(self, snapshot: Snapshot) -> None:
        """Note that the registry in use has a model of this snapshot."""
        write_atomically(self.root / "pins" / f"{snapshot.id}.{self._registry()}", b"")

    def pinned_by_other_registries(self) -> set[str]:
        """Snapshots whose models the registry in use knows nothing of."""
        own, table = f".{self._registry()}", self.reviews.id()[:8]
        return {pin.stem for pin in self.root.glob(f"pins/{table}-*") if pin.suffix != own}

    def _registry(self) -> str:
        return fingerprint(without_secrets(self.tracking_uri()))

    def in_use(self, alone: bool) -> AbstractContextManager[None]:
        """Jobs may share a workspace, but not with the one that deletes from it."""
        if not self._marker.exists():
            return nullcontext()
        other = "Another job" if alone else "`lgfr clean`"
        return _locked(self._marker, f"{other} is running in {self}. Let it finish.", alone)

    @contextmanager
    def created(self) -> Iterator[None]:
        """Make sure that the workspace exists; if the block fails before any commit, undo that."""
        if self._marker.exists():
            yield
            return
        if self.root.is_file():
            raise LgfrError(f"{self} is a file. Give --workspace a folder.")
        if taken := [name for name in _OWN_NAMES if (self.root / name).exists()]:
            raise LgfrError(
                f"{self} is not an lgfr workspace, and already has '{taken[0]}', a name that lgfr "
                "needs. Give --workspace a new folder."
            )
        new_folders = [folder for folder in (self.root, *self.root.parents) if not folder.exists()]
        write_atomically(self._marker, json.dumps({"format": FORMAT_VERSION}).encode())
        try:
            yield
        except Exception:
            if self.rejects.version() is None:
                for name in _OWN_NAMES:
                    remove(self.root / name)
                self._marker.unlink()
                for folder in new_folders:
                    with suppress(OSError):
                        folder.rmdir()
            raise

    @contextmanager
    def scratch(self, job: str) -> Iterator[UPath]:
        """A temporary folder that executors can reach. Call it while holding the job's lock."""
        folder = self.root / "scratch" / job
        if self.is_local:
            remove(folder)  # what a killed job left
        folder /= uuid.uuid4().hex
        try:
            yield folder
        finally:
            remove(folder)
            for empty in folder.parents[:2]:
                with suppress(OSError):
                    empty.rmdir()

    def lock(self, job: str, folder: UPath) -> AbstractContextManager[None]:
        return exclusive(folder, f"Another {job} is running in {self}. Let it finish.")


def exclusive(folder: UPath, refusal: str) -> AbstractContextManager[None]:
    """Refuse a second job on `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    return _locked(folder, refusal, alone=True)


@contextmanager
def _locked(path: UPath, refusal: str, alone: bool) -> Iterator[None]:
    """The system frees the lock if its holder is killed.

    Object stores have no locks; there, Delta's own conflict checks guard the tables.
    """
    if path.protocol:
        yield
        return
    descriptor = os.open(path.path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LgfrError(refusal) from None
        yield
    finally:
        os.close(descriptor)


def locate(uri: str | os.PathLike[str]) -> UPath:
    """An absolute path or URI, which means the same to every process and executor."""
    if (shown := without_secrets(os.fspath(uri))) != os.fspath(uri):
        raise LgfrError(
            f"{shown} holds a secret, which would end up in logs and tables. Give the store its "
            "credentials through its environment variables or a role."
        )
    try:
        path = UPath(os.fspath(uri))
        if path.protocol in ("", "file"):
            return UPath(Path(path.path).expanduser().resolve())
        path.fs  # noqa: B018 - fails now if the store's package is missing
    except (ImportError, ValueError) as error:
        raise LgfrError(f"Cannot reach {uri}: {error}") from None
    return path


def write_atomically(path: UPath, content: bytes) -> None:
    """Readers see the old file or the new one, whenever the writer is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        draft.fs.mv(draft.path, path.path)
    finally:
        draft.unlink(missing_ok=True)


def remove(folder: UPath) -> None:
    if folder.exists():
        folder.fs.rm(folder.path, recursive=True)
