"""LGFR in plain Keras, in memory, padded to the 95th percentile: JOB_FOLDER."""

import json
import sys
import time

import keras
import numpy as np
from keras import layers, ops

from lgfr.training.job import Job

job = Job.load(sys.argv[1])
values, features = job.blueprint.values, {f.name: f for f in job.blueprint.features}
splits = {s: job.examples.load(s, job.blueprint.features) for s in ("train", "validation", "test")}
length = int(np.percentile(splits["train"]["words"][1], 95))
training_vectors = splits["train"]["vector"].astype("float32")
centre, deviation = training_vectors.mean(axis=0), training_vectors.std(axis=0)


def arrays(rows):
    numbers, lengths = rows["words"]
    texts = np.split(numbers, lengths.cumsum()[:-1])
    words = keras.utils.pad_sequences(texts, length, padding="post", truncating="post")
    vectors = (rows["vector"] - centre) / deviation * 0.1
    lengths = np.minimum(lengths, length).astype("float32")
    return [rows["user"], rows["item"], words, lengths, vectors], rows["rating"]


keras.utils.set_random_seed(job.seed)
user, item = keras.Input((), dtype="int32"), keras.Input((), dtype="int32")
words, lengths = keras.Input((length,), dtype="int32"), keras.Input(())
vector = keras.Input((len(centre),))

interaction = layers.concatenate(
    [
        layers.Embedding(len(features["user"].index), 32)(user),
        layers.Embedding(len(features["item"].index), 32)(item),
    ]
)
for _ in range(5):
    interaction = layers.Dense(64, "relu")(interaction)
table = features["words"].vectors()
embedded = layers.Embedding(*table.shape, weights=[table], trainable=False)(words)
local = []
for width in (3, 4, 5):
    windows = ops.expand_dims(ops.maximum(lengths - width + 1, 1), 1)
    shares = (
        ops.cast(ops.less(np.arange(length - width + 1, dtype="float32"), windows), "float32")
        / windows
    )
    local.append(layers.Dot(1)([shares, layers.Conv1D(100, width, activation="relu")(embedded)]))
fused = layers.concatenate([interaction, *local, layers.Dense(300)(vector)])
rating = layers.Dense(1, bias_initializer=keras.initializers.Constant(job.blueprint.mean))(fused)
model = keras.Model([user, item, words, lengths, vector], rating)


def clipped_rmse(split):
    inputs, ratings = data[split]
    predicted = np.clip(model.predict(inputs, 512, verbose=0)[:, 0], *job.blueprint.scale)
    return float(np.sqrt(np.mean((predicted - ratings) ** 2)))


data = {split: arrays(rows) for split, rows in splits.items()}
model.compile(keras.optimizers.Adam(values["learning_rate"]), "mse")
rates, errors = [], []
while len(errors) < min(values["epochs"], np.argmin(errors or [0]) + 1 + values["patience"]):
    began = time.perf_counter()
    model.fit(*data["train"], values["batch_size"], verbose=0)
    rates.append(len(data["train"][1]) / (time.perf_counter() - began))
    errors.append(clipped_rmse("validation"))
    if errors[-1] == min(errors):
        best = model.get_weights()
model.set_weights(best)
print(json.dumps({"rates": rates, "test_rmse": clipped_rmse("test")}))
