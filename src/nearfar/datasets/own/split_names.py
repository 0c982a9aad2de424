"""The ways that folders, files and tools spell train, val and test."""

import re
from collections.abc import Iterable

from nearfar.datasets.splits import Split

_WORD = r"(train|val|test)(?:ing|id|idation)?"
_FOLDER = re.compile(rf"(?:obj_)?{_WORD}(?:[_ -]?(?:data|set|images|labels|\d{{4}}))?")
_IN_FILE_NAME = re.compile(rf"(?<![a-z]){_WORD}(?![a-z])")
_SPLITS: dict[str, Split] = {"train": "train", "val": "val", "test": "test"}


def split_of_folders(names: Iterable[str]) -> Split | None:
    """The split that the innermost such folder is named after."""
    found = [match[1] for name in names if (match := _FOLDER.fullmatch(name.strip().lower()))]
    return _SPLITS[found[-1]] if found else None


def split_of_file(stem: str) -> Split | None:
    """`instances_val2017` is val."""
    found = set(_IN_FILE_NAME.findall(stem.lower()))
    return _SPLITS[found.pop()] if len(found) == 1 else None
