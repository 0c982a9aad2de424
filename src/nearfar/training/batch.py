"""A batch of crops. Shapes never depend on the data, so that a GPU can replay a whole step as one graph."""

from typing import NamedTuple

import torch
from torch import Tensor


class Batch(NamedTuple):
    images: Tensor
    """(B, S, S, 3) float RGB in 0-255."""
    heads: Tensor
    """(B, N, 4): x, y and width in the crop's pixels, and the trust in that width."""
    present: Tensor
    """(B, N) bool: which rows of `heads` are heads inside the crop."""
    levels: Tensor
    """(B, S / 8, S / 8): the level that patch selection gives each cell."""

    @property
    def points_xy(self) -> Tensor:
        return self.heads[..., :2]

    def packed(self, rows: int) -> "Batch":
        """With the present heads first, and only `rows` rows."""
        order = (~self.present).to(torch.uint8).argsort(dim=1, stable=True)[:, :rows]
        heads = self.heads.gather(1, order[..., None].expand(-1, -1, 4))
        return Batch(self.images, heads, self.present.gather(1, order), self.levels)


def uniform(like: Tensor, low: float | Tensor, high: float | Tensor, *shape: int) -> Tensor:
    """Random numbers on the device of `like`, with its first dimension and then `shape`."""
    return low + (high - low) * torch.rand(len(like), *shape, device=like.device)
