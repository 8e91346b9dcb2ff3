"""Click-through rate, replayed from a log of the items that users were shown."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F
from upath import UPath

from lgfr.data.shares import Share, plan_shares
from lgfr.data.sources import Source
from lgfr.data.values import as_text, parse_ids, parse_numbers
from lgfr.errors import LgfrError
from lgfr.evaluation.ranking_job import RANKERS, recommenders
from lgfr.spark import session, shuffled

_PAIR = ["user_id", "item_id"]
_WORDS = {"true": 1, "yes": 1, "false": 0, "no": 0}


def click_through(log: list[Source], model_folder: UPath, top: int) -> dict[str, dict[str, Any]]:
    """For the whole log, and for its rows that each ranker would have recommended too."""
    spark = session()
    shares = plan_shares(spark, log)
    shown = spark.range(len(shares), numPartitions=len(shares)).mapInArrow(
        partial(_read, shares), "user_id string, item_id string, clicked long"
    )
    shown = shuffled(shown, "user_id").sortWithinPartitions("user_id")
    replayed = shown.mapInArrow(
        partial(_replay, model_folder, top), "ranker string, shown long, clicked long"
    )
    sums = replayed.groupBy("ranker").agg(F.sum("shown"), F.sum("clicked")).collect()
    counts = dict.fromkeys(("log", *RANKERS), (0, 0)) | {row[0]: row[1:] for row in sums}
    return {
        ranker: {"click_through_rate": clicked / shown if shown else None, "shown": shown}
        for ranker, (shown, clicked) in counts.items()
    }


def _read(shares: list[Share], numbers: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for share in (shares[number] for batch in numbers for number in batch["id"].to_pylist()):
        for block in share.source.complete_blocks(share.part, share.parts):
            user, item, clicked = (
                share.source.role(role, block.columns) for role in ("user", "item", "clicked")
            )
            columns = [parse_ids(user), parse_ids(item), _as_click(clicked, share.source)]
            yield pa.RecordBatch.from_arrays(columns, [*_PAIR, "clicked"])


def _as_click(column: pa.Array, source: Source) -> pa.Array:
    words = pc.utf8_lower(pc.utf8_trim_whitespace(as_text(column))).to_pandas()
    clicks = words.map(_WORDS).fillna(pd.Series(parse_numbers(column)))
    if len(wrong := words[~clicks.isin([0, 1])]):
        raise LgfrError(
            f"In {source.file.uri}, {source.columns['clicked']} is {wrong.iloc[0]!r}. "
            "It must be 1 or 0, true or false, or yes or no."
        )
    return pa.array(clicks.astype(np.int64))


def _replay(folder: UPath, top: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        rows, users = pa.Table.from_batches([batch]), pc.unique(batch["user_id"])
        matched = {"log": rows} | {
            ranker: rows.join(recommender.recommend(users, top), _PAIR, join_type="left semi")
            for ranker, recommender in recommenders(folder).items()
        }
        yield pa.RecordBatch.from_pylist(
            [
                {
                    "ranker": name,
                    "shown": len(m),
                    "clicked": pc.sum(m["clicked"], min_count=0).as_py(),
                }
                for name, m in matched.items()
            ]
        )
