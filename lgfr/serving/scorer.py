"""A trained model that scores rows: the same code for a request, a notebook and a Spark task."""

import copy
from collections.abc import Mapping
from functools import cached_property, lru_cache

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from lgfr.data.cleaning import clean_text, titled
from lgfr.data.values import as_text, format_scale, is_blank, on_scale, parse_ids, parse_numbers
from lgfr.errors import LgfrError
from lgfr.features.base import Batch
from lgfr.features.index import UNKNOWN, Ids, Index
from lgfr.features.vectors import Vectors
from lgfr.intervals import bounds
from lgfr.models import registry
from lgfr.models.blueprint import Blueprint, batch_of, columns_of, load_weights
from lgfr.serving.history import History

SCORES = pa.schema(
    {
        "prediction": pa.float64(),
        "unknown_user": pa.bool_(),
        "unknown_item": pa.bool_(),
        "empty_text": pa.bool_(),
    }
)
MOST_SUPPLIED_REVIEWS = 10_000
_ROWS_AT_ONCE = 1024
Columns = Mapping[str, pa.Array]


def scores_of(blueprint: Blueprint) -> pa.Schema:
    """The columns that a model gives."""
    ends = [(name, pa.float64()) for name in ("lower", "upper") if blueprint.interval]
    return pa.schema([*SCORES, *ends])


class Scorer:
    def __init__(self, folder: UPath, blueprint: Blueprint | None = None) -> None:
        self.folder, self.blueprint = folder, blueprint or Blueprint.load(folder)
        self.model = self.blueprint.build(load_weights(folder))
        self.reads, self.schema = self.blueprint.reads, scores_of(self.blueprint)

    @staticmethod
    @lru_cache(maxsize=2)
    def shared(folder: UPath) -> Scorer:
        """One scorer per process, however many tasks it serves."""
        return Scorer(folder)

    @property
    def users(self) -> Index:
        return self.model.data.features["user"].index

    @property
    def items(self) -> Index:
        return self.model.data.features["item"].index

    @cached_property
    def history(self) -> History:
        return History.load(self.folder)

    def score_raw(self, columns: Columns) -> pa.Table:
        """Score `user_id`, `item_id` and, if the model reads it, `text`, as users have them."""
        return self.score(self.cleaned(columns, with_text=self.reads == "review"))

    def score(self, rows: pa.RecordBatch) -> pa.Table:
        """Score rows as the `reviews` table has them."""
        starts = range(0, len(rows), _ROWS_AT_ONCE)
        return pa.Table.from_batches(
            [self._score(rows.slice(s, _ROWS_AT_ONCE)) for s in starts], self.schema
        )

    def cleaned(self, columns: Columns, with_text: bool = True) -> pa.RecordBatch:
        rows = {name: parse_ids(columns[name]) for name in ("user_id", "item_id")}
        if with_text:
            if "text" not in columns:
                raise LgfrError(f"{self.blueprint.name} reads the review. Give it a text column.")
            text = as_text(columns["text"]).fill_null("")
            if self.blueprint.with_title and "title" in columns:
                text = titled(as_text(columns["title"]), text)
            rows["text"] = clean_text(text)
        return pa.RecordBatch.from_pydict(rows)

    def batch(self, rows: pa.RecordBatch, features: list | None = None) -> Batch:
        """Cleaned rows as the model takes them."""
        features = features or self.blueprint.scoring_features
        columns = {name: c.to_numpy(False) for name, c in columns_of(features, rows).items()}
        return batch_of(features, columns)

    def encode_supplied(self, columns: Columns) -> pa.RecordBatch:
        """Raw reviews, checked and encoded for `knowing`. A rating may be missing."""
        if not self.model.overrides("with_reviews"):
            raise LgfrError(
                f"{self.blueprint.name} builds no profiles from reviews. "
                f"Leave them out, or use {registry.RECOMMENDER}."
            )
        ratings, given = parse_numbers(columns["rating"]), as_text(columns["rating"])
        if len(ratings) > MOST_SUPPLIED_REVIEWS:
            raise LgfrError(
                f"More than {MOST_SUPPLIED_REVIEWS:,} reviews were supplied. Add them with "
                "`lgfr preprocess --append`, and train again."
            )
        if len(
            wrong := np.flatnonzero(~on_scale(ratings, self.blueprint.scale) & ~is_blank(given))
        ):
            raise LgfrError(
                f"A supplied review has the rating {given[wrong[0]].as_py()}. "
                f"This model's scale is {format_scale(self.blueprint.scale)}."
            )
        rows = self.cleaned(columns)
        encoded = columns_of([f for f in self.blueprint.features if isinstance(f, Vectors)], rows)
        named = dict(zip(rows.schema.names, rows.columns, strict=True))
        return pa.RecordBatch.from_pydict(named | encoded | {"rating": ratings})

    def knowing(self, reviews: pa.RecordBatch | None) -> Scorer:
        """A copy whose profiles also hold these reviews, except pairs that they hold already."""
        if reviews is None or not len(reviews):
            return self
        features = [
            f.extended(reviews[f.source]) if isinstance(f, Ids) else f
            for f in self.blueprint.features
        ]
        wiser = copy.copy(self)
        wiser.blueprint = msgspec.structs.replace(self.blueprint, features=features)
        data, ids = wiser.blueprint.training_data(), self.batch(reviews, wiser.blueprint.ids)
        wiser.history = self.history.with_reviews(ids, data.shape)
        fresh = reviews.filter(pa.array(self._are_fresh(ids["user"], ids["item"])))
        batch = self.batch(fresh, wiser.blueprint.row_features) | {
            "rating": fresh["rating"].to_numpy(False)
        }
        wiser.model = self.model.with_reviews(batch, data)
        return wiser

    def _are_fresh(self, users: np.ndarray, items: np.ndarray) -> list[bool]:
        """Of several reviews for one pair, the last counts, and none if training had one."""
        pairs = list(zip(users.tolist(), items.tolist(), strict=True))
        known = np.unique(users[users < len(self.users)])
        places, seen = self.history.seen(known, "train")
        trained = set(zip(known[places].tolist(), seen.tolist(), strict=True))
        last = {pair: row for row, pair in enumerate(pairs)}
        return [
            UNKNOWN in pair or (last[pair] == row and pair not in trained)
            for row, pair in enumerate(pairs)
        ]

    def _score(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        batch = self.batch(rows)
        scores = [
            np.clip(self.model.predict(batch).astype(np.float64), *self.blueprint.scale),
            batch["user"] == UNKNOWN,
            batch["item"] == UNKNOWN,
            pc.equal(rows["text"], "") if self.reads == "review" else np.zeros(len(rows), bool),
        ]
        if self.blueprint.interval:
            scores += bounds(scores[0], self.blueprint.interval, self.blueprint.scale)
        return pa.RecordBatch.from_arrays(scores, schema=self.schema)
