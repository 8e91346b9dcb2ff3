from functools import partial

from lgfr.features.base import Batch
from lgfr.features.profiles import OTHER
from lgfr.models.backend import keras, layers, tf
from lgfr.models.base import Clue, Evidence
from lgfr.models.network import LoopSettings
from lgfr.models.settings import (
    AspectCount,
    AttentionSize,
    Dropout,
    ProfileWords,
    VectorSize,
    WordSize,
)
from lgfr.models.towers import PretrainedSettings, Tower, WordAttentionNetwork
from lgfr.settings import Settings

_WINDOW = 3


class ANRSettings(Settings):
    aspects: AspectCount = 5
    factors: VectorSize = 10
    attention_size: AttentionSize = 50
    profile_words: ProfileWords = 500
    word_size: WordSize = 300
    dropout: Dropout = 0.5


class ANR(WordAttentionNetwork):
    """rating = mean + b_u + b_i + sum over aspects a of beta_ua beta_ia (X_a . Y_a)

    Chin, Zhao, Joty and Cong, CIKM 2018. Attention over each side's words gives it a vector per
    aspect, and co-attention between the sides gives the aspects' importance, beta. An unknown id
    has a zero bias; supplied reviews count.
    """

    settings_groups = (ANRSettings, PretrainedSettings, LoopSettings)
    paper = WordAttentionNetwork.paper | {"learning_rate": 0.002}

    def build(self) -> None:
        super().build()
        settings, dense = self.settings, partial(keras.layers.Dense, use_bias=False)
        self.projection = dense(settings.aspects * settings.factors)
        self.queries = layers.Weight(_WINDOW, settings.aspects, settings.factors)
        self.affinity = dense(settings.factors)
        self.hidden = {party: dense(settings.attention_size) for party in OTHER}
        self.scorers = {party: dense(1) for party in OTHER}

    def tower(self, party: str, profile: Batch, training: bool) -> Tower:
        settings, (vectors, slots) = self.settings, self.words.distinct(profile["words"])
        length, slots = settings.profile_words, tf.reshape(slots[:-1], tf.shape(profile["words"]))
        projected = tf.reshape(self.projection(vectors), (-1, settings.aspects, settings.factors))
        # What each distinct word adds to the scores of the word after it, its own and that before.
        adds = tf.gather(tf.einsum("daf,waf->dwa", projected, self.queries.value), slots)
        adds = tf.unstack(tf.pad(adds, [[0, 0], [1, 1], [0, 0], [0, 0]]), axis=2)
        scores = tf.add_n([add[:, place : place + length] for place, add in enumerate(adds)])
        weights = layers.attention(scores, profile["real"][..., None])
        weights = tf.ensure_shape(weights, (None, length, settings.aspects))
        aspects = layers.pooled(weights, tf.gather(projected, slots))
        return {"aspects": self.dropout(aspects, training=training), "attention": weights}

    def importance(self, user: Tower, item: Tower) -> list[tf.Tensor]:
        x, y = user["aspects"], item["aspects"]
        related = tf.nn.relu(tf.matmul(self.affinity(x), y, transpose_b=True))
        x, y = self.hidden["user"](x), self.hidden["item"](y)
        informed = x + related @ y, y + tf.matmul(related, x, transpose_a=True)
        return [
            tf.nn.softmax(self.scorers[party](tf.nn.relu(side))[..., 0])
            for party, side in zip(OTHER, informed, strict=True)
        ]

    def aspect_terms(self, user: Tower, item: Tower) -> tf.Tensor:
        to_user, to_item = self.importance(user, item)
        return to_user * to_item * tf.reduce_sum(user["aspects"] * item["aspects"], axis=2)

    def match(self, user: Tower, item: Tower, training: bool) -> tf.Tensor:
        return tf.reduce_sum(self.aspect_terms(user, item), axis=1)

    def word_weights(self, user: Tower, item: Tower) -> list[tf.Tensor]:
        sides = zip((user, item), self.importance(user, item), strict=True)
        return [tf.linalg.matvec(tower["attention"], beta) for tower, beta in sides]

    def evidence(self, user: int, item: int) -> Evidence:
        terms = self.aspect_terms(*self.towers(user, item)).numpy()[0]
        aspects = [Clue(term, f"aspect {number}") for number, term in enumerate(terms, 1)]
        return {"What each aspect adds": aspects} | super().evidence(user, item)
