"""Where the errors lie: by depth band, by crowd size, and against the stated intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearfar.metrics.counts import count_errors
from nearfar.metrics.matching import Floats
from nearfar.metrics.precision import percent
from nearfar.metrics.scoring import Matched

BANDS = "ABCD"
"""Table 4's patches: four horizontal bands of equal height, from the top (far) down."""
CROWD_SIZES = ((0, 0), (1, 100), (101, 250), (251, 500), (501, 1000), (1001, 5000), (5001, None))


def by_band(images: Sequence[Matched], heights: Sequence[int]) -> dict[str, dict[str, float]]:
    """The error of each band's own count. A point above or below the image belongs to the nearest band."""
    pairs = list(zip(images, heights, strict=True))
    true = np.array([_band_counts(image.truth_xy, height) for image, height in pairs]).T
    predicted = np.array([_band_counts(image.predicted_xy, height) for image, height in pairs]).T
    return {
        band: {"heads": int(true[row].sum()), **count_errors(predicted[row] - true[row])}
        for row, band in enumerate(BANDS)
    }


def by_crowd_size(images: Sequence[Matched]) -> list[dict[str, Any]]:
    """The error among images of like true count. Sizes that no image has are left out."""
    rows = []
    for least, most in CROWD_SIZES:
        limit = np.inf if most is None else most
        if errors := [image.error for image in images if least <= len(image.truth_xy) <= limit]:
            rows.append({"min": least, "max": most, "images": len(errors), **count_errors(errors)})
    return rows


def interval_coverage(
    images: Sequence[Matched], intervals: Sequence[tuple[float, float] | None]
) -> dict[str, float] | None:
    """How often the true count lies in the stated interval, among the images that have one."""
    pairs = zip(images, intervals, strict=True)
    stated = [(len(image.truth_xy), *interval) for image, interval in pairs if interval is not None]
    if not stated:
        return None
    true, low, high = np.array(stated).T
    return {
        "images": len(stated),
        "coverage": float(percent(((low <= true) & (true <= high)).sum(), len(stated))),
        "mean_width": float((high - low).mean()),
    }


def _band_counts(points_xy: Floats, height: int) -> NDArray[np.intp]:
    bands = np.clip(points_xy[:, 1] * len(BANDS) // height, 0, len(BANDS) - 1)
    return np.bincount(bands.astype(np.intp), minlength=len(BANDS))
