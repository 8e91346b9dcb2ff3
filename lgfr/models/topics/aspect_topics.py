"""ALFM's topic model, by collapsed Gibbs sampling.

A sentence belongs to its review's user or to its item, and draws an aspect from that owner. Its
words draw topics from the owner's mixture for the aspect.
"""

import numpy as np

from lgfr.features.base import Batch
from lgfr.kernels import kernel
from lgfr.models.base import Weights
from lgfr.models.blocks.algebra import shares
from lgfr.models.blocks.sampling import draw
from lgfr.ragged import bounds_of

_MIXTURE_PRIOR, _WORD_PRIOR, _ASPECT_PRIOR = 0.1, 0.01, 0.5


def fit_aspect_topics(train: Batch, shape: tuple[int, ...], sweeps: int, seed: int) -> Weights:
    """`shape` counts users, items, aspects, topics and words."""
    (users, items, aspects, topics, vocabulary), (words, lengths) = shape, train["sentences"]
    starts = np.flatnonzero(words < 0)
    review = np.searchsorted(bounds_of(lengths), starts, "right") - 1
    owners = np.column_stack([train["user"][review], users + train["item"][review]])
    counts = [
        np.zeros(size, np.float32)
        for size in [(users, 2), (users + items, aspects), (users + items, aspects, topics)]
    ]
    in_words = np.zeros((vocabulary, topics), np.float32)
    sentences = np.append(starts, len(words)), np.abs(words), owners.astype(np.int32)
    _sample(*sentences, *counts, in_words, sweeps, np.random.default_rng(seed))
    weights = {
        "user_share": shares(counts[0] + 1)[:, 0],
        "topics": shares(in_words + _WORD_PRIOR, 0),
    }
    for party, rows in (("user", slice(users)), ("item", slice(users, None))):
        weights[f"{party}_aspects"] = shares(counts[1][rows] + _ASPECT_PRIOR)
        weights[f"{party}_topics"] = shares(counts[2][rows] + _MIXTURE_PRIOR)
    return weights


@kernel
def _sample(
    bounds: np.ndarray,
    words: np.ndarray,
    owners: np.ndarray,
    in_sides: np.ndarray,
    in_aspects: np.ndarray,
    in_topics: np.ndarray,
    in_words: np.ndarray,
    sweeps: int,
    random: np.random.Generator,
) -> None:
    """Fill the counts. The first sweep draws each choice given only the earlier ones."""
    (_, aspects, topics), vocabulary = in_topics.shape, len(in_words)
    choices, drawn = np.zeros(len(owners), np.int32), np.zeros(len(words), np.int32)
    totals, odds, topic_odds = np.zeros(topics), np.empty(2 * aspects), np.empty(topics)
    for sweep in range(sweeps):
        for sentence in range(len(owners)):
            first, end, user = bounds[sentence], bounds[sentence + 1], owners[sentence, 0]
            if sweep:
                side, aspect = divmod(choices[sentence], aspects)
                in_sides[user, side] -= 1
                in_aspects[owners[sentence, side], aspect] -= 1
                for n in range(first, end):
                    in_topics[owners[sentence, side], aspect, drawn[n]] -= 1
            for option in range(2 * aspects):
                side, aspect = divmod(option, aspects)
                owner = owners[sentence, side]
                chance = (in_sides[user, side] + 1) * (in_aspects[owner, aspect] + _ASPECT_PRIOR)
                chance /= in_aspects[owner].sum() + aspects * _ASPECT_PRIOR
                total, logarithm = topics * _MIXTURE_PRIOR, 0.0
                for topic in range(topics):
                    topic_odds[topic] = in_topics[owner, aspect, topic] + _MIXTURE_PRIOR
                    total += in_topics[owner, aspect, topic]
                for n in range(first, end if sweep else first):
                    chance *= topic_odds[drawn[n]] / (total + n - first)
                    topic_odds[drawn[n]] += 1
                    if chance < 1e-200:
                        chance, logarithm = 1.0, logarithm + np.log(chance)
                odds[option] = logarithm + np.log(chance)
            most = odds.max()
            for option in range(2 * aspects):
                odds[option] = np.exp(odds[option] - most)
            choices[sentence] = draw(odds, random.random())
            side, aspect = divmod(choices[sentence], aspects)
            in_sides[user, side] += 1
            in_aspects[owners[sentence, side], aspect] += 1
            mixture = in_topics[owners[sentence, side], aspect]
            for n in range(first, end if sweep else first):
                mixture[drawn[n]] += 1
            for n in range(first, end):
                for change in range(-1 if sweep else 1, 2, 2):  # out, and then in again
                    if change > 0:
                        for topic in range(topics):
                            fit = in_words[words[n], topic] + _WORD_PRIOR
                            fit /= totals[topic] + vocabulary * _WORD_PRIOR
                            topic_odds[topic] = fit * (mixture[topic] + _MIXTURE_PRIOR)
                        drawn[n] = draw(topic_odds, random.random())
                    mixture[drawn[n]] += change
                    in_words[words[n], drawn[n]] += change
                    totals[drawn[n]] += change
