"""The training images and their labels as a few flat tensors on the training device."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from nearfar.core.patches import patch_levels
from nearfar.core.settings import require
from nearfar.counting.depth_maps import DepthSource, depth_map
from nearfar.datasets.sample import Sample
from nearfar.imaging.read import image_size, read_image
from nearfar.training.head_sizes import FEWEST_HEADS, head_sizes
from nearfar.training.memory import total_bytes
from nearfar.training.recipe import Recipe
from nearfar.training.textures import SIDE, texture

OCTAVES = 4
"""Each image is kept at 1, 1/2, 1/4 and 1/8 of its size, so that shrinking it does not alias."""
MEMORY_SHARE = 0.4
"""Of the device's memory. Loading holds the pixels twice for a moment."""


@dataclass(frozen=True)
class _Entry:
    octaves: list[Image.Image]
    heads: NDArray[np.float32]
    levels: NDArray[np.uint8]


class ImageBank:
    """I images with up to N heads each. Pictures of nobody come last, from index `labelled` on."""

    def __init__(
        self,
        samples: Sequence[Sample],
        negatives: Sequence[Sample],
        recipe: Recipe,
        device: torch.device,
        depth: DepthSource | None = None,
    ) -> None:
        self.labelled = len(samples)
        sources: list[Sample | int] = [*samples, *negatives, *range(recipe.textures)]

        def load(index: int) -> tuple[_Entry, torch.Tensor, list[tuple[int, int]]]:
            entry = _load(sources[index], recipe, depth if index < self.labelled else None)
            sizes = [octave.size for octave in entry.octaves]
            pixels = np.concatenate([np.asarray(octave).reshape(-1, 3) for octave in entry.octaves])
            entry.octaves.clear()
            return entry, torch.from_numpy(pixels).to(device), sizes

        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            entries, pixels, sizes = zip(*pool.map(load, range(len(sources))), strict=True)

        self.pixels = torch.cat(pixels)
        """(P, 3) uint8: every octave of every image, row by row."""
        self.sizes_wh = torch.tensor(sizes, device=device)
        """(I, OCTAVES, 2)"""
        areas = self.sizes_wh.prod(dim=2)
        self.starts = areas.flatten().cumsum(0).view_as(areas) - areas
        """(I, OCTAVES) rows of `pixels`."""
        self.counts = torch.tensor([len(entry.heads) for entry in entries], device=device)
        heads = np.zeros((len(entries), max(1, *(len(entry.heads) for entry in entries)), 4), np.float32)
        for row, entry in zip(heads, entries, strict=True):
            row[: len(entry.heads)] = entry.heads
        self.heads = torch.from_numpy(heads).to(device)
        """(I, N, 4): x, y, width, and the trust in that width (0-1). Zeros past each image's count."""
        self.patch_levels = torch.from_numpy(np.stack([entry.levels for entry in entries])).long().to(device)
        """(I, tau): the level of each band."""


def check_fits(samples: Sequence[Sample], recipe: Recipe, device: torch.device) -> None:
    """Refuse, from the files' headers alone, images that the device cannot hold."""
    sizes = [*(image_size(sample.image_path) for sample in samples), *[(SIDE, SIDE)] * recipe.textures]
    pixels = sum(
        width * height * min(1, recipe.max_side / max(width, height)) ** 2 for width, height in sizes
    )
    needed = 3 * pixels * sum(4.0**-octave for octave in range(_octaves(recipe)))
    limit = MEMORY_SHARE * total_bytes(device)
    require(
        needed <= limit,
        f"the training images need {needed / 1e6:,.0f} MB at max_side={recipe.max_side}, and the limit is "
        f"{limit / 1e6:,.0f} MB, {MEMORY_SHARE:.0%} of the memory of '{device}': "
        "shrink them with --set max_side=N",
    )


def _octaves(recipe: Recipe) -> int:
    return OCTAVES if min(low for _, low, _ in recipe.zooms) < 0.7 else 1


def _load(source: Sample | int, recipe: Recipe, depth: DepthSource | None) -> _Entry:
    if isinstance(source, int):
        image, points, path = texture(source), np.zeros((0, 2), np.float32), None
    else:
        image, points, path = read_image(source.image_path), source.points_xy, source.image_path
    levels = patch_levels(depth_map(depth, image, path), recipe.network.tau, recipe.network.mu)
    labelled_size = image.size
    image.thumbnail((recipe.max_side, recipe.max_side), reducing_gap=None)
    points = (points * np.divide(image.size, labelled_size)).clip(0.01, np.subtract(image.size, 0.01))
    points = points.astype(np.float32)
    trust = min(1.0, len(points) / 60) if len(points) >= FEWEST_HEADS else 0.0
    heads = np.column_stack([points, head_sizes(points), np.full(len(points), trust)]).astype(np.float32)
    octaves = [image]
    for _ in range(_octaves(recipe) - 1):
        width, height = octaves[-1].size
        octaves.append(octaves[-1].resize(((width + 1) // 2, (height + 1) // 2), Image.Resampling.BICUBIC))
    return _Entry(octaves, heads, levels)
