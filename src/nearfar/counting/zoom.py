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
COARSE_VIEWS = 4
"""Views below the standard size. In the first, a head that fills half the picture is 30 pixels wide."""
GLANCE = 2
"""The view that is looked at first, or by a thrifty model the next. Those before are only for huge heads."""
GREATEST_ZOOM = 3.0
HUGE_ZOOM = 0.35
"""Where the standard view is smaller than this, the closer ones are halvings of the photo itself. They need
no resampling, and the one that shows every pixel is no larger than the photo."""
NEAR_SIZE = 16.0
"""A coarse view counts the heads that are at least this wide in it."""
CLEAR_SIZE = 12.0
"""From the standard view on, heads of this width gain nothing from a closer look."""
SEARCH_ZOOM = 0.45
"""Below this zoom a countable head can be invisible, so ground that seems empty is looked at again."""
SHARP_ZOOM = 0.75
"""From this zoom on, a closer view shows hardly any more of the photo's pixels."""
LEAST_SHARE = 0.05
"""A cell that passes on less than this asks for no closer view."""
TRACE = 0.3
"""This much of a person is reason to look closer."""
THRIFTY_NEAR_SIZE, THRIFTY_TRACE = 10.0, 4.0
"""A thrifty model makes do with smaller heads, and looks closer only where a few far ones gather."""
THRONG = 25.0
"""Enlarging past the photo's own pixels pays only where this many small heads stand together."""
SURPRISE, FEW, MANY = 1.5, 25, 200
"""Where two views differ by this factor, and by FEW gained or MANY lost, one is blind to a crowd. The whole
picture is then searched at the next zoom, except that an enlargement that loses a crowd is set aside."""


def zooms(size_wh: tuple[int, int], greatest: float) -> list[float]:
    """Rising zooms, with the standard view, or the closest that is allowed, at index COARSE_VIEWS."""
    standard = math.sqrt(STANDARD_PIXELS / (size_wh[0] * size_wh[1]))
    greatest = min(greatest, GREATEST_ZOOM)
    steps = [min(standard, greatest) / 2**step for step in range(COARSE_VIEWS, -1, -1)]
    while 1.5 * steps[-1] < greatest:
        closer = 2 * steps[-1] if steps[-1] > HUGE_ZOOM else 2 ** math.ceil(math.log2(1.4 * steps[-1]))
        steps.append(min(closer, greatest))
    return steps


def survey(backend: Backend, image: Zoomable, greatest: float) -> Iterator[tuple[View, NDArray[np.float32]]]:
    """Views, each with the share of every cell that it counts. At any place the shares add up to 1."""
    steps = zooms(image.size, greatest)
    shapes = [grid_shape(view_size(image.size, zoom)) for zoom in steps]
    thrifty, glances = backend.spec.network.thrifty, {}
    for first in (GLANCE + 1, GLANCE, 0) if thrifty else (GLANCE, 0):
        view = glances[first] = look(backend, image, np.ones(shapes[first], bool))
        if not _may_hold_huge_heads(view, (3 if first > GLANCE else 2) * NEAR_SIZE):
            break
    remaining = np.ones(shapes[first], np.float32)
    trusted = True
    for index, shape in enumerate(shapes[first + 1 :], first):
        passed, worth = _unsettled(view, remaining, steps[index], index < COARSE_VIEWS, thrifty)
        unsettled = passed > LEAST_SHARE
        wanted = _on_grid(unsettled & worth if trusted else unsettled, shape)
        if not wanted.any():
            break
        closer = glances.get(index + 1) or look(backend, image, wanted)
        before, after = _counts(view, closer, passed)
        # A fine, even crowd can pass for gravel at one zoom and not at another.
        lost = before > SURPRISE * after + MANY
        gained = after > SURPRISE * before + FEW and steps[index] >= SEARCH_ZOOM and _is_sure(closer)
        if lost and steps[index] >= SHARP_ZOOM:
            break
        if gained and ((everywhere := _on_grid(unsettled, shape)) & ~closer.seen).any():
            closer = look(backend, image, everywhere)
        trusted = not (lost or gained)
        seen = closer.seen.astype(np.float32)
        yield view, remaining - passed * resized(seen, passed.shape)
        view, remaining = closer, resized(passed, shape) * seen
    yield view, remaining


def _on_grid(cells: NDArray[np.bool_], shape: tuple[int, int]) -> NDArray[np.bool_]:
    return resized(cells.astype(np.float32), shape) > 0


def _counts(view: View, closer: View, passed: NDArray[np.float32]) -> tuple[float, float]:
    """What each view counts of the share that was passed on, where both have looked."""
    before = view.maps["density"] * passed * resized(closer.seen.astype(np.float32), passed.shape)
    return float(before.sum()), float((closer.maps["density"] * resized(passed, closer.seen.shape)).sum())


def _is_sure(view: View) -> bool:
    """Whether clear heads back the density. Enlarged grain and leaves give only faint anchors."""
    return bool(np.count_nonzero(view.scores > 0.3) > 0.25 * view.maps["density"].sum())


def _may_hold_huge_heads(view: View, size: float) -> bool:
    """A head that is far too large shows as a faint large one, or as nobody at all."""
    density = view.maps["density"]
    large = density * (1 - _below(view.maps["log_size"], size))
    return bool(large.sum() > 0.1 or density.sum() < 5)


def _unsettled(
    view: View, remaining: NDArray[np.float32], zoom: float, coarse: bool, thrifty: bool
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """The share of each cell that a closer view would count better, and where the heads justify one."""
    density = view.maps["density"]
    near_size, trace = (THRIFTY_NEAR_SIZE, THRIFTY_TRACE) if thrifty else (NEAR_SIZE, TRACE)
    small = density * _below(view.maps["log_size"], near_size if coarse else CLEAR_SIZE)
    large_nearby, small_nearby = nearby(density - small, 2), nearby(small, 2)
    settled = ((large_nearby / (large_nearby + small_nearby + 0.1) - 0.35) / 0.3).clip(0, 1)
    passed = remaining * (1 - settled)
    worth = np.ones(passed.shape, bool)
    if zoom >= SEARCH_ZOOM:
        worth &= small_nearby > trace
    if zoom >= SHARP_ZOOM and not coarse:
        worth &= nearby(small, 5) > THRONG
    return passed, worth


def _below(log_size: NDArray[np.float32], size: float) -> NDArray[np.float32]:
    """1 for heads well under `size`, falling to 0 for those well over it."""
    return (0.5 + (math.log(size) - log_size) / 0.4).clip(0, 1)
