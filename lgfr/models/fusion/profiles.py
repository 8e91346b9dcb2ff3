"""Users' and items' profiles, and the signals about a pair that lgfr-rec blends."""

from functools import cached_property

import numpy as np
from scipy import sparse

from lgfr.features.base import Batch
from lgfr.features.index import UNKNOWN
from lgfr.models.base import Shape, Weights
from lgfr.models.blocks.algebra import (
    fit_biases,
    main_axes,
    scale_rows,
    sum_by,
    unit_rows,
    with_rows,
)

Blocks = list[np.ndarray]

# A user's vector and an item's have a block in each of four spaces. In the two of text, each has
# the sum of its reviews. In the two of the graph, a user has the sum of their items.
TEXT_SPACES, GRAPH_SPACES = ("local", "global"), ("community", "contrast")
_MOST_REVIEWERS = 2000
_TEXT_LINKS = 0.3  # the strength of each kind of link through text, beside that through users
_FULL_FACTORS, _FADING = 6, 6  # later factors fade with this power of their singular values


class Profiles:
    """Nearly everything is a sum over reviews, so that more can be added without refitting.

    A review comes as its `local` and `global` vectors and two `marks`: its stars less the mean,
    and the same as guessed from its text.
    """

    def __init__(self, weights: Weights, shrinkage: float) -> None:
        self.weights, self.shrinkage = weights, shrinkage
        shape = len(weights["user_bias"]), len(weights["item_bias"])
        pairs = weights["pair_user"], weights["pair_item"]
        self.surprises = sparse.csr_array((weights["pair_surprise"], pairs), shape)
        self.user_counts, self.item_counts = (
            np.bincount(ids, minlength=size).astype(np.float32)
            for ids, size in zip(pairs, shape, strict=True)
        )
        links = 1 / np.sqrt(self.user_counts[pairs[0]] * (self.item_counts[pairs[1]] + 1))
        self.links = sparse.csr_array((links, pairs), shape)

    @classmethod
    def fit(cls, reviews: Batch, shape: Shape, factors: int, shrinkage: float) -> Profiles:
        ids = reviews["user"], reviews["item"]
        biases = [fit_biases(*ids, marks, shape, shrinkage) for marks in reviews["marks"].T]
        weights = {}
        for side, party in enumerate(("user", "item")):
            weights[f"{party}_bias"] = np.stack([b[side] for b in biases], 1).astype(np.float32)
            for space in TEXT_SPACES:
                weights[f"{party}_{space}"] = sum_by(ids[side], reviews[space], shape[side])
        profiles = cls(weights | _pairs(weights, reviews), shrinkage)
        profiles.weights |= profiles._graph_factors(factors)
        return profiles

    def with_reviews(self, reviews: Batch, shape: Shape) -> Profiles:
        """Each bias takes the ridge step that the new reviews call for. No factor moves."""
        weights = dict(self.weights)
        for party, size in zip(("user", "item"), shape, strict=True):
            for name in (name for name in weights if name.startswith(party)):
                weights[name] = with_rows(weights[name], size)
        for party, counts in (("user", self.user_counts), ("item", self.item_counts)):
            named, biases = reviews[party] != UNKNOWN, weights[f"{party}_bias"]
            ids = reviews[party][named]
            total = np.bincount(ids, minlength=len(biases)) + self.shrinkage
            total[: len(counts)] += counts
            np.add.at(biases, ids, _surprises(weights, reviews)[named] / total[ids, None])
            for space in TEXT_SPACES:
                np.add.at(weights[f"{party}_{space}"], ids, reviews[space][named])
        for name, added in _pairs(weights, reviews).items():
            weights[name] = np.concatenate([weights[name], added])
        return Profiles(weights, self.shrinkage)

    def content(
        self, items: np.ndarray, spaces: tuple[str, ...] = TEXT_SPACES + GRAPH_SPACES
    ) -> Blocks:
        return [unit_rows(self.weights[f"item_{space}"][items]) for space in spaces]

    def voice(self, users: np.ndarray) -> Blocks:
        return [unit_rows(self.weights[f"user_{space}"][users]) for space in TEXT_SPACES]

    def user_vectors(self, users: np.ndarray) -> Blocks:
        chosen, items = _used_columns(self.links[users].sign())
        return self.voice(users) + [
            unit_rows(chosen @ block) for block in self.content(items, GRAPH_SPACES)
        ]

    def item_vectors(self, items: np.ndarray) -> tuple[Blocks, Blocks]:
        """Two matches for each block of a user's vector: the content, and the item's audience."""
        reviewers, users = _used_columns(self.links_by_item[items].sign())
        return self.content(items), [
            unit_rows(reviewers @ block) for block in self.user_vectors(users)
        ]

    def standing(self, items: np.ndarray) -> np.ndarray:
        """What speaks for an item with any user: its popularity, its stars and their tone."""
        return np.column_stack(
            [np.log1p(self.item_counts[items]), self.weights["item_bias"][items]]
        )

    def walks(self, links: sparse.csr_array) -> sparse.csr_array:
        """From rows of links, through those items' other reviewers, to their items."""
        return links @ self.links_by_item @ self.links

    def rating_signals(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A few numbers per pair, of which the first two are the biases; and both text profiles."""
        user_bias, item_bias = self.weights["user_bias"], self.weights["item_bias"]
        distinct, places = np.unique(users, return_inverse=True)
        surprises, rated = _used_columns(self.surprises[distinct])
        surprises = scale_rows(surprises, 1 / (self.user_counts[distinct] + self.shrinkage))
        content, voice = self.content(items), self.voice(users)
        # Whether items like this one, or as well rated, pleased the user more than expected.
        liking = [
            ((surprises @ theirs)[places] * own).sum(axis=1)
            for theirs, own in zip(
                [*self.content(rated), item_bias[rated, :1]],
                [*content, item_bias[items, :1]],
                strict=True,
            )
        ]
        accord = [(own * other).sum(axis=1) for own, other in zip(voice, content, strict=False)]
        biases = [
            bias for mark in (0, 1) for bias in (user_bias[users, mark], item_bias[items, mark])
        ]
        numbers = np.column_stack([*biases, *liking, *accord, np.ones(len(users), np.float32)])
        return numbers, np.hstack(voice + content[: len(voice)])

    def _graph_factors(self, count: int) -> Weights:
        """The smoothest directions of a graph in which items are linked by the users that they
        share, by their reviews' words, and by the words that their reviewers use anywhere."""
        counts = self.item_counts + 1
        roots, items = np.sqrt(counts), np.arange(len(counts))
        voices = scale_rows(self.links.sign().T @ unit_rows(self.weights["user_local"]), 1 / roots)
        voices -= np.outer(roots, roots @ voices) / counts.sum()  # less what all reviewers share
        # The first direction of the links is mere popularity, so the second sets their scale.
        kinds = [self.links * np.float32(1 / max(main_axes(self.links, 2)[1][1], 0.1))]
        for text in (self.content(items, ("local",))[0], voices):
            kinds.append(text.T * np.float32(_TEXT_LINKS**0.5 / (np.linalg.norm(text, 2) + 1e-9)))
        axes, values = main_axes(sparse.vstack(list(map(sparse.csr_array, kinds)), "csr"), count)
        community = axes * np.minimum(values / (values[:_FULL_FACTORS][-1] + 1e-9), 1) ** _FADING
        contrast = scale_rows(community[:, : -(-count // 2)], 1 / roots)
        contrast -= np.average(contrast, axis=0, weights=counts)
        return {
            f"item_{space}": scale_rows(factors.astype(np.float32), self.item_counts > 0)
            for space, factors in zip(GRAPH_SPACES, (community, contrast), strict=True)
        }

    @cached_property
    def links_by_item(self) -> sparse.csr_array:
        """A best-seller's reviewers are thinned evenly, so that no step grows with their number."""
        links = self.links.T.tocsr()
        counts = np.diff(links.indptr)
        strides = np.repeat(-(-counts // _MOST_REVIEWERS), counts)
        links.data *= strides * (np.arange(links.nnz) % strides == 0)
        links.eliminate_zeros()
        return links


def _surprises(weights: Weights, reviews: Batch) -> np.ndarray:
    biases = weights["user_bias"][reviews["user"]] + weights["item_bias"][reviews["item"]]
    return reviews["marks"] - biases


def _pairs(weights: Weights, reviews: Batch) -> Weights:
    known = (reviews["user"] != UNKNOWN) & (reviews["item"] != UNKNOWN)
    columns = reviews | {"surprise": _surprises(weights, reviews)[:, 0]}
    return {f"pair_{name}": columns[name][known] for name in ("user", "item", "surprise")}


def _used_columns(rows: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
    """`rows` without its empty columns, and the numbers of the others."""
    used, places = np.unique(rows.indices, return_inverse=True)
    return sparse.csr_array((rows.data, places, rows.indptr), (rows.shape[0], len(used))), used
