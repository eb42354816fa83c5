"""Has NNCF put quantizers into a network. Its hook storage is internal, and only used here."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import nncf
import torch
from nncf.quantization.advanced_parameters import (
    AdvancedQuantizationParameters,
    OverflowFix,
    QuantizationParameters,
)
from nncf.torch.function_hook.nncf_graph.nncf_graph_builder import build_nncf_graph
from nncf.torch.function_hook.wrapper import (
    get_hook_storage,
    register_post_function_hook,
    register_pre_function_hook,
    wrap_model,
)
from torch import Tensor, nn

from edge_derm.errors import UserError
from edge_derm.quantization.quantizers import ActivationQuantizer, Quantizer, WeightQuantizer
from edge_derm.quiet import silenced

# A bias is stored as int32 in steps of (input scale * weight scale). Half of the range is left
# for the sum that is added to it.
_BIAS_STEPS = 2**30

# NNCF leaves out quantizers inside the chains that OpenVINO fuses. TFLite fuses only a closing
# ReLU, so each of these operations needs an int8 output of its own.
_WEIGHTED = frozenset({"conv2d", "linear"})
_TAKE_A_RELU = _WEIGHTED | {"add", "add_", "mul"}
_RELUS = frozenset({"relu", "relu_", "relu6"})
_COMPUTING = (
    _TAKE_A_RELU | _RELUS | {"mean", "adaptive_avg_pool2d", "hardswish", "hardtanh", "sigmoid"}
)


_FLOAT_ONLY = frozenset(
    {"layer_norm", "group_norm", "rms_norm", "scaled_dot_product_attention", "matmul"}
)


def cannot_be_int8(reason: str) -> UserError:
    return UserError(
        f"This model cannot be exported as int8: {reason}.\n"
        "Export it with --target tflite-fp32, or train another --model."
    )


@dataclass(frozen=True)
class Simulation:
    """A network whose forward pass rounds as the int8 file will, and can still be trained."""

    network: nn.Module
    input: ActivationQuantizer
    activations: list[ActivationQuantizer]
    """All but the input's, whose scale is that of a pixel's byte."""
    weights: dict[nn.Module, WeightQuantizer]
    """By layer."""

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

    def fit_weight_scales(self) -> None:
        """Fit each channel's largest weight, but never so finely that its bias would overflow."""
        finest_input = min(quantizer.scale for quantizer in [self.input, *self.activations])
        for layer, quantizer in self.weights.items():
            weight, bias = layer.get_parameter("weight").detach(), layer.bias
            scale = weight.flatten(1).abs().amax(dim=1) / 127
            if isinstance(bias, Tensor):
                scale = scale.maximum(bias.detach().abs() / (finest_input * _BIAS_STEPS))
            quantizer.scale = scale.clamp(min=1e-7)


def _is_relu(node: Any) -> bool:
    if node.node_type == "hardtanh":
        return [node.layer_attributes.op_kwargs.get(end) for end in ("min_val", "max_val")] == [
            0,
            6,
        ]
    return node.node_type in _RELUS


def _layer_at(network: nn.Module, operation: str) -> nn.Module:
    """From an operation's name, such as backbone/conv_stem/conv2d/0."""
    return network.get_submodule(".".join(operation.split("/")[:-2]))


def _add_missing_quantizers(simulation: Simulation, graph: Any) -> None:
    """NNCF also leaves squeeze-and-excitation blocks in float altogether."""
    network = simulation.network
    storage = get_hook_storage(network)
    for node in graph.get_all_nodes():
        name, kind = node.node_name, node.node_type
        if (
            kind in _WEIGHTED
            and (layer := _layer_at(network, name)) not in simulation.weights
            and hasattr(layer, "weight")
        ):
            simulation.weights[layer] = WeightQuantizer(
                torch.ones(len(layer.get_parameter("weight")))
            )
            register_pre_function_hook(network, name, 1, simulation.weights[layer])
        is_fused = kind in _TAKE_A_RELU and list(map(_is_relu, graph.get_next_nodes(node))) == [
            True
        ]
        if kind in _COMPUTING and not is_fused and f"{name}__0" not in storage.post_hooks:
            simulation.activations.append(ActivationQuantizer())
            register_post_function_hook(network, name, 0, simulation.activations[-1])
        if kind == "sigmoid":
            # TFLite's int8 sigmoid has this one scale.
            storage.post_hooks[f"{name}__0"]["0"].fix(1 / 256, -128)


def simulate(network: nn.Module, example: Tensor, input_scale: float) -> Simulation:
    """Wrap `network` in place. The ranges of the activations are still to be searched."""
    settings = AdvancedQuantizationParameters(
        overflow_fix=OverflowFix.DISABLE,  # XNNPACK's kernels do not saturate.
        quantize_outputs=True,
        disable_bias_correction=True,
        activations_quantization_params=QuantizationParameters(
            mode="asymmetric", per_channel=False
        ),
        weights_quantization_params=QuantizationParameters(
            mode="symmetric", per_channel=True, narrow_range=True
        ),
    )
    graph = build_nncf_graph(wrap_model(copy.deepcopy(network)), example)
    if unsupported := sorted(_FLOAT_ONLY & {node.node_type for node in graph.get_all_nodes()}):
        raise cannot_be_int8(f"{', '.join(unsupported)} would stay in float")
    with silenced():
        try:
            wrapped = nncf.quantize(
                network,
                nncf.Dataset([example]),
                preset=nncf.QuantizationPreset.MIXED,
                target_device=nncf.TargetDevice.ANY,
                subset_size=1,
                advanced_parameters=settings,
            )
        except (nncf.InternalError, RuntimeError) as error:
            raise cannot_be_int8(f"NNCF cannot place its quantizers ({error})") from error

    storage = get_hook_storage(wrapped)
    entry = ActivationQuantizer()
    entry.fix(float(torch.tensor(input_scale)), 0)
    # Where NNCF shares one quantizer between tensors, as before a concatenation, so do we.
    activations: dict[nn.Module, ActivationQuantizer] = {}
    weights: dict[nn.Module, WeightQuantizer] = {}
    for name, hook in list(storage.named_hooks(remove_duplicate=False)):
        place = name.split(".")[1]
        quantizer: Quantizer
        if hook.per_channel:
            layer = _layer_at(wrapped, place)
            quantizer = weights.setdefault(
                layer, WeightQuantizer(hook.get_parameters_for_torch_fq()[2])
            )
        elif "/" not in place:
            quantizer = entry
        else:
            quantizer = activations.setdefault(hook, ActivationQuantizer())
        storage.set_submodule(name, quantizer)
    simulation = Simulation(wrapped, entry, list(activations.values()), weights)
    _add_missing_quantizers(simulation, graph)
    return simulation
