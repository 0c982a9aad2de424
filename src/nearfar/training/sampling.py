"""Random and branch sampling (Section 3.2): crops cut, zoomed and flipped on the training device."""

import math

import torch
from torch import Tensor

from nearfar.core.spec import CELL, LEVELS
from nearfar.training.augment import degrade, paste_neighbours
from nearfar.training.bank import ImageBank
from nearfar.training.batch import Batch, uniform
from nearfar.training.recipe import Recipe

ON_A_HEAD = 0.55
"""With learned depth: the share of crops that are placed around a head."""


def draw(weights: Tensor) -> Tensor:
    """One index for each row of (B, K) weights, in proportion to them."""
    totals = weights.cumsum(dim=1)
    return (totals < uniform(weights, 1e-7, 1, 1) * totals[:, -1:]).sum(dim=1)


class CropSampler:
    def __init__(self, bank: ImageBank, recipe: Recipe) -> None:
        self.bank, self.recipe = bank, recipe
        device = bank.pixels.device
        self.zooms = torch.tensor(recipe.zooms, device=device)
        self.slots = torch.arange(recipe.batch, device=device)
        # Crowded images hold more to learn, but in proportion they would drown the sparse ones.
        self.weights = (bank.counts + 20.0) ** (0.25 if recipe.network.count_head else 0)
        labelled, negative = self.weights[: bank.labelled], self.weights[bank.labelled :]
        negative.copy_(bank.sizes_wh[bank.labelled :, 0].prod(dim=1).sqrt())
        labelled *= (1 - recipe.negative_share) / labelled.sum()
        negative *= recipe.negative_share / negative.sum()

    def __call__(self) -> Batch:
        bank, side = self.bank, self.recipe.crop
        index = draw(self.weights.expand(self.recipe.batch, -1))
        negative = index >= bank.labelled
        size_wh, heads = bank.sizes_wh[index, 0], bank.heads[index]
        labelled = torch.arange(heads.shape[1], device=heads.device) < bank.counts[index, None]

        zoom = self._zooms(size_wh, negative)
        if self.recipe.least_head:
            # A crowd that is shrunk to specks is undercounted, and mending that inflates every other count.
            width = heads[..., 2].sum(dim=1) / bank.counts[index]
            zoom = torch.fmax(zoom, (self.recipe.least_head / width).clamp(max=1))  # NaN without heads
        across, down = self._axes(zoom, negative)
        centre = self._centres(index, side / 2 / zoom[:, None], heads[..., :3] * labelled[..., None])

        steps = torch.arange(side, device=heads.device) + (0.5 - side / 2)
        source_xy = (
            centre[:, None, None]
            + steps[None, None, :, None] * across[:, None, None]
            + steps[None, :, None, None] * down[:, None, None]
        )
        moved = heads[..., :2] - centre[:, None]
        x, y = (
            (moved * axis[:, None]).sum(dim=2) / axis.square().sum(dim=1, keepdim=True) + side / 2
            for axis in (across, down)
        )
        batch = Batch(
            images=self._pixels(index, zoom, source_xy),
            heads=torch.stack([x, y, heads[..., 2] * zoom[:, None], heads[..., 3]], dim=2),
            present=labelled & (torch.minimum(x, y) >= 0) & (torch.maximum(x, y) < side),
            levels=self._levels(index, source_xy[:, CELL // 2 :: CELL, CELL // 2 :: CELL, 1]),
        )
        if self.recipe.augment:
            images, *labels = paste_neighbours(batch)
            batch = Batch(degrade(images), *labels)
        rows = heads.shape[1] if heads.device.type != "cpu" else max(1, int(batch.present.sum(dim=1).max()))
        return batch.packed(rows)

    def _zooms(self, size_wh: Tensor, negative: Tensor) -> Tensor:
        _, low, high = self.zooms[draw(self.zooms[:, 0].expand(len(negative), -1))].unbind(dim=1)
        zoom = uniform(low, low.log(), high.log()).exp()
        zoom = torch.where(negative & (zoom > 1), zoom.sqrt(), zoom)  # enlarged scenery teaches little
        return torch.maximum(zoom, (0.4 * self.recipe.crop / size_wh.amax(dim=1)).clamp(max=1))

    def _axes(self, zoom: Tensor, negative: Tensor) -> tuple[Tensor, Tensor]:
        """The step in the source image, (B, 2), for one pixel across the crop and for one pixel down."""
        flip = torch.where(uniform(zoom, 0, 1) < 0.5, -1.0, 1.0)
        angle, stretch = torch.zeros_like(zoom), torch.ones_like(zoom)
        if self.recipe.augment:
            resampled = zoom != 1
            tilt = uniform(zoom, -0.25, 0.25) * (uniform(zoom, 0, 1) < 0.3)
            any_way = uniform(zoom, 0, 1) < torch.where(negative, 0.4, 0.04)
            angle = torch.where(any_way, uniform(zoom, -math.pi, math.pi), tilt) * resampled
            stretch = (uniform(zoom, -0.08, 0.08) * resampled).exp()
        across = torch.stack([angle.cos(), angle.sin()], dim=1) * (flip * stretch / zoom)[:, None]
        down = torch.stack([-angle.sin(), angle.cos()], dim=1) / (stretch * zoom)[:, None]
        return across, down

    def _centres(self, index: Tensor, reach: Tensor, heads: Tensor) -> Tensor:
        """(B, 2) whole source pixels. `reach` is half a crop's side in source pixels."""
        size_wh = self.bank.sizes_wh[index, 0]
        near, far = torch.minimum(reach, size_wh - reach), torch.maximum(reach, size_wh - reach)
        if self.recipe.sampling == "random":
            return uniform(index, near, far, 2).round()
        centre = uniform(index, 0, size_wh, 2)
        if self.recipe.network.depth == "learned":
            # Near heads are few and large. Drawing by width gives each depth a like share of the crops.
            head = heads[self.slots, draw(heads[..., 2])]
            on_head = (uniform(index, 0, 1, 1) < ON_A_HEAD) & (head[:, 2:] > 0)
            centre = torch.where(on_head, head[:, :2] + uniform(index, -0.8, 0.8, 2) * reach, centre)
        else:
            levels = self.bank.patch_levels[index]
            wanted = (self.slots + torch.randint(LEVELS, (1,), device=index.device)) % LEVELS
            band = draw((levels == wanted[:, None]) + 1e-4)  # any band, where an image lacks that level
            row = (band + uniform(index, 0, 1)) / levels.shape[1] * size_wh[:, 1]
            centre = torch.stack([centre[:, 0], row], dim=1)
        return centre.clamp(near, far).round()

    def _pixels(self, index: Tensor, zoom: Tensor, source_xy: Tensor) -> Tensor:
        """Bilinear samples from the nearest octave. Outside the image is one flat shade."""
        bank = self.bank
        octave = (-zoom.log2() + 0.35).floor().long().clamp(0, bank.starts.shape[1] - 1)
        size_wh = bank.sizes_wh[index, octave][:, None, None]
        unit_xy = source_xy / bank.sizes_wh[index, 0][:, None, None]
        position = (unit_xy * size_wh - 0.5).clamp(min=0).minimum(size_wh - 1)
        first = position.long()
        right, below = (position - first)[..., None].unbind(dim=3)
        step = (first < size_wh - 1).long()
        corner = bank.starts[index, octave][:, None, None] + first[..., 1] * size_wh[..., 0] + first[..., 0]
        upper, lower = (
            bank.pixels[row].float().lerp(bank.pixels[row + step[..., 0]].float(), right)
            for row in (corner, corner + step[..., 1] * size_wh[..., 0])
        )
        inside = ((unit_xy - 0.5).abs() <= 0.5).all(dim=3, keepdim=True)
        return torch.where(inside, upper.lerp(lower, below), uniform(index, -40, 295, 1, 1, 1).clamp(0, 255))

    def _levels(self, index: Tensor, source_y: Tensor) -> Tensor:
        levels = self.bank.patch_levels[index]
        tau = levels.shape[1]
        band = (source_y / self.bank.sizes_wh[index, 0, 1][:, None, None] * tau).long().clamp(0, tau - 1)
        return levels.gather(1, band.flatten(1)).view_as(band)
