"""AODR's extractor: a CNN that tells aspect terms from other words."""

import numpy as np

from lgfr.features.base import Batch
from lgfr.features.opinions import Tagged
from lgfr.features.tagging import TAGS
from lgfr.models.backend import keras, layers, text_layers, tf
from lgfr.models.network import Network, learner
from lgfr.models.settings import Filters
from lgfr.settings import Settings

_SPAN, _BATCH, _STEPS, _RATE = 64, 64, 150, 0.01
_WORD_SIZE, _TAG_SIZE = 32, 8


class TaggerSettings(Settings):
    filters: Filters = 100


class TermTagger(Network):
    """Two channels, the words and their parts of speech, give a logit per token.

    It reads all tokens as one stream, cut into spans.
    """

    settings_groups = (TaggerSettings,)

    def build(self) -> None:
        words = len(self.data.features["tagged"].vocabulary.index)
        self.words, self.tags = (
            layers.Lookup.random(words, _WORD_SIZE),
            layers.Weight(len(TAGS), _TAG_SIZE),
        )
        self.cnn = text_layers.StateCNN(self.settings.filters)
        self.head = keras.layers.Dense(1)

    def blank(self) -> Batch:
        return {name: np.zeros((0, _SPAN), np.int32) for name in ("words", "tags")}

    def inputs(self, batch: Batch) -> Batch:
        return {name: batch[name] for name in ("words", "tags")}

    def forward(self, inputs: Batch, training: bool) -> tf.Tensor:
        channels = (
            self.words(inputs["words"]),
            tf.one_hot(inputs["tags"], len(TAGS)) @ self.tags.value,
        )
        return self.head(self.cnn(tf.concat(channels, axis=2)))[..., 0]

    def learn(self, tokens: Tagged, is_term: np.ndarray) -> None:
        def loss(batch: Batch) -> tf.Tensor:
            logits = self.forward(batch, training=True)
            return tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(batch["labels"], logits))

        spans = _spans(words=tokens.words, tags=tokens.tags, labels=is_term.astype(np.float32))
        step, random = learner(loss, self.trainable, _RATE), np.random.default_rng(self.data.seed)
        for rows in random.integers(len(spans["words"]), size=(_STEPS, _BATCH)):
            step({name: array[rows] for name, array in spans.items()})

    def logits(self, tokens: Tagged) -> np.ndarray:
        return self.predict(_spans(words=tokens.words, tags=tokens.tags)).ravel()[
            : len(tokens.words)
        ]


def _spans(**streams: np.ndarray) -> Batch:
    return {n: np.pad(s, (0, -len(s) % _SPAN)).reshape(-1, _SPAN) for n, s in streams.items()}
