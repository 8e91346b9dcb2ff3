"""A training in progress: the folder through which the driver and the workers talk."""

import msgspec
from upath import UPath

from lgfr.models.blueprint import Blueprint
from lgfr.training.examples import Examples
from lgfr.workspace import write_atomically

Metrics = dict[str, dict[str, float]]


class Epoch(msgspec.Struct):
    train_rmse: float
    rows_per_second: float
    seconds: float
    validation_rmse: float | None = None
    validation_mae: float | None = None


class Progress(msgspec.Struct):
    epochs: list[Epoch] = []
    step: int = 0
    steps: int = 0
    metrics: Metrics = {}

    @property
    def best_epoch(self) -> int:
        """Counted from 1; the earliest among equals. Without validation rows, the last."""
        errors = [e.validation_rmse for e in self.epochs if e.validation_rmse is not None]
        return errors.index(min(errors)) + 1 if errors else len(self.epochs)


class Job(msgspec.Struct, frozen=True):
    folder: str
    blueprint: Blueprint
    examples: Examples
    seed: int
    workers: int

    def file(self, name: str) -> UPath:
        return UPath(self.folder) / name

    def save(self) -> None:
        write_atomically(self.file("job.json"), msgspec.json.encode(self))

    @staticmethod
    def load(folder: str) -> Job:
        return msgspec.json.decode((UPath(folder) / "job.json").read_bytes(), type=Job)

    def report(self, progress: Progress) -> None:
        write_atomically(self.file("progress.json"), msgspec.json.encode(progress))

    def progress(self) -> Progress:
        file = self.file("progress.json")
        return (
            msgspec.json.decode(file.read_bytes(), type=Progress) if file.exists() else Progress()
        )
