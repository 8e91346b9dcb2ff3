"""lgfr-plus beside lgfr and bias, over five splits. Texts are encoded whole."""

from statistics import mean

import lgfr
from benchmarks import common
from benchmarks.common import Row, fresh
from lgfr.experiments.comparison import scored_rows
from lgfr.experiments.trials import Trials
from lgfr.intervals import bounds
from lgfr.workspace import Workspace
from tests.helpers import copy_tables

MODELS = ("bias", "lgfr", "lgfr-plus")


def instruments():
    yield from _compare("Musical Instruments", common.SHORT_REVIEWS, {"bias": 0.71, "lgfr": 0.92})


def imdb():
    yield from _compare("IMDb", common.LONG_REVIEWS, {"bias": None, "lgfr": 0.95})


def _compare(label, name, targets):
    source = common.reviews_workspace(name)
    for model in MODELS:
        lgfr.embed(workspace=source, model=model)
    folder = copy_tables(source, fresh(f"{name}-splits"))
    errors, held = {model: [] for model in MODELS}, []
    for seed in range(5):
        lgfr.preprocess(common.review_file(name), workspace=folder, split_seed=seed)
        workspace = Workspace(str(folder))
        for model in MODELS:
            trial = Trials(workspace).run(model, {"model": model})
            errors[model].append(trial.outcome.metrics["test"]["rmse"])
        blueprint, ratings = trial.outcome.blueprint, scored_rows(workspace.snapshot())["rating"]
        held.append(
            ratings.between(
                *bounds(trial.predictions(), blueprint.interval, blueprint.scale)
            ).mean()
        )
    ours = mean(errors["lgfr-plus"])
    for model, target in targets.items():
        detail = f"{ours:.4f} against {mean(errors[model]):.4f}"
        yield Row(
            f"lgfr-plus, {label}: RMSE over {model}'s",
            ours / mean(errors[model]),
            detail,
            at_most=target,
        )
    detail = f"{min(held):.1%} to {max(held):.1%} by split"
    yield Row(
        f"lgfr-plus, {label}: test rows in its interval", 100 * mean(held), detail, 88, 93, "%"
    )


CASES = [instruments, imdb]
