from lgfr.features.base import Batch
from lgfr.models.backend import keras, layers, tf
from lgfr.models.base import Clue, Evidence
from lgfr.models.network import LoopSettings
from lgfr.models.settings import AttentionSize, Layers
from lgfr.models.towers import PretrainedSettings, Tower
from lgfr.models.words.deepconn import DocumentNetwork, DocumentSettings


class AENARSettings(DocumentSettings):
    hidden_layers: Layers = (32,)
    attention_size: AttentionSize = 32


class AENAR(DocumentNetwork):
    """rating = mean + b_u + b_i + MLP(k w * x * y), where w = softmax(MLP([x ; y]))

    After Zhang, Sun, Cheng and Dong, Expert Systems with Applications, 2022. x and y add an id's
    vector to that of its reviews, and each of their k coordinates is an aspect. An unknown id has
    a zero bias and vector; supplied reviews count.
    """

    settings_groups = (AENARSettings, PretrainedSettings, LoopSettings)

    def build(self) -> None:
        super().build()
        settings, dense = self.settings, keras.layers.Dense
        self.ids = self.id_tables(settings.factors)
        self.attention = keras.Sequential(
            [dense(settings.attention_size, "relu"), dense(settings.factors, "softmax")]
        )
        self.mlp, self.head = layers.mlp(settings.hidden_layers), layers.output(0)

    def tower(self, party: str, profile: Batch, training: bool) -> Tower:
        text = super().tower(party, profile, training)["vector"]
        return {"vector": text + self.ids[party](profile["id"])}

    def aspect_weights(self, user: Tower, item: Tower) -> tf.Tensor:
        return self.attention(tf.concat([user["vector"], item["vector"]], axis=1))

    def match(self, user: Tower, item: Tower, training: bool) -> tf.Tensor:
        weights = self.settings.factors * self.aspect_weights(user, item)
        return self.head(self.mlp(weights * user["vector"] * item["vector"]))[:, 0]

    def evidence(self, user: int, item: int) -> Evidence:
        weights = self.aspect_weights(*self.towers(user, item)).numpy()[0]
        return {"Aspects, by attention": [Clue(w, f"aspect {n}") for n, w in enumerate(weights, 1)]}
