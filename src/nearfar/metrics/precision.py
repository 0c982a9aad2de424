"""Precision, recall and what is made of them, in per cent. Leading axes hold resamples."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearfar.metrics.matching import Floats


def percent(part: ArrayLike, whole: ArrayLike) -> Floats:
    """A count as a share of another. A share of nothing is 0."""
    return np.asarray(100.0 * np.asarray(part) / np.maximum(whole, 1))


def f1(hits: ArrayLike, predicted: ArrayLike, heads: ArrayLike) -> Floats:
    return percent(np.multiply(hits, 2), np.add(predicted, heads))


def precision_recall_curve(is_true: NDArray[np.bool_], scores: Floats, heads: int) -> tuple[Floats, Floats]:
    """Precision and recall at each distinct score, falling. Equal scores enter together."""
    _, step = np.unique(-scores, return_inverse=True)
    hits = np.bincount(step[is_true], minlength=step.max(initial=-1) + 1).cumsum()
    return percent(hits, np.bincount(step).cumsum()), percent(hits, heads)


def average_precision(precision: Floats, recall: Floats) -> Floats:
    """The area under the precision envelope: at each recall, the best precision at that recall or more."""
    envelope = np.maximum.accumulate(precision[..., ::-1], axis=-1)[..., ::-1]
    return np.asarray((envelope * np.diff(recall, axis=-1, prepend=0)).sum(axis=-1) / 100)
