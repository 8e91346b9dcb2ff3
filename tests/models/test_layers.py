import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from lgfr.models.blocks.layers import FactorizationMachine, Fusion, Ordinal, Standardize, attention
from lgfr.models.blocks.text_layers import MaxCNN, SequenceCNN, TextCNN, WordTable

WIDTHS, FILTERS, SIZE = (1, 3, 5), 4, 6


@settings(max_examples=15)
@given(st.lists(st.lists(st.integers(0, 9), max_size=9), min_size=1, max_size=5))
def test_the_cnn_agrees_with_keras_convolutions_in_outputs_and_gradients(texts):
    random = np.random.default_rng(0)
    vectors = np.pad(random.normal(size=(9, SIZE)), ((1, 0), (0, 0))).astype("float32")
    cnn = TextCNN(vectors, WIDTHS, FILTERS)
    convolutions = [keras.layers.Conv1D(FILTERS, width, activation="relu") for width in WIDTHS]

    def as_conv1d(kernel):
        return np.reshape(kernel, (SIZE, -1, FILTERS)).transpose(1, 0, 2)

    for convolution, kernel, bias in zip(convolutions, cnn.kernels, cnn.biases, strict=True):
        bias.assign(random.normal(size=FILTERS))
        convolution.build((None, None, SIZE))
        convolution.set_weights([as_conv1d(kernel.numpy()), bias.numpy()])

    def plainly(text):
        pooled = []
        for width, convolution in zip(WIDTHS, convolutions, strict=True):
            padded = text + [0] * (width - len(text))
            pooled.append(tf.reduce_mean(convolution(vectors[padded][None])[0], axis=0))
        return tf.concat(pooled, axis=0)

    weights = random.normal(size=(len(texts), FILTERS * len(WIDTHS))).astype("float32")
    with tf.GradientTape(persistent=True) as tape:
        words = tf.constant(sum(texts, []), tf.int32)
        fast = cnn(words, tf.constant([len(text) for text in texts]))
        plain = tf.stack([plainly(text) for text in texts])
        fast_loss, plain_loss = tf.reduce_sum(fast * weights), tf.reduce_sum(plain * weights)
    np.testing.assert_allclose(fast, plain, atol=1e-5)
    for convolution, kernel, bias in zip(convolutions, cnn.kernels, cnn.biases, strict=True):
        ours = tape.gradient(fast_loss, [kernel, bias])
        theirs = tape.gradient(plain_loss, convolution.weights)
        np.testing.assert_allclose(as_conv1d(ours[0]), theirs[0], atol=1e-4)
        np.testing.assert_allclose(ours[1], theirs[1], atol=1e-4)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("concat", [1, 2, 3, 6]),
        ("sum", [4, 8]),
        ("product", [3, 12]),
        ("average", [2, 4]),
        # With all weights 0.1, the scores are 0.3 and 0.9, and the gate's input is 1.3.
        ("attention", np.exp([0.3, 0.9]) @ [[1, 2], [3, 6]] / np.exp([0.3, 0.9]).sum()),
        ("gated", [(z := 1 / (1 + np.exp(-1.3))) * np.tanh(0.4) + (1 - z) * np.tanh(1.0)] * 2),
    ],
)
def test_fusions(method, expected):
    fusion, inputs = Fusion(method, 2), (tf.constant([[1.0, 2]]), tf.constant([[3.0, 6]]))
    fusion(*inputs)
    fusion.set_weights([np.full(weight.shape, 0.1) for weight in fusion.weights])
    np.testing.assert_allclose(fusion(*inputs)[0], expected, rtol=1e-5)


def test_standardize_treats_a_missing_vector_as_the_mean():
    vectors = np.array([[1, 10], [3, 10], [np.nan, np.nan]], "float16")
    layer = Standardize(2, spread=0.5)
    layer.adapt(vectors)
    np.testing.assert_allclose(layer(vectors), [[-0.5, 0], [0.5, 0], [0, 0]])


@settings(max_examples=10)
@given(st.lists(st.lists(st.integers(0, 9), max_size=9), min_size=1, max_size=5))
def test_the_max_cnn_agrees_with_a_plain_maximum_in_outputs_and_gradients(texts):
    table = WordTable(np.random.default_rng(0).normal(size=(10, SIZE)).astype("float32"), SIZE)
    cnn = MaxCNN(SIZE, (3,), FILTERS)
    with tf.GradientTape(persistent=True) as tape:
        words, lengths = tf.constant(sum(texts, []), tf.int32), tf.constant(list(map(len, texts)))
        fast, plain = cnn(*table.distinct(words), lengths), []
        kernel = tf.transpose(tf.reshape(cnn.kernels[0], (SIZE, 3, FILTERS)), (1, 0, 2))
        for text in texts:
            vectors = table(tf.constant([text + [0] * (3 - len(text))]))
            windows = tf.nn.relu(tf.nn.conv1d(vectors, kernel, 1, "VALID")[0] + cnn.biases[0])
            plain.append(tf.reduce_max(windows, axis=0) * float(bool(text)))
        losses = tf.reduce_sum(fast**2), tf.reduce_sum(tf.stack(plain) ** 2)
    np.testing.assert_allclose(fast, plain, atol=1e-5)
    for variable in (*cnn.variables, table.table):
        ours, theirs = (tf.convert_to_tensor(tape.gradient(loss, variable)) for loss in losses)
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_the_sequence_cnn_keeps_texts_apart():
    table = WordTable(np.random.default_rng(0).normal(size=(10, SIZE)).astype("float32"), SIZE)
    cnn, words = SequenceCNN(SIZE, 3, FILTERS), tf.constant([[1, 2, 3, 4], [5, 1, 0, 0]])
    kernel = cnn.kernels[0].numpy().reshape(SIZE, 3, FILTERS).transpose(1, 0, 2)
    plain = tf.nn.relu(tf.nn.conv1d(table(words), kernel, 1, "SAME"))
    np.testing.assert_allclose(cnn(*table.distinct(words), length=4), plain, atol=1e-5)


def test_the_factorization_machine_sums_over_pairs():
    machine = FactorizationMachine(3, 1, intercept=1)
    machine.set_weights([np.array([1]), np.array([[1], [0], [2]]), np.array([[1], [2], [3]])])
    assert machine(tf.constant([[1.0, 2, 3]])) == 1 + 7 + (1 * 4 + 1 * 9 + 4 * 9)


def test_attention_ignores_padding():
    real = tf.constant([[True, True, False], [False, False, False]])
    np.testing.assert_allclose(attention(tf.ones((2, 3)), real), [[0.5, 0.5, 0], [0, 0, 0]])


def test_the_ordinal_head_starts_at_the_mean_and_keeps_to_the_scale():
    stars = Ordinal((1, 10), 7.5)(tf.constant([[-99.0], [0], [99]]))
    np.testing.assert_allclose(stars, [1, 7.5, 10], atol=1e-3)
