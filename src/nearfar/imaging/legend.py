"""Captions and colour scales, sized to the picture and left out where they would cover it."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_PLATE = (0, 0, 0, 205)
_LINE = 1.25


def draw_caption(
    canvas: Image.Image,
    text: str,
    centre_xy: tuple[float, float] | None = None,
    scale: float = 1.0,
    colour: tuple[int, int, int] = (255, 255, 255),
) -> None:
    """Lines of text on a dark plate, in the bottom left corner unless a centre is given."""
    em, lines = max(11, round(scale * _text_height(canvas))), text.split("\n")
    font = _font(em, text.isascii())
    plate = _plate(max(map(font.getlength, lines)) + em, em, len(lines))
    for row, line in enumerate(lines):
        middle = plate.height / 2 + _LINE * em * (row - (len(lines) - 1) / 2)
        ImageDraw.Draw(plate).text((em / 2, middle), line, colour, font, anchor="lm")
    _place(canvas, plate, centre_xy)


def draw_colour_scale(
    canvas: Image.Image, stops: tuple[tuple[int, int, int], ...], low: str, high: str
) -> None:
    """A bar that runs through the colours, between the names of its two ends."""
    em = round(0.75 * _text_height(canvas))
    font = ImageFont.load_default(em)
    bar = Image.fromarray(np.array([stops], np.uint8)).resize(
        (5 * em, 2 * em // 3), Image.Resampling.BILINEAR
    )
    bar_left = round(font.getlength(low)) + em
    plate = _plate(bar_left + bar.width + font.getlength(high) + em, em)
    plate.paste(bar, (bar_left, (plate.height - bar.height) // 2))
    pen = ImageDraw.Draw(plate)
    pen.text((em / 2, plate.height / 2), low, "white", font, anchor="lm")
    pen.text((plate.width - em / 2, plate.height / 2), high, "white", font, anchor="rm")
    _place(canvas, plate, None)


def _text_height(canvas: Image.Image) -> int:
    return max(13, round(min(max(canvas.size) / 40, min(canvas.size) / 12)))


def _font(em: int, is_ascii: bool) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own has few letters beyond ASCII. Matplotlib carries one with many, and need not be loaded."""
    matplotlib = None if is_ascii else find_spec("matplotlib")
    if matplotlib is None or matplotlib.origin is None:
        return ImageFont.load_default(em)
    return ImageFont.truetype(Path(matplotlib.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", em)


def _plate(width: float, em: int, lines: int = 1) -> Image.Image:
    return Image.new("RGBA", (round(width), round((1.6 + _LINE * (lines - 1)) * em)), _PLATE)


def _place(canvas: Image.Image, plate: Image.Image, centre_xy: tuple[float, float] | None) -> None:
    if plate.width > canvas.width or 4 * plate.height > canvas.height:
        return
    x, y = centre_xy or (0, canvas.height)
    left = min(max(0, round(x - plate.width / 2)), canvas.width - plate.width)
    top = min(max(0, round(y - plate.height / 2)), canvas.height - plate.height)
    canvas.paste(plate, (left, top), plate)
