"""A review's words and its encoder vector, each reduced to a few numbers that can be summed."""

import numpy as np
from scipy import sparse

from lgfr.errors import LgfrError
from lgfr.models.base import Weights
from lgfr.models.blocks.algebra import main_axes, ridge, scale_rows, sum_by, unit_rows
from lgfr.models.blocks.bags import rarity_of, tf_idf

_TONE_PENALTY = 1000.0


def fit_local(counts: sparse.csr_array, items: np.ndarray, size: int) -> Weights:
    """The words' weights, and the axes along which the items' words differ most."""
    rarity = rarity_of(counts)
    by_item = unit_rows(sum_by(items, tf_idf(counts, rarity), items.max() + 1))
    # The first axis is only the words that all items share.
    return {"word_rarity": rarity, "word_axes": main_axes(by_item, size, skip=1)[0]}


def local_vectors(counts: sparse.csr_array, weights: Weights) -> np.ndarray:
    return tf_idf(counts, weights["word_rarity"]) @ weights["word_axes"]


def fit_global(vectors: np.ndarray, marks: np.ndarray, size: int) -> Weights:
    """The encoder vectors' main axes, and the one along which the stars rise: the tone."""
    has_text = ~np.isnan(vectors[:, 0])
    if not has_text.any():
        raise LgfrError("No training review has any text. Use --model bias.")
    vectors = vectors[has_text].astype(np.float32)
    centre, spread = vectors.mean(axis=0), vectors.std(axis=0) + 1e-3
    vectors = (vectors - centre) / spread
    axes, values = main_axes(vectors, size)
    tone = ridge(vectors, marks[has_text], _TONE_PENALTY)
    axes = np.column_stack([tone, axes / np.sqrt(values + 1e-6)])
    return {"vector_centre": centre, "vector_axes": scale_rows(axes, 1 / spread)}


def tones_and_global_vectors(vectors: np.ndarray, weights: Weights) -> list[np.ndarray]:
    centred = np.nan_to_num(vectors - weights["vector_centre"], copy=False)
    return np.split(centred @ weights["vector_axes"], [1], axis=1)
