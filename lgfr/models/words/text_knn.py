import numpy as np

from lgfr.features.base import Batch
from lgfr.features.vocabulary import VocabularySettings
from lgfr.models.base import Weights
from lgfr.models.blocks import similarity
from lgfr.models.blocks.bags import rarity_of, tf_idf
from lgfr.models.neighbours import NeighbourModel, VoteSettings
from lgfr.models.reading import ReadsWords


class TextKNN(ReadsWords, NeighbourModel):
    """User-kNN in which s(u, v) is the mean similarity of the two users' reviews of the same items.

    After Terzi, Rowe, Ferrario and Whittle, UMAP 2014, with the cosine of TF-IDF in place of
    WordNet. An unknown id gets a mean.
    """

    settings_groups = (VoteSettings, VocabularySettings)

    def fit(self, train: Batch) -> Weights:
        counts = self.counts(train)
        return super().fit(train | {"rows": tf_idf(counts, rarity_of(counts))})

    def similarities(self, owners: np.ndarray, asked: np.ndarray) -> np.ndarray:
        return self.where_they_meet(similarity.WORDS, owners, asked)
