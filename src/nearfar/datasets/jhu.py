"""JHU-Crowd++ (Sindagi et al., 2020), with its published splits."""

from pathlib import Path

from nearfar.datasets.folders import AbsentSplitError, labelled_jpegs, require_subfolder
from nearfar.datasets.sample import Sample
from nearfar.datasets.splits import Split


def recognises(folder: Path) -> bool:
    return any((folder / split / "gt").is_dir() for split in ("train", "val", "test"))


def load(folder: Path, split: Split) -> list[Sample]:
    side = require_subfolder(folder, split, error=AbsentSplitError)
    return labelled_jpegs(require_subfolder(side, "images"), lambda stem: side / "gt" / f"{stem}.txt")
