from lgfr.features.base import Batch
from lgfr.features.profiles import OTHER
from lgfr.models.backend import keras, layers, text_layers, tf
from lgfr.models.network import LoopSettings
from lgfr.models.settings import Dropout, Filters, MachineRank, ProfileWords, VectorSize, WordSize
from lgfr.models.towers import PretrainedSettings, Tower, WordAttentionNetwork
from lgfr.settings import Settings

_WIDTH = 3


class CARLSettings(Settings):
    factors: VectorSize = 15
    profile_words: ProfileWords = 300
    word_size: WordSize = 300
    filters: Filters = 50
    machine_rank: MachineRank = 50
    dropout: Dropout = 0.2


class CARL(WordAttentionNetwork):
    """rating = b_u + b_i + g s1 + (1 - g) s2, where g = s1 / (s1 + s2)

    Wu et al., ACM TOIS, 2019. s1 is a factorisation machine over both sides' reviews, each read
    with attention from the other; s2 is one over the ids' vectors. An unknown id has a zero bias
    and vector; supplied reviews count.
    """

    settings_groups = (CARLSettings, PretrainedSettings, LoopSettings)
    defaults = WordAttentionNetwork.defaults | {"batch_size": 200, "weight_decay": 0.001}
    rows_at_once = pairs_at_once = 32

    def build(self) -> None:
        super().build()
        settings, filters = self.settings, self.settings.filters
        self.first = {
            p: text_layers.SequenceCNN(settings.word_size, _WIDTH, filters) for p in OTHER
        }
        self.affinity = keras.layers.Dense(filters, use_bias=False)
        self.second = {party: text_layers.StateCNN(filters) for party in OTHER}
        self.shared = keras.layers.Dense(settings.factors, "relu")
        self.ids = self.id_tables(settings.factors)
        shape = 3 * settings.factors, settings.machine_rank, self.data.mean
        self.machines = {name: layers.FactorizationMachine(*shape) for name in ("text", "ids")}

    def tower(self, party: str, profile: Batch, training: bool) -> Tower:
        distinct, length = self.words.distinct(profile["words"]), self.settings.profile_words
        states = self.first[party](*distinct, length=length)
        states *= tf.cast(profile["real"], tf.float32)[..., None]
        return {"states": states, "real": profile["real"], "vector": self.ids[party](profile["id"])}

    def word_weights(self, user: Tower, item: Tower) -> list[tf.Tensor]:
        related = tf.tanh(
            tf.matmul(self.affinity(user["states"]), item["states"], transpose_b=True)
        )
        return [
            layers.attention(tf.reduce_sum(related, axis) / _lengths(other), own["real"])
            for own, other, axis in ((user, item, 2), (item, user, 1))
        ]

    def texts(self, user: Tower, item: Tower) -> list[tf.Tensor]:
        texts = []
        sides = zip(OTHER, (user, item), self.word_weights(user, item), strict=True)
        for party, tower, weights in sides:
            # Weights of mean 1, not of sum 1: a long profile's states would all but vanish.
            read = self.second[party](tower["states"] * (weights * _lengths(tower))[..., None])
            evenly = tf.cast(tower["real"], tf.float32) / _lengths(tower)
            texts.append(self.shared(layers.pooled(evenly, read)))
        return texts

    def match(self, user: Tower, item: Tower, training: bool) -> tf.Tensor:
        sides = {"text": self.texts(user, item), "ids": (user["vector"], item["vector"])}
        scores = [
            self.machines[name](self.dropout(tf.concat([x * y, x, y], 1), training=training))
            for name, (x, y) in sides.items()
        ]
        return fused(*scores) - self.data.mean  # the machines' intercepts stand for the mean


def fused(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    total = first + second
    share = first / tf.where(tf.abs(total) < 1e-6, 1e-6, total)
    return share * first + (1 - share) * second


def _lengths(tower: Tower) -> tf.Tensor:
    return tf.maximum(tf.reduce_sum(tf.cast(tower["real"], tf.float32), 1, keepdims=True), 1)
