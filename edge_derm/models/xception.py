"""Xception with the paper's head, whose dropout comes before the pooling."""

from collections.abc import Sequence

from torch import nn

from edge_derm.models.backbones import WeightFiles, timm_network
from edge_derm.models.inputs import renormalisation


def xception(backbones: Sequence[str], size: int, weights: WeightFiles) -> nn.Module:
    body = timm_network(backbones[0], size, weights[0], global_pool="")
    return nn.Sequential(
        renormalisation(body.pretrained_cfg["mean"], body.pretrained_cfg["std"]),
        body,
        nn.Dropout(0.5),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
    )
