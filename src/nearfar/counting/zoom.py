"""Automatic zoom: look coarsely first, count near heads there, and spend pixels only on far ones.

Views double in size from one to the next. Their sizes follow the picture's shape and not its pixels, so a
photo that was saved larger gets the same views.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from nearfar.counting.backends import Backend
from nearfar.counting.smoothing import nearby
from nearfar.counting.view import View, grid_shape, look
from nearfar.imaging.tile import Zoomable, resized, view_size

STANDARD_PIXELS = 1024 * 768
COARSE_VIEWS = 3
"""Views below the standard size. In the first, a head that fills half the picture is 50 pixels wide."""
GREATEST_ZOOM = 1.5
NEAR_SIZE = 20.0
"""A coarse view counts the heads that are at least this wide in it."""
CLEAR_SIZE = 8.0
"""From the standard view on, heads of this width gain nothing from a closer look."""
SEARCH_ZOOM = 0.45
"""Below this zoom a countable head can be invisible, so ground that seems empty is looked at again."""
TRACE = 0.1
"""This much of a person is reason to look closer."""


def zooms(size_wh: tuple[int, int], greatest: float) -> list[float]:
    """Rising zooms, with the standard view, or the closest that is allowed, at index COARSE_VIEWS."""
    standard = math.sqrt(STANDARD_PIXELS / (size_wh[0] * size_wh[1]))
    steps = [min(standard, GREATEST_ZOOM, greatest) / 2**step for step in range(COARSE_VIEWS, -1, -1)]
    while steps[-1] < 0.8 * min(1, greatest):
        steps.append(min(2 * steps[-1], 1, greatest))
    return steps


def survey(backend: Backend, image: Zoomable, greatest: float) -> Iterator[tuple[View, NDArray[np.float32]]]:
    """Views, each with the share of every cell that it counts. At any place the shares add up to 1."""
    steps = zooms(image.size, greatest)
    first, *finer = (grid_shape(view_size(image.size, zoom)) for zoom in steps)
    remaining = np.ones(first, np.float32)
    view = look(backend, image, remaining > 0)
    for index, shape in enumerate(finer):
        density = view.maps["density"]
        small = density * _below(view.maps["log_size"], NEAR_SIZE if index < COARSE_VIEWS else CLEAR_SIZE)
        large_nearby, small_nearby = nearby(density - small, 2), nearby(small, 2)
        settled = ((large_nearby / (large_nearby + small_nearby + 0.1) - 0.35) / 0.3).clip(0, 1)
        passed = remaining * (1 - settled)
        unsettled = passed > 0.05
        if steps[index] >= SEARCH_ZOOM:
            unsettled &= small_nearby > TRACE
        wanted = resized(unsettled.astype(np.float32), shape) > 0
        if not wanted.any():
            break
        closer = look(backend, image, wanted)
        seen = closer.seen.astype(np.float32)
        yield view, remaining - passed * resized(seen, passed.shape)
        view, remaining = closer, resized(passed, shape) * seen
    yield view, remaining


def _below(log_size: NDArray[np.float32], size: float) -> NDArray[np.float32]:
    """1 for heads well under `size`, falling to 0 for those well over it."""
    return (0.5 + (math.log(size) - log_size) / 0.4).clip(0, 1)
