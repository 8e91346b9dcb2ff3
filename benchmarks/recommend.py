"""lgfr-rec beside Cornac and Surprise, over five splits.

Every model with settings gets six of them. On each split, validation rows choose among those, by
NDCG@10 for ranking and by RMSE for rating, and test rows give the figure.
"""

from collections import defaultdict
from statistics import mean

import msgspec
import numpy as np

import lgfr
from benchmarks import common
from benchmarks.common import WORK, Row, fresh, timed
from lgfr.evaluation.ranking import Rules, Tally, User
from lgfr.metrics import error_sums, pooled, relevant_rating
from lgfr.stages.train import Training
from lgfr.training.fitting import fit_here
from lgfr.workspace import HELD_OUT, SPLITS, Workspace
from tests.helpers import copy_tables

GRIDS = {
    "bias": [{"regularization": weight} for weight in (5, 1, 2, 3, 10, 20)],
    "lgfr-rec": [
        {},
        {"local_size": 32, "factors": 32},
        {"local_size": 128},
        {"factors": 128},
        {"regularization": 2},
        {"regularization": 12},
    ],
}


def instruments():
    yield from _compare("Musical Instruments", common.SHORT_REVIEWS, 1.10, {})


def imdb():
    # Whole reviews take over half an hour to encode on two cores. The words are all read.
    yield from _compare("IMDb", common.LONG_REVIEWS, 1.05, {"max_tokens": 64})


def _compare(label, name, target, encoding):
    source = common.reviews_workspace(name)
    lgfr.embed(workspace=source, model="lgfr-rec", **encoding)
    workspace = copy_tables(source, fresh(f"{name}-splits"))
    ndcg, rmse = defaultdict(list), defaultdict(list)
    for seed in range(5):
        lgfr.preprocess(common.review_file(name), workspace=workspace, split_seed=seed)
        job = Training(Workspace(str(workspace)), encoding | {"model": "lgfr-rec"}).prepare(
            fresh("job")
        )
        for figures, chosen in zip((ndcg, rmse), _on_one_split(job), strict=True):
            for model, tried in chosen.items():
                best = (max if figures is ndcg else min)(tried, key=lambda t: t["validation"])
                figures[model].append(best["test"])
                if model in GRIDS:
                    figures[f"{model} untuned"].append(tried[0]["test"])
    for figures, metric, peers, limits in [
        (ndcg, "NDCG@10", ["MostPop", "BPR", "EASE"], {"at_least": target}),
        (rmse, "RMSE", ["bias", "SVD++"], {"at_most": 1}),
    ]:
        means = {model: mean(values) for model, values in figures.items()}
        best = (max if figures is ndcg else min)(means[peer] for peer in peers)
        detail = ", ".join(f"{model} {value:.4f}" for model, value in means.items())
        yield Row(
            f"lgfr-rec, {label}: {metric} over the best peer's",
            means["lgfr-rec"] / best,
            detail,
            **limits,
        )


def _on_one_split(job):
    """For each model and setting, the NDCG and the RMSE of both held-out splits."""
    rows = {split: job.examples.load(split, job.blueprint.ids) for split in SPLITS}
    held = {n: np.concatenate([rows[s][n] for s in HELD_OUT]) for n in ("user", "item")}
    scale, ndcg, rmse = job.blueprint.scale, defaultdict(list), defaultdict(list)
    for name, grid in GRIDS.items():
        for values in grid:
            blueprint = msgspec.structs.replace(job.blueprint, name=name, values=values)
            weights, errors = fit_here(blueprint, job.examples)
            rmse[name].append({split: errors[split]["rmse"] for split in HELD_OUT})
            if name == "lgfr-rec":
                model = blueprint.build(weights)
                ndcg[name].append(_ndcg(model.scores(np.arange(model.data.users)), rows, scale))

    np.savez(
        WORK / "rows.npz",
        **rows["train"],
        held_user=held["user"],
        held_item=held["item"],
        scale=scale,
    )
    script = common.BASELINES / "peer_recommenders.py"
    timed(common.PEERS_PYTHON, script, WORK / "rows.npz", WORK / "peers.npz")
    for key, result in np.load(WORK / "peers.npz").items():
        if result.ndim == 2:
            ndcg[key.split()[0]].append(_ndcg(result, rows, scale))
        else:
            by_split = zip(
                HELD_OUT, np.split(result, [len(rows["validation"]["user"])]), strict=True
            )
            rmse["SVD++"].append(
                {s: pooled(*error_sums(p, rows[s]["rating"], scale))["rmse"] for s, p in by_split}
            )
    return ndcg, rmse


def _ndcg(scores, rows, scale):
    scores[rows["train"]["user"], rows["train"]["item"]] = scores[:, 0] = -np.inf
    rules, figures = Rules(10, relevant_rating(scale), scale[0], 5, scores.shape[1]), {}
    for split in HELD_OUT:
        held, tally = rows[split], Tally()
        users = np.unique(held["user"])
        own = (held["user"] == user for user in users)
        tally.count(
            scores[users], [User(held["item"][o], held["rating"][o], []) for o in own], rules
        )
        figures[split] = tally.metrics(rules)["ndcg"]
    return figures


CASES = [instruments, imdb]
