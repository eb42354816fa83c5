"""Hands a network to litert-torch, with the trained scales marked in its graph.

No library carries NNCF's quantizers into a TFLite file. The converter does honour the
`quantized_decomposed` operators of PyTorch's own export, so each quantizer is traced as a pair of
those. This leans on internals of torch and litert-torch, hence their bounds in pyproject.toml.
"""

from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.fx.experimental.proxy_tensor import make_fx

from edge_derm import progress
from edge_derm.errors import UserError
from edge_derm.models.classifier import Classifier
from edge_derm.quantization.quantizers import ActivationQuantizer, Quantizer, WeightQuantizer
from edge_derm.quantization.simulation import Simulation
from edge_derm.quiet import silenced


class _Deployed(nn.Module):
    """From normalised NHWC pixels to probabilities."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        # litert-torch tells constants apart by their address. For channels-last weights that is
        # the address of a passing copy, and layers of one shape would get each other's weights.
        self.network = network.to(memory_format=torch.contiguous_format)

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.network(x.permute(0, 3, 1, 2))
        return logits.softmax(dim=1)


def _traced_with_marks(simulation: Simulation, example: Tensor) -> nn.Module:
    operators = torch.ops.quantized_decomposed
    # Made outside the trace, since the converter accepts only constants here.
    zero_points = {
        q: torch.zeros(len(q.scale), dtype=torch.int32) for q in simulation.weights.values()
    }

    def mark(quantizer: Quantizer, x: Tensor) -> Any:
        if isinstance(quantizer, WeightQuantizer):
            by_channel = (quantizer.scale, zero_points[quantizer], 0, -127, 127, torch.int8)
            return operators.dequantize_per_channel(
                operators.quantize_per_channel(x, *by_channel), *by_channel
            )
        assert isinstance(quantizer, ActivationQuantizer)
        whole = (quantizer.scale, quantizer.zero_point, -128, 127, torch.int8)
        return operators.dequantize_per_tensor(operators.quantize_per_tensor(x, *whole), *whole)

    with simulation.marked(mark), torch.no_grad():
        traced = make_fx(_Deployed(simulation.network), pre_dispatch=True)(example)
    _give_each_reader_its_own_input(traced)
    return traced


def _give_each_reader_its_own_input(traced: fx.GraphModule) -> None:
    """In a large graph, litert-torch mixes up the layout of an input that two operators read."""
    image = next(node for node in traced.graph.nodes if "dequantize_per_tensor" in node.name)
    for reader in list(image.users)[1:]:
        with traced.graph.inserting_before(reader):
            reader.replace_input_with(image, traced.graph.node_copy(image))
    traced.recompile()


def convert(classifier: Classifier, simulation: Simulation | None) -> bytes:
    """A file whose input is still normalised: int8 with a `simulation`, and float without."""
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
        config = QuantConfig(pt2e_quantizer=marker) if simulation else None
        try:
            module = (
                _traced_with_marks(simulation, example)
                if simulation
                else _Deployed(classifier.network)
            )
            return bytes(
                litert_torch.convert(module.eval(), (example,), quant_config=config).model_content()
            )
        # The converter has no exception of its own for an operator that it lacks.
        except Exception as error:
            reason = (str(error).strip() or type(error).__name__).splitlines()[0]
            raise UserError(
                f"litert-torch cannot convert this model: {reason}\nTrain with another --model."
            ) from error
