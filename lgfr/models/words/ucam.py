from typing import Annotated, Any

from scipy import sparse
from scipy.special import expit

from lgfr.features.base import Batch, Feature
from lgfr.features.vocabulary import VocabularySettings, Words
from lgfr.models.backend import keras, layers, tf
from lgfr.models.blocks.bags import rarity_of, tf_idf, word_counts
from lgfr.models.network import LoopSettings, learner, shuffled_batches
from lgfr.models.ratings.neumf import NeuMF, NeuMFSettings
from lgfr.settings import about

_AUTOENCODER_RATE, _AUTOENCODER_BATCH = 0.01, 128


class UCAMSettings(NeuMFSettings):
    code_size: Annotated[int, about("size of the autoencoder's code", ge=1)] = 32
    code_epochs: Annotated[int, about("epochs of the autoencoder", ge=1)] = 10


class UCAM(NeuMF):
    """rating = h . [p_u * q_i ; MLP([p'_u ; q'_i ; c])] + b

    After Unger, Tuzhilin and Livne, ACM TMIS, 2020, with the review as the context: c is the code
    of an autoencoder over its TF-IDF, trained first on a sample and then frozen. An unknown user
    or item has zero vectors; the review still counts.
    """

    settings_groups = (UCAMSettings, VocabularySettings, LoopSettings)
    defaults = {"vocabulary_size": 5000}

    @classmethod
    def features(cls, values: dict[str, Any]) -> list[Feature]:
        return [Words.without_vectors(VocabularySettings.of(values))]

    def build(self) -> None:
        super().build()
        self.vocabulary = len(self.data.features["words"].index)
        self.rarity = layers.Weight(self.vocabulary, start="ones")
        self.encoder = keras.layers.Dense(self.settings.code_size, "sigmoid")
        self.encoder.build((None, self.vocabulary))
        self.standardize = layers.Standardize(self.settings.code_size, 0.3)
        self.rarity.trainable = self.encoder.trainable = False

    def adapt(self, sample: Batch) -> None:
        self.rarity.value.assign(rarity_of(word_counts(sample["words"], self.vocabulary)))
        rows, decoder = self._tf_idf(sample), keras.layers.Dense(self.vocabulary)
        decoder.build((None, self.settings.code_size))

        def loss(inputs: Batch) -> tf.Tensor:
            rebuilt = decoder(self.encoder(inputs["tf_idf"]) - 0.5)  # centred, it learns sooner
            return tf.reduce_mean(tf.reduce_sum(tf.square(rebuilt - inputs["tf_idf"]), axis=1))

        variables = [v.value for v in (*self.encoder.variables, *decoder.variables)]
        step, count = learner(loss, variables, _AUTOENCODER_RATE), rows.shape[0]
        epochs = self.settings.code_epochs
        for batch in shuffled_batches(count, _AUTOENCODER_BATCH, epochs, self.data.seed):
            step({"tf_idf": rows[batch].toarray()})
        kernel, bias = (variable.numpy() for variable in variables[:2])
        self.standardize.adapt(expit(rows @ kernel + bias))

    def inputs(self, batch: Batch) -> Batch:
        return {
            "user": batch["user"],
            "item": batch["item"],
            "tf_idf": self._tf_idf(batch).toarray(),
        }

    def context(self, inputs: Batch) -> list[tf.Tensor]:
        return [self.standardize(self.encoder(inputs["tf_idf"]))]

    def _tf_idf(self, batch: Batch) -> sparse.csr_array:
        return tf_idf(word_counts(batch["words"], self.vocabulary), self.rarity.value.numpy())
