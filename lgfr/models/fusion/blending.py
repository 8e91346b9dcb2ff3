"""How much each of lgfr-rec's signals counts, learned on reviews hidden from the profiles."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from lgfr.features.base import Batch
from lgfr.models.base import Weights
from lgfr.models.blocks.algebra import fit_choice, ridge
from lgfr.models.fusion.profiles import Profiles

_MOST_FOLDS, _MOST_HELD = 4, 50_000
_MOST_CHOICES, _OPTIONS = 4000, 1024
_NUMBER_PENALTY, _PROFILE_PENALTY = 200.0, 300.0


def learn_blends(reviews: Batch, liked: np.ndarray, fit: Callable[[Batch], Profiles]) -> Weights:
    """Each fold hides one review per user, and asks the profiles for its stars and its item."""
    random = np.random.default_rng(0)
    folds, ratings, choices = list(_folds(reviews["user"], random)), [], []
    for hidden in folds:
        shown = np.delete(np.arange(len(liked)), hidden)
        profiles = fit({name: column[shown] for name, column in reviews.items()})
        users, items = reviews["user"][hidden], reviews["item"][hidden]
        ratings.append((*profiles.rating_signals(users, items), reviews["marks"][hidden, 0]))
        cases = np.flatnonzero(liked[hidden])[: _MOST_CHOICES // len(folds)]
        choices.append(_choices(profiles, users[cases], items[cases], random))
    signals, allowed = map(np.concatenate, zip(*choices, strict=True))
    return {
        "rating_blend": _fit_ratings(*map(np.concatenate, zip(*ratings, strict=True))),
        "ranking_blend": fit_choice(signals, allowed),
    }


def _folds(users: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Rows to hide, in random order. Every user keeps a review."""
    counts = np.bincount(users)
    by_user = np.lexsort((random.random(len(users)), users))
    starts = counts.cumsum() - counts
    for fold in range(min(_MOST_FOLDS, math.ceil(_MOST_HELD / len(counts)))):
        yield random.permutation(by_user[starts[counts > max(fold, 1)] + fold])[:_MOST_HELD]


def _fit_ratings(numbers: np.ndarray, texts: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """A ridge that shrinks towards the plain sum of the two biases."""
    plain = np.eye(2, numbers.shape[1] + texts.shape[1], dtype=np.float32).sum(axis=0)
    spread = np.sqrt((numbers**2).sum(axis=0) / max(len(numbers), 1)) + 1e-6
    scales = np.append(spread * _NUMBER_PENALTY**0.5, [_PROFILE_PENALTY**0.5] * texts.shape[1])
    signals = np.hstack([numbers, texts])
    return (plain + ridge(signals / scales, marks - signals @ plain, 1) / scales).astype(np.float32)


def _choices(
    profiles: Profiles, users: np.ndarray, chosen: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The ranking signals of each user's chosen item and then of random others; and which count."""
    others = random.permutation(len(profiles.item_counts) - 1)[:_OPTIONS] + 1
    items, rows = np.concatenate([chosen, others]), np.arange(len(users))

    def options(by_item: np.ndarray) -> np.ndarray:
        return np.column_stack([by_item[rows, rows], by_item[:, len(chosen) :]])

    links, vectors = profiles.links[users], profiles.user_vectors(users)
    signals = [
        options(own @ other.T)
        for side in profiles.item_vectors(items)
        for own, other in zip(vectors, side, strict=True)
    ]
    signals += [options(np.tile(column, (len(users), 1))) for column in profiles.standing(items).T]
    signals.append(options(profiles.walks(links)[:, items].toarray()))
    allowed = options(links[:, items].toarray() == 0)
    allowed[:, 1:] &= others != chosen[:, None]
    return np.stack(signals, axis=-1), allowed
