from typing import Self

import numpy as np

from lgfr.features.base import Batch
from lgfr.features.lda import mixtures_of
from lgfr.features.profiles import OTHER
from lgfr.features.vocabulary import VocabularySettings
from lgfr.models.base import TrainingData, Weights
from lgfr.models.blocks.algebra import with_rows
from lgfr.models.blocks.sgd import Descent, StepSettings, dots, gain_step, surprises
from lgfr.models.reading import ReadsTopics
from lgfr.models.settings import TopicCount


class RBLTSettings(StepSettings):
    topics: TopicCount = 10


class RBLT(ReadsTopics):
    """rating = mean + b_u + b_i + (p_u + g theta_u) . (q_i + g theta_i)

    After Tan, Zhang, Liu and Ma, IJCAI 2016. The thetas are LDA's mixtures of reviews whose words
    count once per star, and g is learned. An unknown id has a zero bias and vector; supplied
    reviews count.
    """

    settings_groups = (RBLTSettings, VocabularySettings)
    boosted = True

    def fit(self, train: Batch) -> Weights:
        weights, targets = self.start(self.settings.topics), self.targets(train)
        descent = Descent(train, weights, self.settings, self.data.seed)
        users, items = (mixtures_of(self.lda[party]) for party in OTHER)
        ids, gain = (train["user"], train["item"]), 1.0
        for _ in range(self.settings.sweeps):
            descent.epoch(targets, shifts=(gain * users, gain * items))
            own, other = weights["user"] + gain * users, weights["item"] + gain * items
            errors = surprises(weights, train, targets) - dots(own, other, *ids)
            gain += gain_step(errors, dots(users, other, *ids) + dots(own, items, *ids))
        weights["user"] += gain * users
        weights["item"] += gain * items
        return weights | {"gain": np.array(gain)}

    def with_reviews(self, reviews: Batch, data: TrainingData) -> Self:
        wiser = self.grown(data)
        for party, size in zip(OTHER, data.shape, strict=True):
            before = with_rows(self.lda[party], size)
            after = before + self.topic_counts(reviews, party, size)
            wiser.weights[party] += self.weights["gain"] * (
                mixtures_of(after) - mixtures_of(before)
            )
        return wiser
