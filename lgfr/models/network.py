"""The base of every model that the Horovod loop trains."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from lgfr.features.base import Batch
from lgfr.models.backend import keras, tf
from lgfr.models.base import Model, TrainingData, Weights
from lgfr.settings import Settings, about


class LoopSettings(Settings):
    learning_rate: Annotated[float, about("Adam's rate; not scaled by workers", gt=0)] = 0.001
    batch_size: Annotated[int, about("rows per step and worker", ge=1)] = 128
    epochs: Annotated[int, about("the most epochs", ge=1)] = 100
    patience: Annotated[int, about("stop after this many epochs without a gain", ge=1)] = 10


class Network(Model):
    """A subclass makes its layers, as attributes, in `build`, and applies them in `forward`."""

    packages = ("tensorflow", "keras")

    def __init__(self, values: dict[str, Any], data: TrainingData) -> None:
        super().__init__(values, data)
        self.build()
        # Keras makes most weights when it first sees a layer's input.
        self._predict = compiled(lambda batch: self.forward(batch, training=False))
        self.predict({name: feature.blank() for name, feature in data.features.items()})
        parts = {name: part for name, part in vars(self).items() if isinstance(part, keras.Layer)}
        self.variables = {
            f"{name}.{number}": variable.value
            for name, part in parts.items()
            for number, variable in enumerate(part.variables)
        }
        self.trainable = [variable for variable in self.variables.values() if variable.trainable]

    @abstractmethod
    def build(self) -> None: ...

    @abstractmethod
    def forward(self, batch: Batch, training: bool) -> tf.Tensor:
        """One rating per row."""

    def predict(self, batch: Batch) -> np.ndarray:
        return self._predict({name: batch[name] for name in self.data.features}).numpy()

    def get_weights(self) -> Weights:
        return {name: variable.numpy() for name, variable in self.variables.items()}

    def set_weights(self, weights: Weights) -> None:
        for name, variable in self.variables.items():
            variable.assign(weights[name])


def compiled(function: Callable[[Batch], Any]) -> Callable[[Batch], Any]:
    """`function` as one graph for batches of any size, traced on the first."""
    graph = None

    def call(batch: Batch) -> Any:
        nonlocal graph
        arrays = tf.nest.flatten(batch)
        if graph is None:
            layout = tf.nest.map_structure(lambda _: None, batch)
            specs = [tf.TensorSpec((None, *array.shape[1:]), array.dtype) for array in arrays]
            graph = tf.function(
                lambda *tensors: function(tf.nest.pack_sequence_as(layout, tensors)),
                autograph=False,
            ).get_concrete_function(*specs)
        return graph(*map(tf.convert_to_tensor, arrays))

    return call
