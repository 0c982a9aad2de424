"""CVAT for images 1.1: one XML file for many images."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from nearfar.datasets.formats.entry import SHAPES_LEFT_OUT, Entry, plain_number, refusal

NAME = "CVAT"
IMAGE_FOLDER = "images"
"""Where an export keeps its images, beside the XML file."""
ENDING = "</annotations>\n"


class _Element(NamedTuple):
    line: int
    parents: tuple[str, ...]
    tag: str
    attributes: dict[str, str]

    def text(self, name: str) -> str:
        if not self.attributes.get(name):
            raise ValueError(f"<{self.tag}> has no {name}")
        return self.attributes[name]

    def numbers(self, *names: str) -> list[float]:
        return [_number(self.text(name)) for name in names]

    def pairs(self) -> list[list[float]]:
        pairs = [list(map(_number, pair.split(","))) for pair in self.text("points").strip("; ").split(";")]
        if any(len(pair) != 2 for pair in pairs):
            raise ValueError("points must be written as x,y;x,y, with decimal points")
        return pairs


def read(file: Path, content: bytes) -> list[Entry] | None:
    """None for XML of another kind. Entities are refused, so nothing expands and no other file is opened."""
    entries: list[Entry] = []
    parents: list[str] = []
    roots: list[str] = []
    parser = expat.ParserCreate()

    def start(tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2].lower()
        roots[:] = roots or [tag]
        if roots == ["annotations"] and len(parents) <= 2:
            _take(file, _Element(parser.CurrentLineNumber, tuple(parents[1:]), tag, attributes), entries)
        parents.append(tag)

    def refuse_entity(*_: object) -> None:
        raise ValueError("XML entities are not allowed in labels")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: parents.pop()
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        raise refusal(file, error.lineno, f"not valid XML ({expat.ErrorString(error.code)})") from error
    except (ValueError, LookupError) as error:
        raise refusal(file, parser.CurrentLineNumber, str(error)) from error
    return entries if roots == ["annotations"] else None


def beginning(label: str) -> str:
    """A file is this, then `image_element` for each image, then `ENDING`."""
    labels = f"<labels><label><name>{escape(label)}</name><type>points</type><attributes/></label></labels>"
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n'
        f"  <meta><task><mode>annotation</mode>{labels}</task></meta>\n"
    )


def image_element(
    number: int, name: str, size_wh: tuple[int, int], points_xy: Sequence[Sequence[float]], label: str
) -> str:
    """Each point is a shape of its own, so that it can be moved or deleted alone."""
    common = f'label={quoteattr(label)} source="auto" occluded="0" z_order="0"'
    shapes = "".join(f'    <points {common} points="{x:.2f},{y:.2f}"/>\n' for x, y in points_xy)
    size = f'width="{size_wh[0]}" height="{size_wh[1]}"'
    return f'  <image id="{number}" name={quoteattr(name)} {size}>\n{shapes}  </image>\n'


def _take(file: Path, element: _Element, entries: list[Entry]) -> None:
    if element.parents == ("image",):
        _add(entries[-1], element)
    elif not element.parents and element.tag == "track":
        raise ValueError("these are video tracks. Export as CVAT for images")
    elif not element.parents and element.tag == "image":
        entry = Entry(file, NAME, element.text("name").strip(), f"line {element.line}")
        entry.subset = element.attributes.get("subset", "")
        if "width" in element.attributes:
            width, height = element.numbers("width", "height")
            entry.size_wh = (width, height) if min(width, height) > 0 else None
        entries.append(entry)


def _add(entry: Entry, shape: _Element) -> None:
    label = shape.attributes.get("label", "")
    match shape.tag:
        case "points":
            for point_xy in shape.pairs():
                entry.add([point_xy], label)
        case "box":  # A rotated box turns about its centre.
            entry.add([shape.numbers("xtl", "ytl"), shape.numbers("xbr", "ybr")], label)
        case "ellipse":
            entry.add([shape.numbers("cx", "cy")], label)
        case "polygon":
            entry.add(shape.pairs(), label)
        case "mask":
            left, top, width, height = shape.numbers("left", "top", "width", "height")
            entry.add([(left, top), (left + width, top + height)], label)
        case "polyline" | "cuboid" | "skeleton":
            entry.remark(SHAPES_LEFT_OUT, f"line {shape.line}, a {shape.tag}", label)
        case tag if tag != "tag":
            raise ValueError(f"<{tag}> is not one of CVAT's shapes")


def _number(text: str) -> float:
    number = plain_number(text)
    if number is None:
        raise ValueError(f"{text[:40]!r} is not a coordinate")
    return number
