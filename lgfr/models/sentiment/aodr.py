from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from lgfr.features.base import Batch, Feature
from lgfr.features.index import UNKNOWN
from lgfr.features.lda import Bags, fit_lda
from lgfr.features.opinions import OpinionSettings, TaggedWords
from lgfr.features.profiles import OTHER
from lgfr.features.tagging import Lexicon, LexiconSettings
from lgfr.features.vocabulary import VocabularySettings
from lgfr.models.backend import keras
from lgfr.models.base import Clue, Evidence, Weights, pair, prefixed, within
from lgfr.models.blocks.algebra import shares
from lgfr.models.blocks.als import ridge_step
from lgfr.models.blocks.aspects import mention_sums
from lgfr.models.blocks.sgd import Descent, DescentSettings, dots, gain_step, surprises
from lgfr.models.factors import BiasedModel
from lgfr.models.reading import ReadsOpinions, ReadsWords
from lgfr.models.sentiment.term_tagger import TaggerSettings, TermTagger
from lgfr.models.settings import AspectCount
from lgfr.ragged import Grouped, bounds_of
from lgfr.settings import about

_TENSOR_SWEEPS = 10


class AODRSettings(DescentSettings):
    aspects: AspectCount = 10
    tensor_rank: Annotated[int, about("factors of the two tensors", ge=1)] = 10
    tensor_regularization: Annotated[
        float, about("weight of their squared factors", times=(0.3, 3), gt=0)
    ] = 10.0


class AODR(ReadsOpinions, BiasedModel):
    """rating = mean + b_u + b_i + p_u . q_i + g sum over aspects a of w_uia o_uia

    After Da'u, Salim, Rabiu and Osman, Expert Systems with Applications, 2020. A CNN finds aspect
    terms and LDA groups them. One tensor factorisation gives the opinion o, and another the share
    of mentions w. An unknown id has a zero bias and vector, and no opinion.
    """

    settings_groups = (AODRSettings, TaggerSettings, OpinionSettings, VocabularySettings)
    defaults = ReadsWords.defaults
    most_rows = 2_000_000

    @classmethod
    def features(cls, values: dict[str, Any]) -> list[Feature]:
        (opinions,) = super().features(values)
        lexicon = Lexicon.of(LexiconSettings.of(values))
        return [opinions, TaggedWords(ReadsWords.words_of(values), lexicon, name="tagged")]

    def fit(self, train: Batch) -> Weights:
        self.weights = weights = self.start(self.settings.factors)
        review, aspect, polarity, weights["topics"] = self._extract(train)
        weights |= self.fit_tensors(train, review, aspect, polarity)
        opinions = self.aspect_terms(train["user"], train["item"]).sum(axis=1)
        # Opinions are mostly positive, and the mean rating holds that part already.
        weights["usual_opinion"], gain = np.array(opinions.mean()), 1.0
        opinions -= weights["usual_opinion"]
        descent, targets = (
            Descent(train, weights, self.settings, self.data.seed),
            self.targets(train),
        )
        for _ in range(self.settings.sweeps):
            descent.epoch(rest := targets - gain * opinions)
            products = dots(weights["user"], weights["item"], train["user"], train["item"])
            gain += gain_step(surprises(weights, train, rest) - products, opinions)
        return weights | {"gain": np.array(gain)}

    def fit_tensors(
        self, train: Batch, review: np.ndarray, aspect: np.ndarray, polarity: np.ndarray
    ) -> Weights:
        """From a row per mention."""
        count = self.settings.aspects
        review, aspect, times, total = mention_sums(review, aspect, polarity, count)
        opinions = self._factorize(train, review, aspect, total / times)
        reviews, row = np.unique(review, return_inverse=True)
        mentions = sparse.coo_array((times, (row, aspect)), (len(reviews), count)).toarray()
        every = reviews.repeat(count), np.tile(np.arange(count), len(reviews))
        # At a mean of 1 the shares are as large as the opinions, so one penalty suits both.
        attention = self._factorize(train, *every, count * shares(mentions).ravel())
        return prefixed("opinion.", opinions) | prefixed("attention.", attention)

    def aspect_terms(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        attention = shares(np.maximum(self.tensor("attention", users, items), 0) + 1e-9)
        return attention * self.tensor("opinion", users, items)

    def tensor(self, name: str, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        factors = within(f"{name}.", self.weights)
        return (factors["user"][users] * factors["item"][items]) @ factors["aspect"].T

    def affinity(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        weights, known = self.weights, (users != UNKNOWN) & (items != UNKNOWN)
        opinions = self.aspect_terms(users, items).sum(axis=1) - known * weights["usual_opinion"]
        return dots(weights["user"], weights["item"], users, items) + weights["gain"] * opinions

    def evidence(self, user: int, item: int) -> Evidence:
        terms = self.aspect_terms(*pair(user, item).values())[0]
        names = map(self.data.features["tagged"].vocabulary.heaviest, self.weights["topics"].T)
        return {"Aspects, by weighted opinion": list(map(Clue, terms, names, strict=False))}

    def _extract(self, train: Batch) -> tuple[np.ndarray, ...]:
        """Each mention's review, aspect and polarity; and each aspect's terms."""
        tokens = TaggedWords.unpacked(train["tagged"])
        vocabulary = self.data.features["tagged"].vocabulary.index
        known_terms = vocabulary.numbers(pa.array(self.mentions["terms"]))
        can_be_term = (tokens.words != UNKNOWN) & (tokens.polarity != 0)
        keras.utils.set_random_seed(self.data.seed)
        tagger = TermTagger(self.values, self.data)
        tagger.learn(tokens, np.isin(tokens.words, known_terms[known_terms != UNKNOWN]))
        found = np.flatnonzero(can_be_term & (tagger.logits(tokens) > 0))
        review, words = (
            np.searchsorted(bounds_of(tokens.lengths), found, "right") - 1,
            tokens.words[found],
        )
        shape = len(tokens.lengths), len(vocabulary)
        bags = sparse.csr_array((np.ones(len(found)), (review, words)), shape)
        topics = fit_lda(Bags(bags), self.settings.aspects, self.data.seed)
        aspects = topics.argmax(axis=1)
        grouped = topics * (aspects[:, None] == np.arange(topics.shape[1]))
        return review, aspects[words], tokens.polarity[found], grouped

    def _factorize(
        self, train: Batch, review: np.ndarray, aspect: np.ndarray, values: np.ndarray
    ) -> Weights:
        """CP factors by ALS. A user or item with few entries keeps near the usual one, all ones."""
        settings, random = self.settings, np.random.default_rng(self.data.seed)
        ids = {"aspect": aspect} | {party: train[party][review] for party in OTHER}
        sizes = dict(zip(ids, (settings.aspects, *self.data.shape), strict=True))
        factors = {
            n: random.normal(1, 0.3, (sizes[n], settings.tensor_rank)).astype("f4") for n in ids
        }
        groups = {name: Grouped.of(ids[name], np.arange(len(values)), sizes[name]) for name in ids}
        for _ in range(_TENSOR_SWEEPS):
            for name, rows in groups.items():
                rest = np.multiply(*(factors[other][ids[other]] for other in ids if other != name))
                penalty, prior = settings.tensor_regularization, float(name != "aspect")
                factors[name] = ridge_step(rows, values, rest, penalty, prior)
        factors["user"][UNKNOWN] = factors["item"][UNKNOWN] = 0
        return factors
