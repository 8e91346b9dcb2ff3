import numpy as np
from scipy.special import softmax

from lgfr.features.base import Batch
from lgfr.features.profiles import OTHER
from lgfr.features.vocabulary import VocabularySettings
from lgfr.models.base import Weights
from lgfr.models.blocks.algebra import scale_rows, shares, sum_by
from lgfr.models.blocks.als import multiplicative_step
from lgfr.models.blocks.sgd import Descent, StepSettings
from lgfr.models.reading import TopicFactors
from lgfr.models.settings import TextWeight, TopicCount


class TopicMFSettings(StepSettings):
    topics: TopicCount = 10
    text_weight: TextWeight = 1.0


class TopicMF(TopicFactors):
    """rating = mean + b_u + b_i + p_u . q_i; a review's topics are softmax(k1 |p_u| + k2 |q_i|).

    Bao, Fang and Zhang, AAAI 2014. The loss adds the error of rebuilding each review's word
    frequencies from non-negative topics. An unknown id has a zero bias and vector.
    """

    settings_groups = (TopicMFSettings, VocabularySettings)
    paper = {"regularization": 0.001, "learning_rate": 0.01}

    def fit(self, train: Batch) -> Weights:
        settings, weights = self.settings, self.start(self.settings.topics)
        descent, targets = Descent(train, weights, settings, self.data.seed), self.targets(train)
        counts, random = self.counts(train), np.random.default_rng(self.data.seed)
        frequencies = scale_rows(counts, 1 / np.maximum(counts.sum(axis=1), 1))
        topics = shares(random.gamma(4, 1, (counts.shape[1], settings.topics)), 0).astype("f4")
        weights["sharpness"], rate = np.ones(2, np.float32), settings.learning_rate
        for _ in range(settings.sweeps):
            descent.epoch(targets)
            mixtures = self.mixtures(weights, train)
            rebuilt = topics @ (mixtures.T @ mixtures)
            topics = multiplicative_step(topics, frequencies.T @ mixtures, rebuilt)
            slopes = frequencies @ topics - mixtures @ (topics.T @ topics)
            slopes = mixtures * (slopes - (mixtures * slopes).sum(axis=1, keepdims=True))
            for side, party in enumerate(OTHER):
                own = weights[party]
                step = rate * settings.text_weight * sum_by(train[party], slopes, len(own))
                weights["sharpness"][side] += (step * np.abs(own)).sum() / len(own)
                own += weights["sharpness"][side] * np.sign(own) * step
        return weights | {"topics": shares(topics, 0)}

    @staticmethod
    def mixtures(weights: Weights, pairs: Batch) -> np.ndarray:
        sides = zip(weights["sharpness"], OTHER, strict=True)
        return softmax(sum(k * np.abs(weights[party])[pairs[party]] for k, party in sides), axis=1)
