"""Data augmentation (geometry, blur and colour), applied to a whole batch on its own device."""

import math

import torch
from torch import Generator, Tensor
from torch.nn import functional

from edge_derm.config.recipe import Augmentation
from edge_derm.training.compute.hardware import send

_LUMA = (0.299, 0.587, 0.114)
_MILD_STRENGTH = 0.3
# The columns of a change: placement, refocus, gamma, colour matrix, colour offset, vignette radius.
_COLUMNS = (6, 1, 1, 9, 3, 1)


class _Sampler:
    """Random numbers, a row for each image. Drawn on the CPU, so every device gets the same."""

    def __init__(self, count: int, mild_share: float, generator: Generator) -> None:
        self._count, self._generator = count, generator
        self.strength = torch.where(self.uniform() < mild_share, _MILD_STRENGTH, 1)

    def uniform(self, columns: int = 1) -> Tensor:
        return torch.rand(self._count, columns, generator=self._generator)

    def signed(self, limit: float = 1, columns: int = 1) -> Tensor:
        return limit * (2 * self.uniform(columns) - 1)

    def factor(self, limit: float, columns: int = 1) -> Tensor:
        return torch.exp(self.strength * self.signed(limit, columns))


def _points(images: Tensor) -> Tensor:
    """(x, y, 1) of every pixel, from -1 to 1."""
    size = images.shape[-1]
    side = (torch.arange(size, device=images.device) * 2 + 1) / size - 1
    x, y = torch.meshgrid(side, side, indexing="xy")
    return torch.stack([x, y, torch.ones_like(x)], dim=-1).view(1, -1, 3)


def _placements(limits: Augmentation, draw: _Sampler) -> Tensor:
    widest, closest = (math.log(limit) for limit in limits.zoom)
    reach = torch.exp(-draw.strength * (widest + (closest - widest) * draw.uniform()))
    stretch = draw.signed(limits.stretch / 2)
    turn = draw.signed(limits.rotation_degrees).deg2rad()
    reach_x = (
        reach * stretch.exp() * torch.where(draw.uniform() < limits.flip_horizontal / 2, -1, 1)
    )
    reach_y = reach / stretch.exp() * torch.where(draw.uniform() < limits.flip_vertical / 2, -1, 1)
    rows = [reach_x * turn.cos(), reach_x * turn.sin(), -reach_y * turn.sin(), reach_y * turn.cos()]
    return torch.cat([*rows, draw.signed(2 * limits.shift, 2)], dim=1)


def _colours(limits: Augmentation, draw: _Sampler) -> tuple[Tensor, Tensor]:
    """One matrix for all linear changes, and the share of the image's mean that is added."""
    saturation, contrast = draw.factor(limits.saturation)[:, None], draw.factor(limits.contrast)
    gain = draw.factor(limits.brightness) * draw.factor(limits.white_balance, columns=3)
    mixing = saturation * torch.eye(3) + (1 - saturation) * torch.tensor(_LUMA).view(3, 1)
    return (mixing * (contrast * gain)[:, None]).flatten(1), (1 - contrast) * gain


def draw_changes(count: int, limits: Augmentation, generator: Generator) -> Tensor:
    """A row of random changes for each of `count` images, for `apply_changes`."""
    draw = _Sampler(count, limits.mild, generator)
    geometry = _placements(limits, draw), draw.signed()
    colour = draw.factor(limits.gamma), *_colours(limits, draw)
    return torch.cat([*geometry, *colour, 1 + draw.signed(0.3)], dim=1)


def _warp(images: Tensor, placements: Tensor) -> Tensor:
    grid = (_points(images) @ placements.unflatten(1, (3, 2))).unflatten(1, images.shape[2:])
    # Interpolating would make training pictures softer than any that the model is later shown.
    return functional.grid_sample(images, grid, "nearest", "reflection", align_corners=False)


def _refocus(images: Tensor, amounts: Tensor) -> None:
    """An amount of 1 blurs, and -1 sharpens."""
    triangle = (3 - torch.arange(-2.0, 3, device=images.device).abs()) / 9
    kernel = torch.outer(triangle, triangle).expand(3, 1, -1, -1)
    blurred = functional.conv2d(functional.pad(images, [2] * 4, "replicate"), kernel, groups=3)
    images.lerp_(blurred, amounts[..., None, None]).clamp_(0, 1)


def apply_changes(images: Tensor, changes: Tensor, limits: Augmentation) -> Tensor:
    """Turn float NCHW images in [0, 1], which come in random order, into new views.

    A fourth channel is a mask: it moves with its image, and is otherwise left alone.
    """
    placements, focus, gamma, mixing, offset, radii = changes.split(_COLUMNS, dim=1)
    views, masks = _warp(images, placements).tensor_split([3], dim=1)
    if first := round(len(images) * limits.refocused):
        _refocus(views[:first], focus[:first])
    pixels = views.flatten(2)
    if limits.gamma:
        pixels = pixels.clamp(min=1e-3).log_().mul_(gamma[:, None]).exp_()
    offset = offset[:, None] * pixels.mean(dim=(1, 2), keepdim=True)
    pixels = torch.baddbmm(offset, pixels.transpose(1, 2), mixing.unflatten(1, (3, 3)))
    if limits.noise:
        # A network that has seen only noisy images gives other answers on clean ones.
        pixels[::2] += limits.noise * torch.randn_like(pixels[::2])
    if last := round(len(images) * limits.vignetted):
        distances = _points(images)[..., :2].norm(dim=2, keepdim=True)
        pixels[-last:] *= (12 * (radii[-last:, None] - distances)).clamp(0, 1)
    views = pixels.clamp_(0, 1).unflatten(1, images.shape[2:]).permute(0, 3, 1, 2)
    return torch.cat([views, masks], dim=1) if masks.numel() else views


def augment(images: Tensor, limits: Augmentation, generator: Generator) -> Tensor:
    """Draw changes and apply them."""
    changes = send(draw_changes(len(images), limits, generator), images.device)
    return apply_changes(images, changes, limits)
