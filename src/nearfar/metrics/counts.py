"""Errors of the counts. `errors` is predicted minus true, with the images along the last axis."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def mae(errors: ArrayLike) -> NDArray[np.float64]:
    """Eq. 6."""
    return np.asarray(np.mean(np.abs(errors), axis=-1))


def rmse(errors: ArrayLike) -> NDArray[np.float64]:
    """Eq. 7."""
    return np.asarray(np.sqrt(np.mean(np.square(errors), axis=-1)))


def count_errors(errors: ArrayLike) -> dict[str, float]:
    """MAE, RMSE and the mean signed error, which is negative for a model that counts too few."""
    return {
        "mae": float(mae(errors)),
        "rmse": float(rmse(errors)),
        "bias": float(np.mean(np.asarray(errors))),
    }
