from __future__ import annotations

from collections import Counter
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from scipy import sparse

from lgfr.errors import LgfrError
from lgfr.features.base import Batch, Feature
from lgfr.features.index import UNKNOWN
from lgfr.features.recipe import EncoderSettings, Recipe
from lgfr.features.vectors import Vectors
from lgfr.features.vocabulary import VocabularySettings, Words
from lgfr.metrics import relevant_rating
from lgfr.models.algebra import main_axes, ridge, scale_rows, sum_by, unit_rows
from lgfr.models.base import SingleMachineModel, TrainingData, Weights
from lgfr.models.fusion.blending import learn_blends
from lgfr.models.fusion.profiles import SPACES, TEXT_SPACES, Profiles
from lgfr.settings import Settings, about

_TONE_PENALTY = 1000.0
_BLOCKS = len(SPACES) + TEXT_SPACES
_CONTENT, _AUDIENCE = slice(0, _BLOCKS), slice(_BLOCKS, 2 * _BLOCKS)
_STANDING, _WALKS = slice(2 * _BLOCKS, -1), -1


class RecSettings(Settings):
    local_size: Annotated[int, about("size of a profile of words", ge=1, le=1024)] = 64
    global_size: Annotated[int, about("size of a profile of encoder vectors", ge=1, le=1024)] = 32
    factors: Annotated[int, about("interaction factors per item", ge=1, le=1024)] = 64
    regularization: Annotated[float, about("weight of the squared biases", gt=0)] = 5.0


class LGFRRec(SingleMachineModel):
    """Rates and ranks before the review exists, from profiles of training reviews.

        score  = user's vector . (item's content + its audience) + its standing + walks between them
        rating = mean + biases of stars and of tone + the user's liking for similar items + profiles

    Every term has a learned weight. An unknown user or item has an empty profile, unless reviews
    are supplied.
    """

    settings_groups = (RecSettings, EncoderSettings, VocabularySettings)
    most_rows = 10_000_000

    def __init__(self, values: dict[str, Any], data: TrainingData) -> None:
        super().__init__(values, data)
        self.settings = RecSettings.of(values)

    @classmethod
    def features(cls, values: dict[str, Any]) -> list[Feature]:
        recipe = Recipe.resolve(EncoderSettings.of(values))
        return [
            Vectors(recipe, name="vector"),
            Words.without_vectors(VocabularySettings.of(values)),
        ]

    def adapt(self, sample: Batch) -> None:
        """Find the encoder vectors' main axes, and the one along which the stars rise: the tone."""
        has_text = ~np.isnan(sample["vector"][:, 0])
        vectors = sample["vector"][has_text].astype(np.float32)
        if not len(vectors):
            raise LgfrError("No training review has any text. Use --model bias.")
        centre, spread = vectors.mean(axis=0), vectors.std(axis=0) + 1e-3
        vectors = (vectors - centre) / spread
        axes, values = main_axes(vectors, self.settings.global_size)
        tone = ridge(vectors, sample["rating"][has_text] - self.data.mean, _TONE_PENALTY)
        axes = np.column_stack([tone, axes / np.sqrt(values + 1e-6)])
        self.weights = {"vector_centre": centre, "vector_axes": scale_rows(axes, 1 / spread)}

    def condense(self, rows: Batch) -> Batch:
        vectors = np.nan_to_num(rows["vector"] - self.weights["vector_centre"], copy=False)
        tone, vectors = np.split(vectors @ self.weights["vector_axes"], [1], axis=1)
        stars = (rows["rating"] - self.data.mean).astype(np.float32)[:, None]
        marks = np.hstack([np.where(np.isnan(stars), tone, stars), tone])
        return {name: rows[name] for name in ("user", "item", "words")} | {
            "global": vectors,
            "marks": marks,
        }

    def fit(self, train: Batch) -> Weights:
        train["local"] = self._fit_words(train.pop("words"), train["item"])
        shape, settings = (self.data.users, self.data.items), self.settings

        def profiles_of(reviews: Batch) -> Profiles:
            return Profiles.fit(reviews, shape, settings.factors, settings.regularization)

        liked = train["marks"][:, 0] + self.data.mean > relevant_rating(self.data.scale) - 1e-4
        self.weights |= learn_blends(train, liked, profiles_of)
        self.weights |= profiles_of(train).weights
        self.weights["item_table"] = self._item_table(np.arange(self.data.items))
        return self.weights

    def with_reviews(self, reviews: Batch, data: TrainingData) -> Self:
        reviews = self.condense(reviews) | {"local": self._local(reviews["words"])}
        wiser = type(self)(self.values, data)
        wiser.profiles = self.profiles.with_reviews(reviews, (data.users, data.items))
        wiser.weights, touched = wiser.profiles.weights, np.unique(reviews["item"])
        wiser.weights["item_table"][touched] = wiser._item_table(touched)
        return wiser

    @cached_property
    def profiles(self) -> Profiles:
        return Profiles(self.weights, self.settings.regularization)

    def predict(self, batch: Batch) -> np.ndarray:
        signals = self.profiles.rating_signals(batch["user"], batch["item"])
        return self.data.mean + np.hstack(signals) @ self.weights["rating_blend"]

    def scores(self, users: np.ndarray) -> np.ndarray:
        vectors = np.hstack([*self.profiles.user_vectors(users), np.ones((len(users), 1), "f4")])
        scores = vectors @ self.weights["item_table"].T
        walks = self.profiles.walks(self.profiles.links[users]).tocoo()
        scores[walks.coords] += self.weights["ranking_blend"][_WALKS] * walks.data
        return scores

    def score_parts(self, user: int, item: int) -> dict[str, float]:
        users, blend = np.array([user]), self.weights["ranking_blend"]
        popularity, *quality = self.profiles.standing(np.array([item]))[0] * blend[_STANDING]
        parts = Counter({"popularity": popularity, "item's ratings": sum(quality)})
        names = SPACES + SPACES[:TEXT_SPACES]
        for name, own, other in zip(
            names, self.profiles.user_vectors(users), self._item_blocks(item), strict=True
        ):
            parts.update({name: own[0] @ other})
        parts.update(
            interactions=blend[_WALKS] * self.profiles.walks(self.profiles.links[users])[0, item]
        )
        return dict(parts)

    def earlier_items(self, user: int, item: int) -> dict[int, float]:
        """What each of the user's items adds to the score, through their taste and the walks."""
        profiles, links = self.profiles, self.profiles.links[[user]]
        each = sparse.csr_array(
            (links.data, links.indices, np.arange(links.nnz + 1)), (links.nnz, links.shape[1])
        )
        amounts = (
            self.weights["ranking_blend"][_WALKS] * profiles.walks(each)[:, [item]].toarray()[:, 0]
        )
        for block, other in zip(
            profiles.content(links.indices), self._item_blocks(item), strict=False
        ):
            amounts += block @ other / max(np.linalg.norm(block.sum(axis=0)), 1e-6)
        return dict(zip(links.indices.tolist(), amounts.tolist(), strict=True))

    def word_matches(self, words: Any, user: int, item: int) -> tuple[np.ndarray, np.ndarray]:
        """How well some texts match the words of the item's reviews, and those of the user's."""
        local, profiles = self._local(words), self.profiles
        return local @ profiles.content(np.array([item]))[0][0], local @ profiles.voice(
            np.array([user])
        )[0][0]

    def _item_table(self, items: np.ndarray) -> np.ndarray:
        """Rows whose product with a user's vector and a 1 is all of the score but the walks."""
        blend = self.weights["ranking_blend"]
        content, audience = self.profiles.item_vectors(items)
        blocks = zip(blend[_CONTENT], content, blend[_AUDIENCE], audience, strict=True)
        standing = self.profiles.standing(items) @ blend[_STANDING]
        return np.column_stack([*(a * own + b * theirs for a, own, b, theirs in blocks), standing])

    def _item_blocks(self, item: int) -> list[np.ndarray]:
        widths = [block.shape[1] for block in self.profiles.user_vectors(np.zeros(0, int))]
        return np.split(self.weights["item_table"][item], np.cumsum(widths))[:-1]

    def _fit_words(self, words: Any, items: np.ndarray) -> np.ndarray:
        """Find the axes along which items' words differ most. Returns the reviews on them."""
        counts = self._word_counts(words)
        reviews_with = np.bincount(counts.indices, minlength=counts.shape[1])
        rarity = np.log1p(len(items) / (reviews_with + 1)) * (reviews_with > 1)
        rarity[UNKNOWN] = 0
        self.weights["word_rarity"] = rarity.astype(np.float32)
        weighted = self._tf_idf(counts)
        by_item = unit_rows(sum_by(items, weighted, self.data.items))
        # The first axis is only the words that all items share.
        self.weights["word_axes"] = main_axes(by_item, self.settings.local_size, skip=1)[0]
        return weighted @ self.weights["word_axes"]

    def _local(self, words: Any) -> np.ndarray:
        return self._tf_idf(self._word_counts(words)) @ self.weights["word_axes"]

    def _word_counts(self, words: Any) -> sparse.csr_array:
        numbers, lengths = words
        shape = len(lengths), len(self.data.features["words"].index)
        ends = np.append(0, lengths).cumsum(dtype=np.int64 if len(numbers) >> 31 else np.int32)
        counts = sparse.csr_array((np.ones(len(numbers), np.float32), numbers.copy(), ends), shape)
        counts.sum_duplicates()
        return counts

    def _tf_idf(self, counts: sparse.csr_array) -> sparse.csr_array:
        counts.data = np.log1p(counts.data) * self.weights["word_rarity"][counts.indices]
        return unit_rows(counts)
