"""VGG Image Annotator 1 and 2: an export as JSON, or a saved project."""

from nearfar.datasets.formats.entry import SHAPES_LEFT_OUT, Entry
from nearfar.datasets.formats.nodes import Node

_PROJECT = "_via_img_metadata"
_LABEL_KEYS = ("label", "class", "category", "type", "name")


def recognises(root: Node) -> bool:
    return root.has(_PROJECT) or any(image.has("filename", "regions") for image in root.items())


def read(root: Node) -> list[Entry]:
    entries = []
    for image in (root.get(_PROJECT) if root.has(_PROJECT) else root).items():
        entry = Entry(root.file, "VIA", image.get("filename").text(), image.place)
        for region in image.get("regions").items():
            _add(entry, region.get("shape_attributes"), _label(region.get("region_attributes").value))
        entries.append(entry)
    return entries


def _add(entry: Entry, shape: Node, label: str) -> None:
    match shape.get("name").text().lower():
        case "point" | "circle" | "ellipse":
            entry.add([shape.fields("cx", "cy")], label)
        case "rect":
            x, y, width, height = shape.fields("x", "y", "width", "height")
            entry.add([(x, y), (x + width, y + height)], label)
        case "polygon":
            xs = shape.get("all_points_x").numbers()
            entry.add(list(zip(xs, shape.get("all_points_y").numbers(len(xs)), strict=True)), label)
        case "polyline":
            entry.remark(SHAPES_LEFT_OUT, f"{shape.place}, a polyline", label)
        case _:
            raise shape.get("name").expected("one of VIA's shapes")


def _label(attributes: object) -> str:
    """VIA's users name their own attributes. One called `label` or the like is preferred to the first."""
    if not isinstance(attributes, dict) or not attributes:
        return ""
    by_key = {key.lower(): value for key, value in attributes.items()}
    value = next((by_key[key] for key in _LABEL_KEYS if key in by_key), next(iter(by_key.values())))
    if isinstance(value, dict):  # Check boxes.
        return "+".join(option for option, ticked in value.items() if ticked)
    return "" if value is None else str(value)
