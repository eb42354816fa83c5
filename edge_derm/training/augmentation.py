"""Random changes of viewpoint and colour, applied to a whole batch on its own device."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

_LUMA = (0.299, 0.587, 0.114)


@dataclass(frozen=True)
class Augmentation:
    """How far each property may move. A lesion has no up or down, so any turn or flip is fair."""

    zoom: tuple[float, float] = (0.85, 1.45)
    stretch: float = 0.15
    shift: float = 0.08
    brightness: float = 0.25
    contrast: float = 0.25
    saturation: float = 0.25
    white_balance: float = 0.08

    def __call__(self, images: Tensor, size: int, generator: torch.Generator) -> Tensor:
        """Turn float NCHW images in [0, 1] into new views of `size` pixels, channels-last."""
        count = len(images)
        placement = self._placements(count, generator).to(images.device)
        side = (torch.arange(size, device=images.device) * 2 + 1) / size - 1
        x, y = torch.meshgrid(side, side, indexing="xy")
        points = torch.stack([x, y, torch.ones_like(x)], dim=-1).view(1, -1, 3)
        grid = (points @ placement).view(count, size, size, 2)
        views = functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)

        pixels = views.flatten(2)
        mixing, grey_share = (part.to(images.device) for part in self._colours(count, generator))
        offset = grey_share * pixels.mean(dim=(1, 2), keepdim=True)
        recoloured = torch.baddbmm(offset, pixels.transpose(1, 2), mixing).clamp_(0, 1)
        return recoloured.view(count, size, size, 3).permute(0, 3, 1, 2)

    def _placements(self, count: int, generator: torch.Generator) -> Tensor:
        """Matrices (N, 3, 2) from a view's (x, y, 1) to the source image's (x, y)."""
        turn, zoom, stretch, flip, dx, dy = torch.rand(6, count, generator=generator) * 2 - 1
        widest, closest = (math.log(limit) for limit in self.zoom)
        reach = torch.exp(-(widest + (closest - widest) * (zoom + 1) / 2))
        reach_x = reach * torch.exp(stretch * self.stretch / 2) * torch.where(flip < 0, -1, 1)
        reach_y = reach * torch.exp(-stretch * self.stretch / 2)
        cos, sin = torch.cos(turn * math.pi), torch.sin(turn * math.pi)
        rows = [reach_x * cos, reach_x * sin, -reach_y * sin, reach_y * cos]
        return torch.stack([*rows, 2 * self.shift * dx, 2 * self.shift * dy], dim=1).view(-1, 3, 2)

    def _colours(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """All colour changes as one 3 by 3 matrix per image, and the share of mean grey to add."""

        def factor(limit: float, channels: int = 1) -> Tensor:
            return torch.exp(limit * (torch.rand(count, 1, channels, generator=generator) * 2 - 1))

        saturation, contrast = factor(self.saturation), factor(self.contrast)
        gain = factor(self.brightness) * factor(self.white_balance, channels=3)
        mixing = saturation * torch.eye(3) + (1 - saturation) * torch.tensor(_LUMA).view(3, 1)
        return mixing * contrast * gain, (1 - contrast) * gain
