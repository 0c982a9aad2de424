"""Decode a video file, and pick frames at a given rate with their true times."""

import math
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import av
from av.container import InputContainer
from PIL import Image

from nearfar.core.errors import ImageError
from nearfar.video.clock import clock
from nearfar.video.file import open_video_file, video_stream
from nearfar.video.picture import upright_picture
from nearfar.video.truncation import container_fault

_ROUNDING = 0.0011
"""Seconds. Matroska and FLV round times to the millisecond."""
_STATES_ITS_LENGTH = ("mov", "matroska", "avi", "flv", "asf")
_LENGTH_SLACK = 1.0
_AVI_LEFT_OPEN = 2**30
"""The number of frames in the header of an AVI file that was written to a pipe."""


class Sample(NamedTuple):
    number: int
    time: float
    picture: Image.Image


class Sampler:
    """Iterates over the first whole frame in every 1 / `fps` seconds, leaving out those up to number `after`.

    Once it is through, `problem` says what was wrong with the file, and `end` is the second at which it ends.
    """

    def __init__(self, path: str | os.PathLike[str], fps: float, after: int = -1) -> None:
        self._path, self._fps, self._after = path, fps, after
        self.problem: str | None = None
        self.end = 0.0
        self._first_damage: float | None = None
        self._smeared = False
        """From a damaged frame to the next key frame, each is built on a wrong picture."""
        self._lost_pts: int | None = None
        self._packets_end = self._longest_step = 0.0

    def __iter__(self) -> Iterator[Sample]:
        try:
            with open_video_file(self._path) as container:
                yield from self._samples(container)
                self.problem = self._diagnosis(container)
        except ImageError as error:
            self.problem = str(error)
        except (av.FFmpegError, OSError) as error:
            self.problem = f"the video cannot be read after {clock(self.end)} ({error.strerror})"

    def _samples(self, container: InputContainer) -> Iterator[Sample]:
        stream = video_stream(container)
        first, last_slot = None, -1
        for number, (time, frame) in enumerate(self._timed(container, stream)):
            first = time if first is None else first
            slot = math.floor((time - first + _ROUNDING) * self._fps)
            if self._is_whole(frame) and slot > last_slot:
                last_slot = slot
                if number > self._after:
                    yield Sample(number, time, upright_picture(frame, stream.sample_aspect_ratio))

    def _timed(
        self, container: InputContainer, stream: av.VideoStream
    ) -> Iterator[tuple[float, av.VideoFrame]]:
        """Seconds as a player shows them. They go on rising where stamps are missing or start again."""
        shift, previous = -(container.start_time or 0) / av.time_base, None
        usual_step = 1 / float(stream.guessed_rate or stream.average_rate or 25)
        # AVI has only times of decoding, which run ahead by the decoder's delay.
        unit, is_avi = float(stream.time_base or 0), container.format.name == "avi"
        for frame in self._decoded(container, stream):
            stamp = frame.dts if is_avi or frame.pts is None else frame.pts
            time = self.end if stamp is None else max(0.0, stamp * unit + shift)
            # Damage can put a few frames out of order. A new recording begins with a key frame.
            restarted = (
                is_avi if previous is None else time == previous or (time < previous and frame.key_frame)
            )
            if restarted and stamp is not None:
                time, shift = self.end, self.end - stamp * unit
            self._longest_step = max(self._longest_step, time - (previous or 0))
            previous, self.end = time, time + (frame.duration * unit or usual_step)
            yield time, frame

    def _decoded(self, container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
        stream.thread_type = "AUTO"
        started = False  # A recording may begin between key frames, which is no damage.
        for packet in self._packets(container, stream):
            started = started or packet is None or packet.is_keyframe
            if packet is not None and packet.is_corrupt:
                self._lost_pts = packet.pts if self._lost_pts is None else self._lost_pts
                self._note_damage()
                continue
            try:
                yield from stream.decode(packet)
            except av.FFmpegError:
                if started:
                    self._smeared = True
                    self._note_damage()

    def _packets(
        self, container: InputContainer, stream: av.VideoStream
    ) -> "Iterator[av.Packet[Any] | None]":
        """The stream's packets, then None to empty the decoder."""
        try:
            for packet in container.demux():
                if packet.pts is not None or packet.dts is not None:
                    end = max(packet.pts or 0, packet.dts or 0) + (packet.duration or 0)
                    self._packets_end = max(self._packets_end, end * float(packet.time_base))
                if packet.stream_index == stream.index and packet.size:
                    yield packet
        except (av.FFmpegError, IndexError):  # PyAV raises the second for a stream that damage made up.
            self._note_damage()
        yield None

    def _is_whole(self, frame: av.VideoFrame) -> bool:
        if self._lost_pts is not None and (frame.pts or 0) >= self._lost_pts:
            self._smeared, self._lost_pts = True, None
        self._smeared = frame.is_corrupt or (self._smeared and not frame.key_frame)
        if frame.is_corrupt:
            self._note_damage()
        return not self._smeared

    def _note_damage(self) -> None:
        if self._first_damage is None:
            self._first_damage = self.end

    def _diagnosis(self, container: InputContainer) -> str | None:
        fault = container_fault(self._path)
        stated = container.format.name.split(",")[0] in _STATES_ITS_LENGTH
        stated = stated and video_stream(container).frames != _AVI_LEFT_OPEN
        length = (container.duration or 0) / av.time_base if stated else 0
        if fault == "truncated" or self._packets_end + self._longest_step + _LENGTH_SLACK < length:
            return f"the video is truncated: it ends at {clock(self.end)}"
        if self._first_damage is not None:
            return (
                f"the video is damaged, first near {clock(self._first_damage)}; damaged frames are left out"
            )
        if fault:
            return "the video is damaged: frames are missing, and those just after them may be smeared"
        return None if self.end else "no frame of the video can be decoded"


def expected_samples(path: str, fps: float) -> int:
    """About how many frames a `Sampler` gives, from the file's header."""
    try:
        with open_video_file(path) as container:
            rate = min(fps, float(video_stream(container).average_rate or fps))
            return max(1, math.ceil((container.duration or 0) / av.time_base * rate))
    except ImageError:
        return 1
