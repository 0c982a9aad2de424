"""The `--out` file: JSON lines that a killed job resumes from.

Records are appended in input order, so the number of whole lines is the job's position, and there is no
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
    """An open, locked `--out` file whose first `done` tasks have their records."""

    def __init__(self, file: IO[bytes], done: int) -> None:
        self._file = file
        self.done = done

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
        yield Journal(file, _keep_whole_records(file, path, tasks))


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


def _keep_whole_records(file: IO[bytes], path: Path, tasks: Sequence[Task]) -> int:
    """Cut off a last line that a kill left unfinished, and return the number of records."""
    file.seek(0)
    done = end = 0
    for line in file:
        if not line.endswith(b"\n"):
            break
        if done == len(tasks) or _source_of(line) != tasks[done].source:
            raise UsageError(f"cannot resume {path}: line {done + 1:,} is not a record of this job")
        done, end = done + 1, end + len(line)
    file.truncate(end)
    return done


def _source_of(line: bytes) -> object:
    try:
        return json.loads(line)["source"]
    except (ValueError, TypeError, KeyError):
        return None
