from typing import Annotated, Any, Literal, get_args

from lgfr.features.base import Batch, Feature
from lgfr.features.recipe import EncoderSettings, Recipe
from lgfr.features.vectors import Vectors
from lgfr.features.vocabulary import Words, WordSettings
from lgfr.intervals import IntervalSettings
from lgfr.models.backend import keras, layers, text_layers, tf
from lgfr.models.network import LoopSettings, Network
from lgfr.models.settings import Filters, FilterWidths, VectorSize
from lgfr.settings import Settings, Sizes, about

Fusion = Literal["concat", "sum", "product", "average", "attention", "gated"]
FUSIONS = get_args(Fusion)


class LGFRSettings(Settings):
    embedding_size: VectorSize = 32
    mlp_layers: Annotated[int, about("depth of the interaction MLP", (1, 2, 3, 4, 5), ge=1)] = 5
    mlp_width: Annotated[int, about("width of the interaction MLP", ge=1)] = 64
    filter_widths: FilterWidths = (3, 4, 5)
    filters: Filters = 100
    text_features: Annotated[
        Literal["both", "local", "global"], about("the CNN's, the encoder's, or both")
    ] = "both"
    fusion: Annotated[Fusion, about("how the local and global features are joined")] = "concat"
    head_layers: Annotated[Sizes, about("widths of any hidden layers before the rating")] = ()
    head: Annotated[
        Literal["linear", "ordinal"], about("a plain sum, or one that levels off at each star")
    ] = "linear"
    biases: Annotated[bool, about("add a bias for the user and one for the item")] = False
    dropout: Annotated[float, about("share of text features hidden in training", ge=0, lt=1)] = 0.0


class LGFR(Network):
    """rating = w . [MLP([p_u ; q_i]) ; CNN(review's words) ; dense(RoBERTa(review))] + b

    Kim et al., "Enhancing Review-Based Recommendations Through Local and Global Feature Fusion",
    Electronics, 2025. An unknown user or item has a zero vector; the review still counts.
    """

    settings_groups = (LGFRSettings, EncoderSettings, WordSettings, LoopSettings, IntervalSettings)
    paper = {"word_vectors": "glove", "strip_stop_words": True}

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
        settings, features = self.settings, self.data.features
        text_size = settings.filters * len(settings.filter_widths)
        self.users = layers.IdEmbedding(self.data.users, settings.embedding_size)
        self.items = layers.IdEmbedding(self.data.items, settings.embedding_size)
        self.interaction = layers.mlp([settings.mlp_width] * settings.mlp_layers)
        if "words" in features:
            vectors = features["words"].vectors()
            self.cnn = text_layers.TextCNN(vectors, settings.filter_widths, settings.filters)
        if "vector" in features:
            self.standardize = layers.Standardize(features["vector"].recipe.size)
            self.projection = keras.layers.Dense(text_size)
        self.fusion = layers.Fusion(settings.fusion, text_size)
        self.hidden = layers.mlp(settings.head_layers)
        self.head = layers.output(self.data.mean if settings.head == "linear" else 0)
        if settings.head == "ordinal":
            self.stars = layers.Ordinal(self.data.scale, self.data.mean)
        if settings.biases:
            self.biases = {n: layers.IdEmbedding(size, 1, 0) for n, size in self.sizes.items()}
        if settings.dropout:
            self.dropout = keras.layers.Dropout(settings.dropout)

    def adapt(self, sample: Batch) -> None:
        if "vector" in sample:
            self.standardize.adapt(sample["vector"])

    def forward(self, inputs: Batch, training: bool) -> tf.Tensor:
        return self.rating(self.branches(inputs, training))

    def branches(self, batch: Batch, training: bool = False) -> dict[str, tf.Tensor]:
        ids = tf.concat([self.users(batch["user"]), self.items(batch["item"])], axis=1)
        branches = {"interaction": self.interaction(ids)}
        if self.settings.biases:
            branches["biases"] = tf.add_n([table(batch[n]) for n, table in self.biases.items()])
        if "words" in batch:
            branches["local"] = self._thinned(self.cnn(*batch["words"]), training)
        if "vector" in batch:
            branches["global"] = self.global_features(batch["vector"], training)
        return branches

    def global_features(self, vectors: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.projection(self._thinned(self.standardize(vectors), training))

    def rating(self, branches: dict[str, tf.Tensor]) -> tf.Tensor:
        text = [branches[name] for name in ("local", "global") if name in branches]
        fused = self.fusion(*text) if len(text) == 2 else text[0]
        score = self.head(self.hidden(tf.concat([branches["interaction"], fused], axis=1)))
        score += branches.get("biases", 0)
        return self.stars(score) if self.settings.head == "ordinal" else score[:, 0]

    def _thinned(self, features: tf.Tensor, training: bool) -> tf.Tensor:
        return self.dropout(features, training=training) if self.settings.dropout else features


class LGFRPlus(LGFR):
    """LGFR with the settings that did best on validation rows, and a 90% interval."""

    defaults = {
        "encoder_layers": (0,),
        "pooling": "both",
        "embedding_size": 8,
        "mlp_layers": 1,
        "mlp_width": 8,
        "head_layers": (128,),
        "head": "ordinal",
        "dropout": 0.5,
        "weight_decay": 0.001,
        "id_decay": 0.1,
        "averaging": 100,
        "patience": 4,
        "interval": 0.9,
    }
    paper = {}
