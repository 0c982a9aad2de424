"""A counting job: its settings, its tasks, and the one loop that turns tasks into records."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from nearfar.core.errors import ModelError
from nearfar.counting.backends import EXPORT, WEIGHTS, find_model
from nearfar.counting.result import Failure, Result
from nearfar.jobs.inputs import Input
from nearfar.jobs.pictures import PictureNames, save_pictures

if TYPE_CHECKING:
    from nearfar.counting.counter import CrowdCounter
    from nearfar.counting.depth_maps import DepthMaps

Record: TypeAlias = dict[str, Any]
"""One line of `nearfar count --json`."""


class Task(NamedTuple):
    source: str
    problem: str | None
    picture_stem: str | None


@dataclass(frozen=True)
class Job:
    """Everything but the inputs that decides what the records are."""

    model: str = "default"
    device: str = "cpu"
    zoom: float | Literal["auto"] = "auto"
    depth: "DepthMaps | None" = None
    save: Path | None = None
    save_depth: bool = False

    def open_counter(self) -> "CrowdCounter":
        from nearfar.counting.counter import CrowdCounter

        return CrowdCounter(self.model, device=self.device, zoom=self.zoom, depth=self.depth)

    def model_files(self) -> list[Path]:
        """The model's export and its weights, as far as they exist."""
        files = set()
        for suffix in (EXPORT, WEIGHTS):
            with suppress(ModelError):
                files.add(find_model(self.model, (suffix,)))
        return sorted(files)

    def files_read(self) -> list[Path]:
        """What the job reads besides the images."""
        return self.model_files() + (list(self.depth.folder.rglob("*")) if self.depth else [])

    def plan(self, inputs: Sequence[Input]) -> list[Task]:
        """One task an input, each independent of the others so that any worker can run it."""
        names = PictureNames(self.save, (found.source for found in inputs)) if self.save else None
        return [
            Task(
                found.source, found.problem, names.claim(found.name) if names and not found.problem else None
            )
            for found in inputs
        ]

    def run(self, counter: "CrowdCounter", tasks: Sequence[Task]) -> Generator[Record, None, None]:
        """One record a task, lazily and in order. A record's pictures are on disk before it is yielded."""
        outcomes: Iterator[Result | Failure] = counter.count_many(
            task.source for task in tasks if not task.problem
        )
        for task in tasks:
            yield self._record(task, Failure(task.source, task.problem) if task.problem else next(outcomes))

    def _record(self, task: Task, outcome: Result | Failure) -> Record:
        record = outcome.to_record()
        if task.picture_stem and isinstance(outcome, Result):
            record["pictures"] = save_pictures(outcome, task.picture_stem, self.save_depth)
        return record
