"""What a reader needs in order to repeat a count, without anything about the machine that made it."""

import hashlib
import os
import re
from pathlib import Path, PurePath
from typing import Any

import nearfar
from nearfar.counting.backends import BUNDLED, EXPORT, WEIGHTS
from nearfar.jobs.job import Job

_FOLDERS = re.compile(r"""(?<![^\s'"(])(?:[A-Za-z]:|\.\.)?[/\\].*[/\\]""", re.DOTALL)


def describe_method(job: Job) -> dict[str, Any]:
    """The release, the model with its hash, and the settings."""
    wanted = EXPORT if job.device == "cpu" else WEIGHTS
    file = min(job.model_files(), key=lambda path: path.suffix.lower() != wanted, default=None)
    return {
        "version": nearfar.__version__,
        "model": Path(job.model).name,
        "bundled": file is not None and file.parent == BUNDLED,
        "model_sha256": file and sha256_of(file),
        "device": job.device,
        "zoom": job.zoom,
        "depth_maps": job.depth is not None,
    }


def sha256_of(path: str | Path) -> str | None:
    """None for anything but a regular file: a pipe cannot be read twice."""
    if not Path(path).is_file():
        return None
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def public_name(source: str) -> str:
    """The path as given, or only its last part if it leads out of the working folder."""
    path = PurePath(source)
    return path.name if path.anchor or os.pardir in path.parts else source


def without_folders(message: str) -> str:
    return _FOLDERS.sub("", message)
