"""Write pictures that can later be told from photos, so that they are neither counted nor taken for data."""

import io
from pathlib import Path

from PIL import Image, PngImagePlugin

from nearfar.core.files import write_atomically

_SIGNATURE = "Drawn by nearfar"
_HEADER_BYTES = 128
_LONGEST_JPEG_SIDE = 65_500
PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png")
VIDEO_SIGNATURE = (8 + len(_SIGNATURE)).to_bytes(4) + b"free" + _SIGNATURE.encode()
"""The end of a saved video: an MP4 box that players pass over."""


def save_picture(picture: Image.Image, path: Path) -> None:
    """Write a PNG if the name asks for one, and otherwise a JPEG."""
    encoded = io.BytesIO()
    if path.suffix.lower() == ".png":
        comment = PngImagePlugin.PngInfo()
        comment.add_text("Comment", _SIGNATURE)
        picture.save(encoded, "PNG", pnginfo=comment)
    else:
        picture.thumbnail((_LONGEST_JPEG_SIDE, _LONGEST_JPEG_SIDE))
        # Without chroma subsampling, which would smear marks that are two pixels wide.
        picture.save(encoded, "JPEG", quality=90, subsampling=0, comment=_SIGNATURE)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, encoded.getvalue())


def is_saved_picture(path: Path) -> bool:
    """Whether nearfar drew this picture or video."""
    suffix = path.suffix.lower()
    if suffix not in (*PICTURE_SUFFIXES, ".mp4") or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            if suffix == ".mp4":
                file.seek(-len(VIDEO_SIGNATURE), io.SEEK_END)
            return _SIGNATURE.encode() in file.read(_HEADER_BYTES)
    except OSError:
        return False
