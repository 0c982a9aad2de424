"""The local peak: the densest neighbourhood of a piece of ground."""

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from nearfar.scene.ground import Array

RADIUS = 2.5
"""Metres. A head's weight falls from 1 at a neighbourhood's centre to 0 at this distance."""
_STEP = 0.5
_REACH = round(RADIUS / _STEP)
_OFFSETS = np.arange(-_REACH, _REACH + 1)
_MOST_CELLS = 2_000_000


class Neighbourhoods:
    """One centred every half metre over a region in metres, each with the area that it has inside it."""

    def __init__(self, region: BaseGeometry) -> None:
        from scipy.ndimage import correlate

        margin = RADIUS + _STEP
        self._origin = np.array(region.bounds[:2]) - margin
        self._shape = tuple(self._cells(np.array(region.bounds[2:]) + margin) + 1)
        covered = self._covered(region)
        kernel = _weight(_OFFSETS[:, None], _OFFSETS) * _STEP**2
        areas = correlate(covered, kernel, mode="constant")
        # Half of one, as along a barrier, is read in full. A sliver in a corner would magnify a few heads.
        least = min(kernel.sum() / 2, 0.9 * areas.max())
        self._per_area = ((covered > 0) / np.maximum(areas, least)).ravel()

    @staticmethod
    def can_cover(region: BaseGeometry) -> bool:
        left, top, right, bottom = region.bounds
        return (right - left + 3 * RADIUS) * (bottom - top + 3 * RADIUS) <= _MOST_CELLS * _STEP**2

    def densest(self, heads_xy: Array) -> tuple[float, int]:
        """People per square metre in the densest one, and the index of the head nearest to its centre."""
        cells = self._cells(heads_xy)
        across, down = (((heads_xy - self._origin) / _STEP - cells).T[..., None] - _OFFSETS).astype(
            np.float32
        )
        weights = _weight(across[:, :, None], down[:, None, :])
        around = (_OFFSETS[:, None] * self._shape[1] + _OFFSETS).ravel()
        touched = ((cells @ (self._shape[1], 1))[:, None] + around).ravel()
        densities = np.bincount(touched, weights.ravel())[touched] * self._per_area[touched]
        best = densities.argmax()
        centre = self._origin + _STEP * np.array(np.unravel_index(touched[best], self._shape))
        return float(densities[best]), int(np.linalg.norm(heads_xy - centre, axis=1).argmin())

    def _cells(self, points_xy: Array) -> NDArray[np.intp]:
        return np.asarray(np.rint((points_xy - self._origin) / _STEP), np.intp)

    def _covered(self, region: BaseGeometry) -> NDArray[np.float32]:
        """The share of each cell that lies inside the region."""
        x, y = (
            start + _STEP * np.arange(cells) for start, cells in zip(self._origin, self._shape, strict=True)
        )
        shapely.prepare(region)
        covered = np.asarray(shapely.contains_xy(region, x[:, None], y), np.float32)
        outline = shapely.get_coordinates(shapely.segmentize(region.boundary, _STEP / 4))
        columns, rows = np.unique(self._cells(outline), axis=0).T
        samples = _STEP * ((np.arange(8) + 0.5) / 8 - 0.5)
        covered[columns, rows] = shapely.contains_xy(
            region, x[columns, None, None] + samples[:, None], y[rows, None, None] + samples
        ).mean(axis=(1, 2))
        return covered


def _weight(across: NDArray[np.number], down: NDArray[np.number]) -> NDArray[np.float32]:
    """At these distances in cells."""
    return np.asarray(np.maximum(1 - (across / _REACH) ** 2 - (down / _REACH) ** 2, 0), np.float32)
