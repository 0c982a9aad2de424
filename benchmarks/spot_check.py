"""How often the spot check's interval holds the truth, with labels standing in for the user. Prints Markdown.

A cell gives the coverage and, in brackets, half the interval's median width as a share of the true count.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from nearfar import CrowdCounter
from nearfar.datasets import find_parts, load_dataset
from nearfar.metrics.spot_check import draw_tiles, estimate

Points = NDArray[np.float32]
Flaw = Callable[[Points, np.random.Generator], Points]
TILES = (5, 10, 20, 30)
MISSED = 0.3


class Photo(NamedTuple):
    found: Points
    truth: Points
    size_wh: tuple[int, int]


def _without(points: Points, first_to_go: NDArray[np.float64]) -> Points:
    return points[np.argsort(first_to_go)[round(MISSED * len(points)) :]]


def missed_evenly(points: Points, rng: np.random.Generator) -> Points:
    return _without(points, rng.random(len(points)))


def _spacing(points: Points) -> NDArray[np.float64]:
    return KDTree(points).query(points, k=6)[0].sum(axis=1) if len(points) else np.zeros(0)


def missed_where_dense(points: Points, rng: np.random.Generator) -> Points:
    """A mark's chance to go rises with the square of its rank in local density."""
    rank = np.argsort(np.argsort(-_spacing(points))) + 1
    return _without(points, rng.exponential(size=len(points)) / rank**2)


def missed_densest(points: Points, _: np.random.Generator) -> Points:
    """The marks that stand closest go, all of them."""
    return _without(points, _spacing(points))


def missed_far_end(points: Points, _: np.random.Generator) -> Points:
    """The marks highest in the picture go, all of them."""
    return _without(points, points[:, 1].astype(np.float64))


MODELS: dict[str, Flaw] = {
    "As it is": lambda points, _: points,
    "30% missed, evenly": missed_evenly,
    "30% missed, mostly where dense": missed_where_dense,
    "30% missed: the densest part, whole": missed_densest,
    "30% missed: the far end, whole": missed_far_end,
}


def simulate(
    photos: Sequence[Photo], flaw: Flaw, repeats: int, tiles: Sequence[int] = TILES
) -> NDArray[np.float64]:
    """(trials, len(tiles), 2): whether the interval held, and its relative half-width."""
    rng, trials = np.random.default_rng(0), []
    for photo in [*photos] * repeats:
        points, truth = flaw(photo.found, rng), len(photo.truth)
        plan = draw_tiles(points, photo.size_wh, int(rng.integers(2**32)))
        found, verified = plan.counts(points), plan.counts(photo.truth)
        intervals = [result.interval for n in tiles if (result := estimate(plan, found, verified[:n]))]
        trials.append([(low <= truth <= high, (high - low) / 2 / max(1, truth)) for low, high in intervals])
    return np.array(trials, np.float64)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="ShanghaiTech's root, or any dataset")
    parser.add_argument("--split", default="test")
    parser.add_argument("--model", default="default")
    parser.add_argument("--repeats", type=int, default=10, help="random draws for each photo")
    arguments = parser.parse_args()
    counter = CrowdCounter(arguments.model)
    print("| Photos | Model |", " | ".join(f"{n} tiles" for n in TILES), "|\n|---|---|" + "--:|" * len(TILES))
    for part in find_parts(arguments.data):
        samples = load_dataset(part, arguments.split)
        results = map(counter, (sample.image_path for sample in samples))
        photos = [
            Photo(result.points, sample.points_xy, result.image.size)
            for sample, result in zip(samples, results, strict=True)
        ]
        for name, flaw in MODELS.items():
            trials = simulate(photos, flaw, arguments.repeats)
            cells = zip(trials[..., 0].mean(axis=0), np.median(trials[..., 1], axis=0), strict=True)
            print(
                f"| {part.name} | {name} |",
                " | ".join(f"{held:.1%} ({half:.0%})" for held, half in cells),
                "|",
            )


if __name__ == "__main__":
    main()
