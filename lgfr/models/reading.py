"""How the models that are fitted on one machine get words, topics and opinions."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from lgfr.features.base import Batch, Feature
from lgfr.features.index import UNKNOWN
from lgfr.features.lda import Bags, infer
from lgfr.features.opinions import Opinions, OpinionSettings
from lgfr.features.topics import Topics
from lgfr.features.vocabulary import VocabularySettings, Words
from lgfr.models.base import Clue, Evidence, Model
from lgfr.models.blocks.algebra import scale_rows, sum_by
from lgfr.models.blocks.bags import word_counts
from lgfr.models.factors import FactorModel


class ReadsWords(Model):
    """Declares the reviews' words, which shape only training."""

    defaults: ClassVar[dict[str, Any]] = {"vocabulary_size": 8000}
    most_rows: ClassVar[int | None] = 5_000_000

    @classmethod
    def features(cls, values: dict[str, Any]) -> list[Feature]:
        return [cls.words_of(values)]

    @staticmethod
    def words_of(values: dict[str, Any]) -> Words:
        return Words.without_vectors(VocabularySettings.of(values))

    @property
    def vocabulary(self) -> Words:
        return self.data.features["words"]

    def counts(self, rows: Batch) -> sparse.csr_array:
        return word_counts(rows["words"], len(self.vocabulary.index))

    def topic_clues(self, amounts: np.ndarray, topics: np.ndarray) -> list[Clue]:
        """Name each amount by the words that set its topic, a column, apart from the others."""
        telling = topics * np.log((topics + 1e-9) / (topics.mean(axis=1, keepdims=True) + 1e-9))
        names = map(self.vocabulary.heaviest, telling.T)
        return list(map(Clue, amounts.tolist(), names, strict=False))


class TopicFactors(ReadsWords, FactorModel):
    """Each coordinate of the vectors belongs to a topic."""

    @property
    def topics(self) -> np.ndarray:
        """Words by topics."""
        return self.weights["topics"]

    def evidence(self, user: int, item: int) -> Evidence:
        terms = self.unit * self.weights["user"][user] * self.weights["item"][item]
        return {"What each topic adds": self.topic_clues(terms, self.topics)}


class ReadsTopics(TopicFactors):
    """The topics are plain LDA's, from the workspace."""

    boosted: ClassVar[bool] = False

    @classmethod
    def features(cls, values: dict[str, Any]) -> list[Feature]:
        words = cls.words_of(values)
        return [words, Topics(words, values["topics"], cls.boosted, name="topics")]

    @cached_property
    def lda(self) -> dict[str, np.ndarray]:
        return self.data.features["topics"].load()

    @property
    def topics(self) -> np.ndarray:
        return self.lda["topics"]

    def topic_counts(self, reviews: Batch, party: str, size: int) -> np.ndarray:
        """The words that some more reviews add to each user's or item's topics."""
        times = self.data.features["topics"].weights(reviews["rating"], self.data.scale)
        bags = scale_rows(self.counts(reviews), times * (reviews[party] != UNKNOWN))
        owners, places = np.unique(reviews[party], return_inverse=True)
        counts = np.zeros((size, self.topics.shape[1]), np.float32)
        counts[owners] = infer(Bags(sum_by(places, bags, len(owners))), self.topics)
        return counts


class ReadsOpinions(Model):
    """Declares the training reviews' opinions on aspects."""

    most_rows: ClassVar[int | None] = 5_000_000

    @classmethod
    def features(cls, values: dict[str, Any]) -> list[Feature]:
        return [Opinions.of(OpinionSettings.of(values))]

    @cached_property
    def mentions(self) -> dict[str, np.ndarray]:
        return self.data.features["opinions"].load()

    def term_clues(self, amounts: np.ndarray) -> list[Clue]:
        """For the aspects whose amount is not 0."""
        return [Clue(amounts[n], str(self.mentions["terms"][n])) for n in np.flatnonzero(amounts)]
