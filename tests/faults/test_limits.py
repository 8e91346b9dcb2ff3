"""A full disk, two jobs at once, and one user or item with a million reviews."""

import shlex
import subprocess

import numpy as np
import pandas as pd
import pytest

import lgfr
from benchmarks.common import timed
from tests.helpers import BIN, read_table, start


def test_a_full_disk_is_named_and_the_same_command_carries_on(review_file, tmp_path):
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("mounting a small disk needs user namespaces")
    (disk := tmp_path / "disk").mkdir()
    run = shlex.join(
        map(str, [BIN / "lgfr", "run", review_file, "--model=bias", "--workspace", disk / "w"])
    )
    sizes = ["100k", "600k", "1200k", "2400k", "100m"]
    script = [f"mount -t tmpfs tmpfs {shlex.quote(str(disk))}"]
    for size in sizes:
        script += [f"mount -o remount,size={size} {shlex.quote(str(disk))}", f"{run} > {size} 2>&1"]
    subprocess.run(["unshare", "-rm", "sh", "-c", "; ".join(script)], cwd=tmp_path)
    *cramped, roomy = ((tmp_path / size).read_text() for size in sizes)
    for printed in cramped:
        assert printed.splitlines()[-1].startswith("lgfr: The disk is full"), printed
        assert "Traceback" not in printed
    assert "Registered as models:/bias/1" in roomy


def test_two_jobs_on_one_workspace_leave_it_whole(review_file, tmp_path):
    command = ["run", review_file, "--model=bias", "--workspace", tmp_path / "w"]
    jobs = [start("lgfr", *command, "--split-seed", seed) for seed in (1, 2)]
    errors = [job.communicate(timeout=300)[1] for job in jobs]
    assert any(job.returncode == 0 for job in jobs), errors
    assert all(
        j.returncode == 0 or "Let it finish" in e for j, e in zip(jobs, errors, strict=True)
    ), errors
    status = lgfr.status(workspace=tmp_path / "w")
    assert len(read_table(tmp_path / "w/reviews")) == status["reviews"]["kept"]
    errors = lgfr.evaluate(workspace=tmp_path / "w", model="bias", ranking=False)["metrics"]["test"]
    assert errors["rmse"] in [pytest.approx(model["test_rmse"]) for model in status["models"]]


def test_a_million_reviews_by_one_user_and_of_one_item(tmp_path):
    numbers = pd.Series(np.arange(1_000_000)).astype(str)
    halves = [{"user": "everywhere", "item": numbers}, {"user": numbers, "item": "best-seller"}]
    rest = {"rating": 1 + numbers.index % 5, "text": "a solid thing, and number " + numbers}
    pd.concat(pd.DataFrame(half | rest) for half in halves).to_parquet(tmp_path / "r.parquet")
    flags = ["--workspace", tmp_path / "w", "--json"]
    runs = [
        timed("lgfr", "preprocess", tmp_path / "r.parquet", "--min-user-reviews=1", *flags),
        timed("lgfr", "train", "--model=bmf", *flags),
    ]
    assert runs[0].json["splits"] == {"train": 1_700_000, "validation": 100_000, "test": 200_000}
    assert max(peak for run in runs for peak in run.peak_bytes.values()) < 4e9
    with pytest.raises(lgfr.LgfrError, match="One item has 1,000,000 ratings, too many"):
        lgfr.train(workspace=tmp_path / "w", model="user-knn")
