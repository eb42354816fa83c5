"""Hands a network to litert-torch, with the trained scales marked in its graph.

No library carries NNCF's quantizers into a TFLite file. The converter does honour the
`quantized_decomposed` operators of PyTorch's own export, so each quantizer is traced as a pair of
those. This leans on internals of torch and litert-torch, hence their bounds in pyproject.toml.
"""

from functools import partial

import torch
from torch import Tensor, fx, nn

from edge_derm.models.classifier import Classifier
from edge_derm.quantization.fake_quant import FakeQuantModel
from edge_derm.system import progress
from edge_derm.system.quiet import silenced
from edge_derm.targets.deployed import cannot_convert, float_model, int8_graph
from edge_derm.targets.tflite.pooling_scales import align_pooling_scales


def _mark_activation(x: Tensor, scale: float, zero_point: int) -> Tensor:
    operators, grid = torch.ops.quantized_decomposed, (scale, zero_point, -128, 127, torch.int8)
    y: Tensor = operators.dequantize_per_tensor(operators.quantize_per_tensor(x, *grid), *grid)
    return y


def _mark_weight(x: Tensor, scales: Tensor, zero_points: Tensor) -> Tensor:
    operators, grid = (
        torch.ops.quantized_decomposed,
        (scales, zero_points, 0, -127, 127, torch.int8),
    )
    y: Tensor = operators.dequantize_per_channel(operators.quantize_per_channel(x, *grid), *grid)
    return y


@torch.no_grad()
def _make_biases_uneven(fake_quant: FakeQuantModel) -> None:
    """litert-torch quantizes a bias of equal values with its first channel's scale throughout.

    One value is moved by the last bit of its float, which is far below int32's step.
    """
    for bias in (layer.module.get_parameter("bias") for layer in fake_quant.int8_layers):
        if bias[0] and bias.eq(bias[0]).all():
            bias[0] = bias[0].nextafter(2 * bias[0])


def _give_each_reader_its_own_input(traced: fx.GraphModule) -> None:
    """In a large graph, litert-torch mixes up the layout of an input that two operators read."""
    image = next(node for node in traced.graph.nodes if "dequantize_per_tensor" in node.name)
    for reader in list(image.users)[1:]:
        with traced.graph.inserting_before(reader):
            reader.replace_input_with(image, traced.graph.node_copy(image))
    traced.recompile()


def convert(classifier: Classifier, fake_quant: FakeQuantModel | None) -> bytes:
    """A file whose input is still normalised: int8 with a `fake_quant`, and float without."""
    example = torch.zeros(1, classifier.size, classifier.size, 3)
    with progress.task("Converting to TFLite"), silenced():
        import litert_torch
        from litert_torch.quantize.pt2e_quantizer import (
            PT2EQuantizer,
            get_symmetric_quantization_config,
        )
        from litert_torch.quantize.quant_config import QuantConfig

        # The quantizer is never run. Its presence tells the converter to honour the marks.
        marker = PT2EQuantizer().set_global(get_symmetric_quantization_config(is_per_channel=True))
        config = QuantConfig(pt2e_quantizer=marker) if fake_quant else None
        model: nn.Module
        if fake_quant:
            _make_biases_uneven(fake_quant)
            trace = partial(int8_graph, fake_quant, None, example, (_mark_activation, _mark_weight))
            align_pooling_scales(fake_quant, trace())
            model = trace()
            _give_each_reader_its_own_input(model)
        else:
            model = float_model(classifier, None)
        try:
            converted = litert_torch.convert(model, (example,), quant_config=config)
        # It has no exception of its own for an operator that it lacks.
        except (RuntimeError, ValueError) as error:
            raise cannot_convert("litert-torch", error) from error
        return bytes(converted.model_content())
