from collections import Counter
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from scipy import sparse

from lgfr.features.base import Batch, Feature
from lgfr.features.recipe import EncoderSettings, Recipe
from lgfr.features.vectors import Vectors
from lgfr.features.vocabulary import VocabularySettings, Words
from lgfr.metrics import relevant_rating
from lgfr.models.base import SingleMachineModel, TrainingData, Weights
from lgfr.models.blocks.bags import word_counts
from lgfr.models.fusion.blending import learn_blends
from lgfr.models.fusion.profiles import GRAPH_SPACES, TEXT_SPACES, Profiles
from lgfr.models.fusion.review_vectors import (
    fit_global,
    fit_local,
    local_vectors,
    tones_and_global_vectors,
)
from lgfr.models.settings import Penalty
from lgfr.settings import Settings, about

_BLOCKS = len(TEXT_SPACES + GRAPH_SPACES)
_CONTENT, _AUDIENCE = slice(0, _BLOCKS), slice(_BLOCKS, 2 * _BLOCKS)
_STANDING, _WALKS = slice(2 * _BLOCKS, -1), -1


class RecSettings(Settings):
    local_size: Annotated[
        int, about("size of a profile of words", (32, 64, 128), ge=1, le=1024)
    ] = 64
    global_size: Annotated[int, about("size of a profile of encoder vectors", ge=1, le=1024)] = 32
    factors: Annotated[
        int, about("factors of the graph of items", (32, 64, 128), ge=1, le=1024)
    ] = 64
    regularization: Penalty = 5.0


class LGFRRec(SingleMachineModel):
    """Rates and ranks before the review exists, from profiles of training reviews.

        score  = user's vector . (item's content + its audience) + its standing + walks between them
        rating = mean + biases of stars and of tone + the user's liking for similar items + profiles

    Every term has a learned weight. An unknown user or item has an empty profile, unless reviews
    are supplied.
    """

    settings_groups = (RecSettings, EncoderSettings, VocabularySettings)
    most_rows = 10_000_000
    settings: RecSettings

    @classmethod
    def features(cls, values: dict[str, Any]) -> list[Feature]:
        recipe = Recipe.resolve(EncoderSettings.of(values))
        return [
            Vectors(recipe, name="vector"),
            Words.without_vectors(VocabularySettings.of(values)),
        ]

    def adapt(self, sample: Batch) -> None:
        marks = sample["rating"] - self.data.mean
        self.weights = fit_global(sample["vector"], marks, self.settings.global_size)

    def condense(self, rows: Batch) -> Batch:
        tone, vectors = tones_and_global_vectors(rows["vector"], self.weights)
        stars = (rows["rating"] - self.data.mean).astype(np.float32)[:, None]
        marks = np.hstack([np.where(np.isnan(stars), tone, stars), tone])
        kept = {name: rows[name] for name in ("user", "item", "words")}
        return kept | {"global": vectors, "marks": marks}

    def fit(self, train: Batch) -> Weights:
        train["words"] = self._word_counts(train["words"])
        shape, settings = (self.data.users, self.data.items), self.settings

        def profiles_of(reviews: Batch) -> Profiles:
            words = fit_local(reviews["words"], reviews["item"], settings.local_size)
            reviews = reviews | {"local": local_vectors(reviews["words"], words)}
            profiles = Profiles.fit(reviews, shape, settings.factors, settings.regularization)
            profiles.weights |= words
            return profiles

        liked = train["marks"][:, 0] + self.data.mean > relevant_rating(self.data.scale) - 1e-4
        self.weights |= learn_blends(train, liked, profiles_of)
        self.weights |= profiles_of(train).weights
        self.weights["item_table"] = self._item_table(np.arange(self.data.items))
        return self.weights

    def with_reviews(self, reviews: Batch, data: TrainingData) -> Self:
        local = local_vectors(self._word_counts(reviews["words"]), self.weights)
        reviews = self.condense(reviews) | {"local": local}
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
        names = TEXT_SPACES + ("earlier items",) * len(GRAPH_SPACES)
        blocks = zip(self.profiles.user_vectors(users), self._item_blocks(item), strict=True)
        for name, (own, other) in zip(names, blocks, strict=True):
            parts.update({name: own[0] @ other})
        walks = self.profiles.walks(self.profiles.links[users])[0, item]
        parts.update({"earlier items": blend[_WALKS] * walks})
        return dict(parts)

    def earlier_items(self, user: int, item: int) -> dict[int, float]:
        """What each of the user's items adds to that part of the score."""
        profiles, links = self.profiles, self.profiles.links[[user]]
        one_per_row = links.data, (np.arange(links.nnz), links.indices)
        walks = profiles.walks(sparse.csr_array(one_per_row, (links.nnz, links.shape[1])))
        amounts = self.weights["ranking_blend"][_WALKS] * walks[:, [item]].toarray()[:, 0]
        others = self._item_blocks(item)[len(TEXT_SPACES) :]
        for block, other in zip(profiles.content(links.indices, GRAPH_SPACES), others, strict=True):
            amounts += block @ other / max(np.linalg.norm(block.sum(axis=0)), 1e-6)
        return dict(zip(links.indices.tolist(), amounts.tolist(), strict=True))

    def word_matches(self, words: Any, user: int, item: int) -> tuple[np.ndarray, np.ndarray]:
        """How well some texts match the words of the item's reviews, and those of the user's."""
        local = local_vectors(self._word_counts(words), self.weights)
        content, voice = (
            self.profiles.content(np.array([item])),
            self.profiles.voice(np.array([user])),
        )
        return local @ content[0][0], local @ voice[0][0]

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

    def _word_counts(self, words: Any) -> sparse.csr_array:
        return word_counts(words, len(self.data.features["words"].index))
