"""The whole pipeline on a standalone cluster, with its workspace in S3."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from tests.cluster.conftest import GPUS, INSTALLED, SECRET
from tests.helpers import ROOT, as_flags, contents, execute

WORKSPACE = ["--workspace", "s3a://reviews/workspace", "--json"]
WITH_GPUS = {"spark.executor.resource.gpu.amount": 1, "spark.task.resource.gpu.amount": 1}
PROBE = """
import json, os, pyspark, lgfr.spark
def probe(_):
    lgfr.spark.confine_task()
    given = pyspark.TaskContext.get().resources()["gpu"].addresses[0]
    yield given, os.environ["LGFR_DEVICE"], lgfr.__file__
tasks = lgfr.spark.session().sparkContext.range(2, numSlices=2).barrier()
print(json.dumps(tasks.mapPartitions(probe).collect()))
"""


def installed(cluster, program, *arguments):
    done = execute(INSTALLED / program, *arguments, env=cluster.environment, cwd=cluster.folder)
    assert SECRET not in done.stdout + done.stderr
    return done.stdout


def submit(cluster, script, *arguments, **settings):
    options = ["--properties-file", ROOT / "spark_conf/standalone.conf", "--load-spark-defaults"]
    options += [f"--conf={key}={value}" for key, value in (cluster.settings | settings).items()]
    return json.loads(
        installed(cluster, "spark-submit", *options, script, *arguments).splitlines()[-1]
    )


def running(cluster, word):
    """For each of Spark's workers, its processes whose command has this word."""
    found = [[] for _ in cluster.nodes]
    for own, node in zip(found, cluster.nodes, strict=True):
        for process in node.children(recursive=True):
            with suppress(psutil.Error):
                own += [process] * any(word in part for part in process.cmdline())
    return found


@pytest.fixture(scope="module")
def first(cluster, review_file, quick):
    upload = (
        "import s3fs, sys; s3 = s3fs.S3FileSystem(); s3.mkdir('reviews'); s3.put(*sys.argv[1:])"
    )
    installed(cluster, "python", "-c", upload, review_file, "reviews/input/r.jsonl.gz")
    flags = [*as_flags(quick), "--workers=2", "--batch-size=64", *WORKSPACE]
    return submit(cluster, "jobs/run.py", "s3a://reviews/input", *flags)


def test_the_pipeline_gives_what_it_gives_on_a_laptop(first, finished):
    laptop = finished[1]
    assert first["preprocess"] | {"snapshot": ""} == laptop["preprocess"] | {"snapshot": ""}
    assert first["embed"] == laptop["embed"]
    assert first["baseline"]["metrics"]["test"] == pytest.approx(
        laptop["baseline"]["metrics"]["test"]
    )
    assert first["metrics"]["test"]["rmse"] < first["baseline"]["metrics"]["test"]["rmse"]


def test_each_task_takes_its_gpu_and_the_installed_package(cluster):
    (cluster.folder / "probe.py").write_text(PROBE)
    found = sorted(submit(cluster, "probe.py", **WITH_GPUS))
    assert [row[:2] for row in found] == [[gpu, f"cuda:{gpu}"] for gpu in GPUS]
    assert all(".venv-cluster" in path for *_, path in found)


def test_horovod_spans_both_executors_and_a_lost_one_costs_a_retry(cluster, first, quick):
    flags = [
        *as_flags(quick),
        "--workers=2",
        "--batch-size=64",
        "--seed=0",
        "--register-as=again",
        *WORKSPACE,
    ]
    with ThreadPoolExecutor(1) as background:
        job = background.submit(submit, cluster, "jobs/train.py", *flags, **WITH_GPUS)
        while not all(workers := running(cluster, "lgfr.training.worker")):
            assert not job.done(), job.result()
            time.sleep(0.2)
        assert tuple(own[0].environ()["CUDA_VISIBLE_DEVICES"] for own in workers) == GPUS
        running(cluster, "CoarseGrainedExecutorBackend")[1][0].kill()
        result = job.result()
    assert result["metrics"]["test"]["rmse"] == pytest.approx(
        first["metrics"]["test"]["rmse"], abs=1e-4
    )
    assert not psutil.wait_procs(sum(workers, []), timeout=5)[1]


def test_a_registered_model_scores_into_the_store_and_no_secret_is_tracked(cluster, first):
    flags = ["s3a://reviews/input", "--output", "s3a://reviews/scored.csv", *WORKSPACE]
    assert submit(cluster, "jobs/predict.py", *flags)["rows"] == first["preprocess"]["read"]
    assert (
        json.loads(installed(cluster, "lgfr", "status", *WORKSPACE))["snapshot"]
        == first["snapshot"]
    )
    kept = contents(cluster.folder / "mlartifacts") | {
        "": (cluster.folder / "mlflow.db").read_bytes()
    }
    assert len(kept) > 10 and not any(SECRET.encode() in (data or b"") for data in kept.values())


def test_a_comparison_keeps_its_trials_in_the_store(cluster, first):
    result = submit(cluster, "jobs/compare.py", "hft", "--repeats=1", *WORKSPACE)
    errors = {model["model"]: model["rmse"] for model in result["models"]}
    assert errors.keys() == {"bias", "hft"}
    assert errors["bias"] == pytest.approx(first["baseline"]["metrics"]["test"]["rmse"])
