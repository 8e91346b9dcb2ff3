"""LDA topics of the items' training reviews, and every user's and item's share of them."""

from functools import partial

import numpy as np
import pyarrow as pa

from lgfr.features.base import Batch, Stored
from lgfr.features.index import ID_FEATURES, UNKNOWN, map_numbered
from lgfr.features.vocabulary import Words
from lgfr.settings import fingerprint
from lgfr.workspace import Snapshot, Workspace


class Topics(Stored):
    """Holds `topics` (words by topics), and `user` and `item`: their words in each topic.

    Spark counts each one's words. If `boosted`, a review's words count once per star.
    """

    words: Words
    count: int
    boosted: bool

    @property
    def key(self) -> str:
        return fingerprint(self.words.key, self.count, self.boosted)

    def compute(self, workspace: Workspace, snapshot: Snapshot) -> dict[str, np.ndarray]:
        from scipy import sparse

        from lgfr.features.lda import Bags, fit_lda, infer
        from lgfr.spark import training_rows

        words = self.words.fitted(workspace, snapshot)
        scale = snapshot.preprocessing()["summary"]["rating_scale"]
        work = partial(self._uses, words, scale)
        schema = "user int, item int, word int, count double"
        uses = map_numbered(workspace, snapshot, training_rows(snapshot), work, schema)
        bags = {}
        for ids in ID_FEATURES:
            owners, word, counts = uses.groupBy(ids.name, "word").sum("count").toArrow().columns
            shape = len(ids.located(workspace, snapshot).index), len(words.index)
            cells = owners.to_numpy(), word.to_numpy()
            bags[ids.name] = Bags(sparse.csr_array((counts.to_numpy(), cells), shape))
        topics = fit_lda(bags["item"], self.count)
        return {"topics": topics} | {party: infer(bags[party], topics) for party in bags}

    def weights(self, ratings: np.ndarray, scale: tuple[float, float]) -> np.ndarray:
        """How often each review's words count: once, or from 1 to 5 times."""
        stars = 1 + 4 * (ratings - scale[0]) / (scale[1] - scale[0])
        return np.nan_to_num(stars, nan=3) if self.boosted else np.ones(len(ratings))

    def _uses(
        self,
        words: Words,
        scale: tuple[float, float],
        rows: pa.RecordBatch,
        users: np.ndarray,
        items: np.ndarray,
    ) -> Batch:
        numbers, lengths = words.numbers(rows["text"])
        review = np.repeat(np.arange(len(rows)), lengths)[numbers != UNKNOWN]
        return {
            "user": users[review],
            "item": items[review],
            "word": numbers[numbers != UNKNOWN],
            "count": self.weights(rows["rating"].to_numpy(), scale)[review],
        }
