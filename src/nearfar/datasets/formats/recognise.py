"""Read any one label file: its extension picks the parser, and its content the format."""

from collections.abc import Sequence
from pathlib import Path

from nearfar.datasets.formats import coco, cvat, labelme, labelstudio, nodes, table, via
from nearfar.datasets.formats.entry import Entry, read_lines
from nearfar.datasets.labels import read_points

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".list")
LABEL_SUFFIXES = (*TEXT_SUFFIXES, ".json", ".xml", ".mat")
_JSON_FORMATS = (
    (labelme.recognises, labelme.read),
    (coco.recognises, coco.read),
    (labelstudio.recognises, labelstudio.read),
    (via.recognises, via.read),
)


def read_entries(file: Path, class_names: Sequence[str] = ()) -> list[Entry] | None:
    """None for a file that is in no label format. `class_names` are for YOLO's numbers."""
    suffix = file.suffix.lower()
    if suffix in TEXT_SUFFIXES:
        return table.read(file, read_lines(file), class_names)
    if suffix not in LABEL_SUFFIXES:
        return None
    content = file.read_bytes()
    if not content.strip():
        return [Entry(file, "")]
    if suffix == ".xml":
        return cvat.read(file, content)
    if suffix == ".mat":
        return _as_in_benchmarks(file, "MATLAB")
    root = nodes.parse(file, content)
    if not isinstance(root.value, list | dict):
        return None
    if root.has("human_num"):
        return _as_in_benchmarks(file, "NWPU")
    return next((read(root) for recognises, read in _JSON_FORMATS if recognises(root)), None)


def _as_in_benchmarks(file: Path, name: str) -> list[Entry]:
    entry = Entry(file, name)
    for point_xy in read_points(file).tolist():
        entry.add([point_xy])
    return [entry]
