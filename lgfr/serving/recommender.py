"""The best unseen items for users, from any model that does not read the target review."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lgfr.features.index import UNKNOWN
from lgfr.serving.history import UnseenIn
from lgfr.serving.scorer import Scorer
from lgfr.top_n import rows_at_once, top_n

RECOMMENDATIONS = pa.schema(
    {
        "user_id": pa.string(),
        "item_id": pa.string(),
        "rank": pa.int32(),
        "score": pa.float64(),
        "unknown_user": pa.bool_(),
    }
)


@dataclass(frozen=True)
class Recommender:
    """An unknown user's scores are the items' numbers of reviews; with `by_popularity`, all are."""

    scorer: Scorer
    unseen_in: UnseenIn = "all"
    by_popularity: bool = False

    def recommend(self, user_ids: pa.Array, top: int) -> pa.Table:
        users, blocks = self.scorer.users.numbers(user_ids), []
        for start, scores in self.score_blocks(users):
            rows, items, ranks = top_n(scores, top)
            columns = [
                user_ids.take(start + rows),
                self.scorer.items.names_of(items),
                ranks + 1,
                scores[rows, items],
                users[start + rows] == UNKNOWN,
            ]
            blocks.append(pa.RecordBatch.from_arrays(columns, schema=RECOMMENDATIONS))
        return pa.Table.from_batches(blocks, RECOMMENDATIONS)

    def score_blocks(self, users: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Every item's score for a few users at a time, and the place of the first of them."""
        size = rows_at_once(len(self.scorer.items))
        for start in range(0, len(users), size):
            yield start, self.scores(users[start : start + size])

    def scores(self, users: np.ndarray) -> np.ndarray:
        """A row per user and a column per item; minus infinity where it is no candidate."""
        history = self.scorer.history
        if self.by_popularity:
            scores = np.tile(history.popularity, (len(users), 1))
        else:
            scores = self.scorer.model.scores(users)
            scores[users == UNKNOWN] = history.popularity
        scores[:, UNKNOWN] = -np.inf
        scores[history.seen(users, self.unseen_in)] = -np.inf
        return scores
