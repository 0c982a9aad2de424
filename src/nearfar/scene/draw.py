"""Draw a scene's zones, with their figures, and its ignored areas."""

from collections.abc import Sequence

from PIL import Image, ImageDraw
from shapely import Polygon

from nearfar.imaging.draw import line_unit
from nearfar.imaging.legend import draw_caption
from nearfar.scene.ground import Point
from nearfar.scene.measure import Figures, Measures, Zone

_COLOURS = ((0, 220, 255), (255, 110, 220), (110, 255, 120), (255, 160, 40), (180, 160, 255))
_IGNORED = (40, 40, 40, 170)
_LONGEST_NAME = 24


def draw_scene(
    canvas: Image.Image, zones: Sequence[Zone], ignore: Sequence[Sequence[Point]], measures: Measures
) -> None:
    """Shade what is ignored, outline and name each zone, and put a diamond on each peak."""
    pen, unit = ImageDraw.Draw(canvas, "RGBA"), line_unit(canvas.size)

    def in_pixels(polygon: Sequence[Point]) -> list[Point]:
        return [(x * canvas.width, y * canvas.height) for x, y in polygon]

    def outline(corners: list[Point], colour: tuple[int, ...]) -> None:
        for fill, width in (((0, 0, 0), 5), (colour, 3)):
            pen.line(corners + corners[:2], fill, round(width * unit), joint="curve")

    def mark_peak(figures: Figures, colour: tuple[int, ...]) -> None:
        if figures.peak_at:
            (x, y), reach = figures.peak_at, 16 * unit
            outline([(x - reach, y), (x, y - reach), (x + reach, y), (x, y + reach)], colour)

    for polygon in ignore:
        pen.polygon(in_pixels(polygon), _IGNORED)
    if measures.ground:
        mark_peak(measures.ground, (255, 255, 255))
    for index, (zone, figures) in enumerate(zip(zones, measures.zones, strict=True)):
        outline(in_pixels(zone.polygon), _COLOURS[index % len(_COLOURS)])
        mark_peak(figures, _COLOURS[index % len(_COLOURS)])
    for index, (zone, figures) in enumerate(zip(zones, measures.zones, strict=True)):
        x, y = Polygon(in_pixels(zone.polygon)).representative_point().coords[0]
        density = "" if figures.density is None else f"\n{figures.densities()}"
        text = f"{zone.name[:_LONGEST_NAME]}: {figures.count:,}{density}"
        draw_caption(canvas, text, (x, y), scale=0.6, colour=_COLOURS[index % len(_COLOURS)])
