"""Local sums on a grid."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter


def nearby(values: NDArray[np.float32], sigma: float) -> NDArray[np.float32]:
    """The sum around each cell, under a Gaussian of height 1: about 1 on a lone person's density."""
    return np.asarray(
        gaussian_filter(values, sigma, mode="reflect", truncate=3) * np.float32(2 * np.pi * sigma**2)
    )
