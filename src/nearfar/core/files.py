"""Writing a file so that a kill or a full disk leaves the earlier one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A hidden name beside `path`. What has not been renamed by the end is removed."""
    draft = path.with_name(f".{path.name}.partial")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    with draft_of(path) as draft:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
