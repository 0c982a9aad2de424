"""LabelMe JSON: one file an image."""

import json
from collections.abc import Sequence

from nearfar.datasets.formats.entry import SHAPES_LEFT_OUT, Entry
from nearfar.datasets.formats.nodes import Node

NAME = "LabelMe"


def recognises(root: Node) -> bool:
    return root.has("shapes") or root.has("imagePath")


def read(root: Node) -> list[Entry]:
    image = root.get("imagePath").text("") or None
    entry = Entry(root.file, NAME, image, size_wh=root.size("imageWidth", "imageHeight"))
    for shape in root.get("shapes").items():
        label, points_xy = shape.get("label").text(""), shape.get("points").pairs()
        match kind := shape.get("shape_type").text("polygon").lower():
            case "point" | "points":
                for point_xy in points_xy:
                    entry.add([point_xy], label)
            case "circle":  # The centre, then a point on the rim.
                entry.add(points_xy[:1], label)
            case "rectangle" | "oriented_rectangle" | "rotation" | "polygon" | "mask":
                entry.add(points_xy, label)
            case "line" | "linestrip":
                entry.remark(SHAPES_LEFT_OUT, f"{shape.place}, a {kind}", label)
            case _:
                raise shape.get("shape_type").expected("one of LabelMe's shapes")
    return [entry]


def write(image: str, size_wh: tuple[int, int], points_xy: Sequence[Sequence[float]], label: str) -> bytes:
    """A whole file. `image` is the image's path from the file's folder."""
    shape: dict[str, object] = {"group_id": None, "description": "", "shape_type": "point", "flags": {}}
    document: dict[str, object] = {
        "version": "5.7.0",
        "flags": {},
        "shapes": [{"label": label, "points": [point_xy], **shape} for point_xy in points_xy],
        "imagePath": image,
        "imageData": None,
        "imageHeight": size_wh[1],
        "imageWidth": size_wh[0],
    }
    return json.dumps(document, indent=2).encode() + b"\n"
