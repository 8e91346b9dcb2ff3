"""The bases of networks that encode a user's profile and an item's, and then match the two."""

import copy
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar, Self

import numpy as np

from lgfr.features.base import Batch, Feature
from lgfr.features.index import UNKNOWN
from lgfr.features.profiles import MOST_REVIEWS, OTHER, Profiles
from lgfr.features.recipe import EncoderName, EncoderSettings, Recipe
from lgfr.features.vocabulary import Words, WordSettings
from lgfr.models.backend import keras, layers, text_layers, tf
from lgfr.models.base import Clue, Evidence, TrainingData, pair
from lgfr.models.blocks.algebra import fit_biases, means_by
from lgfr.models.network import Network, compiled
from lgfr.models.settings import AttentionSize, Dropout, Filters, FilterWidths, VectorSize, WordSize
from lgfr.ragged import padded
from lgfr.settings import Settings, about

Tower = dict[str, Any]  # one side's tensors, a row per pair
_BIAS_PENALTY = 5.0


class PretrainedSettings(WordSettings):
    encoder: EncoderName = EncoderSettings().encoder


def pretrained_words(values: dict[str, Any]) -> Words:
    settings = PretrainedSettings.of(values)
    needs_encoder = settings.word_vectors == "encoder"
    recipe = Recipe.resolve(EncoderSettings(settings.encoder)) if needs_encoder else None
    return Words.of(settings, recipe)


class ProfileNetwork(Network):
    """A profile never holds the pair's own review. An unknown id has a zero bias and zero
    vectors, and an empty profile unless reviews are supplied."""

    packages = (*Network.packages, "numba", "scikit-learn")
    most_rows = 10_000_000
    defaults: ClassVar[dict[str, Any]] = {"patience": 3}  # trained words overfit within epochs
    paper: ClassVar[dict[str, Any]] = {"patience": 10}
    has_biases: ClassVar[bool] = True
    pairs_at_once: ClassVar[int] = 8192

    @classmethod
    def features(cls, values: dict[str, Any]) -> list[Feature]:
        words = pretrained_words(values)
        return [words, Profiles(words, name="profiles")]

    def build(self) -> None:
        self.reviews = self.data.features["profiles"].reviews(*self.data.shape)
        vectors = self.data.features["words"].vectors()
        self.words = text_layers.WordTable(vectors, self.settings.word_size)
        self.dropout = keras.layers.Dropout(self.settings.dropout)
        if self.has_biases:
            self.biases = self.id_tables(1, spread=0)

    def id_tables(self, size: int, spread: float = 0.05) -> dict[str, Any]:
        return {p: layers.IdEmbedding(rows, size, spread) for p, rows in self.sizes.items()}

    def adapt(self, sample: Batch) -> None:
        """Biases start where `bias` has them; under Adam they would lag behind the words."""
        if self.has_biases:
            rows = self.reviews.rows
            targets = rows["rating"] - self.data.mean
            biases = fit_biases(rows["user"], rows["item"], targets, self.data.shape, _BIAS_PENALTY)
            for table, values in zip(self.biases.values(), biases, strict=True):
                table.table.assign(values[:, None])

    def profile(self, party: str, owners: np.ndarray, others: np.ndarray) -> Batch:
        """The arrays that `tower` takes."""
        most = self.settings.profile_words
        words, lengths = self.reviews.documents(party, owners, others, most)
        return {"words": words, "lengths": lengths}

    @abstractmethod
    def tower(self, party: str, profile: Batch, training: bool) -> Tower:
        """All that depends on one side only. `profile["id"]` is the owner."""

    @abstractmethod
    def match(self, user: Tower, item: Tower, training: bool) -> tf.Tensor:
        """The rating, less the mean and the biases if there are any."""

    def inputs(self, batch: Batch) -> Batch:
        return {party: self._side(party, batch[party], batch[OTHER[party]]) for party in OTHER}

    def forward(self, inputs: Batch, training: bool) -> tf.Tensor:
        user, item = (self._tower(party, inputs[party], training) for party in OTHER)
        return self._rating(user, item, training)

    def towers(self, user: int, item: int) -> list[Tower]:
        inputs = self.inputs(pair(user, item))
        return [self._towers[party](inputs[party]) for party in OTHER]

    def ratings(self, users: np.ndarray) -> np.ndarray:
        """Each profile is encoded once, whole, so it fits only pairs without a training review."""
        own, ratings = self._whole_towers("user", users), []
        pairs = len(users) * self.data.items
        for start in range(0, pairs, self.pairs_at_once):
            rows = np.divmod(
                np.arange(start, min(start + self.pairs_at_once, pairs)), self.data.items
            )
            sides = zip(OTHER, (own, self._item_towers), rows, strict=True)
            towers = {p: {n: array[at] for n, array in side.items()} for p, side, at in sides}
            ratings.append(self._matched(towers).numpy())
        return np.concatenate([np.zeros(0, np.float32), *ratings]).reshape(-1, self.data.items)

    def with_reviews(self, reviews: Batch, data: TrainingData) -> Self:
        wiser = copy.copy(self)
        vars(wiser).pop("_item_towers", None)
        ratings = np.nan_to_num(reviews["rating"], nan=self.data.mean)
        wiser.data = data
        wiser.reviews = self.reviews.after(reviews | {"rating": ratings}, *data.shape)
        return wiser

    def trained_ids(self, party: str, ids: np.ndarray) -> np.ndarray:
        """An id that came with supplied reviews has no row in any table."""
        return np.where(ids < self.sizes[party], ids, UNKNOWN).astype(np.int32)

    def _side(self, party: str, owners: np.ndarray, others: np.ndarray) -> Batch:
        return self.profile(party, owners, others) | {"id": self.trained_ids(party, owners)}

    def _tower(self, party: str, profile: Batch, training: bool) -> Tower:
        bias = {"bias": self.biases[party](profile["id"])[:, 0]} if self.has_biases else {}
        return self.tower(party, profile, training) | bias

    def _rating(self, user: Tower, item: Tower, training: bool) -> tf.Tensor:
        base = self.data.mean + user["bias"] + item["bias"] if self.has_biases else 0
        return base + self.match(user, item, training)

    def _whole_towers(self, party: str, owners: np.ndarray) -> Tower:
        blocks = np.array_split(owners, len(owners) // self.rows_at_once + 1)
        towers = [self._towers[party](self._side(party, b, np.zeros_like(b))) for b in blocks]
        matched = towers[0].keys() - {"attention"}  # which only explanations read
        return {name: np.concatenate([tower[name] for tower in towers]) for name in matched}

    @cached_property
    def _item_towers(self) -> Tower:
        return self._whole_towers("item", np.arange(self.data.items))

    @cached_property
    def _towers(self) -> dict[str, Any]:
        return {p: compiled(partial(self._tower, p, training=False)) for p in OTHER}

    @cached_property
    def _matched(self) -> Any:
        return compiled(lambda towers: self._rating(towers["user"], towers["item"], False))


class WordAttentionNetwork(ProfileNetwork):
    """Attention weighs the words of each side's reviews, which are padded to one length."""

    @abstractmethod
    def word_weights(self, user: Tower, item: Tower) -> list[tf.Tensor]:
        """For each side, a weight per pair and place."""

    def profile(self, party: str, owners: np.ndarray, others: np.ndarray) -> Batch:
        words, lengths = super().profile(party, owners, others).values()
        most = self.settings.profile_words
        return {"words": padded(words, lengths, most), "real": np.arange(most) < lengths[:, None]}

    def evidence(self, user: int, item: int) -> Evidence:
        inputs, names = self.inputs(pair(user, item)), self.data.features["words"].index.names
        evidence = {}
        for party, weights in zip(OTHER, self.word_weights(*self.towers(user, item)), strict=True):
            words = inputs[party]["words"][0]
            means = means_by(words, weights.numpy()[0], len(names) + 1)
            evidence[f"Words of the {party}'s reviews, by attention"] = [
                Clue(means[word], names[word - 1]) for word in np.unique(words[words != UNKNOWN])
            ]
        return evidence


class ListSettings(Settings):
    factors: VectorSize = 32
    profile_reviews: Annotated[
        int, about("how many reviews of a profile are read", ge=1, le=MOST_REVIEWS)
    ] = 32
    review_words: Annotated[int, about("how many words of each are read", ge=1)] = 50
    word_size: WordSize = 100
    filter_widths: FilterWidths = (3,)
    filters: Filters = 64
    attention_size: AttentionSize = 16
    dropout: Dropout = 0.5


class ReviewListNetwork(ProfileNetwork):
    """A CNN encodes each review of a profile, and attention pools them."""

    defaults = ProfileNetwork.defaults | {"batch_size": 64}

    def build(self) -> None:
        super().build()
        settings, dense = self.settings, keras.layers.Dense
        shape = settings.word_size, settings.filter_widths, settings.filters
        self.cnns = {party: text_layers.MaxCNN(*shape) for party in OTHER}
        self.scorers = {
            party: keras.Sequential(
                [dense(settings.attention_size, "relu"), dense(1, use_bias=False)]
            )
            for party in OTHER
        }
        self.summaries = {party: dense(settings.factors) for party in OTHER}
        self.ids = self.id_tables(settings.factors)
        self.head = dense(1, use_bias=False, kernel_initializer="zeros")

    def profile(self, party: str, owners: np.ndarray, others: np.ndarray) -> Batch:
        listed = self.reviews.listed(party, owners, others, self.settings.profile_reviews)
        distinct, slots = np.unique(listed, return_inverse=True)
        words, lengths = self.reviews.texts(distinct, self.settings.review_words)
        return {
            "words": words,
            "lengths": lengths,
            "slots": slots.reshape(listed.shape).astype(np.int32),
            "real": listed >= 0,
            "others": self.others_of(party, listed),
        }

    def others_of(self, party: str, listed: np.ndarray) -> np.ndarray:
        """Each listed review's other party."""
        ids = np.where(listed >= 0, self.reviews.rows[OTHER[party]][listed], UNKNOWN)
        return self.trained_ids(OTHER[party], ids)

    def summary(
        self, party: str, profile: Batch, judged: Callable[[tf.Tensor], tf.Tensor], training: bool
    ) -> Tower:
        """Pool the reviews, with attention that scores `judged(their vectors)`."""
        texts = self.cnns[party](*self.words.distinct(profile["words"]), profile["lengths"])
        reviews = tf.gather(texts, profile["slots"])
        weights = layers.attention(self.scorers[party](judged(reviews))[..., 0], profile["real"])
        pooled = self.dropout(layers.pooled(weights, reviews), training=training)
        return {"summary": self.summaries[party](pooled), "attention": weights}

    def match(self, user: Tower, item: Tower, training: bool) -> tf.Tensor:
        return self.head(self.dropout(user["vector"] * item["vector"], training=training))[:, 0]

    def evidence(self, user: int, item: int) -> Evidence:
        inputs, evidence = self.inputs(pair(user, item)), {}
        for party, tower in zip(OTHER, self.towers(user, item), strict=True):
            listed = zip(tower["attention"].numpy()[0], inputs[party]["others"][0], strict=True)
            evidence[f"The {party}'s most useful reviews, by attention"] = [
                Clue(weight, "", **{"user": user, "item": item, OTHER[party]: other})
                for weight, other in listed
                if other != UNKNOWN
            ]
        return evidence
