from lgfr.features.base import Batch
from lgfr.features.profiles import OTHER
from lgfr.models.backend import keras, layers, text_layers, tf
from lgfr.models.network import LoopSettings
from lgfr.models.settings import (
    Dropout,
    Filters,
    FilterWidths,
    MachineRank,
    ProfileWords,
    VectorSize,
    WordSize,
)
from lgfr.models.towers import PretrainedSettings, ProfileNetwork, Tower
from lgfr.settings import Settings


class DocumentSettings(Settings):
    factors: VectorSize = 32
    profile_words: ProfileWords = 500
    word_size: WordSize = 300
    filter_widths: FilterWidths = (3,)
    filters: Filters = 100
    dropout: Dropout = 0.5


class DeepCoNNSettings(DocumentSettings):
    machine_rank: MachineRank = 8


class DocumentNetwork(ProfileNetwork):
    """Each side's vector is dense(CNN(its reviews as one document))."""

    def build(self) -> None:
        super().build()
        shape = self.settings.word_size, self.settings.filter_widths, self.settings.filters
        self.cnns = {party: text_layers.MaxCNN(*shape) for party in OTHER}
        self.projections = {party: keras.layers.Dense(self.settings.factors) for party in OTHER}

    def tower(self, party: str, profile: Batch, training: bool) -> Tower:
        text = self.cnns[party](*self.words.distinct(profile["words"]), profile["lengths"])
        return {"vector": self.projections[party](self.dropout(text, training=training))}


class DeepCoNN(DocumentNetwork):
    """rating = FM([dense(CNN(user's reviews)) ; dense(CNN(item's reviews))])

    Zheng, Noroozi and Yu, WSDM 2017. It has no parameter per id, so an unknown one is rated by
    any reviews that are supplied.
    """

    settings_groups = (DeepCoNNSettings, PretrainedSettings, LoopSettings)
    paper = ProfileNetwork.paper | {"learning_rate": 0.002}
    has_biases = False

    def build(self) -> None:
        super().build()
        size, rank = 2 * self.settings.factors, self.settings.machine_rank
        self.machine = layers.FactorizationMachine(size, rank, self.data.mean)

    def match(self, user: Tower, item: Tower, training: bool) -> tf.Tensor:
        return self.machine(tf.concat([user["vector"], item["vector"]], axis=1))
