"""Prediction intervals, calibrated on validation rows by split conformal prediction."""

from typing import Annotated

import numpy as np

from lgfr.settings import Settings, about

Widths = list[tuple[float, float]]  # (a prediction, half the interval's width there)
_MOST_BINS, _FEWEST_ROWS_PER_BIN = 20, 150


class IntervalSettings(Settings):
    interval: Annotated[
        float, about("share of ratings that `lower` and `upper` hold; 0 gives none", ge=0, lt=1)
    ] = 0.0


def calibrate(predicted: np.ndarray, rated: np.ndarray, level: float) -> Widths:
    """Widths follow the usual error at each prediction, scaled until they hold `level` of rows."""
    errors = np.abs(rated - predicted)
    count = np.clip(len(errors) // _FEWEST_ROWS_PER_BIN, 1, _MOST_BINS)
    bins = np.array_split(np.argsort(predicted, kind="stable"), count)
    centres = [float(predicted[rows].mean()) for rows in bins]
    usual = np.maximum([errors[rows].mean() for rows in bins], errors.mean() / 10 + 1e-9)
    ratios = errors / np.interp(predicted, centres, usual)
    factor = np.quantile(ratios, min(1, level * (1 + 1 / len(errors))), method="higher")
    return list(zip(centres, (factor * usual).tolist(), strict=True))


def bounds(
    predicted: np.ndarray, widths: Widths, scale: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    half = np.interp(predicted, *np.transpose(widths))
    return np.clip(predicted - half, *scale), np.clip(predicted + half, *scale)
