"""What the speed benchmarks share: the photos and model under test, clocks, tables and mosaics."""

import itertools
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from nearfar import CrowdCounter
from nearfar.imaging.read import read_image

PHOTO = (1024, 768)
# A child inherits its parent's peak memory, so a small process starts the command and reports on it.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass
class Bench:
    images: list[Path]
    model: str
    rounds: int
    megapixels: float
    scratch: Path

    @cached_property
    def counter(self) -> CrowdCounter:
        return CrowdCounter(self.model)

    @property
    def name(self) -> str:
        return f"`{Path(self.model).stem}`"

    def folder(self, count: int) -> Path:
        """A folder of `count` images, repeated if there are too few."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        for index, path in enumerate(itertools.islice(itertools.cycle(self.images), count)):
            (folder / f"{index:05}{path.suffix}").symlink_to(path.resolve())
        return folder

    def command(self, source: Path) -> tuple[float, float]:
        """The seconds and the peak MiB of `nearfar count` in a new process."""
        words = [sys.executable, "-m", "nearfar", "count", str(source), "--json", "--model", self.model]
        seconds, peak = subprocess.check_output([sys.executable, "-c", MEASURE, *words]).split()
        return float(seconds), int(peak) / (2**20 if sys.platform == "darwin" else 2**10)


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turns(contenders: dict[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    turns = [[measure() for measure in contenders.values()] for _ in range(rounds)]
    return dict(zip(contenders, map(list, zip(*turns, strict=True)), strict=True))


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def spread(values: np.ndarray, style: str, unit: str = "") -> str:
    return f"{np.median(values):{style}}{unit} ({values.min():{style}}-{values.max():{style}})"


def mosaic(paths: Sequence[Path], size_wh: tuple[int, int], out: Path) -> Path:
    """Photos side by side, each near `PHOTO` in size, so that heads stay as large at any size of mosaic."""
    columns, rows = (max(1, round(side / photo)) for side, photo in zip(size_wh, PHOTO, strict=True))
    width, height = math.ceil(size_wh[0] / columns), math.ceil(size_wh[1] / rows)
    canvas = Image.new("RGB", size_wh)
    for (row, column), path in zip(np.ndindex(rows, columns), itertools.cycle(paths)):
        canvas.paste(read_image(path).resize((width, height)), (column * width, row * height))
    canvas.save(out, quality=92)
    return out
