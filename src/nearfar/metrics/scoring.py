"""Matches each image once, then pools the images into the headline figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearfar.metrics.counts import count_errors
from nearfar.metrics.matching import Floats, match_by_score, match_within
from nearfar.metrics.precision import average_precision, f1, percent, precision_recall_curve

RADII = (4, 8)
DELTAS = (0.05, 0.25, 0.5)


@dataclass(frozen=True, eq=False)
class Matched:
    """One image's predictions, held against its truth."""

    truth_xy: Floats
    predicted_xy: Floats
    hits: dict[int, int]
    """How many heads were found, by radius."""
    scores: Floats
    is_true: dict[float, NDArray[np.bool_]]
    """Eq. 8 for each prediction, by delta. Empty, as `scores` is, where no scores were given."""

    @property
    def error(self) -> int:
        return len(self.predicted_xy) - len(self.truth_xy)


def score(
    truths: Sequence[ArrayLike], predictions: Sequence[ArrayLike], scores: Sequence[ArrayLike] | None = None
) -> dict[str, Any]:
    """MAE, RMSE, precision, recall, F1 and nAP of one or more images, as `nearfar eval --json` prints them.

    Each image has (N, 2) true points, (M, 2) predicted points and (M,) scores. No scores give nAPs of None.
    """
    all_scores = [None] * len(predictions) if scores is None else scores
    return summarise([match_image(*image) for image in zip(truths, predictions, all_scores, strict=True)])


def match_image(truth: ArrayLike, predicted: ArrayLike, scores: ArrayLike | None = None) -> Matched:
    truth_xy, predicted_xy = _as_points(truth), _as_points(predicted)
    hits = {radius: len(match_within(truth_xy, predicted_xy, radius)[0]) for radius in RADII}
    if scores is None:
        return Matched(truth_xy, predicted_xy, hits, np.zeros(0), {})
    scores = np.asarray(scores, np.float64)
    if scores.shape != (len(predicted_xy),):
        raise ValueError(f"{len(predicted_xy)} points need as many scores, not an array of {scores.shape}.")
    is_true = match_by_score(truth_xy, predicted_xy, scores, DELTAS)
    return Matched(truth_xy, predicted_xy, hits, scores, dict(zip(DELTAS, is_true, strict=True)))


def summarise(images: Sequence[Matched]) -> dict[str, Any]:
    if not images:
        raise ValueError("There are no images to score.")
    heads = sum(len(image.truth_xy) for image in images)
    predicted = sum(len(image.predicted_xy) for image in images)
    hits = {str(radius): sum(image.hits[radius] for image in images) for radius in RADII}
    return {
        "images": len(images),
        "heads": heads,
        "predicted": predicted,
        **count_errors([image.error for image in images]),
        "precision": {radius: float(percent(found, predicted)) for radius, found in hits.items()},
        "recall": {radius: float(percent(found, heads)) for radius, found in hits.items()},
        "f1": {radius: float(f1(found, predicted, heads)) for radius, found in hits.items()},
        "nap": {
            str(delta): float(average_precision(*pooled_curve(images, delta))) if has_scores(images) else None
            for delta in DELTAS
        },
    }


def has_scores(images: Sequence[Matched]) -> bool:
    return all(image.is_true for image in images)


def pooled_curve(images: Sequence[Matched], delta: float) -> tuple[Floats, Floats]:
    """Precision and recall under Eq. 8, with all the images' predictions ranked together."""
    return precision_recall_curve(
        np.concatenate([image.is_true[delta] for image in images]),
        np.concatenate([image.scores for image in images]),
        sum(len(image.truth_xy) for image in images),
    )


def _as_points(points: ArrayLike) -> Floats:
    points_xy = np.asarray(points, np.float64)
    if points_xy.size and points_xy.shape[1:] != (2,):
        raise ValueError(f"Points must be an (N, 2) array, not {points_xy.shape}.")
    return points_xy.reshape(-1, 2)
