"""A review's sentences, and their Shapley values."""

import itertools
import re
from collections.abc import Callable, Sequence

import numpy as np

MOST_EXACT = 7  # 2^7 texts to encode
_MOST_SENTENCES = 32
_SAMPLED_TEXTS = 192
_SENTENCE_END = re.compile(r"(?<=[.!?…])\s+(?=[^\sa-z])|(?<=[.!?][\"')])\s+|(?<=[。！？])\s+")


def sentences_of(text: str) -> list[str]:
    """Joined by spaces, they are the cleaned text again."""
    return _SENTENCE_END.split(text) if text else []


def passages_of(text: str) -> list[str]:
    """The sentences, with neighbours joined if they are too many to value one by one."""
    sentences = sentences_of(text)
    size = -(-len(sentences) // _MOST_SENTENCES) or 1
    return [" ".join(sentences[s : s + size]) for s in range(0, len(sentences), size)]


def shapley_values(
    players: int, worth: Callable[[list[tuple[int, ...]]], Sequence[float]]
) -> np.ndarray:
    """Each player's mean gain on joining, over all orders or, past `MOST_EXACT`, over a sample.

    Either way the values add up to the worth of all less the worth of none.
    """
    orders: list[Sequence[int]]
    if players <= MOST_EXACT:
        orders = list(itertools.permutations(range(players)))
    else:
        random = np.random.default_rng(0)
        orders = [
            random.permutation(players).tolist() for _ in range(_SAMPLED_TEXTS // players // 2)
        ]
        orders += [order[::-1] for order in orders]  # a mirrored order cancels much of the noise
    growing = [[tuple(sorted(order[:n])) for n in range(players + 1)] for order in orders]
    coalitions = sorted(set(itertools.chain(*growing)))
    worths = dict(zip(coalitions, worth(coalitions), strict=True))
    values = np.zeros(players)
    for order, steps in zip(orders, growing, strict=True):
        values[list(order)] += np.diff([worths[step] for step in steps])
    return values / len(orders)
