"""Random changes of viewpoint and colour, applied to a whole batch on its own device."""

import math

import torch
from torch import Generator, Tensor
from torch.nn import functional

from edge_derm.training.recipe import Augmentation

_LUMA = (0.299, 0.587, 0.114)


def _placements(limits: Augmentation, count: int, generator: Generator) -> Tensor:
    """Matrices (N, 3, 2) from a view's (x, y, 1) to the source image's (x, y)."""
    turn, zoom, stretch, flip, dx, dy = torch.rand(6, count, generator=generator) * 2 - 1
    widest, closest = (math.log(limit) for limit in limits.zoom)
    reach = torch.exp(-(widest + (closest - widest) * (zoom + 1) / 2))
    reach_x = reach * torch.exp(stretch * limits.stretch / 2) * torch.where(flip < 0, -1, 1)
    reach_y = reach * torch.exp(-stretch * limits.stretch / 2)
    cos, sin = torch.cos(turn * math.pi), torch.sin(turn * math.pi)
    rows = [reach_x * cos, reach_x * sin, -reach_y * sin, reach_y * cos]
    return torch.stack([*rows, 2 * limits.shift * dx, 2 * limits.shift * dy], dim=1).view(-1, 3, 2)


def _colours(limits: Augmentation, count: int, generator: Generator) -> tuple[Tensor, Tensor]:
    """All colour changes as one 3 by 3 matrix per image, and the share of mean grey to add."""

    def factor(limit: float, channels: int = 1) -> Tensor:
        return torch.exp(limit * (torch.rand(count, 1, channels, generator=generator) * 2 - 1))

    saturation, contrast = factor(limits.saturation), factor(limits.contrast)
    gain = factor(limits.brightness) * factor(limits.white_balance, channels=3)
    mixing = saturation * torch.eye(3) + (1 - saturation) * torch.tensor(_LUMA).view(3, 1)
    return mixing * contrast * gain, (1 - contrast) * gain


def augment(images: Tensor, limits: Augmentation, generator: Generator) -> Tensor:
    """Turn float NCHW images in [0, 1] into new views, channels-last."""
    count, size, device = len(images), images.shape[-1], images.device
    side = (torch.arange(size, device=device) * 2 + 1) / size - 1
    x, y = torch.meshgrid(side, side, indexing="xy")
    points = torch.stack([x, y, torch.ones_like(x)], dim=-1).view(1, -1, 3)
    grid = (points @ _placements(limits, count, generator).to(device)).view(count, size, size, 2)
    # Interpolating would make training pictures softer than any that the model is later shown.
    views = functional.grid_sample(images, grid, "nearest", "reflection", align_corners=False)

    pixels = views.flatten(2)
    mixing, grey_share = (part.to(device) for part in _colours(limits, count, generator))
    offset = grey_share * pixels.mean(dim=(1, 2), keepdim=True)
    recoloured = torch.baddbmm(offset, pixels.transpose(1, 2), mixing).clamp_(0, 1)
    return recoloured.view(count, size, size, 3).permute(0, 3, 1, 2)
