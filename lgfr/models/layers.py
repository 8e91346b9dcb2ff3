"""The layers that networks share."""

from __future__ import annotations

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf


def mlp(widths: Sequence[int]) -> keras.Layer:
    return keras.Sequential(
        [keras.layers.Dense(width, "relu") for width in widths] or [keras.layers.Identity()]
    )


class IdEmbedding(keras.Layer):
    """A vector per id. Row 0, the unknown id, is zero and no training row ever moves it."""

    def __init__(self, rows: int, size: int) -> None:
        super().__init__()
        start = keras.initializers.RandomUniform(-0.05, 0.05)
        self.table = self.add_weight(
            (rows, size), start, name="id_table"
        )  # the optimiser knows it by name
        self.table.value[0].assign(tf.zeros(size))

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.table.value, ids)


class Standardize(keras.Layer):
    """Centre vectors and give each coordinate the deviation `spread`. NaN becomes the centre."""

    def __init__(self, size: int, spread: float) -> None:
        super().__init__()
        self.spread = spread
        self.centre = self.add_weight((size,), "zeros", trainable=False)
        self.factor = self.add_weight((size,), "ones", trainable=False)

    def adapt(self, sample: np.ndarray) -> None:
        sample = sample[~np.isnan(sample[:, 0])].astype(np.float64)
        if len(sample) > 1:
            self.centre.assign(sample.mean(axis=0))
            self.factor.assign(self.spread / np.maximum(sample.std(axis=0), 1e-3))

    def call(self, vectors: tf.Tensor) -> tf.Tensor:
        scaled = (vectors - self.centre) * self.factor
        return tf.where(tf.math.is_nan(scaled), 0.0, scaled)


class TextCNN(keras.Layer):
    """For each width, the mean over a text's windows of ReLU(convolution of frozen word vectors).

    A convolution is a sum of one product per word and place in the window. Each distinct word of
    the batch is multiplied once, and every window adds up rows of that small table, so neither
    padding nor repeated words cost any arithmetic. A text shorter than the width is one window,
    filled up with word 0, whose vector is zero.
    """

    def __init__(self, word_vectors: np.ndarray, widths: Sequence[int], filters: int) -> None:
        super().__init__()
        self.word_vectors = tf.constant(word_vectors)
        self.widths, self.filters = tuple(widths), filters
        size = word_vectors.shape[1]
        # Conv1D's Glorot range, for a kernel stored as (word vector, place and filter).
        limits = [(6 / (width * (size + filters))) ** 0.5 for width in widths]
        self.kernels = [
            self.add_weight((size, width * filters), keras.initializers.RandomUniform(-top, top))
            for width, top in zip(widths, limits, strict=True)
        ]
        self.biases = [self.add_weight((filters,), "zeros") for _ in widths]

    def call(self, words: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        pooled = [
            tf.math.segment_mean(activations, text)
            for activations, text in self.windows(words, lengths)
        ]
        return tf.concat(pooled, axis=1)

    def windows(self, words: tf.Tensor, lengths: tf.Tensor) -> list[tuple[tf.Tensor, tf.Tensor]]:
        """For each width: every window's activations, and the text that it belongs to."""
        distinct, slots = tf.unique(tf.concat([words, [0]], axis=0))
        vectors = tf.gather(self.word_vectors, distinct)
        ends = tf.cumsum(lengths)
        starts = ends - lengths
        results = []
        for width, kernel, bias in zip(self.widths, self.kernels, self.biases, strict=True):
            products = tf.reshape(vectors @ kernel, (-1, self.filters))
            first = tf.ragged.range(
                starts, tf.maximum(ends - width, starts) + 1, row_splits_dtype=tf.int32
            )
            text = first.value_rowids()
            places = first.values[:, None] + tf.range(width)
            places = tf.where(places < tf.gather(ends, text)[:, None], places, tf.size(words))
            rows = tf.reshape(tf.gather(slots, places) * width + tf.range(width), (-1,))
            sums = tf.sparse.segment_sum(products, rows, tf.range(tf.size(rows)) // width)
            results.append((tf.nn.relu(tf.nn.bias_add(sums, bias)), text))
        return results


class Fusion(keras.Layer):
    """Join two vectors of one size in one of the six ways that the LGFR paper compares."""

    def __init__(self, method: str, size: int) -> None:
        super().__init__()
        self.method = method
        if method == "attention":
            self.score = keras.layers.Dense(1, use_bias=False)
        if method == "gated":
            self.first, self.second = (keras.layers.Dense(size, "tanh") for _ in range(2))
            self.gate = keras.layers.Dense(size, "sigmoid")

    def call(self, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        match self.method:
            case "concat":
                return tf.concat([first, second], axis=1)
            case "sum":
                return first + second
            case "product":
                return first * second
            case "average":
                return (first + second) / 2
            case "attention":
                share = tf.sigmoid(self.score(first) - self.score(second))  # a softmax over two
                return share * first + (1 - share) * second
        share = self.gate(tf.concat([first, second], axis=1))
        return share * self.first(first) + (1 - share) * self.second(second)
