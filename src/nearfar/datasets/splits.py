"""The validation split, for benchmarks that publish none. Trained models depend on it: never change it."""

from collections.abc import Collection, Sequence
from typing import Literal

from nearfar.datasets.sample import Sample

Split = Literal["train", "val", "test"]


def carve(samples: Sequence[Sample], split: Split, never_val: Collection[str] = ()) -> list[Sample]:
    """One side of the training images: `val` is an eighth, evenly spaced by count, and `train` the rest.

    Images whose stem is in `never_val` stay in `train`.
    """
    ranked = sorted(
        (sample for sample in samples if sample.image_path.stem not in never_val),
        key=lambda sample: (len(sample.points_xy), sample.image_path.name),
    )
    size = min((len(samples) + 7) // 8, len(samples) - 1)
    val = {ranked[(2 * index + 1) * len(ranked) // (2 * size)] for index in range(size)}
    return [sample for sample in samples if (sample in val) == (split == "val")]
