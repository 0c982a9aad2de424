"""Name and write the pictures that `--save` asks for."""

import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from nearfar.counting.result import Result
from nearfar.imaging.saved import is_saved_picture, save_picture
from nearfar.imaging.walk import FileId, file_id, folded

if TYPE_CHECKING:
    from nearfar.scene import Scene

_HEADS, _HEAT, _DEPTH, VIDEO, PLOT = _SUFFIXES = (
    ".heads.jpg",
    ".heat.jpg",
    ".depth.jpg",
    ".heads.mp4",
    ".counts.png",
)
_LONGEST_STEM_BYTES = 200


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
        numbers = itertools.count(self._uses[folded(wanted)] + 1)
        stems = (wanted if number == 1 else f"{wanted}-{number}" for number in numbers)
        stem = next(filter(self._is_free, stems))
        self._uses.update({folded(wanted), folded(stem)})
        return stem

    def _is_free(self, stem: str) -> bool:
        return folded(stem) not in self._uses and all(
            is_saved_picture(Path(path)) and file_id(path) not in self._input_ids
            for path in (stem + suffix for suffix in _SUFFIXES)
            if os.path.lexists(path)
        )


def save_pictures(result: Result, stem: str, with_depth: bool, scene: "Scene | None" = None) -> list[str]:
    """Write the overlay, the heat map and perhaps the depth picture, and return their paths."""
    plots: dict[str, Callable[[], Image.Image]] = {
        _HEADS: partial(scene.plot, result) if scene else result.plot,
        _HEAT: result.plot_heat_map,
    }
    if with_depth:
        plots[_DEPTH] = result.plot_depth
    for suffix, plot in plots.items():
        save_picture(plot(), Path(stem + suffix))
    return [stem + suffix for suffix in plots]
