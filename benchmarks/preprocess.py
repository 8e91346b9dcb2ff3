"""Whole commands, start-up included, on 2M generated rows of which about a quarter is kept."""

import sys
from statistics import median

import pyarrow.dataset

from benchmarks.common import BASELINES, REPEATS, Row, fresh, generated, timed

SHAPE = {"rows": 2_000_000, "users": 1_500_000, "words": 85}


def plain():
    yield from _compare(generated("two-million.jsonl", **SHAPE), "plain")


def gzipped():
    yield from _compare(generated("two-million.jsonl.gz", **SHAPE), "one .gz")


def _compare(file, label):
    script = [sys.executable, BASELINES / "plain_pyspark.py", file]
    runs = [
        (
            timed("lgfr", "preprocess", file, "--workspace", fresh("ours"), "--json"),
            timed(*script, output := fresh("theirs")),
            timed(*script, fresh("floor"), "floor"),
        )
        for _ in range(REPEATS)
    ]
    kept = runs[0][0].json["kept"]
    assert pyarrow.dataset.dataset(output).count_rows() == kept, "the two did different work"
    ours, theirs, floor = (median(run.seconds for run in way) for way in zip(*runs, strict=True))
    detail = (
        f"{ours:.1f} s against {theirs:.1f} s; {file.stat().st_size / 1e9:.2f} GB, {kept:,} kept"
    )
    yield Row(f"preprocess, {label}: against plain PySpark", theirs / ours, detail, at_least=2.5)
    yield Row(
        f"preprocess, {label}: time over only parsing and writing", ours / floor, f"{floor:.1f} s"
    )


CASES = [plain, gzipped]
