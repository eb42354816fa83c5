"""A network whose forward pass rounds as the int8 file will, and that can still be trained."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor, nn

from edge_derm.errors import UserError
from edge_derm.quantization.quantizers import ActivationQuantizer, Echo, Quantizer, WeightQuantizer
from edge_derm.quantization.schemes import Scheme

# A bias is stored as int32 in steps of (input scale * weight scale). Half of the range is left
# for the sum that is added to it.
_BIAS_STEPS = 2**30


def cannot_be_int8(reason: str, way_out: str = "Export it with a float --target") -> UserError:
    return UserError(
        f"This model cannot be exported as int8: {reason}.\n{way_out}, or train another --model."
    )


@dataclass(frozen=True)
class Site:
    """A weighted layer, with the rounding of what it gives."""

    layer: nn.Module
    exact: nn.Module
    """The same layer in the FP32 graph."""
    outputs: list[ActivationQuantizer]
    neighbours: list[str]
    """The weighted layers that write or read those tensors."""


@dataclass(frozen=True)
class Simulation:
    scheme: Scheme
    network: nn.Module
    input: ActivationQuantizer
    activations: list[ActivationQuantizer]
    """All but the input's, whose scale is that of a pixel's byte."""
    echoes: list[Echo]
    weights: dict[nn.Module, WeightQuantizer]
    sites: dict[str, Site]
    """By the layer's name."""
    float_operations: list[str]
    """What has no int8 kernel, such as "3 layer_norm"."""

    @contextmanager
    def overridden(self, function: Callable[[Quantizer, Tensor], Tensor]) -> Iterator[None]:
        """Inside the block, every quantizer calls `function` and does not round."""
        quantizers = [self.input, *self.activations, *self.weights.values()]
        for quantizer in quantizers:
            quantizer.override = partial(function, quantizer)
        try:
            yield
        finally:
            for quantizer in quantizers:
                quantizer.override = None

    @contextmanager
    def marked(self, mark: Callable[[Quantizer, Tensor], Any]) -> Iterator[None]:
        """For a converter: `mark` is called on every tensor that is int8 in the file."""
        for echo in self.echoes:
            echo.repeats = True
        try:
            with self.overridden(lambda q, x: x if q.is_off else mark(q, x)):
                yield
        finally:
            for echo in self.echoes:
                echo.repeats = False

    def fit_weight_scales(self) -> None:
        """Fit each channel's largest weight, but never so finely that its bias would overflow."""
        finest_input = min(quantizer.scale for quantizer in [self.input, *self.activations])
        for layer, quantizer in self.weights.items():
            weight, bias = (layer.get_parameter(name).detach() for name in ("weight", "bias"))
            scale = weight.flatten(1).abs().amax(dim=1) / quantizer.largest
            scale = scale.maximum(bias.abs() / (finest_input * _BIAS_STEPS))
            quantizer.scale = scale.clamp(min=1e-7)

    def clip_weights(self) -> None:
        """QAT can push one past the end of its range, and a converter clips only at int8's."""
        for layer, quantizer in self.weights.items():
            weight = layer.get_parameter("weight").detach()
            limit = (quantizer.largest * quantizer.scale).view(-1, *[1] * (weight.ndim - 1))
            weight.clamp_(-limit, limit)

    def leave_in_float(self, name: str) -> None:
        """An int8 layer takes and gives only int8, so this takes its neighbours along."""
        site = self.sites[name]
        for quantizer in site.outputs:
            quantizer.is_off = True
        for each in (name, *site.neighbours):
            self.weights[self.sites[each].layer].is_off = True

    @property
    def float_layers(self) -> list[str]:
        return [name for name, site in self.sites.items() if self.weights[site.layer].is_off]
