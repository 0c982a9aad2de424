"""A contact sheet of images with their points."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont, ImageOps

from nearfar.imaging.draw import draw_points
from nearfar.imaging.glance import read_reduced, read_shape

_CELL_WH = (480, 360)
_TITLE_HEIGHT = 26
_GAP = 8
_COLUMNS = 4


def draw_sheet(cells: Sequence[tuple[Path, NDArray[np.float32], str]]) -> Image.Image:
    """One cell for each image file, with its (N, 2) upright points marked and its title below."""
    columns = min(_COLUMNS, math.ceil(math.sqrt(len(cells))))
    step_x, step_y = _CELL_WH[0] + _GAP, _CELL_WH[1] + _TITLE_HEIGHT + _GAP
    size_wh = (columns * step_x + _GAP, math.ceil(len(cells) / columns) * step_y + _GAP)
    sheet = Image.new("RGB", size_wh, (24, 24, 24))
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    for index, (path, points_xy, title) in enumerate(cells):
        left, top = _GAP + index % columns * step_x, _GAP + index // columns * step_y
        picture = _marked(path, points_xy)
        sheet.paste(picture, (left + (_CELL_WH[0] - picture.width) // 2, top + _CELL_WH[1] - picture.height))
        shown = title.encode(errors="replace").decode().replace("\n", " ")
        while font.getlength(shown) > _CELL_WH[0]:
            shown = "..." + shown[4:]
        pen.text((left + _CELL_WH[0] / 2, top + _CELL_WH[1] + _TITLE_HEIGHT / 2), shown, "white", font, "mm")
    return sheet


def _marked(path: Path, points_xy: NDArray[np.float32]) -> Image.Image:
    """Points outside the image are drawn on its edge, where they show."""
    small = ImageOps.contain(read_reduced(path, max(_CELL_WH)), _CELL_WH)
    scaled_xy = np.clip(points_xy / read_shape(path).upright_wh, 0, 1) * small.size
    return draw_points(small, scaled_xy.astype(np.float32), None, f"{len(points_xy):,}")
