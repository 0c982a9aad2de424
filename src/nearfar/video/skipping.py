"""Leave undecoded the packets that no sampled frame is built on."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import av

Packet: TypeAlias = "av.Packet[Any]"

ONE_PACKET_A_FRAME = ("h264", "hevc", "vp9", "av1", "mjpeg")
_MOST_HELD = 1000


class Skipped(NamedTuple):
    """Frames up to a key frame or the end, all of which are shown after every frame decoded so far."""

    frames: int
    end_pts: int


def skipping(packets: Iterable[Packet], slot_of: Callable[[int], int | None]) -> Iterator["Packet | Skipped"]:
    """Hold packets back until one may be the first of its slot, and drop those held when a key frame comes.

    `slot_of` gives the slot of a time stamp, or None while every frame is needed. A `Skipped` comes last.
    """
    held: list[Packet] = []
    latest: int | None = None
    """The last stamp, in order of display, that has been let through."""
    for packet, following in itertools.pairwise(itertools.chain(packets, [None])):
        assert packet is not None
        slot = None if packet.pts is None or packet.is_corrupt or packet.is_discard else slot_of(packet.pts)
        stamp = packet.pts or 0
        # A frame that comes after a key frame but is shown before it is built on the frames held.
        fresh_start = packet.is_keyframe and (following is None or (following.pts or 0) > stamp)
        if held and fresh_start and slot is not None:
            yield _skipped(held)
            held = []
        held.append(packet)
        if (
            slot is None
            or latest is None
            or stamp < latest
            or slot != slot_of(latest)
            or len(held) > _MOST_HELD
        ):
            latest = max(latest or 0, *(one.pts or 0 for one in held))
            yield from held
            held = []
    yield _skipped(held)


def _skipped(packets: list[Packet]) -> Skipped:
    return Skipped(
        len(packets), max((one.pts or 0) + (one.duration or 0) for one in packets) if packets else 0
    )
