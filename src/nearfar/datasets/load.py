"""Recognises a benchmark from its folder, as downloaded, and loads one split."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, cast, get_args

import numpy as np

from nearfar.core.errors import DataError, UsageError
from nearfar.datasets import jhu, nwpu, shanghaitech, ucf
from nearfar.datasets.sample import Sample
from nearfar.datasets.splits import Split
from nearfar.imaging.formats import IMAGE_SUFFIXES


class _Benchmark(NamedTuple):
    name: str
    recognises: Callable[[Path], bool]
    load: Callable[[Path, Split], list[Sample]]


_CC_50 = _Benchmark("UCF_CC_50", ucf.recognises_cc_50, ucf.load_cc_50)
_BENCHMARKS = (
    _Benchmark("ShanghaiTech", shanghaitech.recognises, shanghaitech.load),
    _CC_50,
    _Benchmark("UCF-QNRF", ucf.recognises_qnrf, ucf.load_qnrf),
    _Benchmark("NWPU-Crowd", nwpu.recognises, nwpu.load),
    _Benchmark("JHU-Crowd++", jhu.recognises, jhu.load),
)


def load_dataset(path: Path, split: str, fold: int | None = None) -> list[Sample]:
    """The `train`, `val` or `test` images of the benchmark at `path`, in a fixed order.

    ShanghaiTech's root gives Part A and then Part B. Only UCF_CC_50 takes a `fold`, from 0 to 4.
    """
    if split not in get_args(Split):
        raise UsageError(f"There is no split {split!r}. Choose train, val or test.")
    return [
        sample
        for part in shanghaitech.find_parts(path)
        for sample in _load_part(part, cast(Split, split), fold)
    ]


def dataset_name(path: Path) -> str:
    """Which benchmark `path` holds, such as "ShanghaiTech"."""
    return _recognise(shanghaitech.find_parts(path)[0]).name


def load_negatives(folder: Path) -> list[Sample]:
    """Every image in and below `folder`, as a scene with nobody in it."""
    _require_folder(folder)
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and not path.name.startswith("."))
    paths = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
    if not paths:
        raise DataError(f"{folder} holds no images.")
    return [Sample(path, np.zeros((0, 2), np.float32)) for path in paths]


def _load_part(folder: Path, split: Split, fold: int | None) -> list[Sample]:
    benchmark = _recognise(folder)
    if fold is None:
        return benchmark.load(folder, split)
    if benchmark is not _CC_50:
        raise UsageError(f"{benchmark.name} has no folds: --fold is for UCF_CC_50.")
    return ucf.load_cc_50(folder, split, fold)


def _recognise(folder: Path) -> _Benchmark:
    _require_folder(folder)
    for benchmark in _BENCHMARKS:
        if benchmark.recognises(folder):
            return benchmark
    names = ", ".join(benchmark.name for benchmark in _BENCHMARKS)
    raise DataError(
        f"{folder} is not a known dataset. Give the top folder, as downloaded, of one of: {names}."
    )


def _require_folder(path: Path) -> None:
    if not path.is_dir():
        raise DataError(f"{path} is not a folder." if path.exists() else f"{path} does not exist.")
