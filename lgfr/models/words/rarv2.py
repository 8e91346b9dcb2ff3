from typing import Annotated, Any

from lgfr.features.base import Batch, Feature
from lgfr.features.recipe import EncoderName, EncoderSettings, Recipe
from lgfr.features.vectors import Vectors
from lgfr.models.backend import keras, layers, tf
from lgfr.models.network import LoopSettings, Network
from lgfr.models.settings import Layers, VectorSize
from lgfr.settings import Settings, about

_VECTORS = ("vector", "second_vector")


class RARV2Settings(Settings):
    factors: VectorSize = 32
    projection_size: Annotated[int, about("size to which each encoder's vector is cut", ge=1)] = 128
    hidden_layers: Layers = (128, 64)
    second_encoder: EncoderName = "google-bert/bert-base-uncased"


class RARV2(Network):
    """rating = MLP([p_u ; q_i ; dense(RoBERTa(review)) ; dense(BERT(review))])

    After reference 39 of the LGFR paper. Both encoders are frozen. An unknown user or item has a
    zero vector; the review still counts.
    """

    settings_groups = (RARV2Settings, EncoderSettings, LoopSettings)

    @classmethod
    def features(cls, values: dict[str, Any]) -> list[Feature]:
        second = values | {"encoder": RARV2Settings.of(values).second_encoder}
        recipes = (Recipe.resolve(EncoderSettings.of(given)) for given in (values, second))
        return [Vectors(recipe, name=name) for recipe, name in zip(recipes, _VECTORS, strict=True)]

    def build(self) -> None:
        settings, sizes = self.settings, self.sizes
        self.ids = {party: layers.IdEmbedding(sizes[party], settings.factors) for party in sizes}
        self.standardize = {
            name: layers.Standardize(self.data.features[name].recipe.size) for name in _VECTORS
        }
        self.projections = {name: keras.layers.Dense(settings.projection_size) for name in _VECTORS}
        self.mlp, self.head = layers.mlp(settings.hidden_layers), layers.output(self.data.mean)

    def adapt(self, sample: Batch) -> None:
        for name, layer in self.standardize.items():
            layer.adapt(sample[name])

    def forward(self, inputs: Batch, training: bool) -> tf.Tensor:
        ids = [table(inputs[party]) for party, table in self.ids.items()]
        texts = [self.projections[name](self.standardize[name](inputs[name])) for name in _VECTORS]
        return self.head(self.mlp(tf.concat(ids + texts, axis=1)))[:, 0]
