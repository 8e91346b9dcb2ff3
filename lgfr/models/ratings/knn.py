from typing import Annotated, ClassVar, Literal

import numpy as np

from lgfr.models.blocks import similarity
from lgfr.models.neighbours import NeighbourModel, VoteSettings
from lgfr.settings import Settings, about


class KNNSettings(VoteSettings):
    similarity: Annotated[
        Literal["pearson", "cosine", "jaccard"],
        about("how ratings are compared", ("pearson", "cosine", "jaccard")),
    ] = "pearson"


class UserKNN(NeighbourModel):
    """rating = mean_u + sum_v s(u, v) (r_vi - mean_v) / sum_v s(u, v)

    Resnick et al., "GroupLens", CSCW 1994. Pearson and cosine sum over the items that both rated;
    Pearson's means are over all of a user's ratings. An unknown id gets a mean.
    """

    settings_groups: ClassVar[tuple[type[Settings], ...]] = (KNNSettings,)

    def similarities(self, owners: np.ndarray, asked: np.ndarray) -> np.ndarray:
        chosen = self.settings.similarity
        kind = similarity.JACCARD if chosen == "jaccard" else similarity.COSINE
        values = self.deviations if chosen == "pearson" else self.weights["rating"]
        return self.where_they_meet(kind, owners, asked, values)


class ItemKNN(UserKNN):
    """rating = sum_j s(i, j) r_uj / sum_j s(i, j)

    Sarwar et al., WWW 2001. The similarities are user-kNN's, with users and items swapped. An
    unknown id gets a mean.
    """

    defaults = {"similarity": "cosine"}
    form = "item"
