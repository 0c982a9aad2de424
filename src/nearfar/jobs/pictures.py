"""Name and write the pictures that `--save` asks for."""

import io
import itertools
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from nearfar.core.files import write_atomically
from nearfar.counting.result import Result
from nearfar.jobs.files import FileId, file_id

_HEADS, _HEAT, _DEPTH = _SUFFIXES = (".heads.jpg", ".heat.jpg", ".depth.jpg")
_SIGNATURE = b"Drawn by nearfar"
"""The JPEG comment that tells our pictures from a photo with a similar name."""
_HEADER_BYTES = 128
_LONGEST_STEM_BYTES = 200
_LONGEST_JPEG_SIDE = 65_500


def is_saved_picture(path: str) -> bool:
    """Whether `save_pictures` wrote this file."""
    if not path.endswith(_SUFFIXES) or not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            return _SIGNATURE in file.read(_HEADER_BYTES)
    except OSError:
        return False


class PictureNames:
    """Gives each input its own stem under a folder: `photo`, then `photo-2`, and so on.

    The only files that may be replaced are pictures of an earlier run that are not inputs of this one.
    The same inputs get the same stems again, which a resumed job relies on.
    """

    def __init__(self, folder: Path, sources: Iterable[str]) -> None:
        self._folder = folder
        self._input_ids: set[FileId | None] = {file_id(source) for source in sources}
        self._uses: Counter[str] = Counter()

    def claim(self, name: str) -> str:
        """The stem for an input whose relative path is `name`."""
        parent, base = os.path.split(name)
        short = os.path.splitext(base)[0].lstrip(".") or "image"
        while len(os.fsencode(short)) > _LONGEST_STEM_BYTES:
            short = short[:-1]
        wanted = os.path.join(self._folder, parent, short)
        numbers = itertools.count(self._uses[_folded(wanted)] + 1)
        stems = (wanted if number == 1 else f"{wanted}-{number}" for number in numbers)
        stem = next(filter(self._is_free, stems))
        self._uses.update({_folded(wanted), _folded(stem)})
        return stem

    def _is_free(self, stem: str) -> bool:
        return _folded(stem) not in self._uses and all(
            is_saved_picture(path) and file_id(path) not in self._input_ids
            for path in (stem + suffix for suffix in _SUFFIXES)
            if os.path.lexists(path)
        )


def save_pictures(result: Result, stem: str, with_depth: bool) -> list[str]:
    """Write the overlay, the heat map and perhaps the depth picture, and return their paths."""
    plots = {_HEADS: result.plot, _HEAT: result.plot_heat_map}
    if with_depth:
        plots[_DEPTH] = result.plot_depth
    for suffix, plot in plots.items():
        _write(plot(), Path(stem + suffix))
    return [stem + suffix for suffix in plots]


def _folded(stem: str) -> str:
    """Names that differ only in case or in how accents are stored are one file on macOS and Windows."""
    return unicodedata.normalize("NFC", stem).casefold()


def _write(picture: Image.Image, path: Path) -> None:
    picture.thumbnail((_LONGEST_JPEG_SIDE, _LONGEST_JPEG_SIDE))
    encoded = io.BytesIO()
    # Without chroma subsampling, which would smear marks that are two pixels wide.
    picture.save(encoded, "JPEG", quality=90, subsampling=0, comment=_SIGNATURE)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, encoded.getvalue())
