"""Turn the files and folders that a user names into an ordered list of images."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from nearfar.imaging.read import IMAGE_SUFFIXES
from nearfar.jobs.files import FileId, file_id
from nearfar.jobs.pictures import is_saved_picture


class Input(NamedTuple):
    source: str
    """The path as given, or as found under a folder as given."""
    name: str
    """The path below that folder, or the base name of a file that was named itself."""
    problem: str | None = None
    """Why there is nothing to count, for a folder that is empty or cannot be listed."""


def find_inputs(sources: Iterable[str], skip_folder: Path | None = None) -> list[Input]:
    """Files in the order given, and the images under each folder in natural order.

    A folder's hidden entries, our own saved pictures and `skip_folder` are left out.
    A file that is named itself is always kept, even a missing one, so that it gets its record.
    """
    skipped = frozenset({file_id(skip_folder)} if skip_folder else ())
    inputs: list[Input] = []
    for source in sources:
        if os.path.isdir(source):
            inputs += list(_walk(source, "", skipped)) or [Input(source, "", "no images in this folder")]
        else:
            inputs.append(Input(source, os.path.basename(source)))
    return inputs


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts IMG_2 before IMG_10, whatever the case."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def _walk(folder: str, below: str, skipped: frozenset[FileId | None]) -> Iterator[Input]:
    try:
        names = sorted((name for name in os.listdir(folder) if not name.startswith(".")), key=natural_key)
    except OSError as error:
        yield Input(folder, below, f"cannot list this folder: {str(error.strerror).lower()}")
        return
    skipped |= {file_id(folder)}  # Links are followed, but never back up to a folder we are in.
    for name in names:
        path = os.path.join(folder, name)
        if os.path.isdir(path):
            if file_id(path) not in skipped:
                yield from _walk(path, os.path.join(below, name), skipped)
        elif _is_photo(path):
            yield Input(path, os.path.join(below, name))


def _is_photo(path: str) -> bool:
    if os.path.splitext(path)[1].lower() not in IMAGE_SUFFIXES:
        return False
    if os.path.isfile(path):
        return not is_saved_picture(path)
    return not os.path.exists(path)  # A broken link is reported; a pipe would block for ever.
