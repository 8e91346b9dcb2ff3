import numpy as np

from lgfr.features.base import Batch
from lgfr.models.base import SingleMachineModel, Weights
from lgfr.models.blocks.algebra import fit_biases
from lgfr.models.settings import Penalty
from lgfr.settings import Settings


class BiasSettings(Settings):
    regularization: Penalty = 5.0


class Bias(SingleMachineModel):
    """rating = mean + b_u + b_i, by ridge regression solved to convergence.

    The yardstick for every other model. An unknown user or item has a zero bias.
    """

    settings_groups = (BiasSettings,)
    most_rows = 100_000_000

    def fit(self, train: Batch) -> Weights:
        targets, penalty = (
            train["rating"].astype(float) - self.data.mean,
            self.settings.regularization,
        )
        user, item = fit_biases(train["user"], train["item"], targets, self.data.shape, penalty)
        return {"user": user, "item": item}

    def predict(self, batch: Batch) -> np.ndarray:
        user, item = self.weights["user"][batch["user"]], self.weights["item"][batch["item"]]
        return self.data.mean + user + item

    def ratings(self, users: np.ndarray) -> np.ndarray:
        user = self.data.mean + self.weights["user"][users, None]
        return user.astype(np.float32) + self.weights["item"].astype(np.float32)

    def score_parts(self, user: int, item: int) -> dict[str, float]:
        biases = {"user bias": self.weights["user"][user], "item bias": self.weights["item"][item]}
        return {"mean": self.data.mean} | biases
