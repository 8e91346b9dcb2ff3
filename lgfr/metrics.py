"""Rating errors, pooled over all rows however they were batched."""

import math

import numpy as np


def error_sums(predicted: np.ndarray, rated: np.ndarray, scale: tuple[float, float]) -> np.ndarray:
    """(squared error, absolute error, rows), which add up across batches and workers."""
    errors = np.clip(predicted, *scale).astype(np.float64) - rated
    return np.array([errors @ errors, np.abs(errors).sum(), len(errors)])


def pooled(squared: float, absolute: float, rows: float) -> dict[str, float]:
    return {"rmse": math.sqrt(squared / rows), "mae": float(absolute / rows), "rows": int(rows)}


def relevant_rating(scale: tuple[float, float]) -> float:
    """The lowest rating of an item that was worth recommending: 4 of 5, or 8 of 10."""
    return scale[1] * 4 / 5
