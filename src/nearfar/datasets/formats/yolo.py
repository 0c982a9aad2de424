"""YOLO text: a class number, then a box, an outline or a pose, in fractions of the image."""

from collections.abc import Sequence
from pathlib import Path

from nearfar.datasets.formats.entry import Entry, read_lines, refusal
from nearfar.datasets.formats.numbers import Numbers
from nearfar.datasets.formats.rows import Row

_BOX_CELLS = 5
_FRACTIONS = (-0.5, 1.5)
"""A box may hang over the edge of its image."""


def recognises(first: Row) -> bool:
    return len(first.cells) >= _BOX_CELLS and first.cells[0].replace(".", "").replace("e+", "").isdecimal()


def read(file: Path, rows: Sequence[Row], class_names: Sequence[str]) -> Entry:
    entry = Entry(file, "YOLO", in_fractions=True)
    numbers = Numbers(cell for row in rows for cell in row.cells[1:])
    for row in rows:
        try:
            kind, *values = map(numbers.read, row.cells)
            outline_xy = _outline(kind, values)
        except ValueError as error:
            raise refusal(file, row.line, str(error)) from error
        entry.add(outline_xy, class_names[int(kind)] if kind < len(class_names) else str(int(kind)))
    return entry


def names_classes(file: Path) -> bool:
    return file.name.lower() == "classes.txt" or file.suffix.lower() in (".names", ".yaml", ".yml")


def read_class_names(file: Path) -> list[str]:
    """From a name a line, or from `names` in a YAML file. Empty for YAML about something else."""
    lines = read_lines(file)
    if file.suffix.lower() in (".txt", ".names"):
        return [line.strip() for line in lines if line.strip()]
    import yaml

    try:
        settings = yaml.load("\n".join(lines), yaml.BaseLoader)  # Only strings, lists and dicts.
    except (yaml.YAMLError, RecursionError) as error:
        raise refusal(file, "", f"it is not valid YAML ({' '.join(str(error).split())})") from error
    names = settings.get("names") if isinstance(settings, dict) else None
    if isinstance(names, dict):
        names = [names.get(str(number), str(number)) for number in range(len(names))]
    return names if isinstance(names, list) and all(isinstance(name, str) for name in names) else []


def _outline(kind: float, values: Sequence[float]) -> list[tuple[float, float]]:
    low, high = _FRACTIONS
    if len(values) < _BOX_CELLS - 1 or kind < 0 or kind % 1 or not all(low <= v <= high for v in values[:4]):
        raise ValueError(
            "expected YOLO's `class x y width height`, in fractions of the image. "
            "For other columns, add a header that names x and y"
        )
    extra = values[4:]
    is_pose = len(extra) % 3 == 0 and all(seen in (0, 1, 2) for seen in extra[2::3])
    if is_pose or len(extra) == 1:  # One more number is a score.
        return [(values[0], values[1])]
    if len(values) % 2:
        raise ValueError("an outline needs a y for every x")
    return list(zip(values[::2], values[1::2], strict=True))
