"""Tell a picture that shows nothing from one that shows nobody."""

import numpy as np
from PIL import Image

_CELLS_WH = (64, 48)
_SAMPLES = 4
_FLAT = 3.0
"""Grey levels from the median, within which a cell shows nothing."""
_LEAST_FLAT_SHARE = 0.93
"""The rest may hold a camera's clock, its name, or the words NO SIGNAL."""


def is_blank(picture: Image.Image) -> bool:
    """Whether it is black or of one flat colour, apart from sensor noise and a few lines of text."""
    width, height = _CELLS_WH
    samples = picture.resize((_SAMPLES * width, _SAMPLES * height), Image.Resampling.NEAREST)
    cells = np.asarray(samples.convert("L").reduce(_SAMPLES), np.float32)
    return bool((np.abs(cells - np.median(cells)) <= _FLAT).mean() >= _LEAST_FLAT_SHARE)
