"""Bring any pixel format to 8-bit RGB."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_SENSOR_PEAKS = (2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)
_FLOAT_OVERSHOOT = 0.25
"""Resampling and sharpening push an image that is meant as 0-1 a little past both ends."""
_STRIP_ROWS = 256


def to_rgb(image: Image.Image) -> Image.Image:
    """The image as 8-bit RGB, with transparent parts on white. An opaque RGB image is returned as it is."""
    if image.mode.startswith(("I", "F")):
        return Image.fromarray(scale_to_8_bits(np.asarray(image))).convert("RGB")
    if image.has_transparency_data:
        rgba = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
        flat = Image.new("RGB", image.size, "white")
        flat.paste(rgba, mask=rgba)
        return flat
    return image if image.mode == "RGB" else image.convert("RGB")


def scale_to_8_bits(samples: NDArray[Any]) -> NDArray[np.uint8]:
    """Scale integer or float samples, (H, W) or (H, W, C), to 0-255. Missing values (NaN) become black."""
    black, white = _value_range(samples)
    scaled = np.empty(samples.shape, np.uint8)
    for top in range(0, len(samples), _STRIP_ROWS):
        strip = (samples[top : top + _STRIP_ROWS].astype(np.float64) - black) * (255 / (white - black))
        scaled[top : top + _STRIP_ROWS] = np.nan_to_num(strip).clip(0, 255).round()
    return scaled


def _value_range(samples: NDArray[Any]) -> tuple[float, float]:
    """The values of black and white. Cameras store 10, 12 or 14 bits in 16, and the file does not say so."""
    is_float = samples.dtype.kind == "f"
    values = samples[np.isfinite(samples)] if is_float else samples
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    if is_float and low >= -_FLOAT_OVERSHOOT and high <= 1 + _FLOAT_OVERSHOOT:
        return 0, 1
    if low >= 0 and high <= _SENSOR_PEAKS[-1]:
        return 0, next(peak for peak in _SENSOR_PEAKS if peak >= high)
    return (low, high) if high > low else (low, low + max(1, abs(low)))
