"""Loops that Numba compiles once per installation, and the threads that run them."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

import numba
import numpy as np

_WORTH_A_THREAD = 20_000  # entries

# Sums may be reordered, so that they use vector instructions; NaN and infinity keep their meaning.
kernel: Any = numba.njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz", "arcp"}
)


def by_rows(loop: Callable[..., None], bounds: np.ndarray, *arguments: Any) -> None:
    """Call `loop(first row, end row, bounds, *arguments)` on equal shares of the entries."""
    threads = min(_cores(), 1 + bounds[-1] // _WORTH_A_THREAD)
    cuts = np.searchsorted(bounds, np.arange(threads) * bounds[-1] / threads).tolist()
    shares = list(pairwise([*cuts, len(bounds) - 1]))
    in_threads(lambda share: loop(*share, bounds, *arguments), shares)


def in_threads[T](work: Callable[[Any], T], pieces: Sequence[Any]) -> list[T]:
    return list((_pool().map if len(pieces) > 1 else map)(work, pieces))


def _cores() -> int:
    return len(os.sched_getaffinity(0))


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_cores())
