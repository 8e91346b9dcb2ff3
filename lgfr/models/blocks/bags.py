"""Reviews as rows of word counts."""

import numpy as np
from scipy import sparse

from lgfr.features.index import UNKNOWN
from lgfr.models.blocks.algebra import unit_rows


def word_counts(words: tuple[np.ndarray, np.ndarray], vocabulary: int) -> sparse.csr_array:
    """Unknown words are left out."""
    numbers, lengths = words
    ends = np.append(0, lengths).cumsum(dtype=np.int64 if len(numbers) >> 31 else np.int32)
    known = (numbers != UNKNOWN).astype(np.float32)
    counts = sparse.csr_array((known, numbers.copy(), ends), (len(lengths), vocabulary))
    counts.sum_duplicates()
    counts.eliminate_zeros()
    return counts


def rarity_of(counts: sparse.csr_array) -> np.ndarray:
    """Inverse document frequencies; 0 for a word that no two reviews share."""
    reviews_with = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.log((counts.shape[0] + 1) / (reviews_with + 1), dtype=np.float32) * (reviews_with > 1)


def tf_idf(counts: sparse.csr_array, rarity: np.ndarray) -> sparse.csr_array:
    weighted = np.log1p(counts.data) * rarity[counts.indices]
    return unit_rows(sparse.csr_array((weighted, counts.indices, counts.indptr), counts.shape))
