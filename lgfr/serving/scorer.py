"""A trained model that scores rows: the same code for a request, a notebook and a Spark task."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from lgfr.data.cleaning import clean_text
from lgfr.data.values import as_text, parse_ids
from lgfr.errors import LgfrError
from lgfr.features.index import UNKNOWN
from lgfr.models import registry
from lgfr.models.blueprint import Blueprint, batch_of, columns_of, load_weights

SCORES = pa.schema(
    {
        "prediction": pa.float64(),
        "unknown_user": pa.bool_(),
        "unknown_item": pa.bool_(),
        "empty_text": pa.bool_(),
    }
)
_ROWS_AT_ONCE = 1024


class Scorer:
    def __init__(self, folder: UPath) -> None:
        self.blueprint = Blueprint.load(folder)
        self.model = self.blueprint.build(load_weights(folder))
        self.reads_review = registry.find(self.blueprint.name).reads == "review"

    @staticmethod
    @lru_cache(maxsize=2)
    def shared(folder: UPath) -> Scorer:
        """One scorer per process, however many tasks it serves."""
        return Scorer(folder)

    def score_raw(self, columns: dict[str, pa.Array]) -> pa.Table:
        """Score `user_id`, `item_id` and, if the model reads it, `text`, as users have them."""
        rows = {name: parse_ids(columns[name]) for name in ("user_id", "item_id")}
        if self.reads_review:
            if "text" not in columns:
                raise LgfrError(f"{self.blueprint.name} reads the review. Give it a text column.")
            rows["text"] = clean_text(as_text(columns["text"]))
        return self.score(pa.RecordBatch.from_pydict(rows))

    def score(self, rows: pa.RecordBatch) -> pa.Table:
        """Score rows as the `reviews` table has them."""
        starts = range(0, len(rows), _ROWS_AT_ONCE)
        return pa.Table.from_batches(
            [self._score(rows.slice(s, _ROWS_AT_ONCE)) for s in starts], SCORES
        )

    def _score(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        features = self.blueprint.features
        columns = {name: c.to_numpy(False) for name, c in columns_of(features, rows).items()}
        predicted = self.model.predict(batch_of(features, columns)).astype(np.float64)
        scores = [
            np.clip(predicted, *self.blueprint.scale),
            columns["user"] == UNKNOWN,
            columns["item"] == UNKNOWN,
            pc.equal(rows["text"], "") if self.reads_review else np.zeros(len(rows), bool),
        ]
        return pa.RecordBatch.from_arrays(scores, schema=SCORES)
