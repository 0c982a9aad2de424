"""Anyone's predictions, in the form that `nearfar count --json` prints."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearfar.core.errors import DataError

_LARGEST = 1e12
"""Beyond any pixel or score, and small enough to square."""


@dataclass(frozen=True, eq=False)
class Prediction:
    source: str
    points_xy: NDArray[np.float64]
    """(N, 2) pixels of the upright, full-size image."""
    scores: NDArray[np.float64] | None = None
    """(N,) on any scale. Larger is surer."""
    interval: tuple[float, float] | None = None
    size_wh: tuple[float, float] | None = None

    @classmethod
    def from_record(cls, record: Any) -> "Prediction":
        """Checks one JSON object. Only `source` and `points` are required."""
        if not isinstance(record, dict) or not isinstance(record.get("source"), str):
            raise DataError('Expected one JSON object a line, with the image\'s path in "source".')
        source = record["source"]
        if record.get("error") is not None:
            raise DataError(f"{source} was not counted: {record['error']}")
        points_xy = _numbers(
            record.get("points"), (-1, 2), '"points" must be [x, y] pairs of finite numbers.'
        )
        count = len(points_xy)
        if record.get("count") not in (None, count):
            raise DataError(f'"count" is {record["count"]!r}, but there are {count} points.')

        scores = interval = size_wh = None
        if record.get("scores") is not None or count == 0:
            scores = _numbers(record.get("scores") or [], (count,), f'"scores" must be {count} numbers.')
        if record.get("interval") is not None:
            low, high = _numbers(record["interval"], (2,), '"interval" must be [low, high].').tolist()
            if low > high:
                raise DataError(f'"interval" must be [low, high], not {record["interval"]}.')
            interval = low, high
        size = [record.get("width"), record.get("height")]
        if None not in size:
            width, height = _numbers(size, (2,), '"width" and "height" must be numbers.').tolist()
            size_wh = width, height
        return cls(source, points_xy, scores, interval, size_wh)


def read_predictions(path: Path) -> list[Prediction]:
    """A UTF-8 file with one JSON object a line."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeError as error:
        raise DataError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    predictions = []
    for number, line in enumerate(text.split("\n"), start=1):
        try:
            if line.strip():
                predictions.append(Prediction.from_record(json.loads(line)))
        except json.JSONDecodeError as error:
            cause = f"Expected one JSON object a line, in UTF-8 (column {error.colno}: {error.msg})."
            raise DataError(f"{path}, line {number}: {cause}") from error
        except DataError as error:
            raise DataError(f"{path}, line {number}: {error}") from error
    return predictions


def _numbers(value: Any, shape: tuple[int, ...], complaint: str) -> NDArray[np.float64]:
    """`value` as a finite array of this shape, whose first length may be -1 for any."""
    try:
        array = np.asarray(value)
    except ValueError as error:  # Rows of unequal length.
        raise DataError(complaint) from error
    if array.shape == (0,):
        array = array.reshape(0, *shape[1:])
    fits = array.ndim == len(shape) and array.shape[1:] == shape[1:] and shape[0] in (-1, len(array))
    if not fits or array.dtype.kind not in "iuf" or not (np.abs(array) < _LARGEST).all():
        raise DataError(complaint)
    return array.astype(np.float64)
