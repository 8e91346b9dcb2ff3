from __future__ import annotations

from typing import Annotated, Any, Literal

from lgfr.features.base import Batch, Feature
from lgfr.features.recipe import EncoderSettings, Recipe
from lgfr.features.vectors import Vectors
from lgfr.features.vocabulary import Words, WordSettings
from lgfr.models.backend import keras, layers, tf
from lgfr.models.network import LoopSettings, Network
from lgfr.settings import Settings, Sizes, about

_VECTOR_SPREAD = 0.1


class LGFRSettings(Settings):
    embedding_size: Annotated[int, about("size of a user's or item's vector", ge=1)] = 32
    mlp_layers: Annotated[int, about("depth of the interaction MLP", ge=1)] = 5
    mlp_width: Annotated[int, about("width of the interaction MLP", ge=1)] = 64
    filter_widths: Annotated[Sizes, about("words per CNN window", min_length=1)] = (3, 4, 5)
    filters: Annotated[int, about("CNN filters per width", ge=1)] = 100
    text_features: Annotated[
        Literal["both", "local", "global"], about("the CNN's, the encoder's, or both")
    ] = "both"
    fusion: Annotated[
        Literal["concat", "sum", "product", "average", "attention", "gated"],
        about("how the local and global features are joined"),
    ] = "concat"
    head_layers: Annotated[Sizes, about("widths of any hidden layers before the rating")] = ()


class LGFR(Network):
    """rating = w . [MLP([p_u ; q_i]) ; CNN(review's words) ; dense(RoBERTa(review))] + b

    Kim et al., "Enhancing Review-Based Recommendations Through Local and Global Feature Fusion",
    Electronics, 2025. An unknown user or item has a zero vector; the review still counts.
    """

    settings_groups = (LGFRSettings, EncoderSettings, WordSettings, LoopSettings)

    @classmethod
    def features(cls, values: dict[str, Any]) -> list[Feature]:
        used, words = LGFRSettings.of(values).text_features, WordSettings.of(values)
        features: list[Feature] = []
        recipe = None
        if used != "local" or words.word_vectors == "encoder":
            recipe = Recipe.resolve(EncoderSettings.of(values))
        if recipe and used != "local":
            features.append(Vectors(recipe, name="vector"))
        if used != "global":
            features.append(Words.of(words, recipe))
        return features

    def build(self) -> None:
        settings, features = LGFRSettings.of(self.values), self.data.features
        text_size = settings.filters * len(settings.filter_widths)
        self.users = layers.IdEmbedding(self.data.users, settings.embedding_size)
        self.items = layers.IdEmbedding(self.data.items, settings.embedding_size)
        self.interaction = layers.mlp([settings.mlp_width] * settings.mlp_layers)
        if "words" in features:
            vectors = features["words"].vectors()
            self.cnn = layers.TextCNN(vectors, settings.filter_widths, settings.filters)
        if "vector" in features:
            self.standardize = layers.Standardize(features["vector"].recipe.size, _VECTOR_SPREAD)
            self.projection = keras.layers.Dense(text_size)
        self.fusion = layers.Fusion(settings.fusion, text_size)
        self.hidden = layers.mlp(settings.head_layers)
        self.head = keras.layers.Dense(
            1, bias_initializer=keras.initializers.Constant(self.data.mean)
        )

    def adapt(self, sample: Batch) -> None:
        if "vector" in sample:
            self.standardize.adapt(sample["vector"])

    def forward(self, batch: Batch, training: bool) -> tf.Tensor:
        return self.rating(self.branches(batch))

    def branches(self, batch: Batch) -> dict[str, tf.Tensor]:
        ids = tf.concat([self.users(batch["user"]), self.items(batch["item"])], axis=1)
        branches = {"interaction": self.interaction(ids)}
        if "words" in batch:
            branches["local"] = self.cnn(*batch["words"])
        if "vector" in batch:
            branches["global"] = self.global_features(batch["vector"])
        return branches

    def global_features(self, vectors: tf.Tensor) -> tf.Tensor:
        return self.projection(self.standardize(vectors))

    def rating(self, branches: dict[str, tf.Tensor]) -> tf.Tensor:
        text = [branches[name] for name in ("local", "global") if name in branches]
        fused = self.fusion(*text) if len(text) == 2 else text[0]
        return self.head(self.hidden(tf.concat([branches["interaction"], fused], axis=1)))[:, 0]
