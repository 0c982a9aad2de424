"""ShanghaiTech Parts A and B (Zhang et al., CVPR 2016)."""

from pathlib import Path

from nearfar.datasets.folders import AbsentSplitError, labelled_jpegs, require_subfolder, subfolder
from nearfar.datasets.sample import Sample
from nearfar.datasets.splits import Split, carve

# Keyed by the number of training images, which tells the parts apart whatever their folders are called.
_NEVER_VAL = {
    300: (2, 60, 97, 121, 139, 154, 167, 169),  # Part A: six repeat test images; 167 and 169 are one photo.
    400: (108,),  # Part B: mislabelled.
}


def find_parts(path: Path) -> list[Path]:
    """The parts' folders if `path` is ShanghaiTech's root, and otherwise `path` itself."""
    parts = [subfolder(path, f"part_{letter}", f"part_{letter}_final") for letter in "ab"]
    return [part for part in parts if part is not None] or [path]


def recognises(folder: Path) -> bool:
    sides = (subfolder(folder, "train_data"), subfolder(folder, "test_data"))
    return any(side is not None and any(side.glob("*/GT_*.mat")) for side in sides)


def load(folder: Path, split: Split) -> list[Sample]:
    side = require_subfolder(folder, "test_data" if split == "test" else "train_data", error=AbsentSplitError)
    labels = require_subfolder(side, "ground_truth", "ground-truth")
    samples = labelled_jpegs(require_subfolder(side, "images"), lambda stem: labels / f"GT_{stem}.mat")
    if split == "test":
        return samples
    return carve(samples, split, [f"IMG_{number}" for number in _NEVER_VAL.get(len(samples), ())])
