"""A video's records, and the annotated video and the plot that `--save` asks for."""

from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from nearfar.core.errors import DataError, ImageError
from nearfar.counting.result import Failure
from nearfar.imaging.saved import save_picture
from nearfar.jobs.pictures import PLOT, VIDEO
from nearfar.jobs.records import Counted, Record, Task
from nearfar.video.counting import count_samples
from nearfar.video.frames import Sampler
from nearfar.video.timeline import Timeline
from nearfar.video.write import VideoWriter

if TYPE_CHECKING:
    from nearfar.counting.counter import CrowdCounter
    from nearfar.scene import Scene


def video_records(task: Task, fps: float, counter: "CrowdCounter", scene: "Scene | None") -> Iterator[Record]:
    """One a sampled frame, then one for any problem. The last frame's names the saved files."""
    sampler = Sampler(task.source, fps, task.after_frame)
    stem, timeline, problem = task.picture_stem, Timeline(), None
    held: Record | None = None
    with VideoWriter(Path(stem + VIDEO), fps) if stem else nullcontext() as writer:
        try:
            for frame in count_samples(task.source, sampler, counter, scene):
                record = Counted(frame.to_record(), frame.result)
                if writer is None:
                    yield record
                    continue
                if held:
                    yield held
                held = record
                writer.add(frame.plot(), frame.time)
                timeline.add(record)
        except (ImageError, DataError) as error:
            problem = str(error)
        if stem and writer and held:
            writer.finish(sampler.end)
            save_picture(timeline.plot(task.source), Path(stem + PLOT))
            held["pictures"] = [stem + VIDEO, stem + PLOT]
            yield held
    if problem := problem or sampler.problem:
        yield Failure(task.source, problem).to_record()
