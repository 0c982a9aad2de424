"""List the files under a folder, and tell photos and videos from the rest."""

import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

from nearfar.imaging.formats import IMAGE_SUFFIXES, VIDEO_SUFFIXES, transport_packet_size
from nearfar.imaging.saved import is_saved_picture

FileId: TypeAlias = tuple[int, int]


class Found(NamedTuple):
    path: str
    name: str
    """The path below the folder that was searched."""
    problem: str | None = None
    """For a folder that cannot be listed."""


def file_id(path: str | Path) -> FileId | None:
    """The same value for every name of a file, and None where there is no file."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts IMG_2 before IMG_10, whatever the case."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def folded(name: str) -> str:
    """Names that differ only in case or in how accents are stored are one file on macOS and Windows."""
    return unicodedata.normalize("NFC", name).casefold()


def walk(folder: str, skipped: frozenset[FileId | None] = frozenset(), below: str = "") -> Iterator[Found]:
    """Every file that is not hidden, in natural order. Each path starts with `folder` as it was typed."""
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: natural_key(entry.name))
    except OSError as error:
        yield Found(folder, below, f"cannot list this folder: {str(error.strerror).lower()}")
        return
    skipped |= {file_id(folder)}  # Links are followed, but never back up to a folder we are in.
    for entry in entries:
        name = f"{below}{os.sep}{entry.name}" if below else entry.name
        if entry.name.startswith("."):
            continue
        if not Path(entry.path).is_dir():
            yield Found(entry.path, name)
        elif file_id(entry.path) not in skipped:
            yield from walk(entry.path, skipped, name)


def is_photo(path: str) -> bool:
    """Whether a file is named like an image, and is not one that nearfar drew."""
    return _is_original(Path(path), IMAGE_SUFFIXES)


def is_video(path: str) -> bool:
    """Whether a file is named like a video, and is not one that nearfar drew."""
    file = Path(path)
    if file.suffix.lower() in (".ts", ".mts") and file.is_file():  # Or TypeScript.
        with suppress(OSError), file.open("rb") as opened:
            return transport_packet_size(opened.read(200)) is not None
    return _is_original(file, VIDEO_SUFFIXES)


def _is_original(file: Path, suffixes: frozenset[str]) -> bool:
    if file.suffix.lower() not in suffixes:
        return False
    if file.is_file():
        return not is_saved_picture(file)
    return not file.exists()  # A broken link is reported; a pipe would block for ever.
