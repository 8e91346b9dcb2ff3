from lgfr.features.base import Batch
from lgfr.features.profiles import OTHER
from lgfr.models.base import Weights
from lgfr.models.blocks.als import both_ways, multiplicative_step, pulls
from lgfr.models.factors import NonNegativeModel, fit_means
from lgfr.models.settings import Penalty, Sweeps, VectorSize
from lgfr.settings import Settings


class NMFSettings(Settings):
    factors: VectorSize = 15
    regularization: Penalty = 0.06
    sweeps: Sweeps = 50


class NMF(NonNegativeModel):
    """rating = p_u . q_i with p, q >= 0, by multiplicative steps on the observed ratings.

    Lee and Seung, NIPS 2001. An unknown id gets a mean.
    """

    settings_groups = (NMFSettings,)

    def fit(self, train: Batch) -> Weights:
        weights, targets = self.start(self.settings.factors), self.targets(train)
        sides = both_ways(train["user"], train["item"], self.data.shape)
        for _ in range(self.settings.sweeps):
            for party, rows in zip(OTHER, sides, strict=True):
                own = weights[party]
                up, down = pulls(rows, targets, own, weights[OTHER[party]])
                down += self.settings.regularization * rows.counts[:, None].astype("f4") * own
                weights[party] = multiplicative_step(own, up, down)
        return weights | fit_means(train, self.data.shape)
