"""Whether a file ends before its container says that it does. FFmpeg mostly just stops there."""

import os
from pathlib import Path
from typing import IO

from nearfar.imaging.formats import transport_packet_size

_MATROSKA, _SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
_FIRST_BOXES = (b"ftyp", b"styp", b"moov", b"mdat", b"wide", b"free")
_VITAL_BOXES = (b"mdat", b"moof", b"moov")
"""Phones append data of their own, which would read as a box of any length."""
_MOST_BOXES = 1_000_000


def is_cut_short(path: str | os.PathLike[str]) -> bool:
    """For MP4, QuickTime, Matroska, WebM, AVI and MPEG-TS. False for other formats."""
    with Path(path).open("rb") as file:
        size, start = os.fstat(file.fileno()).st_size, file.read(512)
        if start[4:8] in _FIRST_BOXES:
            return _box_overruns(file, size)
        if start.startswith(b"RIFF"):
            return _chunk_overruns(file, size)
    if start.startswith(_MATROSKA) and _SEGMENT in start[:-12]:
        return _segment_end(start) > size
    return size % (transport_packet_size(start) or 1) > 0


def _box_overruns(file: IO[bytes], size: int) -> bool:
    position = 0
    for _ in range(_MOST_BOXES):
        file.seek(position)
        header = file.read(16)
        length = int.from_bytes(header[8:] if header[:4] == b"\0\0\0\1" else header[:4])
        position += length
        if length < 8 or position > size:
            break
    return position > size and header[4:8] in _VITAL_BOXES


def _chunk_overruns(file: IO[bytes], size: int) -> bool:
    position = file.seek(0)
    # A length of all ones is left by a writer that could not go back to fill it in.
    while (header := file.read(8)).startswith(b"RIFF") and header[4:] != b"\xff" * 4:
        position = file.seek(position + 8 + int.from_bytes(header[4:], "little"))
    return position > size


def _segment_end(start: bytes) -> int:
    """0 where the length is left open, as in a live recording."""
    at = start.index(_SEGMENT) + len(_SEGMENT)
    width = 9 - start[at].bit_length()
    all_ones = 2 ** (7 * width) - 1
    length = int.from_bytes(start[at : at + width]) & all_ones
    return 0 if length == all_ones else at + width + length
