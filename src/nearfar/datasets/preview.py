"""The sheet that shows whether labels land on their objects."""

from pathlib import Path

import numpy as np
from PIL import Image

from nearfar.datasets.check import Report
from nearfar.imaging.sheet import draw_sheet

_CELLS = 12
_SEEN_BY_EYE = ("swapped", "fractions", "rotated", "resized", "outside")


def draw_preview(report: Report, root: Path) -> Image.Image:
    """Up to half of the cells show images with a problem. The rest run from the emptiest to the fullest."""
    suspects = [
        file for kind in _SEEN_BY_EYE for one in report.problems if one.kind == kind for file in one.files
    ]
    by_path = {str(sample.image_path): sample for sample in report.samples}
    chosen = dict.fromkeys(
        [by_path[file] for file in dict.fromkeys(suspects) if file in by_path][: _CELLS // 2]
    )
    rest = sorted((one for one in report.samples if one not in chosen), key=lambda one: len(one.points_xy))
    steps = np.linspace(0, len(rest) - 1, min(len(rest), _CELLS - len(chosen))).round().astype(int)
    folder = root if root.is_dir() else root.parent
    cells = []
    for sample in [*chosen, *(rest[step] for step in steps)]:
        path = sample.image_path
        name = path.relative_to(folder) if path.is_relative_to(folder) else path
        cells.append((path, sample.points_xy, f"{name} ({report.samples[sample]})"))
    return draw_sheet(cells)
