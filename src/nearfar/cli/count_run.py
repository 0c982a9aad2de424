"""Run the job of `nearfar count`, and send each record to every output as it comes."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from nearfar.cli.count_output import Report, open_csv
from nearfar.cli.messages import say
from nearfar.cli.progress import track
from nearfar.core.errors import UsageError
from nearfar.core.extras import require_extra
from nearfar.counting.result import Result
from nearfar.imaging.saved import is_saved_picture, save_picture
from nearfar.imaging.walk import file_id
from nearfar.jobs.cluster import connect
from nearfar.jobs.files import refuse_to_overwrite
from nearfar.jobs.job import Job
from nearfar.jobs.journal import identity_path, open_journal
from nearfar.jobs.records import Record, Task, take_result

if TYPE_CHECKING:
    from nearfar.jobs.labels import LabelWriter

Sink = Callable[[Record], object]


@dataclass(frozen=True)
class Outputs:
    as_json: bool
    csv: Path | None
    out: Path | None
    report: Path | None
    plot: Path | None
    labels: "LabelWriter | None"

    def check(self, job: Job, tasks: Sequence[Task], zones: Path | None) -> None:
        """Raise UsageError for an output that would harm an input or another output."""
        if job.save and job.save.exists() and not job.save.is_dir():
            raise UsageError(f"--save takes a folder, and {job.save} is a file")
        files = [
            file for file in (self.out, self.out and identity_path(self.out), self.csv, self.report) if file
        ]
        if files:
            in_use: list[str | Path] = [*(task.source for task in tasks), *job.files_read()]
            in_use += [*(self.labels.paths if self.labels else ()), *filter(None, [zones])]
            for output in files:
                refuse_to_overwrite(output, in_use)
                in_use.append(output)
        if self.plot:
            _check_plot(self.plot, tasks)


def _check_plot(plot: Path, tasks: Sequence[Task]) -> None:
    require_extra("video", "--plot", "av")
    if sum(task.is_video for task in tasks) != 1:
        raise UsageError("--plot draws one video's count over time; for several, --save draws a plot each")
    if plot.suffix.lower() != ".png":
        raise UsageError(f"--plot takes a name that ends in .png, not {plot}")
    if plot.exists() and (
        not is_saved_picture(plot) or file_id(plot) in (file_id(one.source) for one in tasks)
    ):
        raise UsageError(f"--plot would overwrite {plot}, which is not an earlier plot")


def run(job: Job, tasks: Sequence[Task], outputs: Outputs, *, resume: bool, cluster: str | None) -> int:
    """Returns the number of failures."""
    # A wrong model or address fails here, before any file is touched.
    counter = job.open_counter()
    report = Report(outputs.as_json)
    with ExitStack() as stack:
        # Ray prints the news of a dead worker, which would land among the records.
        if not sys.stdout.isatty():
            report.file = sys.stdout
            stack.enter_context(redirect_stdout(sys.stderr))
        workers = stack.enter_context(connect(cluster)) if cluster else None
        journal = stack.enter_context(open_journal(outputs.out, job, tasks, resume)) if outputs.out else None
        sinks = [*_open_sinks(stack, job, tasks, outputs), report.add, take_result]
        done, remaining = (journal.done, journal.remaining) if journal else (0, tasks)
        if done:
            frames = ", and some frames of the next" if remaining and remaining[0].after_frame >= 0 else ""
            say(f"Resuming: {len(tasks) - len(remaining):,} of {len(tasks):,} inputs are done{frames}.")
        counting = workers.run(job, remaining) if workers else job.run(counter, remaining)
        records = track(stack.enter_context(closing(counting)), "Counting", job.expected_records(tasks), done)
        stack.enter_context(closing(records))
        for record in journal.extended(records) if journal else records:
            for sink in sinks:
                sink(record)
    report.finish(len(tasks))
    if outputs.labels and (kept := outputs.labels.kept):
        others = f" and {len(kept) - 1:,} more" if len(kept) > 1 else ""
        say(f"Note: earlier labels are kept, in place of this count's: {kept[0]}{others}")
    return report.failed


def _open_sinks(stack: ExitStack, job: Job, tasks: Sequence[Task], outputs: Outputs) -> Iterator[Sink]:
    if outputs.labels:
        yield stack.enter_context(_labels(outputs.labels, tasks))
    if outputs.csv:
        yield stack.enter_context(open_csv(outputs.csv, tasks, job.scene))
    if outputs.report:
        yield stack.enter_context(_report(outputs.report, job))
    if outputs.plot:
        yield stack.enter_context(_plot(outputs.plot, tasks))


@contextmanager
def _labels(writer: "LabelWriter", tasks: Sequence[Task]) -> Iterator[Sink]:
    waiting = iter(tasks)  # A job with labels counts no video, so each task has one record.

    def add(record: Record) -> None:
        task = next(waiting)
        if "error" not in record:
            writer.add(task, record)

    with writer.opened():
        yield add


@contextmanager
def _plot(path: Path, tasks: Sequence[Task]) -> Iterator[Sink]:
    from nearfar.video.timeline import Timeline

    timeline = Timeline()
    video = next(task.source for task in tasks if task.is_video)
    yield lambda record: timeline.add(record) if "frame" in record else None
    if timeline:
        save_picture(timeline.plot(video), path)


@contextmanager
def _report(path: Path, job: Job) -> Iterator[Sink]:
    """A video stands in the report as its busiest frame."""
    from nearfar.web.method import describe_method
    from nearfar.web.report import open_report

    busiest: list[tuple[Record, Result | None]] = []

    def add(record: Record) -> None:
        if busiest and ("frame" not in record or record["source"] != busiest[0][0]["source"]):
            report.add(*busiest.pop())
        if "frame" not in record:
            report.add(record, take_result(record))
        elif not busiest or _rank(record) > _rank(busiest[0][0]):
            busiest[:] = [(record, take_result(record))]

    with open_report(path, describe_method(job), job.scene) as report:
        yield add
        if busiest:
            report.add(*busiest.pop())


def _rank(record: Record) -> int:
    return -1 if "unknown" in record else int(record["count"])
