from typing import Annotated, Any

import numpy as np
from scipy.special import rel_entr

from lgfr.features.base import Batch, Feature
from lgfr.features.vocabulary import Sentences, VocabularySettings, Words
from lgfr.models.base import PAIRS_AT_ONCE, Evidence, Weights, pair
from lgfr.models.blocks.sgd import Descent, DescentSettings, surprises
from lgfr.models.factors import BiasedModel
from lgfr.models.reading import ReadsWords
from lgfr.models.settings import AspectCount, TopicCount
from lgfr.models.topics.aspect_topics import fit_aspect_topics
from lgfr.settings import about

_SPARSITY = 0.01


class ALFMSettings(DescentSettings):
    aspects: AspectCount = 5
    topics: TopicCount = 5
    sampling_sweeps: Annotated[int, about("passes of the Gibbs sampler", ge=1)] = 120


class ALFM(ReadsWords, BiasedModel):
    """rating = mean + b_u + b_i + sum over aspects a of rho_a s_a (w_a * p_u) . (w_a * q_i)

    Cheng, Ding, Zhu and Kankanhalli, WWW 2018. A topic model of sentences gives rho, the aspects'
    importance to the pair, and s, how well the two sides' topics agree on each. An unknown id has
    a zero bias and vector.
    """

    settings_groups = (ALFMSettings, VocabularySettings)
    defaults = ReadsWords.defaults | {"factors": 5}
    paper = {"regularization": 0.5, "learning_rate": 0.01, "sweeps": 20}

    @classmethod
    def features(cls, values: dict[str, Any]) -> list[Feature]:
        return [Sentences(cls.words_of(values), name="sentences")]

    @property
    def vocabulary(self) -> Words:
        return self.data.features["sentences"].vocabulary

    def fit(self, train: Batch) -> Weights:
        settings, ids, targets = self.settings, (train["user"], train["item"]), self.targets(train)
        shape = *self.data.shape, settings.aspects, settings.topics, len(self.vocabulary.index)
        self.weights = weights = self.start(settings.factors)
        weights |= fit_aspect_topics(train, shape, settings.sampling_sweeps, self.data.seed)
        blocks = np.array_split(np.arange(len(targets)), len(targets) // PAIRS_AT_ONCE + 1)
        strengths = np.concatenate([np.prod(self.aspects(*(i[b] for i in ids)), 0) for b in blocks])
        descent = Descent(train, weights, settings, self.data.seed)
        masks = descent.random.uniform(0.5, 1.5, (settings.aspects, settings.factors)).astype("f4")
        for _ in range(settings.sweeps):
            descent.epoch(targets, gains=(gains := strengths @ masks**2))
            products = weights["user"][ids[0]] * weights["item"][ids[1]]
            errors = surprises(weights, train, targets) - (gains * products).sum(axis=1)
            slopes = 2 * masks * (strengths.T @ (errors[:, None] * products)) / len(weights["user"])
            masks += settings.learning_rate * (slopes - _SPARSITY * np.sign(masks))
        return weights | {"masks": masks}

    def aspects(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """rho and s, for any pairs."""
        weights, own = self.weights, self.weights["user_share"][users, None]
        importance = (
            own * weights["user_aspects"][users] + (1 - own) * weights["item_aspects"][items]
        )
        topics = weights["user_topics"][users], weights["item_topics"][items]
        middle = (topics[0] + topics[1]) / 2
        divergence = sum(rel_entr(side, middle).sum(axis=2) for side in topics) / np.log(4)
        return importance, (1 - divergence).astype(np.float32)

    def aspect_terms(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        products = self.weights["user"][users] * self.weights["item"][items]
        return np.prod(self.aspects(users, items), axis=0) * (
            products @ self.weights["masks"].T ** 2
        )

    def affinity(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.aspect_terms(users, items).sum(axis=1)

    def evidence(self, user: int, item: int) -> Evidence:
        ids, words = pair(user, item).values(), self.weights["topics"]
        words = (
            words @ (self.weights["user_topics"][user] + self.weights["item_topics"][item]).T / 2
        )
        return {
            "What each aspect adds": self.topic_clues(
                self.unit * self.aspect_terms(*ids)[0], words
            ),
            "Aspects, by importance": self.topic_clues(self.aspects(*ids)[0][0], words),
        }
