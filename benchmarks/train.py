"""Whole training epochs on real reviews. A rate is the median of all epochs but the first."""

import os
import shutil
import sys
from statistics import mean, median

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import common
from benchmarks.common import Row, fresh, timed
from lgfr.features.index import Ids, Index
from lgfr.stages.train import Training
from lgfr.workspace import Workspace

PAPER_TABLES = {"user": 344_454, "item": 119_144}
LAUNCH = (
    "import sys; from lgfr.training import job, launch; launch.launch(job.Job.load(sys.argv[1]))"
)


def speed():
    for label, large, target in [("real tables", False, 4), ("the paper's tables", True, 9)]:
        ours = _our_rate(_job(large, epochs=10))
        theirs = median(_plain_keras(_job(large, epochs=4))["rates"][1:])
        detail = f"{ours:,.0f} against {theirs:,.0f} rows/s"
        yield Row(f"train, {label}: against plain Keras", ours / theirs, detail, target)


def workers():
    cores = sorted(os.sched_getaffinity(0))[:2]
    for label, large in [("real tables", False), ("the paper's tables", True)]:
        pairs = [
            (
                _our_rate(_job(large, epochs=8), cores[:1]),
                _our_rate(_job(large, epochs=16, workers=2), cores),
            )
            for _ in range(common.REPEATS)
        ]
        one, two = map(median, zip(*pairs, strict=True))
        detail = f"{two:,.0f} against {one:,.0f} rows/s"
        yield Row(f"train, {label}: 2 workers against 1, a core each", two / one, detail, 1.7)


def accuracy():
    seeds = range(3)
    theirs = mean(_plain_keras(_job(seed=seed))["test_rmse"] for seed in seeds)
    for count in (1, 2):
        runs = [_train(_job(seed=seed, workers=count)) for seed in seeds]
        ours = mean(run.metrics["test"]["rmse"] for run in runs)
        what = f"train, test RMSE over plain Keras's, 3 seeds, {count} worker(s)"
        yield Row(what, ours / theirs, f"{ours:.4f} against {theirs:.4f}", at_most=1.01)


def _job(large=False, **values):
    workspace = common.WORK / f"{common.SHORT_REVIEWS}-workspace"
    if not (workspace / "fitted").exists():
        timed("lgfr", "embed", "--workspace", common.reviews_workspace(common.SHORT_REVIEWS))
    job = Training(Workspace(str(workspace)), values).prepare(fresh("job"))
    job = _with_paper_tables(job) if large else job
    job.save()
    return job


def _with_paper_tables(job):
    """The same reviews, with their ids drawn anew from tables of the paper's size."""
    examples = shutil.copytree(job.examples.folder, job.file("examples"))
    random = np.random.default_rng(0)
    for part in job.examples.parts:
        rows = pq.read_table(examples / part.name)
        for name, size in PAPER_TABLES.items():
            ids = pa.array(random.integers(1, size + 1, len(rows), "int32"))
            rows = rows.set_column(rows.schema.names.index(name), name, ids)
        pq.write_table(rows, examples / part.name, 4096, use_dictionary=False, compression="none")
    features = [
        f.moved_to(job.file(f.name)) if isinstance(f, Ids) else f for f in job.blueprint.features
    ]
    for name, size in PAPER_TABLES.items():
        Index(list(map(str, range(size)))).save(job.file(name) / "ids.json")
    replace = msgspec.structs.replace
    blueprint = replace(job.blueprint, features=features)
    return replace(job, blueprint=blueprint, examples=replace(job.examples, folder=str(examples)))


def _train(job, cores=None):
    timed(sys.executable, "-c", LAUNCH, job.folder, cores=cores)
    return job.progress()


def _our_rate(job, cores=None):
    return median(epoch.rows_per_second for epoch in _train(job, cores).epochs[1:])


def _plain_keras(job):
    return timed(sys.executable, common.BASELINES / "plain_keras.py", job.folder).json


CASES = [speed, workers, accuracy]
