from typing import Annotated, ClassVar

from lgfr.features.base import Batch
from lgfr.models.backend import layers, tf
from lgfr.models.network import LoopSettings, Network
from lgfr.models.settings import Layers, VectorSize
from lgfr.settings import Settings, about


class NeuMFSettings(Settings):
    factors: VectorSize = 8
    embedding_size: Annotated[int, about("size of an id's vector for the MLP", ge=1)] = 32
    hidden_layers: Layers = (32, 16, 8)


class NeuMF(Network):
    """rating = h . [p_u * q_i ; MLP([p'_u ; q'_i])] + b

    He et al., "Neural Collaborative Filtering", WWW 2017, with a linear output and squared error
    in place of clicks. An unknown user or item has zero vectors.
    """

    settings_groups: ClassVar[tuple[type[Settings], ...]] = (NeuMFSettings, LoopSettings)

    def build(self) -> None:
        settings, sizes = self.settings, self.sizes
        # One table for both of an id's vectors: Adam takes many operations for each table.
        self.widths = settings.factors, settings.embedding_size
        self.ids = {party: layers.IdEmbedding(sizes[party], sum(self.widths)) for party in sizes}
        self.mlp = layers.mlp(settings.hidden_layers)
        self.head = layers.output(self.data.mean)

    def context(self, inputs: Batch) -> list[tf.Tensor]:
        """What the MLP reads besides the ids."""
        return []

    def forward(self, inputs: Batch, training: bool) -> tf.Tensor:
        (user_factors, user), (item_factors, item) = (
            tf.split(table(inputs[party]), self.widths, axis=1) for party, table in self.ids.items()
        )
        hidden = self.mlp(tf.concat([user, item, *self.context(inputs)], axis=1))
        return self.head(tf.concat([user_factors * item_factors, hidden], axis=1))[:, 0]
