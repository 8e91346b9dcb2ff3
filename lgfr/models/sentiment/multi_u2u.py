from typing import Annotated, Literal

import numpy as np

from lgfr.features.base import Batch
from lgfr.features.opinions import OpinionSettings
from lgfr.models.base import Weights
from lgfr.models.blocks import similarity
from lgfr.models.blocks.aspects import opinion_rows
from lgfr.models.neighbours import NeighbourModel, VoteSettings
from lgfr.models.reading import ReadsOpinions
from lgfr.settings import about


class MultiU2USettings(VoteSettings):
    form: Annotated[Literal["user", "item"], about("who votes", ("user", "item"))] = "user"


class MultiU2U(ReadsOpinions, NeighbourModel):
    """User-kNN in which s(u, v) = 1 / (1 + the mean distance of their opinions on the same items).

    After Musto, de Gemmis, Semeraro and Lops, RecSys 2017. Two reviews' distance is the root mean
    square of their differences on the aspects that both mention. An unknown id gets a mean.
    """

    settings_groups = (MultiU2USettings, OpinionSettings)

    @property
    def form(self) -> str:
        return self.settings.form

    def fit(self, train: Batch) -> Weights:
        return super().fit(train | {"rows": opinion_rows(train, self.mentions)})

    def similarities(self, owners: np.ndarray, asked: np.ndarray) -> np.ndarray:
        return self.where_they_meet(similarity.OPINIONS, owners, asked)
