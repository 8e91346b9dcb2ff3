from __future__ import annotations

from typing import Annotated

import numpy as np

from lgfr.features.base import Batch
from lgfr.models.base import SingleMachineModel, Weights
from lgfr.settings import Settings, about


class BiasSettings(Settings):
    regularization: Annotated[float, about("weight of the squared parameters", gt=0)] = 5.0


class Bias(SingleMachineModel):
    """rating = mean + b_u + b_i, by ridge regression solved to convergence.

    The yardstick for every other model. An unknown user or item has a zero bias.
    """

    settings_groups = (BiasSettings,)
    most_rows = 100_000_000

    def fit(self, train: Batch) -> Weights:
        from scipy.sparse import diags
        from scipy.sparse.linalg import LinearOperator, cg

        penalty = BiasSettings.of(self.values).regularization
        users, items = train["user"], train["item"] + self.data.users
        size = self.data.users + self.data.items

        def per_id(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(users, values, size) + np.bincount(items, values, size)

        normal = LinearOperator(
            (size, size), lambda b: per_id(b[users] + b[items]) + penalty * b, dtype=float
        )
        targets = per_id(train["rating"].astype(float) - self.data.mean)
        biases, _ = cg(normal, targets, rtol=1e-9, M=diags(1 / (per_id(None) + penalty)))
        return {"user": biases[: self.data.users], "item": biases[self.data.users :]}

    def predict(self, batch: Batch) -> np.ndarray:
        user, item = self.weights["user"][batch["user"]], self.weights["item"][batch["item"]]
        return self.data.mean + user + item
