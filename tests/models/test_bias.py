from types import SimpleNamespace

import numpy as np

from lgfr.models.ratings.bias import Bias


def test_equals_ridge_regression_on_one_hot_ids():
    random = np.random.default_rng(0)
    rows = {"user": random.integers(1, 9, 80), "item": random.integers(1, 6, 80)}
    ratings = random.integers(1, 6, 80).astype("float32")
    mean = float(ratings.mean())
    model = Bias({}, SimpleNamespace(shape=(9, 6), mean=mean))
    model.set_weights(model.fit(rows | {"rating": ratings}))

    one_hot = np.hstack([np.eye(9)[rows["user"]], np.eye(6)[rows["item"]]])
    ridge = np.linalg.solve(one_hot.T @ one_hot + 5 * np.eye(15), one_hot.T @ (ratings - mean))
    np.testing.assert_allclose(model.predict(rows), mean + one_hot @ ridge, atol=1e-6)
    assert model.predict({"user": [0], "item": [0]}) == [mean]
