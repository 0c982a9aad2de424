"""Finds the image that each prediction is about, though it was made on another machine."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PureWindowsPath

from nearfar.core.errors import DataError
from nearfar.datasets.predictions import Prediction
from nearfar.datasets.sample import Sample

# ShanghaiTech reuses file names across its parts and its splits, and UCF-QNRF across its splits.
_PART = re.compile(r"(?<![a-z])part[_-]?([ab])(?![a-z])")
_SIDE = re.compile(r"(?:^|/)(train|test)(?:_data/|/[^/]+$)")


def align(predictions: Sequence[Prediction], samples: Sequence[Sample]) -> list[Prediction]:
    """Each sample's one prediction. A missing, unknown, repeated or ambiguous image is an error.

    A source means the image with its file name, unless its folders name another part or split.
    Of namesakes, it means the one whose path ends most like it.
    """
    paths = [str(sample.image_path.absolute()) for sample in samples]
    by_ending: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, path in enumerate(paths):
        for ending in _endings(path):
            by_ending[ending].append(index)

    found: dict[int, Prediction] = {}
    unknown, ambiguous, repeated = [], [], []
    for prediction in predictions:
        candidates = (
            [
                index
                for index in by_ending.get(ending, ())
                if not _contradicts(prediction.source, paths[index])
            ]
            for ending in _endings(prediction.source)
        )
        match next(filter(None, candidates), []):
            case []:
                unknown.append(prediction.source)
            case [index] if index in found:
                repeated.append(prediction.source)
            case [index]:
                found[index] = prediction
            case _:
                ambiguous.append(prediction.source)

    missing = [str(sample.image_path) for index, sample in enumerate(samples) if index not in found]
    problems = {
        "in both parts or in several folders (put the folder, such as part_A, in the source)": ambiguous,
        "not in this split": unknown,
        "predicted more than once": repeated,
        "with no prediction": [] if ambiguous else missing,
    }
    if lines := [_listing(sources, problem) for problem, sources in problems.items() if sources]:
        raise DataError("\n".join(["The predictions do not match the dataset.", *lines]))
    return [found[index] for index in range(len(samples))]


def _endings(text: str) -> list[tuple[str, ...]]:
    """The endings of a path, longest first, each with and then without the extension."""
    path = PureWindowsPath(text)  # Splits at either kind of slash.
    folders = path.parts[:-1]
    return [(*folders[start:], last) for start in range(len(folders) + 1) for last in (path.name, path.stem)]


def _contradicts(source: str, path: str) -> bool:
    for pattern in (_PART, _SIDE):
        said, actual = (pattern.findall(text.replace("\\", "/").lower()) for text in (source, path))
        if said and actual and said[-1] != actual[-1]:
            return True
    return False


def _listing(sources: Sequence[str], problem: str) -> str:
    examples = ", ".join(sources[:3]) + (", ..." if len(sources) > 3 else "")
    return f"{len(sources)} {'image' if len(sources) == 1 else 'images'} {problem}: {examples}"
