"""Has NNCF put quantizers into a network. Its hook storage is internal, and only used here."""

import copy
from collections import defaultdict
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
from torch import Tensor, fx, nn

from edge_derm.quantization.placement import WEIGHTED, Node, Placement, kind_of
from edge_derm.quantization.quantizers import ActivationQuantizer, Echo, WeightQuantizer
from edge_derm.quantization.schemes import Scheme
from edge_derm.quantization.simulation import Simulation, Site, cannot_be_int8
from edge_derm.quiet import silenced


class _Holder(nn.Module):
    """NNCF would take a bare GraphModule for one from torch.export."""

    def __init__(self, graph: fx.GraphModule) -> None:
        super().__init__()
        self.graph = graph

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.graph(x)
        return logits


def _layer_name(node: Node) -> str:
    """From an operation's name, such as graph/backbone-conv_stem/conv2d/0."""
    return str(node.node_name).split("/")[1].replace("-", ".")


def _quantized_by_nncf(
    network: nn.Module, example: Tensor, scheme: Scheme, ignored: list[Node]
) -> nn.Module:
    mode: Any = "symmetric" if scheme.symmetric_activations else "asymmetric"
    settings = AdvancedQuantizationParameters(
        overflow_fix=OverflowFix.DISABLE,  # No kernel that our files use can saturate.
        quantize_outputs=scheme.rounds_logits,
        disable_bias_correction=True,
        activations_quantization_params=QuantizationParameters(mode=mode, per_channel=False),
        weights_quantization_params=QuantizationParameters(
            mode="symmetric", per_channel=True, narrow_range=True
        ),
    )
    with silenced():
        try:
            wrapped: nn.Module = nncf.quantize(
                network,
                nncf.Dataset([example]),
                preset=nncf.QuantizationPreset.MIXED,
                target_device=nncf.TargetDevice.ANY,
                subset_size=1,
                ignored_scope=nncf.IgnoredScope([node.node_name for node in ignored]),
                advanced_parameters=settings,
            )
        except (nncf.InternalError, RuntimeError) as error:
            raise cannot_be_int8(f"NNCF cannot place its quantizers ({error})") from error
    return wrapped


def _take_nncfs_choice(storage: Any, placement: Placement, scheme: Scheme) -> None:
    """Where NNCF shares one quantizer between tensors, so do we. Its own are then removed."""
    nodes = {node.node_name: node for node in placement.operations}
    tensors = defaultdict(list)
    for name, hook in storage.named_hooks(remove_duplicate=False):
        side, place, _ = name.split(".")
        operation, _, port = place.rpartition("__")
        if not hook.per_channel and (node := nodes.get(operation)):
            tensor = placement.sources(node)[int(port)] if side == "pre_hooks" else node
            if scheme.rounds_every_output or not placement.may_stay_inside_a_sum(tensor):
                tensors[hook].append(tensor)
    for shared in tensors.values():
        placement.round_together(shared)
    storage.pre_hooks.clear()
    storage.post_hooks.clear()


def _sites(
    graphs: list[nn.Module], placement: Placement, quantizers: dict[Node, ActivationQuantizer]
) -> dict[str, Site]:
    """Each quantizer belongs to the last weighted layer before the first tensor that it rounds."""
    sites: dict[str, Site] = {}
    writers: dict[Node, list[str]] = defaultdict(list)
    touching: dict[ActivationQuantizer, list[str]] = defaultdict(list)
    owned = {quantizers[placement.input]}
    for node in placement.operations:
        sources = placement.sources(node)
        if kind_of(node) in WEIGHTED:
            name = latest = _layer_name(node)
            layer, exact = (each.get_submodule(name.replace(".", "-")) for each in graphs)
            sites[name], writers[node] = Site(layer, exact, [], []), [name]
            touching[quantizers[sources[0]]].append(name)
        else:
            writers[node] = [w for each in sources if each not in quantizers for w in writers[each]]
        if quantizer := quantizers.get(node):
            touching[quantizer] += writers[node]
            if quantizer not in owned and sites:
                owned.add(quantizer)
                sites[latest].outputs.append(quantizer)
    for site in sites.values():
        site.neighbours.extend(name for each in site.outputs for name in touching[each])
    return sites


def simulate(
    graph: fx.GraphModule, example: Tensor, input_scale: float, scheme: Scheme
) -> Simulation:
    """Of a copy of `graph`. The ranges of the activations are still to be searched."""
    plain = _Holder(copy.deepcopy(graph))
    placement = Placement(build_nncf_graph(wrap_model(copy.deepcopy(plain)), example))
    network = _quantized_by_nncf(plain, example, scheme, placement.in_float)
    _take_nncfs_choice(get_hook_storage(network), placement, scheme)
    placement.complete(scheme)

    by_scale = defaultdict(lambda: ActivationQuantizer(scheme.symmetric_activations))  # type: ignore[var-annotated]
    quantizers, echoes = dict[Node, ActivationQuantizer](), []
    for node in (
        each for each in [placement.input, *placement.operations] if each in placement.scales
    ):
        hook: nn.Module = quantizers.setdefault(node, by_scale[placement.scales[node]])
        if node in placement.moved:
            echoes.append(hook := Echo(quantizers[node]))
        elif kind_of(node) == "sigmoid" and scheme.rounds_every_output:
            quantizers[node].fix(1 / 256, -128)  # TFLite's int8 sigmoid has this one scale.
        register_post_function_hook(network, node.node_name, 0, hook)
    entry, *activations = by_scale.values()
    entry.fix(float(torch.tensor(input_scale)), 0)

    sites, weights = _sites([network.get_submodule("graph"), graph], placement, quantizers), {}
    for node in (each for each in placement.operations if kind_of(each) in WEIGHTED):
        layer = sites[_layer_name(node)].layer
        channels = len(layer.get_parameter("weight"))
        is_depthwise = getattr(layer, "groups", 0) == getattr(layer, "in_channels", 1) == channels
        weights[layer] = WeightQuantizer(channels, 127 if is_depthwise else scheme.largest_weight)
        register_pre_function_hook(network, node.node_name, 1, weights[layer])
    floats = placement.float_operations()
    return Simulation(scheme, network, entry, activations, echoes, weights, sites, floats)
