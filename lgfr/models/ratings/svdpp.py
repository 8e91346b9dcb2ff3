import numpy as np
from scipy import sparse

from lgfr.features.base import Batch
from lgfr.models.base import Weights
from lgfr.models.blocks.algebra import unit_rows
from lgfr.models.blocks.sgd import Descent, DescentSettings
from lgfr.models.factors import FactorModel


class SVDpp(FactorModel):
    """rating = mean + b_u + b_i + q_i . (p_u + |I_u|^-0.5 sum of y_j over the user's items I_u)

    Koren, KDD 2008. An unknown id has a zero bias and vector.
    """

    settings_groups = (DescentSettings,)
    defaults = {"learning_rate": 0.007, "sweeps": 20}
    paper = {"regularization": 0.02}

    def fit(self, train: Batch) -> Weights:
        weights, targets = self.start(self.settings.factors), self.targets(train)
        weights["implicit"] = np.zeros_like(weights["item"])
        descent = Descent(train, weights, self.settings, self.data.seed)
        for _ in range(self.settings.sweeps):
            descent.epoch(targets)
        return self.with_histories(weights, train)

    def with_histories(self, weights: Weights, rated: Batch) -> Weights:
        """Add to each user's vector what their items imply."""
        cells = rated["user"], rated["item"]
        items = sparse.csr_array((np.ones(len(cells[0]), np.float32), cells), self.data.shape)
        return weights | {"user": weights["user"] + unit_rows(items) @ weights["implicit"]}
