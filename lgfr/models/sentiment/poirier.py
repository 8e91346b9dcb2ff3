import numpy as np

from lgfr.features.base import Batch
from lgfr.features.vocabulary import VocabularySettings
from lgfr.metrics import relevant_rating
from lgfr.models.base import Weights
from lgfr.models.blocks.algebra import means_by, shares, sum_by
from lgfr.models.ratings.knn import ItemKNN, KNNSettings
from lgfr.models.reading import ReadsWords


class Poirier(ReadsWords, ItemKNN):
    """Item-kNN on ratings that naive Bayes infers from the reviews' words.

    After Poirier, Fessant and Tellier, WI-IAT 2010. Each review counts as the mean stars of the
    class that its words put it in. An unknown id gets a mean of those inferred ratings.
    """

    settings_groups = (KNNSettings, VocabularySettings)
    defaults = ReadsWords.defaults | ItemKNN.defaults

    def fit(self, train: Batch) -> Weights:
        return self.fit_inferred(train, self.classifier(train))

    def classifier(self, train: Batch) -> Weights:
        """Multinomial, with one added to every count."""
        liked = (train["rating"] >= relevant_rating(self.data.scale)).astype(np.int32)
        words = np.log(shares(sum_by(liked, self.counts(train), 2).toarray() + 1))
        classes = np.log(np.bincount(liked, minlength=2) + 1)
        return {
            "word_odds": words[1] - words[0],
            "prior_odds": classes[1] - classes[0],
            "class_stars": means_by(liked, train["rating"], 2, self.data.mean),
        }

    def fit_inferred(self, train: Batch, classifier: Weights) -> Weights:
        liked = self.counts(train) @ classifier["word_odds"] + classifier["prior_odds"] > 0
        inferred = classifier["class_stars"][liked.astype(int)].astype(np.float32)
        return super().fit(train | {"rating": inferred})
