from lgfr.features.base import Batch
from lgfr.models.base import Weights
from lgfr.models.blocks.sgd import Descent, DescentSettings
from lgfr.models.factors import FactorModel


class BMF(FactorModel):
    """rating = mean + b_u + b_i + p_u . q_i, by stochastic gradient descent.

    Koren, Bell and Volinsky, IEEE Computer, 2009. An unknown id has a zero bias and vector.
    """

    settings_groups = (DescentSettings,)
    paper = {"factors": 100, "regularization": 0.02, "sweeps": 20}

    def fit(self, train: Batch) -> Weights:
        weights, targets = self.start(self.settings.factors), self.targets(train)
        descent = Descent(train, weights, self.settings, self.data.seed)
        for _ in range(self.settings.sweeps):
            descent.epoch(targets)
        return weights
