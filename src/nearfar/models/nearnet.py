"""NearNet: a ladder of convolutions that gives nearer patches a deeper network (Sections 3.1.4-5)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from nearfar.core.spec import LEVELS
from nearfar.models.backbone import conv_norm_relu, doubled


class Residual(nn.Module):
    """Two convolutions that start as the identity."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        norm = nn.BatchNorm2d(channels)
        nn.init.zeros_(norm.weight)
        second = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.body = nn.Sequential(conv_norm_relu(channels), second, norm)

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.body(features)
        return features + change


class NearNet(nn.Module):
    """Features for levels 0-3, tapped after 0, 4 (NearNet-A), 8 and 12 (A, then B) layers."""

    def __init__(self, channels: int, pooling: int, fusion: bool) -> None:
        super().__init__()
        self.pooled = pooling == 2
        self.rungs = nn.ModuleList(
            nn.Sequential(Residual(channels), Residual(channels)) for _ in range(LEVELS - 1)
        )
        self.fusion_weight = nn.Parameter(torch.tensor(0.1)) if fusion else None

    def forward(self, features: Tensor) -> list[Tensor]:
        climbed = functional.avg_pool2d(features, 2) if self.pooled else features
        taps = []
        for rung in self.rungs:
            climbed = rung(climbed)
            taps.append(climbed)
        if self.fusion_weight is not None:  # patch C is fused with patch D; the far ones are not
            taps[1] = taps[1] + self.fusion_weight * taps[2]
        if self.pooled:
            taps = [functional.relu(features + doubled(tap)) for tap in taps]
        return [features, *taps]
