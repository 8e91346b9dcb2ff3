import numpy as np
import pytest

from lgfr.experiments.statistics import scores
from lgfr.intervals import bounds, calibrate


def test_intervals_widen_when_a_users_errors_go_together():
    errors, rows = np.random.default_rng(0).normal(size=400).repeat(9)[None], np.arange(3600)
    (apart,), (together,) = (scores([errors], users) for users in (rows, rows // 9))
    assert apart.rmse == together.rmse == pytest.approx(np.sqrt((errors**2).mean()))
    assert np.diff(together.rmse_interval) / np.diff(apart.rmse_interval) == pytest.approx(
        3, rel=0.15
    )
    assert np.diff(together.mae_interval) == pytest.approx(
        2 * 1.96 * np.abs(errors).std() / 20, rel=0.1
    )


def test_pairing_finds_a_small_steady_gap_and_no_gap_in_noise():
    first, other = np.random.default_rng(1).normal(size=(2, 1, 500))
    other *= np.linalg.norm(first) / np.linalg.norm(other)
    best, steady, noisy = scores([first, 1.01 * first, 1.01 * other], np.arange(500))
    assert steady.rmse < best.rmse_interval[1]
    assert steady.p_value(best) < 0.002 and noisy.p_value(best) > 0.5 and best.p_value(best) == 1


def test_seeds_that_disagree_widen_the_interval():
    (score,) = scores([np.array([[1.0], [2], [3]]).repeat(50, axis=1)], np.arange(50))
    assert score.rmse == 2 and np.diff(score.rmse_interval) > 1


def test_a_prediction_interval_holds_its_share_and_follows_the_noise():
    random = np.random.default_rng(0)
    predicted = random.uniform(20, 80, (2, 5000))
    rated = predicted + random.normal(size=(2, 5000)) * predicted / 20
    lower, upper = bounds(predicted[1], calibrate(predicted[0], rated[0], 0.9), (0, 100))
    held = (lower <= rated[1]) & (rated[1] <= upper)
    assert [held[part].mean() for part in (predicted[1] < 40, predicted[1] > 60)] == pytest.approx(
        [0.9, 0.9], abs=0.025
    )
