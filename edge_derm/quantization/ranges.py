"""Chooses each activation's range by the error that it causes in the model's output.

A few images stretch some tensors far beyond their usual values. Covering those wastes the 256
levels, and a tensor's own squared error is a poor guide to what may be clipped. Trying ranges
one by one through the whole network is slow, so the output's error is estimated to first order:
one backward pass gives every element's effect on it, and so the cost of all candidates at once.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from edge_derm import progress
from edge_derm.quantization.quantizers import ActivationQuantizer, Quantizer
from edge_derm.quantization.simulation import Simulation

# Candidate ends of a range, as fractions of the most extreme value seen.
_STEPS = 48
_FRACTIONS = 2 ** (-torch.arange(_STEPS, dtype=torch.float32) / 8)


@dataclass
class _Errors:
    """What one tensor's rounding and clipping would do to the output, image by image."""

    low: float
    high: float
    rounding: list[Tensor] = field(default_factory=list)
    """The squared effect of noise of unit variance."""
    clipping: list[Tensor] = field(default_factory=list)
    """The effect of each candidate, of shape (images, low or high, candidates)."""

    def add(self, values: Tensor, gradient: Tensor) -> None:
        if values.ndim == 4:  # Flattening channels-last tensors in this order copies nothing.
            values, gradient = values.permute(0, 2, 3, 1), gradient.permute(0, 2, 3, 1)
        values, gradient = values.flatten(1), gradient.flatten(1)
        # Zero is exact, so what a ReLU switched off is not rounded.
        self.rounding.append((gradient * values.sign()).square_().sum(dim=1))
        sides = [_clipping_effects(values, gradient, end) for end in (self.low, self.high)]
        self.clipping.append(torch.stack(sides, dim=1))

    def best_range(self, is_symmetric: bool) -> tuple[float, float]:
        clipping, rounding = torch.cat(self.clipping), torch.cat(self.rounding).sum()
        lows, highs = self.low * _FRACTIONS[:, None], self.high * _FRACTIONS[None, :]
        below, above = clipping.square().sum(dim=0)
        width = 2 * highs.maximum(-lows) if is_symmetric else highs - lows
        cost = below[:, None] + above[None, :] + rounding * (width / 255) ** 2 / 12
        low, high = divmod(int(cost.argmin()), _STEPS)
        return float(lows[low, 0]), float(highs[0, high])


def _clipping_effects(values: Tensor, gradient: Tensor, end: float) -> Tensor:
    """By image and candidate c: the sum of gradient * (value - c) over the values beyond c."""
    sums = torch.zeros(2, len(values), _STEPS + 1)
    if end:
        # The index of the widest candidate that clips each value.
        first = (values / end).clamp_(float(_FRACTIONS[-1]), 1).log2_().mul_(-8).long().add_(1)
        sums[0].scatter_add_(1, first.clamp_(max=_STEPS), gradient * values)
        sums[1].scatter_add_(1, first, gradient)
    totals = sums.cumsum(dim=2)[..., :_STEPS]
    return totals[0] - totals[1] * end * _FRACTIONS


def _extremes(
    simulation: Simulation, batches: Iterable[Tensor]
) -> dict[Quantizer, tuple[float, float]]:
    extremes: dict[Quantizer, tuple[float, float]] = defaultdict(lambda: (0.0, 0.0))

    def watch(quantizer: Quantizer, x: Tensor) -> Tensor:
        if isinstance(quantizer, ActivationQuantizer):
            low, high = extremes[quantizer]
            extremes[quantizer] = min(low, float(x.amin())), max(high, float(x.amax()))
        return x

    with torch.no_grad(), simulation.overridden(watch):
        for batch in batches:
            simulation.network(batch)
    return extremes


def _output_probe(logits: Tensor, generator: torch.Generator) -> Tensor:
    """A scalar whose squared change is, on average, twice the KL divergence of the output."""
    log_p = logits.log_softmax(dim=1)
    signs = torch.randint(2, logits.shape, generator=generator) * 2 - 1
    return (log_p * log_p.detach().mul(0.5).exp() * signs).sum()


def search_ranges(simulation: Simulation, batches: Sequence[Tensor]) -> None:
    """Set every activation's range, and the weights' scales, from these normalised images."""
    extremes = _extremes(simulation, progress.track(batches, "Measuring ranges", len(batches)))
    errors = {q: _Errors(*extremes[q]) for q in simulation.activations if not q.is_fixed}
    seen: list[tuple[_Errors, Tensor]] = []

    def watch(quantizer: Quantizer, x: Tensor) -> Tensor:
        if not isinstance(quantizer, ActivationQuantizer) or quantizer not in errors:
            return x
        seen.append((errors[quantizer], x))
        return x

    generator = torch.Generator().manual_seed(0)
    with torch.enable_grad(), simulation.overridden(watch):
        for batch in progress.track(batches, "Searching ranges", len(batches)):
            probe = _output_probe(simulation.network(batch.detach().requires_grad_()), generator)
            gradients = torch.autograd.grad(probe, [x for _, x in seen])
            for (tensor_errors, x), gradient in zip(seen, gradients, strict=True):
                tensor_errors.add(x.detach(), gradient)
            seen.clear()
    for quantizer, tensor_errors in errors.items():
        quantizer.set_range(*tensor_errors.best_range(quantizer.is_symmetric))
    simulation.fit_weight_scales()
