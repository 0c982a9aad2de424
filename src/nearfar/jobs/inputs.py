"""Turn the files and folders that a user names into an ordered list of images."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from nearfar.imaging.walk import file_id, is_photo, walk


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
            found = [Input(*one) for one in walk(source, skipped) if one.problem or is_photo(one.path)]
            inputs += found or [Input(source, "", "no images in this folder")]
        else:
            inputs.append(Input(source, os.path.basename(source)))
    return inputs
