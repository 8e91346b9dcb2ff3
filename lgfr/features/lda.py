"""Topics of bags of words: the step that all topic models share, and plain LDA."""

import numpy as np
from scipy import sparse
from scipy.special import digamma

from lgfr.kernels import by_rows, kernel

MIXTURE_PRIOR, WORD_PRIOR = 0.1, 0.01
_FITTING_ROUNDS, _INFERRING_ROUNDS = 120, 30


class Bags:
    """Word counts, a row per document."""

    def __init__(self, counts: sparse.csr_array) -> None:
        self.by_document = sparse.csr_array(counts, dtype=np.float32)
        self.by_word = self.by_document.T.tocsr()

    def document_topics(self, mixtures: np.ndarray, topics: np.ndarray) -> np.ndarray:
        """How many of each document's words each topic is expected to draw.

        `mixtures` is (documents, topics) and `topics` is (words, topics).
        """
        return _expected(self.by_document, mixtures, topics)

    def word_topics(self, mixtures: np.ndarray, topics: np.ndarray) -> np.ndarray:
        return _expected(self.by_word, topics, mixtures)


def fit_lda(bags: Bags, count: int, seed: int = 0) -> np.ndarray:
    """Each topic's distribution over words, as a column, by variational Bayes."""
    random, (documents, words) = np.random.default_rng(seed), bags.by_document.shape
    in_documents, in_words = np.ones((documents, count)), random.gamma(10, 1, (words, count))
    for _ in range(_FITTING_ROUNDS):
        topics = np.exp(digamma(in_words) - digamma(in_words.sum(axis=0)))
        in_documents = bags.document_topics(_weights(in_documents), topics)
        in_words = WORD_PRIOR + bags.word_topics(_weights(in_documents), topics)
    return (in_words / in_words.sum(axis=0)).astype(np.float32)


def infer(bags: Bags, topics: np.ndarray) -> np.ndarray:
    """How many of each document's words belong to each topic."""
    counts = np.ones((bags.by_document.shape[0], topics.shape[1]), np.float32)
    for _ in range(_INFERRING_ROUNDS):
        counts = bags.document_topics(_weights(counts), topics)
    return counts


def mixtures_of(counts: np.ndarray) -> np.ndarray:
    """Topic shares. A document without words has zeros."""
    smoothed = counts + MIXTURE_PRIOR * counts.any(axis=1, keepdims=True)
    return (smoothed / np.maximum(smoothed.sum(axis=1, keepdims=True), 1e-9)).astype(np.float32)


def _weights(counts: np.ndarray) -> np.ndarray:
    return np.exp(digamma(counts + MIXTURE_PRIOR))


def _expected(counts: sparse.csr_array, own: np.ndarray, other: np.ndarray) -> np.ndarray:
    own, other = (np.ascontiguousarray(side, np.float32) for side in (own, other))
    sums = np.zeros_like(own)
    columns = counts.indices.astype(np.int32, copy=False)
    by_rows(_add_shares, counts.indptr.astype(np.int64), columns, counts.data, own, other, sums)
    return sums * own


@kernel
def _add_shares(
    first: int,
    end: int,
    bounds: np.ndarray,
    columns: np.ndarray,
    counts: np.ndarray,
    own: np.ndarray,
    other: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in range(first, end):
        for entry in range(bounds[row], bounds[row + 1]):
            column, total = columns[entry], np.float32(1e-30)
            for topic in range(own.shape[1]):
                total += own[row, topic] * other[column, topic]
            share = counts[entry] / total
            for topic in range(own.shape[1]):
                sums[row, topic] += share * other[column, topic]
