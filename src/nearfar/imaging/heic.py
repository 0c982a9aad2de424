"""HEIC, the iPhone's format. Imported only when such a file is met, and never registered with Pillow."""

from typing import Any

import pi_heif
from PIL import Image, ImageFile


class HeicFile(ImageFile.ImageFile):
    """The file's primary image. The decoder itself turns it upright, so its EXIF rotation is left out."""

    format = "HEIF"

    def _open(self) -> None:
        self._heif = pi_heif.open_heif(self.fp)
        self._size = self._heif.size
        self._mode = self._heif.mode

    def load(self) -> Any:
        if self._heif is not None:
            decoded = self._heif.to_pillow()
            self.im, self._size, self._mode, self._heif = decoded.im, decoded.size, decoded.mode, None
        return Image.Image.load(self)
