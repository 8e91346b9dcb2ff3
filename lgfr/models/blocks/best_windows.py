"""The search that max pooling needs, kept apart so that LGFR serves without Numba."""

import numpy as np

from lgfr.kernels import kernel


@kernel
def best_windows(products: np.ndarray, slots: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """For each text, place and filter: where in the flat `products` the best window's term is.

    `products` is (distinct word, place in the window, filter). The last slot is padding's.
    """
    _, width, filters = products.shape
    terms = np.empty((len(lengths), width, filters), np.int32)
    sums, best = np.empty(filters, np.float32), np.empty(filters, np.float32)
    winner, end = np.zeros(filters, np.int32), 0
    for text in range(len(lengths)):
        start, end = end, end + lengths[text]
        for first in range(start, max(end - width, start) + 1):
            sums[:] = 0
            for place in range(min(width, end - first)):
                row = products[slots[first + place], place]
                for f in range(filters):
                    sums[f] += row[f]
            for f in range(filters):
                better = (sums[f] > best[f]) | (first == start)
                best[f] = sums[f] if better else best[f]
                winner[f] = first if better else winner[f]
        for place in range(width):
            for f in range(filters):
                slot = slots[winner[f] + place if winner[f] + place < end else -1]
                terms[text, place, f] = (slot * width + place) * filters + f
    return terms
