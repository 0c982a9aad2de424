"""Readers for the benchmarks' label files. Each gives (N, 2) float32 x and y."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat

from nearfar.core.errors import DataError


def read_points(path: Path) -> NDArray[np.float32]:
    """The heads in one label file, whose format is told by its extension."""
    if not path.is_file():
        raise DataError(f"The label file {path} is missing.")
    try:
        points_xy = np.asarray(_READERS[path.suffix.lower()](path), dtype=np.float32)
    except KeyError as error:
        raise DataError(f"The label file {path} has no field {error}.") from error
    except Exception as error:  # SciPy alone raises half a dozen types for a damaged file.
        raise DataError(f"The label file {path} cannot be read: {error}") from error
    if points_xy.size == 0 or points_xy.shape == (2,):
        points_xy = points_xy.reshape(-1, 2)
    if points_xy.shape[1:] != (2,) or not np.isfinite(points_xy).all():
        raise DataError(f"The label file {path} does not hold a finite x and y for each head.")
    return np.ascontiguousarray(points_xy)


def _read_mat(path: Path) -> Any:
    """ShanghaiTech nests its points in `image_info`. The UCF sets and NWPU-Crowd use `annPoints`."""
    fields = loadmat(path, simplify_cells=True)
    return fields["image_info"]["location"] if "image_info" in fields else fields["annPoints"]


def _read_nwpu_json(path: Path) -> Any:
    """The release has a pair for every head. Its labelling tool gives a head a point or else a box."""
    label = json.loads(path.read_bytes())
    points = [[p["x"], p["y"]] if isinstance(p, dict) else p for p in label["points"]]
    if len(points) < label["human_num"]:
        points += [[(b["sx"] + b["ex"]) / 2, (b["sy"] + b["ey"]) / 2] for b in label.get("boxes", [])]
    if len(points) != label["human_num"]:
        raise ValueError(f"human_num is {label['human_num']}, but it marks {len(points)} heads")
    return points


def _read_jhu_text(path: Path) -> Any:
    """A line is `x y width height occlusion blur`, with x and y at the head's centre."""
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    return [[float(x), float(y)] for x, y, *_ in (line.split() for line in lines if line.strip())]


_READERS: dict[str, Callable[[Path], Any]] = {
    ".mat": _read_mat,
    ".json": _read_nwpu_json,
    ".txt": _read_jhu_text,
}
