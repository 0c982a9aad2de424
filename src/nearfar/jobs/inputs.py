"""Turn the files and folders that a user names into an ordered list of images and videos."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from nearfar.imaging.formats import VIDEO_SUFFIXES
from nearfar.imaging.walk import file_id, is_photo, is_video, walk


class Input(NamedTuple):
    source: str
    """The path as given, or as found under a folder as given."""
    name: str
    """The path below that folder, or the base name of a file that was named itself."""
    problem: str | None = None
    """Why there is nothing to count, for a folder that is empty or cannot be listed."""
    is_video: bool = False


def find_inputs(sources: Iterable[str], skip_folder: Path | None = None) -> list[Input]:
    """Files in the order given, and the images and videos under each folder in natural order.

    A folder's hidden entries, our own saved pictures and `skip_folder` are left out.
    A file that is named itself is always kept, even a missing one, so that it gets its record.
    """
    return [one for source in sources for one in _inputs_of(source, skip_folder)]


def find_photos(sources: Iterable[str], skip_folder: Path | None, why: str) -> tuple[list[Input], int]:
    """`find_inputs` where videos cannot be counted, and how many it passed over.

    Those beside photos in a folder are passed over. Any other gets `why` as its problem.
    """
    inputs: list[Input] = []
    passed_over = 0
    for source in sources:
        found = _inputs_of(source, skip_folder)
        photos = [one for one in found if not one.is_video]
        inputs += photos or [Input(one.source, one.name, why) for one in found]
        passed_over += len(found) - len(photos or found)
    return inputs, passed_over


def _inputs_of(source: str, skip_folder: Path | None) -> list[Input]:
    if not os.path.isdir(source):
        return [Input(source, os.path.basename(source), None, Path(source).suffix.lower() in VIDEO_SUFFIXES)]
    inputs = []
    for one in walk(source, frozenset({file_id(skip_folder)} if skip_folder else ())):
        if one.problem or is_photo(one.path):
            inputs.append(Input(*one))
        elif is_video(one.path):
            inputs.append(Input(*one, is_video=True))
    return inputs or [Input(source, "", "no images in this folder")]
