"""int8 rounding, as modules that take the places NNCF chose.

NNCF's own kernels are compiled on first use, which takes minutes and needs a C++ compiler (or
nvcc). These do the same arithmetic with stock torch operators, and hold the scale and zero
point exactly as they go into the file.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

# Keeps a tensor that is always zero from having a scale of zero.
_SMALLEST_ACTIVATION_SCALE = 1e-4


class _RoundAndClip(torch.autograd.Function):
    """The gradient passes straight through the rounding, and stops where a value was clipped."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, scale: Tensor | float, lowest: int, highest: int) -> Tensor:
        steps = x / scale
        ctx.save_for_backward(steps)
        ctx.limits = lowest - 0.5, highest + 0.5
        return steps.clamp(lowest, highest).round_().mul_(scale)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, None, None]:
        inside = torch.ops.aten.hardtanh_backward(grads[0], *ctx.saved_tensors, *ctx.limits)
        return inside, None, None, None


class Quantizer(nn.Module):
    override: Callable[[Tensor], Tensor] | None = None
    """Runs in place of the rounding: to watch a tensor, or to mark it for a converter."""
    is_off = False
    """Whether its tensor is left in float."""

    def rounded(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        return self.override(x) if self.override else x if self.is_off else self.rounded(x)


class ActivationQuantizer(Quantizer):
    """Per tensor, from -128 to 127."""

    scale = 1.0
    zero_point = 0
    is_fixed = False

    def __init__(self, is_symmetric: bool = False) -> None:
        super().__init__()
        self.is_symmetric = is_symmetric

    def fix(self, scale: float, zero_point: int) -> None:
        """For a tensor whose scale is not ours to choose."""
        self.scale, self.zero_point, self.is_fixed = scale, zero_point, True

    def set_range(self, low: float, high: float) -> None:
        """The range is widened to hold zero, and shifted so that zero is exact."""
        low, high = min(low, 0.0), max(high, 0.0)
        if self.is_symmetric:
            reach = max(-low, high)
            low, high = -reach * 128 / 127, reach
        self.scale = float(torch.tensor(max((high - low) / 255, _SMALLEST_ACTIVATION_SCALE)))
        self.zero_point = 0 if self.is_symmetric else round(-low / self.scale) - 128

    def rounded(self, x: Tensor) -> Tensor:
        y: Tensor = _RoundAndClip.apply(
            x, self.scale, -128 - self.zero_point, 127 - self.zero_point
        )
        return y


class Echo(nn.Module):
    """Stands after an operation that only moves rounded values. Only a converter needs telling."""

    repeats = False

    def __init__(self, source: ActivationQuantizer) -> None:
        super().__init__()
        self.source = source

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.source(x) if self.repeats else x
        return y


class WeightQuantizer(Quantizer):
    """Per output channel, symmetric, from -largest to largest."""

    scale: Tensor

    def __init__(self, channels: int, largest: int) -> None:
        super().__init__()
        self.largest = largest
        self.register_buffer("scale", torch.ones(channels))

    def _scale_for(self, weight: Tensor) -> Tensor:
        return self.scale.view(-1, *[1] * (weight.ndim - 1))

    def steps(self, weight: Tensor) -> Tensor:
        """The integers that stand for `weight` in the file."""
        return (weight / self._scale_for(weight)).round().clamp(-self.largest, self.largest)

    def rounded(self, x: Tensor) -> Tensor:
        y: Tensor = _RoundAndClip.apply(x, self._scale_for(x), -self.largest, self.largest)
        return y
