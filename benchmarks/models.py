"""Each model that Cornac or Surprise also has, beside them: same split, same settings.

Times are of fitting and of scoring the test rows, in a process that has started and is warm. Words
and opinions are given to both sides; CTR's topics count in its time. A network's is one epoch.
"""

import json
import time
from statistics import median

import numpy as np

import lgfr
from benchmarks import common
from benchmarks.common import WORK, Row, fresh, timed
from lgfr.training.fitting import fit_here
from lgfr.training.launch import launch_quickly
from lgfr.training.plan import Plan
from lgfr.workspace import Workspace

RATINGS = ("bias", "user-knn", "item-knn", "pmf", "nmf", "bmf", "svdpp")
TEXT = ("hft", "ctr", "efm")
NETWORKS = {"neumf": {"epochs": 9}, "narre": {}, "hrdr": {}, "convmf": {"rounds": 2}}
# Few enough users and items that the peers' dense similarity matrices fit.
GENERATED = {"rows": 620_000, "users": 8000, "items": 6000, "words": 25}


def hft():
    workspace = common.reviews_workspace(common.SHORT_REVIEWS)
    yield from _compare(workspace, "Musical Instruments", "hft", {}, speed=True, accuracy=True)


def accuracy():
    for label, name in [
        ("Musical Instruments", common.SHORT_REVIEWS),
        ("IMDb", common.LONG_REVIEWS),
    ]:
        workspace = common.reviews_workspace(name)
        for model in (*RATINGS, *TEXT):
            yield from _compare(workspace, label, model, {}, accuracy=True)


def speed():
    workspace = WORK / "half-million"
    kept = lgfr.preprocess(common.generated("half-million.jsonl", **GENERATED), workspace=workspace)
    assert kept["kept"] >= 500_000
    for model in (*RATINGS, *TEXT):
        values = {"sweeps": 3} if model in ("hft", "efm") else {}  # Cornac is slow for more
        yield from _compare(workspace, f"{kept['kept']:,} generated", model, values, speed=True)


def networks():
    workspace = common.reviews_workspace(common.SHORT_REVIEWS)
    for model, values in NETWORKS.items():
        values = {"epochs": 3} | values
        yield from _compare(
            workspace, "Musical Instruments", model, values, speed=True, accuracy=True
        )


def _compare(folder, label, model, values, speed=False, accuracy=False):
    workspace = Workspace(str(folder))
    plan = Plan(workspace, values | {"model": model})
    job = plan.prepare(fresh("job"))
    seconds, rmse = _ours(plan, job)
    _save_rows(job)
    script = common.BASELINES / "peer_models.py"
    peers = timed(
        common.PEERS_PYTHON, script, WORK / "rows.npz", model, json.dumps(plan.values)
    ).json
    if speed:
        times = {peer: result["seconds"] for peer, result in peers.items()}
        detail = ", ".join(f"{who} {s:.3g} s" for who, s in ({"ours": seconds} | times).items())
        yield Row(
            f"{model}, {label}: against the faster peer", min(times.values()) / seconds, detail, 2
        )
    if accuracy and (errors := {peer: r["rmse"] for peer, r in peers.items() if r["rmse"]}):
        detail = ", ".join(f"{who} {e:.4f}" for who, e in ({"ours": rmse} | errors).items())
        ratio = rmse / min(errors.values())
        yield Row(f"{model}, {label}: RMSE over the better peer's", ratio, detail, at_most=1.01)


def _ours(plan, job):
    if plan.is_network:
        launch_quickly(job)
        epochs = job.progress().epochs[1:]
        seconds = job.examples.rows("train") / median(epoch.rows_per_second for epoch in epochs)
        return seconds, job.progress().metrics["test"]["rmse"]
    examples = job.examples.without("validation")
    for _ in ("to warm up", "to be timed"):
        began = time.perf_counter()
        for feature in plan.features:
            if feature.name == "topics":
                feature.compute(plan.workspace, plan.snapshot)
        _, metrics = fit_here(job.blueprint, examples)
    return time.perf_counter() - began, metrics["test"]["rmse"]


def _save_rows(job):
    rows = job.examples.load("train", job.blueprint.row_features)
    test = job.examples.load("test", job.blueprint.ids)
    if "words" in rows:
        rows["words"], rows["lengths"] = rows["words"]
    if opinions := job.blueprint.training_data().features.get("opinions"):
        stored = opinions.load()
        rows["mentions"] = np.column_stack(
            [stored[n] for n in ("user", "item", "aspect", "polarity")]
        )
    test = {f"test_{name}": column for name, column in test.items()}
    np.savez(WORK / "rows.npz", **rows, **test, scale=job.blueprint.scale)


CASES = [hft, accuracy, speed, networks]
