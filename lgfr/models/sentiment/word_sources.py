"""JMARS's model of words, by collapsed Gibbs sampling.

A word comes from one of five sources: the background, the item, an aspect, the overall sentiment or
an aspect's sentiment. With A aspects that makes 4 + 3 A options, in the order: background, item,
blame, praise, each aspect, and each aspect's blame and praise.
"""

from typing import NamedTuple

import numpy as np

from lgfr.features.base import Batch
from lgfr.features.index import UNKNOWN
from lgfr.kernels import kernel
from lgfr.models.blocks.algebra import shares
from lgfr.models.blocks.sampling import draw

_WORD_PRIOR, _LEXICON_PRIOR, _SOURCE_PRIOR = 0.01, 1.0, 0.1
_ITEM, _SIGNS, _ASPECTS = 1, 2, 4  # where those options start


class Drawn(NamedTuple):
    """Each review's words, counted by what they drew. Blame comes before praise."""

    aspects: np.ndarray
    signs: np.ndarray
    aspect_signs: np.ndarray


def priors(signs: np.ndarray, aspects: int) -> np.ndarray:
    """Words by options. An opinion word is likelier under its own sign."""
    by_sign = np.where(signs[:, None] == [-1, 1], _LEXICON_PRIOR, _WORD_PRIOR)
    plain = np.full((len(signs), 1), _WORD_PRIOR)
    return np.hstack([plain, plain, by_sign, *[plain] * aspects, *[by_sign] * aspects])


class Sampler:
    def __init__(self, train: Batch, priors: np.ndarray, random: np.random.Generator) -> None:
        words, lengths = train["words"]
        review = np.repeat(np.arange(len(lengths)), lengths)[words != UNKNOWN]
        self.words, self.items, self.random = words[words != UNKNOWN], train["item"].copy(), random
        self.bounds = np.searchsorted(review, np.arange(len(lengths) + 1))
        self.aspects = (priors.shape[1] - _ASPECTS) // 3
        # Only the pairs of item and word that occur are counted.
        pairs = self.items[review].astype(np.int64) << 32 | self.words
        distinct, self.cells = np.unique(pairs, return_inverse=True)
        self.in_cells, self.in_items = np.zeros(len(distinct)), np.zeros(self.items.max() + 1)
        self.in_words, self.totals = priors.copy(), priors.sum(axis=0)
        self.in_sources = np.full(5, _SOURCE_PRIOR)
        self.options = np.full(len(self.words), -1, np.int32)

    def sweep(self, attention: np.ndarray, praise: np.ndarray, overall: np.ndarray) -> Drawn:
        """Redraw every word, given each review's chances of each aspect and of praise."""
        by_sign = attention[..., None] * np.stack([1 - praise, praise], axis=2)
        plain = [np.ones((len(overall), 2)), 1 - overall, overall, attention]
        chances = np.column_stack([*plain, by_sign.reshape(len(overall), -1)])
        sources = np.repeat(np.arange(5), [1, 1, 2, self.aspects, 2 * self.aspects])
        text = self.bounds, self.items, self.words, self.cells
        counts = self.in_sources, self.in_words, self.totals, self.in_cells, self.in_items
        drawn = _sweep(*text, chances, sources, self.options, *counts, self.random)
        _, signs, aspects, aspect_signs = np.split(drawn, [_SIGNS, _ASPECTS, -2 * self.aspects], 1)
        aspect_signs = aspect_signs.reshape(-1, self.aspects, 2)
        return Drawn(aspects + aspect_signs.sum(axis=2), signs, aspect_signs)

    def aspect_words(self) -> np.ndarray:
        return shares(self.in_words[:, _ASPECTS : _ASPECTS + self.aspects], 0).astype(np.float32)


@kernel
def _sweep(
    bounds: np.ndarray,
    items: np.ndarray,
    words: np.ndarray,
    cells: np.ndarray,
    chances: np.ndarray,
    sources: np.ndarray,
    options: np.ndarray,
    in_sources: np.ndarray,
    in_words: np.ndarray,
    totals: np.ndarray,
    in_cells: np.ndarray,
    in_items: np.ndarray,
    random: np.random.Generator,
) -> np.ndarray:
    drawn, odds = np.zeros_like(chances), np.empty(len(sources))
    for review, item in enumerate(items):
        for n in range(bounds[review], bounds[review + 1]):
            word = words[n]
            for change in range(-1 if options[n] >= 0 else 1, 2, 2):  # out, and then in again
                if change > 0:
                    for option in range(len(odds)):
                        odds[option] = in_words[word, option] / totals[option]
                    odds[_ITEM] = in_words[word, _ITEM] + in_cells[cells[n]]
                    odds[_ITEM] /= totals[_ITEM] + in_items[item]
                    for option in range(len(odds)):
                        odds[option] *= in_sources[sources[option]] * chances[review, option]
                    options[n] = draw(odds, random.random())
                    drawn[review, options[n]] += 1
                in_sources[sources[options[n]]] += change
                if options[n] == _ITEM:
                    in_cells[cells[n]] += change
                    in_items[item] += change
                else:
                    in_words[word, options[n]] += change
                    totals[options[n]] += change
    return drawn
