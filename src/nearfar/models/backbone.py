"""A timm trunk and the FPN that merges its stages into one stride-8 map."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from nearfar.core.errors import ModelError, UsageError
from nearfar.core.spec import Architecture
from nearfar.models.narrowing import narrow_resnet


def conv_norm_relu(channels: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(channels, channels, 3, padding=1, bias=False), nn.BatchNorm2d(channels), nn.ReLU()
    )


def doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


def _trunk(name: str, stages: list[int], pretrained: bool) -> Any:
    try:
        return timm.create_model(name, pretrained=pretrained, features_only=True, out_indices=stages)
    except Exception as error:  # a failed download raises the types of several libraries
        if not pretrained:
            raise
        cause = str(error).partition("\n")[0]
        raise ModelError(
            f"the pretrained weights of {name} cannot be fetched ({cause}): "
            "check the connection, or give --from MODEL or --set pretrained=false"
        ) from error


class Backbone(nn.Module):
    """(B, H, W, 3) RGB in 0-255 to a list of feature maps, one for each of `network.strides`."""

    mean: Tensor
    std: Tensor

    def __init__(self, network: Architecture, pretrained: bool) -> None:
        super().__init__()
        if not timm.is_model(network.backbone):  # also keeps a model file from naming a hub repository
            raise UsageError(f"'{network.backbone}' is not the name of a timm backbone")
        try:
            with torch.device("meta"):
                layout: Any = timm.create_model(network.backbone, features_only=True)
        except RuntimeError as error:  # an unknown tag, or a model that gives no feature maps
            raise UsageError(f"'{network.backbone}' cannot be a backbone: {error}") from error
        reductions = layout.feature_info.reduction()
        if not set(network.strides) <= set(reductions):
            raise UsageError(f"{network.backbone} has strides {reductions}, not {list(network.strides)}")
        stages = [reductions.index(stride) for stride in network.strides]
        self.trunk = _trunk(network.backbone, stages, pretrained)
        self.channels: list[int] = self.trunk.feature_info.channels()
        if network.backbone_widths:
            narrow_resnet(self.trunk, network.backbone_widths)
            self.channels = [network.backbone_widths[stage - 1] for stage in stages]
        for name in ("mean", "std"):
            values = 255 * torch.tensor(self.trunk.pretrained_cfg[name])
            self.register_buffer(name, values.view(1, 3, 1, 1))

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(self.trunk((images.permute(0, 3, 1, 2).float() - self.mean) / self.std))


class FeaturePyramid(nn.Module):
    def __init__(self, stage_channels: list[int], channels: int, layers: int) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(nn.Conv2d(width, channels, 1) for width in stage_channels)
        self.smooth = (
            nn.Sequential(*(conv_norm_relu(channels) for _ in range(layers)))
            if layers
            else nn.Conv2d(channels, channels, 3, padding=1)
        )

    def forward(self, stages: list[Tensor]) -> Tensor:
        *finer, merged = (lateral(stage) for lateral, stage in zip(self.laterals, stages, strict=True))
        for stage in reversed(finer):
            merged = stage + doubled(merged)
        smoothed: Tensor = self.smooth(merged)
        return smoothed
