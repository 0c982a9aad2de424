"""The `--out` file: JSON lines that a killed job resumes from.

Records are appended in input order, so the whole lines give the job's position, and there is no
second counter to fall out of step. A small file beside it says which job the lines belong to.
"""

import hashlib
import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from nearfar import __version__
from nearfar.core.errors import UsageError
from nearfar.jobs.job import Job, Record, Task


class Journal:
    """An open, locked `--out` file that holds `done` records. The tasks in `remaining` give the rest."""

    def __init__(self, file: IO[bytes], done: int, remaining: Sequence[Task]) -> None:
        self._file = file
        self.done, self.remaining = done, remaining

    def extended(self, new_records: Iterable[Record]) -> Iterator[Record]:
        """The earlier records, then the new ones, each of which is in the file before it is yielded."""
        self._file.seek(0)
        yield from map(json.loads, self._file)
        for record in new_records:
            self._file.write(json.dumps(record).encode() + b"\n")
            self._file.flush()
            yield record


@contextmanager
def open_journal(path: Path, job: Job, tasks: Sequence[Task], resume: bool) -> Iterator[Journal]:
    """Start the file, or with `resume` go on from its last whole line. A missing file is simply started."""
    if path.exists() and not resume:
        raise UsageError(f"{path} exists: add --resume to go on with it, or choose another name")
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not a regular file; use --json to write to a pipe")
    path.parent.mkdir(parents=True, exist_ok=True)
    identity = _identity(job, tasks)
    with path.open("a+b") as file:
        _lock(file, path)
        if path.stat().st_size == 0:
            identity_path(path).write_text(json.dumps(identity, indent=2) + "\n")
        else:
            _check_same_job(path, identity)
        yield Journal(file, *_keep_whole_records(file, path, tasks))


def identity_path(path: Path) -> Path:
    return path.with_name(path.name + ".nearfar-job")


def _identity(job: Job, tasks: Sequence[Task]) -> dict[str, Any]:
    """Keys are worded for the message that refuses a resume. A cluster changes no record, so it is absent."""
    return {
        "nearfar version": __version__,
        "--model": [job.model, *map(_content_digest, job.model_files())],
        "--device": job.device,
        "--zoom": job.zoom,
        "--depth": job.depth and str(job.depth.folder),
        "--depth-large": job.depth and job.depth.large,
        "--save": job.save and str(job.save),
        "--save-depth": job.save_depth,
        "--zones": job.scene and job.scene.to_mapping(),
        "--fps": job.fps if any(task.is_video for task in tasks) else None,
        "inputs": _listing_digest(task.source for task in tasks),
    }


def _content_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _listing_digest(sources: Iterable[str]) -> str:
    """Names, order and sizes. Dates are left out, since copying a folder changes them."""
    digest = hashlib.sha256()
    for source in sources:
        size = os.path.getsize(source) if os.path.isfile(source) else None
        digest.update(json.dumps([source, size]).encode())
    return digest.hexdigest()


def _lock(file: IO[bytes], path: Path) -> None:
    """Keep a second run from appending too. The system drops the lock however this process ends."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another job is writing to {path}") from None
        except OSError:
            return  # Some network file systems have no locks.


def _check_same_job(path: Path, identity: dict[str, Any]) -> None:
    try:
        earlier = dict(json.loads(identity_path(path).read_bytes()))
    except (OSError, ValueError, TypeError):
        raise UsageError(f"cannot resume {path}: {identity_path(path)} is missing or damaged") from None
    changed = [name for name, value in identity.items() if earlier.get(name) != value]
    if changed:
        raise UsageError(f"cannot resume {path}: it was started with different {', '.join(changed)}")


def _keep_whole_records(file: IO[bytes], path: Path, tasks: Sequence[Task]) -> tuple[int, Sequence[Task]]:
    """Cut off what a kill left unfinished, and return the number of records and the tasks that remain."""
    file.seek(0)
    begun = done = end = 0
    task_start = (0, 0)
    last: Record = {}
    for line in file:
        if not line.endswith(b"\n"):
            break
        record = _parsed(line)
        if not _same_video(last, record):
            if begun == len(tasks) or record.get("source") != tasks[begun].source:
                raise UsageError(f"cannot resume {path}: line {done + 1:,} is not a record of this job")
            begun, task_start = begun + 1, (done, end)
        done, end, last = done + 1, end + len(line), record
    remaining = list(tasks[begun:])
    if "frame" in last:  # The video may have more frames.
        video = tasks[begun - 1]
        if video.picture_stem and "pictures" not in last:  # Its annotated copy can only be made whole.
            done, end = task_start
        else:
            video = video._replace(picture_stem=None, after_frame=last["frame"])
        remaining.insert(0, video)
    file.truncate(end)
    return done, remaining


def _same_video(earlier: Record, record: Record) -> bool:
    """Whether a record is a later frame of the earlier one's video, or the error that ends it."""
    if "frame" not in earlier or record.get("source") != earlier["source"]:
        return False
    return "frame" not in record or bool(record["frame"] > earlier["frame"])


def _parsed(line: bytes) -> Record:
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError):
        return {}
