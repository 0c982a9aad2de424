"""`nearfar count`."""

import os
import sys
from contextlib import ExitStack, closing, nullcontext, redirect_stdout
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nearfar.cli.messages import say
from nearfar.cli.options import (
    DepthLarge,
    DepthLargeOption,
    DepthOption,
    DeviceOption,
    ModelOption,
    ZoomOption,
    parse_depth,
    parse_zoom,
)
from nearfar.cli.progress import track
from nearfar.core.errors import UsageError

if TYPE_CHECKING:
    from nearfar.jobs.job import Job, Task
    from nearfar.jobs.labels import LabelWriter

_BROKEN_PIPE_STATUS = 141
_LARGE_JOBS = "Large jobs"


class LabelFormat(StrEnum):
    LABELME = "labelme"
    CVAT = "cvat"


def count(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE", help="Photos, or folders of them.")],
    *,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a JSON line an image, with its points.")
    ] = False,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the counts as CSV.")] = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Save each image with its heads marked, and a heat map."),
    ] = None,
    save_depth: Annotated[
        bool, typer.Option("--save-depth", help="With --save: also draw depth and the near/far levels.")
    ] = False,
    labels: Annotated[
        LabelFormat | None,
        typer.Option(case_sensitive=False, help="With --save: also write the points as labels, to correct."),
    ] = None,
    model: ModelOption = "default",
    device: DeviceOption = "cpu",
    zoom: ZoomOption = "auto",
    depth: DepthOption = None,
    depth_large: DepthLargeOption = DepthLarge.FAR,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Also write JSON lines to a new file.", rich_help_panel=_LARGE_JOBS
        ),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from where --out ends.", rich_help_panel=_LARGE_JOBS)
    ] = False,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS|local", help="Run on a Ray cluster.", rich_help_panel=_LARGE_JOBS),
    ] = None,
) -> None:
    """Count the people in photos."""
    from nearfar.jobs.inputs import find_inputs
    from nearfar.jobs.job import Job

    if resume and out is None:
        raise UsageError("--resume needs --out FILE, the file to go on with")
    if (save_depth or labels) and save is None:
        raise UsageError(f"{'--labels' if labels else '--save-depth'} needs --save DIR")
    job = Job(model, device, parse_zoom(zoom), parse_depth(depth, depth_large), save, save_depth)
    tasks = job.plan(find_inputs(sources, skip_folder=depth))
    writer: LabelWriter | None = None
    if labels and save:
        from nearfar.jobs.labels import CvatWriter, LabelMeWriter

        writer = (
            CvatWriter(save, sources, tasks, resume) if labels is LabelFormat.CVAT else LabelMeWriter(tasks)
        )
    _check_outputs(job, tasks, csv, out, writer)
    try:
        failed = _run(job, tasks, writer, as_json=as_json, csv=csv, out=out, resume=resume, cluster=cluster)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again at exit.
        raise typer.Exit(_BROKEN_PIPE_STATUS) from None
    except KeyboardInterrupt:
        say("Stopped. The same command with --resume goes on from here." if out else "Stopped.")
        raise
    if failed:
        raise typer.Exit(1)


def _check_outputs(
    job: "Job", tasks: "list[Task]", csv: Path | None, out: Path | None, writer: "LabelWriter | None"
) -> None:
    from nearfar.jobs.files import refuse_to_overwrite
    from nearfar.jobs.journal import identity_path

    if job.save and job.save.exists() and not job.save.is_dir():
        raise UsageError(f"--save takes a folder, and {job.save} is a file")
    if csv or out:
        in_use: list[str | Path] = [*(task.source for task in tasks), *job.files_read()]
        in_use += writer.paths if writer else ()
        for output in filter(None, (out, out and identity_path(out), csv)):
            refuse_to_overwrite(output, in_use)
            in_use.append(output)


def _run(
    job: "Job",
    tasks: "list[Task]",
    writer: "LabelWriter | None",
    *,
    as_json: bool,
    csv: Path | None,
    out: Path | None,
    resume: bool,
    cluster: str | None,
) -> int:
    """Send each record to every output as it comes, and return the number of failures."""
    from nearfar.cli.count_output import Report, open_csv
    from nearfar.jobs.cluster import connect
    from nearfar.jobs.journal import open_journal

    # A wrong model or address fails here, before any file is touched.
    counter = job.open_counter()
    report = Report(as_json)
    with ExitStack() as stack:
        if (
            not sys.stdout.isatty()
        ):  # Ray prints the news of a dead worker, which would land among the records.
            report.file = sys.stdout
            stack.enter_context(redirect_stdout(sys.stderr))
        workers = stack.enter_context(connect(cluster)) if cluster else None
        journal = stack.enter_context(open_journal(out, job, tasks, resume)) if out else None
        add_row = stack.enter_context(open_csv(csv, (task.source for task in tasks))) if csv else None
        stack.enter_context(writer.opened() if writer else nullcontext())
        done = journal.done if journal else 0
        if done:
            say(f"Resuming: {done:,} of {len(tasks):,} inputs are done.")
        counting = workers.run(job, tasks[done:]) if workers else job.run(counter, tasks[done:])
        records = track(stack.enter_context(closing(counting)), "Counting", len(tasks), done)
        stack.enter_context(closing(records))
        for task, record in zip(tasks, journal.extended(records) if journal else records, strict=True):
            if writer and "error" not in record:
                writer.add(task, record)
            if add_row:
                add_row(record)
            report.add(record)
    report.finish()
    if writer and writer.kept:
        others = f" and {len(writer.kept) - 1:,} more" if len(writer.kept) > 1 else ""
        say(f"Note: earlier labels are kept, in place of this count's: {writer.kept[0]}{others}")
    return report.failed
