"""Each user's and each item's training reviews, newest first."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from lgfr.features.base import Batch, Stored, joined
from lgfr.features.index import UNKNOWN, map_numbered
from lgfr.features.vocabulary import Words, end_to_end
from lgfr.ragged import Grouped, bounds_of, ranges
from lgfr.workspace import Snapshot, Workspace

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

MOST_REVIEWS = 100  # of one user or item whose words are kept
OTHER = {"user": "item", "item": "user"}


class Profiles(Stored):
    words: Words

    @property
    def key(self) -> str:
        return self.words.key

    def compute(self, workspace: Workspace, snapshot: Snapshot) -> dict[str, np.ndarray]:
        from pyspark.sql import Window
        from pyspark.sql import functions as F

        from lgfr.spark import training_rows

        newest_first = F.desc("timestamp"), "user_id", "item_id"
        places = [
            F.row_number().over(Window.partitionBy(party).orderBy(*newest_first))
            for party in ("user_id", "item_id")
        ]
        # One more, which moves up when the pair's own review is taken out.
        text = F.when(F.least(*places) <= MOST_REVIEWS + 1, F.col("text")).otherwise("")
        rows = training_rows(snapshot).withColumn("text", text)
        return numbered_reviews(workspace, snapshot, rows, self.words.fitted(workspace, snapshot))

    def reviews(self, users: int, items: int) -> Reviews:
        arrays: Batch = self.load()
        return Reviews(arrays | {"words": (arrays["words"], arrays["lengths"])}, users, items)


class Reviews:
    """Profiles are cut from these for each pair anew, always without the pair's own review."""

    def __init__(self, rows: Batch, users: int, items: int) -> None:
        self.rows = {name: rows[name] for name in ("user", "item", "rating", "words")}
        self.words, lengths = rows["words"]
        self.starts, self.lengths = bounds_of(lengths), np.append(lengths, 0).astype(np.int32)
        self.of = {
            party: Grouped.of(rows[party], rows[OTHER[party]], size)
            for party, size in (("user", users), ("item", items))
        }

    def after(self, newer: Batch, users: int, items: int) -> Reviews:
        return Reviews(joined([{n: newer[n] for n in self.rows}, dict(self.rows)]), users, items)

    def listed(self, party: str, owners: np.ndarray, others: np.ndarray, most: int) -> np.ndarray:
        """A row of review numbers per owner, filled up with -1."""
        group = self.of[party]
        places = group.bounds[owners, None] + np.arange(most + 1)
        real = (places < group.bounds[owners + 1, None]) & (owners != UNKNOWN)[:, None]
        places = np.where(real, places, 0)
        real &= (group.others[places] != others[:, None]) | (others == UNKNOWN)[:, None]
        real_first = np.argsort(~real, axis=1, kind="stable")[:, :most]
        return np.take_along_axis(np.where(real, group.places[places], -1), real_first, axis=1)

    def texts(self, reviews: np.ndarray, most_words: Any) -> tuple[np.ndarray, np.ndarray]:
        lengths = np.minimum(self.lengths[reviews], most_words).astype(np.int32)
        return self.words[ranges(self.starts[reviews], lengths)], lengths

    def documents(
        self, party: str, owners: np.ndarray, others: np.ndarray, most_words: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each owner's reviews as one text."""
        reviews = self.listed(party, owners, others, MOST_REVIEWS)
        lengths = self.lengths[reviews]
        room = np.maximum(most_words - (lengths.cumsum(axis=1) - lengths), 0)
        words, lengths = self.texts(reviews.ravel(), room.ravel())
        return words, lengths.reshape(reviews.shape).sum(axis=1, dtype=np.int32)


def numbered_reviews(
    workspace: Workspace, snapshot: Snapshot, rows: DataFrame, words: Words
) -> dict[str, np.ndarray]:
    """Each row's `user`, `item` and `rating`, newest first, and their `words` and `lengths`."""
    rows = rows.selectExpr("user_id", "item_id", "rating", "text", "unix_micros(timestamp) time")
    schema = "user int, item int, rating double, time long, words binary"
    table = map_numbered(workspace, snapshot, rows, partial(_numbered, words), schema).toArrow()
    table = table.cast(table.schema.set(4, pa.field("words", pa.large_binary())))
    table = table.sort_by([("time", "descending"), ("user", "ascending"), ("item", "ascending")])
    numbers, lengths = end_to_end(table["words"].to_numpy())
    arrays = {name: table[name].to_numpy() for name in ("user", "item", "rating")}
    return arrays | {"words": numbers, "lengths": lengths}


def _numbered(words: Words, rows: pa.RecordBatch, users: np.ndarray, items: np.ndarray) -> Batch:
    kept = {name: rows[name] for name in ("rating", "time")}
    return {"user": users, "item": items} | kept | {"words": words.column(rows)}
