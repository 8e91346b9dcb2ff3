"""Score a registered model on the held-out rows of the snapshot that it was trained on."""

import uuid
from typing import Any

import msgspec
import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from upath import UPath

from lgfr.console import note
from lgfr.data.columns import CLICKS
from lgfr.data.metadata import item_facts
from lgfr.data.output import new_path
from lgfr.data.sources import find_sources
from lgfr.errors import LgfrError
from lgfr.evaluation.clicks import click_through
from lgfr.evaluation.ranking import Rules
from lgfr.evaluation.ranking_job import rank
from lgfr.evaluation.scoring import errors_by_split, score
from lgfr.metrics import relevant_rating
from lgfr.models.blueprint import Blueprint
from lgfr.serving.registered import Registered
from lgfr.settings import EvaluateSettings, FileSettings, MetadataSettings, RankingSettings
from lgfr.spark import reachable, read_parquet, session
from lgfr.stages.results import model_result
from lgfr.training.export import reviews_with_features
from lgfr.workspace import Workspace


def evaluate(workspace: Workspace, values: dict[str, Any]) -> dict[str, Any]:
    settings, ranking = EvaluateSettings.of(values), RankingSettings.of(values)
    output = new_path(settings.output) if settings.output else None
    workspace.snapshot()
    model = Registered(workspace, settings.model)
    if source := model.version.tags.get("refit_of"):
        raise LgfrError(
            f"{model.uri} was refitted on all rows, so none is left to test it on. "
            f"Evaluate {source}, which has the same settings."
        )
    if ranking.clicks or MetadataSettings.of(values).items:
        model.require_ranking()
    snapshot, blueprint = workspace.snapshot(model.version.tags["snapshot"]), model.blueprint
    note(f"Evaluating {model.uri} on snapshot {snapshot.id}")
    result, spark = model_result(model.tracker, model.version), session()
    with workspace.scratch(f"evaluate-{uuid.uuid4().hex}") as scratch:
        folder = reachable(model.folder, scratch)
        if ranking.ranking and model.reads != "review":
            result["ranking"] = _ranking(snapshot.read(spark), blueprint, folder, values)
        reviews = reviews_with_features(workspace, snapshot, blueprint.scoring_features)
        scored = score(reviews.where("split != 'train'"), blueprint, folder)
        if output:
            scored.write.parquet(str(output))
            scored = read_parquet(spark, scored.schema, output)
        return result | {"metrics": errors_by_split(scored)}


def _ranking(
    reviews: DataFrame, blueprint: Blueprint, folder: UPath, values: dict[str, Any]
) -> dict[str, Any]:
    settings = RankingSettings.of(values)
    reading = msgspec.structs.replace(FileSettings.of(values), columns=settings.click_columns)
    log = find_sources([settings.clicks], reading, CLICKS) if settings.clicks else None
    items = blueprint.training_data().features["item"].index.all_names()
    categories = item_facts(values, "category", items)
    if categories is not None:
        categories = np.append(-1, categories.fill_null("").dictionary_encode().indices)
    median = F.median(F.when(F.col("split") == "train", F.col("rating")))
    catalogue, neutral = reviews.select(F.count_distinct("item_id"), median).collect()[0]
    relevant = relevant_rating(blueprint.scale)
    rules = Rules(
        settings.top,
        relevant if settings.relevant_rating is None else settings.relevant_rating,
        neutral if settings.neutral_rating is None else settings.neutral_rating,
        settings.half_life,
        catalogue,
        categories,
    )
    metrics = rank(reviews.where("split = 'test'"), folder, rules)
    for ranker, clicks in click_through(log, folder, rules.top).items() if log else ():
        metrics[ranker] = metrics.get(ranker, {}) | clicks
    return {
        name: value for name, value in rules._asdict().items() if name != "categories"
    } | metrics
