from functools import cached_property

import numpy as np
from scipy import sparse

from lgfr.features.base import Batch
from lgfr.features.opinions import OpinionSettings
from lgfr.features.profiles import OTHER
from lgfr.models.base import Evidence, Weights
from lgfr.models.blocks.algebra import means_by, unit_rows
from lgfr.models.blocks.als import ridge_step
from lgfr.models.blocks.aspects import opinion_rows
from lgfr.models.blocks.sgd import dots
from lgfr.models.neighbours import NeighbourModel, VoteSettings
from lgfr.models.reading import ReadsOpinions
from lgfr.models.settings import Penalty
from lgfr.ragged import Grouped, ranges


class UPCFSettings(VoteSettings):
    regularization: Penalty = 1.0


class UPCF(ReadsOpinions, NeighbourModel):
    """User-kNN in which s(u, v) = (cos(need_u, need_v) + cos(importance_u, importance_v)) / 2.

    After Ma, Chen and Wei, Electronic Commerce Research, 2017. Need is how much harsher than other
    reviewers a user is on each aspect; importance is how their opinions on it move their stars. An
    unknown id gets a mean.
    """

    settings_groups = (UPCFSettings, OpinionSettings)
    most_rows = 2_000_000

    def fit(self, train: Batch) -> Weights:
        weights, opinions = super().fit(train), opinion_rows(train, self.mentions)
        users, reviews = train["user"], np.arange(len(train["user"]))
        deviations = train["rating"] - weights["user_mean"][users]
        own = Grouped.of(users, reviews, self.data.users)
        importance = ridge_step(own, deviations, opinions.toarray(), self.settings.regularization)
        return weights | {"need": self._needs(train, opinions), "importance": importance}

    def similarities(self, owners: np.ndarray, asked: np.ndarray) -> np.ndarray:
        counts = self.by_other.counts[asked]
        voters = self.by_other.others[ranges(self.by_other.bounds[asked], counts)]
        return dots(self._vectors, self._vectors, owners.repeat(counts), voters) / 2

    def evidence(self, user: int, item: int) -> Evidence:
        importance = self.term_clues(self.weights["importance"][user])
        return super().evidence(user, item) | {"The aspects' importance to the user": importance}

    @cached_property
    def _vectors(self) -> np.ndarray:
        return np.hstack([unit_rows(self.weights[name]) for name in ("need", "importance")])

    def _needs(self, train: Batch, opinions: sparse.csr_array) -> np.ndarray:
        terms, review = opinions.shape[1], opinions.tocoo().row
        cells = {p: train[p][review].astype(np.int64) * terms + opinions.indices for p in OTHER}
        _, cell, reviewers = np.unique(cells["item"], return_inverse=True, return_counts=True)
        others, own = reviewers[cell] - 1, opinions.data
        theirs = (np.bincount(cell, own)[cell] - own) / np.maximum(others, 1)
        needs = means_by(cells["user"], (theirs - own) * (others > 0), self.data.users * terms)
        return needs.reshape(-1, terms).astype(np.float32)
