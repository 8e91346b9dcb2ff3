"""Free what no table's current version and no registered model needs."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from upath import UPath

from lgfr.spark import session
from lgfr.stages.status import status
from lgfr.tables import Table
from lgfr.training.job import Job
from lgfr.workspace import Workspace, locate, remove


def clean(workspace: Workspace, values: dict[str, Any]) -> dict[str, Any]:
    held, root = status(workspace, values), workspace.root
    kept = {held["snapshot"], *(model["snapshot"] for model in held["models"])}
    kept |= workspace.pinned_by_other_registries()
    versions = [workspace.snapshot(snapshot).version for snapshot in kept]
    unneeded = [
        *(path for name in ("examples", "scratch") for path in (root / name).glob("*")),
        *(path for path in root.glob("fitted/*") if path.name.removesuffix("-all") not in kept),
        *(
            path
            for path in root.glob(f"trials/{workspace.reviews.id()[:8]}-v*")
            if path.name != held["snapshot"]
        ),
        *(path for path in root.glob("runs/*") if not _can_resume(path, held["snapshot"])),
        *_unlisted_files(workspace.reviews, versions),
    ]
    for table in (workspace.raw, workspace.rejects, workspace.features):
        if (version := table.version()) is not None:
            unneeded += _unlisted_files(table, [version])
    freed = sum(path.fs.du(path.path) for path in unneeded)
    for path in unneeded:
        remove(path)
        if workspace.is_local:
            with suppress(OSError):
                path.parent.rmdir()
    return {"freed_bytes": freed, "snapshots": sorted(kept)}


def _can_resume(run: UPath, current_snapshot: str) -> bool:
    return (run / "job.json").exists() and Job.load(str(run)).blueprint.snapshot == current_snapshot


def _unlisted_files(table: Table, versions: Iterable[int]) -> list[UPath]:
    """Data files of other versions, and of jobs that were killed before their commit."""
    listed = {
        locate(unquote(uri)).name
        for version in versions
        for uri in table.read(session(), version).inputFiles()
    }
    files = (file for pattern in ("part-*", "[!_]*/part-*") for file in table.folder.glob(pattern))
    return [file for file in files if file.suffix == ".parquet" and file.name not in listed]
