"""A model's ranking of all items, beside popularity's, on Spark."""

import pickle
from collections.abc import Iterable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from upath import UPath

from lgfr.evaluation.ranking import Rules, Tally, User
from lgfr.serving.recommender import Recommender
from lgfr.serving.scorer import Scorer
from lgfr.spark import shuffled

RANKERS = ("model", "popularity")


def rank(test_rows: DataFrame, model_folder: UPath, rules: Rules) -> dict[str, dict[str, Any]]:
    """Each ranker's metrics."""
    reviews = F.collect_list(F.struct("item_id", "rating")).alias("reviews")
    users = shuffled(test_rows, "user_id").groupBy("user_id").agg(reviews)
    tallied = users.mapInArrow(partial(_tally, model_folder, rules), "tallies binary").collect()
    by_task = [pickle.loads(row.tallies) for row in tallied]
    return {
        ranker: reduce(Tally.add, (task[ranker] for task in by_task), Tally()).metrics(rules)
        for ranker in RANKERS
    }


def recommenders(model_folder: UPath) -> dict[str, Recommender]:
    scorer = Scorer.shared(model_folder)
    return {name: Recommender(scorer, "train", name == "popularity") for name in RANKERS}


def _tally(
    folder: UPath, rules: Rules, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    scorer, tallies = Scorer.shared(folder), {ranker: Tally() for ranker in RANKERS}
    for rows in batches:
        numbers = scorer.users.numbers(rows["user_id"])
        reviews, ends = rows["reviews"].flatten(), np.cumsum(rows["reviews"].value_lengths())
        earlier = scorer.history.trained[numbers]
        users = list(
            map(
                User,
                np.split(scorer.items.numbers(reviews.field("item_id")), ends[:-1]),
                np.split(reviews.field("rating").to_numpy(), ends[:-1]),
                np.split(earlier.indices, earlier.indptr[1:-1]),
                strict=False,
            )
        )
        for ranker, recommender in recommenders(folder).items():
            for start, scores in recommender.score_blocks(numbers):
                tallies[ranker].count(scores, users[start : start + len(scores)], rules)
    yield pa.RecordBatch.from_pydict({"tallies": [pickle.dumps(tallies)]})
