"""Adjusts the output scale of each global average pool, so that LiteRT's kernel has no offset.

The built-in int8 MEAN adds `input zero point * input scale / output scale` to every channel, and
first truncates that to an integer. The lost fraction shifts all the features alike, so the logits
move by far more than rounding moves them.
"""

from collections.abc import Iterator

import torch
from torch import fx

from edge_derm.quantization.fake_quant import FakeQuantModel
from edge_derm.quantization.quantizers import QuantParams, activation_params, set_activation_params

_POOLS = (torch.ops.aten.mean.dim, torch.ops.aten.adaptive_avg_pool2d.default)
# Just above an integer, so that no error of float32 takes it below.
_FRACTION = 0.02


def _pools(traced: fx.GraphModule) -> Iterator[tuple[QuantParams, QuantParams]]:
    """The parameters of the input and the output of each int8 pool, in the graph's order."""
    marks = torch.ops.quantized_decomposed
    for node in traced.graph.nodes:
        if node.target == marks.quantize_per_tensor.default and node.args[0].target in _POOLS:
            source = node.args[0].args[0]
            if source.target == marks.dequantize_per_tensor.default:
                yield QuantParams(*source.args[1:3]), QuantParams(*node.args[1:3])


def align_pooling_scales(fake_quant: FakeQuantModel, traced: fx.GraphModule) -> None:
    """Widen those ranges a little. `traced` is then out of date."""
    quantizers = {activation_params(each): each for each in fake_quant.int8_activations}
    for source, result in _pools(traced):
        if (output := quantizers[result]) not in fake_quant.adjustable:
            continue
        scale, zero_point = activation_params(quantizers[source])
        offset = abs(zero_point) * scale
        whole, fraction = divmod(offset / result.scale, 1)
        if whole and abs(fraction - _FRACTION) > _FRACTION / 2:
            set_activation_params(output, offset / (whole + _FRACTION), result.zero_point)
