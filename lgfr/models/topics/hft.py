import numpy as np
from scipy.special import softmax

from lgfr.features.base import Batch
from lgfr.features.lda import WORD_PRIOR, Bags
from lgfr.features.vocabulary import VocabularySettings
from lgfr.models.base import Evidence, Weights
from lgfr.models.blocks.algebra import shares, sum_by
from lgfr.models.blocks.als import bias_steps, both_ways, ridge_step
from lgfr.models.blocks.sgd import dots, surprises
from lgfr.models.reading import TopicFactors
from lgfr.models.settings import BiasPenalty, Penalty, Sweeps, TextWeight, TopicCount
from lgfr.settings import Settings

_SHARPEST = 5.0  # left free, kappa grows as q shrinks, until the topics leave the ratings alone


class HFTSettings(Settings):
    topics: TopicCount = 10
    regularization: Penalty = 10.0
    bias_regularization: BiasPenalty = 5.0
    text_weight: TextWeight = 0.1
    sweeps: Sweeps = 50


class HFT(TopicFactors):
    """rating = mean + b_u + b_i + p_u . q_i, where softmax(kappa q_i) is the item's topic mixture.

    McAuley and Leskovec, "Hidden Factors and Hidden Topics", RecSys 2013. The loss adds the words'
    negative log-likelihood to the squared error. Each sweep takes the words' expected topics, and
    then ridge steps. An unknown id has a zero bias and vector.
    """

    settings_groups = (HFTSettings, VocabularySettings)
    paper = {"regularization": 0.001, "bias_regularization": 0.001}

    def fit(self, train: Batch) -> Weights:
        settings, weights = self.settings, self.start(self.settings.topics)
        ids, targets = (train["user"], train["item"]), self.targets(train)
        by_user, by_item = both_ways(*ids, self.data.shape)
        bags = Bags(sum_by(train["item"], self.counts(train), self.data.items))
        random = np.random.default_rng(self.data.seed)
        topics = shares(random.gamma(4, 1, (len(self.vocabulary.index), settings.topics)), 0)
        weights["kappa"] = np.array(1.0)
        for _ in range(settings.sweeps):
            mixtures = self.mixtures(weights)
            drawn = bags.document_topics(mixtures, topics)
            topics = shares(bags.word_topics(mixtures, topics) + WORD_PRIOR, 0)
            rest = targets - dots(weights["user"], weights["item"], *ids)
            bias_steps(weights, train, rest, settings.bias_regularization)
            rest = surprises(weights, train, targets)
            weights["user"] = ridge_step(by_user, rest, weights["item"], settings.regularization)
            prior = self._text_as_prior(weights, drawn)
            weights["item"] = ridge_step(by_item, rest, weights["user"], *prior)
            weights["kappa"] = self._better_kappa(weights, drawn)
        return weights | {"topics": topics}

    @staticmethod
    def mixtures(weights: Weights) -> np.ndarray:
        return softmax(weights["kappa"] * weights["item"], axis=1)

    def evidence(self, user: int, item: int) -> Evidence:
        mixture = self.topic_clues(self.mixtures(self.weights)[item], self.topics)
        return super().evidence(user, item) | {"The item's topics, by share": mixture}

    def _text_as_prior(self, weights: Weights, drawn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Near q, the text's loss and the penalty are one parabola: its weight and its centre."""
        kappa, weight = weights["kappa"], self.settings.text_weight
        expected = drawn.sum(axis=1, keepdims=True) * self.mixtures(weights)
        steepness = weight * kappa**2 / 2 * np.maximum(drawn, expected).max(axis=1, keepdims=True)
        penalty = self.settings.regularization + steepness
        pull = steepness * weights["item"] + weight * kappa / 2 * (drawn - expected)
        return penalty[:, 0], pull / penalty

    def _better_kappa(self, weights: Weights, drawn: np.ndarray) -> np.ndarray:
        """A Newton step, kept within a factor of two."""
        kappa, mixtures = weights["kappa"], self.mixtures(weights)
        centred = weights["item"] - (mixtures * weights["item"]).sum(axis=1, keepdims=True)
        curvature = drawn.sum(axis=1) @ (mixtures * centred**2).sum(axis=1) + 1e-9
        stepped = kappa + (drawn * centred).sum() / curvature
        return np.array(np.clip(stepped, kappa / 2, np.minimum(2 * kappa, _SHARPEST)))
