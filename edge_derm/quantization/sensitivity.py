"""How much each layer's rounding moves the probability, to first order, from one backward pass."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from edge_derm import progress
from edge_derm.quantization.quantizers import ActivationQuantizer, Quantizer
from edge_derm.quantization.simulation import Simulation


def _effects(simulation: Simulation, batch: Tensor) -> dict[str, Tensor]:
    """By layer and image: the change of the positive class's probability."""
    names = {site.layer: name for name, site in simulation.sites.items()}
    owners = {q: name for name, site in simulation.sites.items() for q in site.outputs}
    rounded: list[tuple[Any, Tensor]] = []
    calls: list[tuple[nn.Module, Tensor, Tensor]] = []

    def watch(quantizer: Quantizer, x: Tensor) -> Tensor:
        if isinstance(quantizer, ActivationQuantizer) and quantizer in owners:
            rounded.append((quantizer, x))
        return x

    hooks = [
        layer.register_forward_hook(lambda m, x, y: calls.append((m, x[0], y))) for layer in names
    ]
    with torch.enable_grad(), simulation.overridden(watch):
        positive = simulation.network(batch.detach().requires_grad_()).softmax(dim=1)[:, -1].sum()
    for hook in hooks:
        hook.remove()
    watched = [*(x for _, x in rounded), *(y for _, _, y in calls)]
    gradients = iter(torch.autograd.grad(positive, watched))

    effects: dict[str, Tensor] = defaultdict(lambda: torch.zeros(len(batch)))
    for quantizer, x in rounded:
        change = quantizer.rounded(x) - x
        effects[owners[quantizer]] += (change * next(gradients)).reshape(len(batch), -1).sum(dim=1)
    for layer, x, _ in calls:
        original: Any = simulation.sites[names[layer]].exact
        weight = simulation.weights[layer].rounded(layer.get_parameter("weight"))
        errors = {"weight": weight - original.weight, "bias": layer.bias - original.bias}
        change = functional_call(original, errors, x)
        effects[names[layer]] += (change * next(gradients)).reshape(len(batch), -1).sum(dim=1)
    return effects


@torch.no_grad()
def errors_by_layer(simulation: Simulation, batches: Sequence[Tensor]) -> dict[str, float]:
    """Mean |Δp| if only that layer's weights and output were rounded. The largest comes first."""
    tracked = progress.track(batches, "Measuring each layer's error", len(batches))
    effects = [_effects(simulation, batch) for batch in tracked]
    errors = {
        name: float(torch.cat([each[name] for each in effects]).abs().mean())
        for name in simulation.sites
    }
    return dict(sorted(errors.items(), key=lambda pair: -pair[1]))
