"""Set aside validation images where the user has not."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from nearfar.datasets.problems import Findings
from nearfar.datasets.sample import Sample
from nearfar.datasets.splits import Split

_SHARE = 5
_LARGEST = 200
"""More images make validation slower and hardly surer."""


def complete_splits(
    path: Path, given: Mapping[Sample, Split | None], groups: Sequence[Sequence[Sample]], findings: Findings
) -> dict[Sample, Split]:
    """A split for every sample. `groups` are near-identical images, which stay on one side."""
    splits: dict[Sample, Split] = {sample: split or "train" for sample, split in given.items()}
    pool = [sample for sample, split in splits.items() if split == "train"]
    if "val" in splits.values() or len(pool) < 2:
        return splits
    size = min(max(1, round(len(pool) / _SHARE)), _LARGEST)
    free = [group for group in groups if all(splits[sample] == "train" for sample in group)]
    val = _evenly_by_count([group for group in free if len(group) <= min(2 * size, len(pool) // 2)], size)
    if not val:
        heading = (
            "The images are too alike to keep near-identical ones out of val, so its error will look low"
        )
        findings.warn("alike", path, heading)
        val = _evenly_by_count([[sample] for sample in pool], size)
    return splits | dict.fromkeys(val, "val")


def _evenly_by_count(groups: Sequence[Sequence[Sample]], size: int) -> list[Sample]:
    """About `size` samples, in whole groups that are taken at even steps from the emptiest to the fullest."""
    if not groups:
        return []
    ranked = sorted(groups, key=lambda group: sum(len(sample.points_xy) for sample in group) / len(group))
    steps = min(len(ranked), max(1, round(size * len(ranked) / sum(map(len, ranked)))))
    return [sample for step in range(steps) for sample in ranked[(2 * step + 1) * len(ranked) // (2 * steps)]]
