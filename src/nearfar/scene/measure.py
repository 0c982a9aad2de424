"""Counts and densities of the parts of a picture."""

import math
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from nearfar.scene.ground import Array, HeadPlane, Point, project
from nearfar.scene.peak import Neighbourhoods

_NUDGE = np.array([1, math.sqrt(2)]) * 1e-9
"""Moves a head off any edge, always the same way, so that of two neighbours exactly one holds it."""
_LEAST_AREA = 0.01
_shapely_lock = threading.Lock()
"""A prepared geometry builds its index as it is used, and is not safe between threads."""


@dataclass(frozen=True)
class Zone:
    name: str
    polygon: tuple[Point, ...]
    """Corners as shares of the picture's width and height."""
    area_m2: float | None = None


@dataclass(frozen=True)
class Figures:
    """Of one zone, or of the whole picture. What is not known is None."""

    name: str
    count: int | None = None
    area_m2: float | None = None
    density: float | None = None
    """The mean, in people per square metre."""
    peak_density: float | None = None
    peak_at: Point | None = None
    """In pixels: the head at the centre of the densest neighbourhood."""
    unmeasured: int | None = None
    """Heads of `count` that stand outside `area_m2`, too far off to measure, and are in neither density."""

    def to_record(self) -> dict[str, Any]:
        return {**vars(self), "peak_at": self.peak_at and list(self.peak_at)}


@dataclass(frozen=True)
class Measures:
    zones: tuple[Figures, ...]
    ground: Figures | None
    """The whole picture, where there are ground points. Its name is empty."""

    def to_record(self) -> dict[str, Any]:
        """What a scene adds to a record."""
        ground = self.ground and {
            key: value for key, value in self.ground.to_record().items() if key != "name"
        }
        return {"zones": [zone.to_record() for zone in self.zones], "ground": ground}


def as_shares(points_xy: NDArray[Any], size_wh: tuple[int, int]) -> Array:
    """Pixels in 0-1 coordinates, inside the picture and on no edge."""
    shares_xy: Array = np.asarray(points_xy, np.float64).reshape(-1, 2) / size_wh
    return np.asarray(shares_xy.clip(0, 1 - 1e-8) + _NUDGE)


def inside(region: BaseGeometry, shares_xy: Array) -> NDArray[np.bool_]:
    with _shapely_lock:
        shapely.prepare(region)
        return np.asarray(shapely.contains_xy(region, *shares_xy.T))


class Meter:
    """Measures one zone in pictures of one size, with all that the heads do not change at hand."""

    def __init__(self, zone: Zone, ignored: BaseGeometry, plane: HeadPlane | None, size_wh: tuple[int, int]):
        self._zone, self._size_wh = zone, size_wh
        self._region = self._measured = shapely.Polygon(zone.polygon).difference(ignored)
        self._area: float | None = None
        self._neighbourhoods = None
        # A typed area is the whole zone's, so ground points lend it perspective only if they reach all of it.
        if plane and not (zone.area_m2 and self._region.difference(plane.usable).area > 1e-9):
            self._measured = self._region.intersection(plane.usable).buffer(0)
            self._to_metres = plane.to_metres
        elif zone.area_m2:
            self._to_metres = np.diag([*size_wh, 1.0])
        else:
            return
        ground = self._on_the_ground()
        if zone.area_m2 and ground.area:
            stretch = math.sqrt(zone.area_m2 / ground.area)
            self._to_metres = np.diag([stretch, stretch, 1]) @ self._to_metres
            ground = self._on_the_ground()
        if ground.area >= _LEAST_AREA:
            self._area = zone.area_m2 or ground.area
            self._neighbourhoods = Neighbourhoods(ground) if Neighbourhoods.can_cover(ground) else None

    def _on_the_ground(self) -> BaseGeometry:
        return shapely.transform(self._measured, lambda corners: project(self._to_metres, corners))

    def read(self, shares_xy: Array) -> Figures:
        held = shares_xy[inside(self._region, shares_xy)]
        if self._area is None:
            return Figures(self._zone.name, len(held))
        measured = held if self._measured is self._region else held[inside(self._measured, held)]
        density = len(measured) / self._area
        peak, peak_at = (None if len(measured) else 0.0), None
        if self._neighbourhoods and len(measured):
            peak, head = self._neighbourhoods.densest(project(self._to_metres, measured))
            x, y = (measured[head] * self._size_wh).round(2).tolist()
            peak, peak_at = _rounded(max(peak, density)), (x, y)
        left_out = len(held) - len(measured)
        return Figures(
            self._zone.name, len(held), round(self._area, 2), _rounded(density), peak, peak_at, left_out
        )


def _rounded(density: float) -> float:
    """To significant digits, so that a few people on a wide field do not read as none."""
    return float(f"{density:.4g}")
