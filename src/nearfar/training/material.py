"""What a run learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nearfar.counting.depth_maps import DepthSource
from nearfar.datasets.sample import Sample


@dataclass(frozen=True)
class Material:
    train: Sequence[Sample]
    val: Sequence[Sample]
    negatives: Sequence[Sample] = ()
    depth: DepthSource | None = None
    start: Path | None = None
    """Weights to start from."""
    teacher: Path | None = None
    start_export: Path | None = None
    """The export of `start`, if it has one: that is then the model to beat."""
