"""What poor cameras do to a picture, and collages that put two scenes and scales into one crop."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from nearfar.training.batch import Batch, uniform

COLLAGE_SHARE = 0.3
BLOCK = 8


def paste_neighbours(batch: Batch) -> Batch:
    """Into some crops, paste a rectangle of the crop before it, with its heads."""
    images = batch.images
    side = images.shape[1]
    middle = uniform(images, 0, side, 1, 2)
    reach = uniform(images, 0.2 * side, 0.6 * side, 1, 2) * (uniform(images, 0, 1, 1, 1) < COLLAGE_SHARE)

    def pasted(points_xy: Tensor) -> Tensor:
        return (points_xy - middle).abs() < reach

    def mask(cells: int) -> Tensor:
        centres = (torch.arange(cells, device=images.device) + 0.5) * (side / cells)
        columns, rows = pasted(centres[None, :, None]).unbind(dim=2)
        return rows[:, :, None] & columns[:, None]

    other = Batch(*(part.roll(1, dims=0) for part in batch))
    kept = batch.present & ~pasted(batch.points_xy).all(dim=2)
    return Batch(
        images=torch.where(mask(side)[..., None], other.images, images),
        heads=torch.cat([batch.heads, other.heads], dim=1),
        present=torch.cat([kept, other.present & pasted(other.points_xy).all(dim=2)], dim=1),
        levels=torch.where(mask(batch.levels.shape[1]), other.levels, batch.levels),
    )


def degrade(images: Tensor) -> Tensor:
    """(B, S, S, 3) in 0-255. A batch's order is random, so each fault can take a fixed slice of it."""
    images = _recolour(images.permute(0, 3, 1, 2).contiguous() / 255)
    for fault, start, stop in ((_refocus, 0.0, 0.5), (_darken, 0.4, 0.6), (_compress, 0.35, 0.55)):
        part = images[round(start * len(images)) : round(stop * len(images))]
        if len(part):
            part.copy_(fault(part).clamp(0, 1))
    return (images * 255).round().permute(0, 2, 3, 1).contiguous()


def _each(images: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return uniform(images, low, high, channels, 1, 1)


def _luma(images: Tensor) -> Tensor:
    return 0.299 * images[:, :1] + 0.587 * images[:, 1:2] + 0.114 * images[:, 2:]


def _recolour(images: Tensor) -> Tensor:
    strength = _each(images, -0.3, 1).clamp(min=0)
    cast = 1 + strength * _each(images, -0.15, 0.15, channels=3)
    images = images ** (strength * _each(images, -0.5, 0.5)).exp() * cast
    saturation = (1 + strength * _each(images, -0.6, 0.6)) * (_each(images, 0, 1) > 0.12)
    images = _luma(images).lerp(images, saturation)
    contrast = 1 + strength * _each(images, -0.45, 0.3)
    return (images * contrast + (0.45 * (1 - contrast) + strength * _each(images, -0.12, 0.12))).clamp(0, 1)


def _refocus(images: Tensor) -> Tensor:
    """Blur half of the crops, unevenly along the two axes as motion does, and sharpen the rest."""
    side = images.shape[2]
    pixels = torch.arange(side, device=images.device)
    sigma = 0.4 + 1.6 * _each(images, 0, 1).square()
    across, down = (
        (-0.5 * ((pixels[:, None] - pixels) / (sigma * _each(images, 0.7, 1.3))).square()).softmax(dim=3)
        for _ in range(2)
    )
    amount = torch.where(_each(images, 0, 1) < 0.5, 1.0, _each(images, -1.2, 0))
    return images.lerp(down @ images @ across.mT, amount)


def _darken(images: Tensor) -> Tensor:
    gain = 1 - 0.85 * _each(images, -0.4, 1).clamp(min=0)
    noise = torch.randn_like(images)
    noise = noise[:, :1].lerp(noise, _each(images, 0, 1))
    return gain * images + noise * gain.sqrt() * 0.06 * _each(images, 0, 1).square()


def _compress(images: Tensor) -> Tensor:
    """JPEG in outline: coarse steps on the cosine transform of each 8 x 8 block, and softer colour."""
    side = images.shape[2]
    order = torch.arange(BLOCK, device=images.device)
    basis = functional.normalize((math.pi / BLOCK * order[:, None] * (order + 0.5)).cos(), dim=1)
    blockwise = torch.kron(torch.eye(side // BLOCK, device=images.device), basis)
    steps = (10 + 7 * (order[:, None] + order)).repeat(side // BLOCK, side // BLOCK) / 255
    steps = steps * uniform(images, math.log(0.4), math.log(4), 1, 1, 1).exp()
    luma = _luma(images)
    kept = ((blockwise @ luma @ blockwise.T) / steps).round() * steps
    colour = functional.interpolate(
        functional.avg_pool2d(images - luma, 2), scale_factor=2.0, mode="bilinear"
    )
    return blockwise.T @ kept @ blockwise + colour
