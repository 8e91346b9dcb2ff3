"""Drawing, for the Gibbs samplers."""

import numpy as np

from lgfr.kernels import kernel


@kernel
def draw(odds: np.ndarray, luck: float) -> int:
    """The option at which `luck`, from 0 to 1, falls when each takes room by its odds."""
    left = luck * odds.sum()
    for option in range(len(odds) - 1):
        left -= odds[option]
        if left < 0:
            return option
    return len(odds) - 1
