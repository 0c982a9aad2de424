"""Time and memory against the size of an image, and against the number of images."""

import math
import statistics
from functools import partial
from pathlib import Path

import numpy as np
from timing import PHOTO, Bench, in_turns, mosaic, spread, table, timed

SIZES = ((320, 240), (1024, 768), (1920, 1080), (3840, 2160), (8192, 6144), (11552, 8664))
TENFOLD = ((5120, 1536), (3840, 2160), (3240, 2430))


def scenes(bench: Bench) -> dict[str, list[Path]]:
    ranked = sorted(bench.images, key=lambda path: bench.counter(path).count)
    quarter = max(1, len(ranked) // 4)
    return {"sparse": ranked[:quarter], "dense": ranked[::-1][:quarter]}


def sizes(bench: Bench) -> None:
    photos = scenes(bench)

    def row(size_wh: tuple[int, int], scene: str) -> list[str]:
        path = mosaic(photos[scene], size_wh, bench.scratch / "mosaic.jpg")
        megapixels, count = math.prod(size_wh) / 1e6, bench.counter(path).count
        rounds = bench.rounds if megapixels < 10 else 1
        call = statistics.median(timed(partial(bench.counter, path)) for _ in range(rounds))
        command, peak = bench.command(path)
        figures = [
            f"{count:,}",
            f"{call:.3f}",
            f"{1000 * call / megapixels:.0f}",
            f"{command:.2f}",
            f"{peak:,.0f}",
        ]
        return ["{} x {}".format(*size_wh), scene, *figures]

    table(
        f"Image size, {bench.name}",
        ["Size", "Scene", "People", "Call, s", "ms a megapixel", "Command, s", "Peak MiB"],
        (row(size, scene) for size in SIZES if math.prod(size) <= 1e6 * bench.megapixels for scene in photos),
    )


def pixels(bench: Bench) -> None:
    """Each mosaic against its own photos, one call a file, so that the scene is the same on both sides."""
    by_scene = scenes(bench)

    def row(scene: str, size_wh: tuple[int, int]) -> list[str]:
        photos = by_scene[scene][
            : math.prod(round(side / photo) for side, photo in zip(size_wh, PHOTO, strict=True))
        ]
        large = mosaic(photos, size_wh, bench.scratch / "mosaic.jpg")
        works = {
            "photos": lambda: [bench.counter(path) for path in photos],
            "mosaic": partial(bench.counter, large),
        }
        seconds = in_turns({name: partial(timed, work) for name, work in works.items()}, 1 + bench.rounds)
        small, big = np.array(seconds["photos"][1:]) / len(photos), np.array(seconds["mosaic"][1:])
        factor = math.prod(size_wh) / math.prod(PHOTO)
        figures = [
            f"{np.median(small):.3f}",
            f"{np.median(big):.3f}",
            f"{factor:.1f}x",
            spread(big / small, ".1f", "x"),
        ]
        return ["{} x {}".format(*size_wh), scene, *figures]

    table(
        f"Ten times the pixels, {bench.name}",
        ["Mosaic", "Scene", "A photo, s", "The mosaic, s", "Pixels", "Time"],
        (row(scene, size_wh) for size_wh in TENFOLD for scene in by_scene),
    )


def scaling(bench: Bench) -> None:
    bench.command(bench.images[0])
    runs = {
        count: bench.command(bench.folder(count)) for count in (len(bench.images), 10 * len(bench.images))
    }
    least, _ = runs[len(bench.images)]
    table(
        f"Ten times the images, {bench.name}",
        ["Images", "Command, s", "Ratio", "Peak MiB"],
        (
            [count, f"{took:.2f}", f"{took / least:.1f}x", f"{peak:.0f}"]
            for count, (took, peak) in runs.items()
        ),
    )
