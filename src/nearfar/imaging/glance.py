"""Quick looks at an image file: its shape, and a small copy."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from nearfar.imaging.formats import open_header
from nearfar.imaging.read import SIDEWAYS, opened, orientation_of, read_image

_MIRRORED_XY = {2: (1, 0), 3: (1, 1), 4: (0, 1), 5: (0, 0), 6: (1, 0), 7: (1, 1), 8: (0, 1)}
"""For each EXIF orientation, the axes that are reversed once a sideways image's x and y have been swapped."""


class Shape(NamedTuple):
    stored_wh: tuple[int, int]
    orientation: int

    @property
    def is_turned(self) -> bool:
        return self.orientation in _MIRRORED_XY

    @property
    def upright_wh(self) -> tuple[int, int]:
        return self.stored_wh[::-1] if self.orientation in SIDEWAYS else self.stored_wh

    def turn_upright(self, stored_xy: NDArray[np.float64]) -> NDArray[np.float64]:
        """Where (N, 2) pixels of the image as it is stored lie in the upright image."""
        points_xy = stored_xy[:, ::-1] if self.orientation in SIDEWAYS else stored_xy
        return np.where(_MIRRORED_XY.get(self.orientation, (0, 0)), self.upright_wh - points_xy, points_xy)


def read_shape(path: Path) -> Shape:
    """From the file's header alone."""
    with opened(path) as file:
        image = open_header(file)
        return Shape(image.size, orientation_of(image))


def read_reduced(path: Path, side: int) -> Image.Image:
    """The upright RGB image, perhaps shrunk but not below `side`. A JPEG decodes several times faster so."""
    with opened(path) as file:
        image = open_header(file)
        if image.format == "JPEG":
            image.draft(None, (side, side))
            return read_image(image)
    return read_image(path)
