"""One labelled image."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Sample:
    image_path: Path
    points_xy: NDArray[np.float32]
    """(N, 2) pixels of the upright image, as labelled: some may lie outside it."""
