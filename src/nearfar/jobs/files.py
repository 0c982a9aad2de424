"""Keep a job's outputs off its inputs, though links and relative paths give one file many names."""

import os
from collections.abc import Iterable
from pathlib import Path

from nearfar.core.errors import UsageError
from nearfar.imaging.formats import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from nearfar.imaging.walk import file_id


def refuse_to_overwrite(output: Path, others: Iterable[str | Path]) -> None:
    """Raise UsageError unless a table or a log can be written to `output` without harming `others`."""
    # `--csv *.jpg` makes the first photo the output, and then it is not among the inputs.
    for suffixes, kind in ((IMAGE_SUFFIXES, "an image"), (VIDEO_SUFFIXES, "a video")):
        if output.suffix.lower() in suffixes:
            raise UsageError(f"results will not be written to {output}, which is named like {kind}")
    if output.is_dir():
        raise UsageError(f"{output} is a folder; give the name of a file")
    identity, absolute = file_id(output), os.path.abspath(output)
    for other in others:
        if (file_id(other) == identity) if identity else (os.path.abspath(other) == absolute):
            raise UsageError(f"writing to {output} would overwrite {other}, which this job also uses")
