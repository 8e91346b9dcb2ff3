from typing import ClassVar

import numpy as np

from lgfr.features.base import Batch
from lgfr.models.base import Weights
from lgfr.models.blocks.als import alternate, both_ways
from lgfr.models.factors import FactorModel
from lgfr.models.settings import Centre, Penalty, Sweeps, VectorSize
from lgfr.settings import Settings


class PMFSettings(Settings):
    factors: VectorSize = 10
    regularization: Penalty = 5.0
    sweeps: Sweeps = 20
    center: Centre = True


class PMF(FactorModel):
    """rating = mean + p_u . q_i, with Gaussian priors, by alternating least squares.

    Salakhutdinov and Mnih, NIPS 2007. An unknown user or item has a zero vector.
    """

    settings_groups: ClassVar[tuple[type[Settings], ...]] = (PMFSettings,)
    paper = {"center": False}

    def fit(self, train: Batch) -> Weights:
        return self.factorize(train, self.targets(train))

    def factorize(
        self, train: Batch, targets: np.ndarray, trust: np.ndarray | None = None
    ) -> Weights:
        settings, weights = self.settings, self.start(self.settings.factors)
        sides = both_ways(train["user"], train["item"], self.data.shape)
        penalties = settings.regularization, settings.regularization
        return weights | alternate(
            sides, targets, weights["item"], settings.sweeps, penalties, weights=trust
        )
