from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax, xlogy

from lgfr.features.base import Batch, Feature
from lgfr.features.profiles import OTHER
from lgfr.features.tagging import Lexicon, LexiconSettings
from lgfr.features.vocabulary import VocabularySettings
from lgfr.models.base import Evidence, Weights, pair
from lgfr.models.blocks.algebra import sum_by
from lgfr.models.factors import BiasedModel
from lgfr.models.reading import ReadsWords
from lgfr.models.sentiment import word_sources
from lgfr.models.sentiment.word_sources import Drawn
from lgfr.models.settings import AspectCount, BiasPenalty, Penalty, VectorSize
from lgfr.settings import Settings, about

_STEPS = 5  # of L-BFGS in each round
_MIDDLE = 3.0  # the stars at which praise is as likely as blame


class JMARSSettings(Settings):
    aspects: AspectCount = 5
    factors: VectorSize = 5
    regularization: Penalty = 50.0
    bias_regularization: BiasPenalty = 25.0
    rating_weight: Annotated[float, about("weight of the squared error", times=(0.3, 3), gt=0)] = (
        5.0
    )
    rounds: Annotated[int, about("turns of sampling and of optimising", ge=1)] = 50


class JMARS(ReadsWords, BiasedModel):
    """rating = sum over aspects of theta_a r_a, where r_a = mean + b_u + b_i + p_u . (M_a * q_i)

    Diao et al., KDD 2014. theta = softmax(t_u + t_i) also chooses the aspects that a review's words
    are about, and r and r_a the signs of its opinion words. An unknown id has a zero bias and
    zero vectors.
    """

    settings_groups = (JMARSSettings, VocabularySettings, LexiconSettings)
    most_rows = 2_000_000

    @classmethod
    def features(cls, values: dict[str, Any]) -> list[Feature]:
        return [cls.words_of(values), Lexicon.of(LexiconSettings.of(values))]

    def word_priors(self) -> np.ndarray:
        signs = self.data.features["lexicon"].signs(["", *self.vocabulary.index.names])
        return word_sources.priors(signs, self.settings.aspects)

    def fit(self, train: Batch) -> Weights:
        settings, random = self.settings, np.random.default_rng(self.data.seed)
        self.weights = self.start(settings.factors)
        self.weights["scales"] = random.normal(1, 0.1, (settings.aspects, settings.factors))
        for party, size in zip(OTHER, self.data.shape, strict=True):
            self.weights[f"{party}_aspects"] = np.zeros((size, settings.aspects))
        sampler = word_sources.Sampler(train, self.word_priors(), random)
        for _ in range(settings.rounds):
            attention, ratings = self.aspects(train["user"], train["item"])
            overall = (attention * ratings).sum(axis=1)
            drawn = sampler.sweep(attention, self._praise(ratings), self._praise(overall))
            self._optimise(partial(self._loss, train, self.targets(train), drawn))
        return self.weights | {"topics": sampler.aspect_words()}

    def aspects(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """theta, and each aspect's rating in the units of the targets."""
        weights = self.weights
        attention = softmax(weights["user_aspects"][users] + weights["item_aspects"][items], axis=1)
        ratings = (weights["user"][users] * weights["item"][items]) @ weights["scales"].T
        return attention, ratings + self._biases(users, items)[:, None]

    def affinity(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return np.prod(self.aspects(users, items), axis=0).sum(axis=1) - self._biases(users, items)

    def evidence(self, user: int, item: int) -> Evidence:
        attention, ratings = (rows[0] for rows in self.aspects(*pair(user, item).values()))
        stars, words = self.origin + self.unit * ratings, self.weights["topics"]
        return {
            "Aspects, by expected stars": self.topic_clues(stars, words),
            "Aspects, by importance": self.topic_clues(attention, words),
        }

    def _biases(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.weights["user_bias"][users] + self.weights["item_bias"][items]

    def _praise(self, ratings: np.ndarray) -> np.ndarray:
        return expit(ratings + 1 + (self.origin - self.data.scale[0]) / self.unit - _MIDDLE)

    def _loss(self, train: Batch, targets: np.ndarray, drawn: Drawn) -> tuple[float, Weights]:
        """The loss at the present weights, and its gradient."""
        weights, settings, users, items = self.weights, self.settings, train["user"], train["item"]
        attention, ratings = self.aspects(users, items)
        overall = (attention * ratings).sum(axis=1)
        errors = overall - targets
        loss = (
            settings.rating_weight * errors @ errors - xlogy(drawn.aspects, attention + 1e-30).sum()
        )
        slopes = []
        for signs, praise in ((drawn.signs, overall), (drawn.aspect_signs, ratings)):
            praise = np.clip(self._praise(praise), 1e-9, 1 - 1e-9)
            loss -= (signs[..., 0] * np.log(1 - praise) + signs[..., 1] * np.log(praise)).sum()
            slopes.append(signs[..., 0] * praise - signs[..., 1] * (1 - praise))
        by_overall = (2 * settings.rating_weight * errors + slopes[0])[:, None]
        by_rating = by_overall * attention + slopes[1]
        by_logit = by_overall * attention * (ratings - overall[:, None]) - drawn.aspects
        by_logit += drawn.aspects.sum(axis=1, keepdims=True) * attention
        own, other = weights["user"][users], weights["item"][items]
        gradient, by_product = (
            {"scales": by_rating.T @ (own * other)},
            by_rating @ weights["scales"],
        )
        for party, partner in (("user", other), ("item", own)):
            rows = np.column_stack([by_rating.sum(axis=1), by_logit, by_product * partner])
            sums = np.split(
                sum_by(train[party], rows, len(weights[party])), [1, 1 + settings.aspects], 1
            )
            gradient |= {
                f"{party}_bias": sums[0][:, 0],
                f"{party}_aspects": sums[1],
                party: sums[2],
            }
        for name, values in weights.items():
            is_bias = name.endswith("bias")
            penalty = settings.bias_regularization if is_bias else settings.regularization
            loss += penalty * (values**2).sum()
            gradient[name] = gradient[name] + 2 * penalty * values
        return loss, gradient

    def _optimise(self, loss: Callable[[], tuple[float, Weights]]) -> None:
        shapes = {name: values.shape for name, values in self.weights.items()}
        ends = np.cumsum([values.size for values in self.weights.values()])

        def flat(weights: Weights) -> np.ndarray:
            return np.concatenate([weights[name].ravel() for name in shapes])

        def move_to(point: np.ndarray) -> None:
            pieces = zip(shapes, np.split(point, ends[:-1]), strict=True)
            self.weights = {name: piece.reshape(shapes[name]) for name, piece in pieces}

        def at(point: np.ndarray) -> tuple[float, np.ndarray]:
            move_to(point)
            value, gradient = loss()
            return value, flat(gradient)

        options = {"maxiter": _STEPS}
        move_to(minimize(at, flat(self.weights), jac=True, method="L-BFGS-B", options=options).x)
