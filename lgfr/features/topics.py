"""LDA topics of the items' training reviews, and every user's and item's share of them."""

import numpy as np

from lgfr.features.base import Stored
from lgfr.features.index import ID_FEATURES
from lgfr.features.profiles import numbered_reviews
from lgfr.features.vocabulary import Words
from lgfr.settings import fingerprint
from lgfr.workspace import Snapshot, Workspace


class Topics(Stored):
    """Holds `topics` (words by topics), and `user` and `item`: their words in each topic.

    Spark reads the reviews' words. If `boosted`, a review's words count once per star.
    """

    words: Words
    count: int
    boosted: bool

    @property
    def key(self) -> str:
        return fingerprint(self.words.key, self.count, self.boosted)

    def compute(self, workspace: Workspace, snapshot: Snapshot) -> dict[str, np.ndarray]:
        from lgfr.features.lda import Bags, fit_lda, infer
        from lgfr.models.blocks.algebra import scale_rows, sum_by
        from lgfr.models.blocks.bags import word_counts
        from lgfr.spark import training_rows

        words = self.words.fitted(workspace, snapshot)
        reviews = numbered_reviews(workspace, snapshot, training_rows(snapshot), words)
        scale = snapshot.preprocessing()["summary"]["rating_scale"]
        counts = word_counts((reviews["words"], reviews["lengths"]), len(words.index))
        counts = scale_rows(counts, self.weights(reviews["rating"], scale))
        sizes = {ids.name: len(ids.located(workspace, snapshot).index) for ids in ID_FEATURES}
        bags = {party: Bags(sum_by(reviews[party], counts, sizes[party])) for party in sizes}
        topics = fit_lda(bags["item"], self.count)
        return {"topics": topics} | {party: infer(bags[party], topics) for party in bags}

    def weights(self, ratings: np.ndarray, scale: tuple[float, float]) -> np.ndarray:
        """How often each review's words count: once, or from 1 to 5 times."""
        stars = 1 + 4 * (ratings - scale[0]) / (scale[1] - scale[0])
        return np.nan_to_num(stars, nan=3) if self.boosted else np.ones(len(ratings))
