"""Rounds weights so that their errors cancel on real images (the method of GPTQ).

A layer's inputs are strongly correlated, and on skin more than on most pictures. So each weight's
rounding error can be made up for by the weights that are still to be rounded, and by the bias.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_derm.quantization.fake_quant import FakeQuantModel
from edge_derm.quantization.quantizers import Quantizer, weight_scales
from edge_derm.quantization.transfers import on_device_of
from edge_derm.system import progress
from edge_derm.training.compute.hardware import send

_POSITIONS_PER_BATCH = 2048
_DAMPING = 0.01
_NOISE_FLOOR = 1e-5
_BLOCK = 64
# Wider layers keep plain rounding: their covariance matrix would take too long to factorise.
_MOST_INPUTS = 5000


def _patches(layer: nn.Module, x: Tensor, generator: torch.Generator) -> Tensor:
    """A sample of what the layer's filters see, of shape (groups, positions, inputs per filter)."""
    if not isinstance(layer, nn.Conv2d):
        return x.reshape(1, -1, x.shape[-1])
    (height, width), (down, across) = layer.kernel_size, layer.dilation
    reach = (height - 1) * down + 1, (width - 1) * across + 1
    above, beside = map(int, layer.padding)
    padded = functional.pad(x, [beside] * 2 + [above] * 2) if above or beside else x
    windows = padded.unfold(2, reach[0], layer.stride[0]).unfold(3, reach[1], layer.stride[1])
    count = min(_POSITIONS_PER_BATCH, windows[:, 0, :, :, 0, 0].numel())
    image, row, column = (
        send(torch.randint(windows.shape[i], (count,), generator=generator), x.device)
        for i in (0, 2, 3)
    )
    return (
        windows[image, :, row, column, ::down, ::across]
        .reshape(count, layer.groups, -1)
        .transpose(0, 1)
    )


@dataclass
class _Moments:
    """Of a layer's patches, by group. In float32, a large mean would drown the spread around it."""

    scatter: Tensor | None = None
    """The sum of v vᵀ over the patches v, each less its batch's mean."""
    means: list[Tensor] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)

    def add(self, patches: Tensor) -> None:
        self.means.append(patches.mean(dim=1, keepdim=True))
        self.counts.append(patches.shape[1])
        centred = patches - self.means[-1]
        if self.scatter is None:
            self.scatter = centred.mT @ centred
        else:  # In place: a new matrix for each batch would take longer than the network.
            self.scatter.baddbmm_(centred.mT, centred)

    def mean_and_covariance(self) -> tuple[Tensor, Tensor]:
        """On the CPU, in float64."""
        assert self.scatter is not None
        means = torch.cat(self.means, dim=1).cpu().double()
        shares = torch.tensor(self.counts, dtype=torch.float64)[:, None] / sum(self.counts)
        mean = (shares * means).sum(dim=1, keepdim=True)
        between = (means - mean) * shares.sqrt()
        covariance = self.scatter.cpu().double()
        return mean.mT, covariance.baddbmm_(between.mT, between, beta=1 / sum(self.counts))


def _input_moments(
    fake_quant: FakeQuantModel, batches: Sequence[Tensor]
) -> dict[nn.Module, _Moments]:
    moments: dict[nn.Module, _Moments] = defaultdict(_Moments)
    generator = torch.Generator().manual_seed(0)
    inputs: list[tuple[nn.Module, Tensor]] = []
    hooks = [
        layer.module.register_forward_pre_hook(lambda m, x: inputs.append((m, x[0])))
        for layer in fake_quant.layers.values()
        if layer.module.weight[0].numel() <= _MOST_INPUTS
    ]
    with on_device_of(batches[0], fake_quant.network), fake_quant.overridden(lambda _q, x: x):
        for batch in progress.track(batches, "Measuring the layers' inputs", len(batches)):
            fake_quant.network(batch)
            for layer, x in inputs:
                moments[layer].add(_patches(layer, x, generator))
            inputs.clear()
    for hook in hooks:
        hook.remove()
    return moments


def _round_in_turn(steps: Tensor, covariance: Tensor, largest: int) -> Tensor:
    """Round `steps`, of shape (groups, filters, inputs), one input after another.

    This is GPTQ in the form of LDLQ (Chee and others, 2023), which needs no inverse.
    """
    # With the inputs reversed, Cholesky's factor says how each depends on those before it.
    factor = torch.linalg.cholesky(covariance.flip(1, 2))
    feedback = factor.div_(factor.diagonal(dim1=1, dim2=2).clone()[:, None]).float().flip(1, 2).mT
    exact = steps.mT.contiguous()
    rounded, errors = exact.clone(), torch.empty_like(exact)
    for start in range(0, exact.shape[1], _BLOCK):
        end = min(start + _BLOCK, exact.shape[1])
        rounded[:, start:end] += feedback[:, start:end, :start] @ errors[:, :start]
        for i in range(start, end):
            row = rounded[:, i : i + 1]
            row += feedback[:, i : i + 1, start:i] @ errors[:, start:i]
            errors[:, i : i + 1] = exact[:, i : i + 1] - row.round_().clamp_(-largest, largest)
    return rounded.mT


@torch.no_grad()
def round_weights(fake_quant: FakeQuantModel, batches: Sequence[Tensor]) -> None:
    moments = _input_moments(fake_quant, batches)
    quantizers: dict[nn.Module, Quantizer] = {
        layer.module: layer.weight_quantizer for layer in fake_quant.layers.values()
    }
    for layer, own in progress.track(moments.items(), "Rounding weights", len(moments)):
        weight, bias = layer.get_parameter("weight"), layer.get_parameter("bias")
        mean, covariance = own.mean_and_covariance()
        scale = weight_scales(quantizers[layer]).view(len(mean), -1, 1)
        exact = weight.reshape(*scale.shape[:2], -1)
        # The covariance of a constant input is rounding noise, which could be negative.
        variances = covariance.diagonal(dim1=1, dim2=2)
        variances += _NOISE_FLOOR * (variances + mean[..., 0] ** 2).mean(dim=1, keepdim=True)
        variances += _DAMPING * variances.mean(dim=1, keepdim=True) + 1e-12
        rounded = _round_in_turn(exact / scale, covariance, quantizers[layer].level_high) * scale
        bias.add_(((exact - rounded) @ mean.float()).flatten())
        weight.copy_(rounded.reshape(weight.shape))
