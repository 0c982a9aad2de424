"""What counting one image gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from nearfar.imaging.draw import draw_depth, draw_heat_map, draw_points


@dataclass(frozen=True, eq=False)
class Result:
    """The heads in one image, in pixels of the upright, full-size image."""

    points: NDArray[np.float32]
    """(N, 2) x and y, in falling order of score."""
    scores: NDArray[np.float32]
    """(N,) in 0-1."""
    head_sizes: NDArray[np.float32] | None
    """(N,) rough head widths in pixels. None for a model without learned depth."""
    interval: tuple[int, int]
    """Holds the true count nine times in ten, on scenes like those the model was calibrated on."""
    too_small: int
    """How many of the heads are too small in the image to be counted reliably."""
    depth: NDArray[np.float32]
    """A coarse (h, w) map over the whole image, in 0-1. Larger is farther."""
    levels: NDArray[np.uint8]
    """The near/far level of each cell of `depth`, from 0 (far) to 3 (near)."""
    image: Image.Image
    source: str | None = None
    """The path as given. None for an image that was passed in memory."""

    @property
    def count(self) -> int:
        return len(self.points)

    @property
    def width(self) -> int:
        return self.image.width

    @property
    def height(self) -> int:
        return self.image.height

    def to_record(self) -> dict[str, Any]:
        """The JSON object that `nearfar count --json` prints."""
        return {
            "source": self.source,
            "width": self.width,
            "height": self.height,
            "count": self.count,
            "interval": list(self.interval),
            "too_small": self.too_small,
            "points": self.points.astype(np.float64).round(2).tolist(),
            "scores": self.scores.astype(np.float64).round(4).tolist(),
        }

    def plot(self) -> Image.Image:
        """The image with a mark on each head, and the count."""
        low, high = self.interval
        return draw_points(self.image, self.points, self.head_sizes, f"{self.count:,} ({low:,} to {high:,})")

    def plot_heat_map(self) -> Image.Image:
        """The image, coloured by how closely the heads stand."""
        return draw_heat_map(self.image, self.points)

    def plot_depth(self) -> Image.Image:
        """The depth map and each patch's level, like Figs. 5 and 6 of the paper."""
        return draw_depth(self.image, self.depth, self.levels)

    def __repr__(self) -> str:
        return f"Result(source={self.source!r}, count={self.count}, interval={self.interval})"


@dataclass(frozen=True)
class Failure:
    """An input of a batch that could not be counted."""

    source: str
    error: str

    def to_record(self) -> dict[str, Any]:
        return {"source": self.source, "error": self.error}
