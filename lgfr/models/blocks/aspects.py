"""Mentions of aspects, summed by review, by user or by item."""

import numpy as np
import pandas as pd
from scipy import sparse

from lgfr.features.base import Batch


def mention_sums(
    owners: np.ndarray, aspects: np.ndarray, polarities: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """(owner, aspect, mentions, sum of polarities) for each owner and each of `count` aspects."""
    cells, cell = np.unique(owners.astype(np.int64) * count + aspects, return_inverse=True)
    return *np.divmod(cells, count), np.bincount(cell), np.bincount(cell, polarities)


def opinion_rows(train: Batch, mentions: Batch) -> sparse.csr_array:
    """Each training review's mean polarity on the aspects that it mentions; a 0 is stored too."""
    reviews, mentioning = (
        pd.Index(rows["user"].astype(np.int64) << 32 | rows["item"]) for rows in (train, mentions)
    )
    shape = len(reviews), len(mentions["terms"])
    review, aspect, times, total = mention_sums(
        reviews.get_indexer(mentioning), mentions["aspect"], mentions["polarity"], shape[1]
    )
    bounds = np.searchsorted(review, np.arange(shape[0] + 1))
    return sparse.csr_array(((total / times).astype(np.float32), aspect, bounds), shape)
