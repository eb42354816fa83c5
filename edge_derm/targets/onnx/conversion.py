"""Hands a network to PyTorch's ONNX exporter, with each quantizer as a Q and DQ pair."""

import io
import warnings
from contextlib import nullcontext
from functools import partial
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import make_fx

from edge_derm import progress
from edge_derm.errors import UserError
from edge_derm.models.classifier import Classifier
from edge_derm.models.inputs import CENTRE_BYTE
from edge_derm.quantization.quantizers import ActivationQuantizer, Quantizer, WeightQuantizer
from edge_derm.quantization.simulation import Simulation
from edge_derm.quiet import silenced


class _Deployed(nn.Module):
    """From raw NHWC pixels to probabilities."""

    def __init__(self, network: nn.Module, byte_scale: float) -> None:
        super().__init__()
        self.network, self._byte_scale = network, byte_scale

    def forward(self, image: Tensor) -> Tensor:
        x = (image.float() - CENTRE_BYTE) * self._byte_scale
        logits: Tensor = self.network(x.permute(0, 3, 1, 2))
        return logits.softmax(dim=1)


def _mark(zero_points: dict[Quantizer, Tensor], quantizer: Quantizer, x: Tensor) -> Tensor:
    if isinstance(quantizer, WeightQuantizer):
        by_channel = (quantizer.scale, zero_points[quantizer], 0, -128, 127)
        return torch.fake_quantize_per_channel_affine(x, *by_channel)
    assert isinstance(quantizer, ActivationQuantizer)
    # ONNX Runtime computes in uint8, and TensorRT takes only int8.
    lowest = -128 if quantizer.is_symmetric else 0
    zero_point = quantizer.zero_point + 128 + lowest
    return torch.fake_quantize_per_tensor_affine(
        x, quantizer.scale, zero_point, lowest, lowest + 255
    )


def _traced(classifier: Classifier, simulation: Simulation | None, example: Tensor) -> nn.Module:
    network = simulation.network if simulation else classifier.network
    quantizers = simulation.weights.values() if simulation else ()
    zero_points: Any = {q: torch.zeros(len(q.scale), dtype=torch.int32) for q in quantizers}
    with simulation.marked(partial(_mark, zero_points)) if simulation else nullcontext():
        return make_fx(_Deployed(network, classifier.byte_scale), pre_dispatch=True)(example)


@torch.no_grad()
def convert(
    classifier: Classifier, simulation: Simulation | None, opset: int, takes_bytes: bool
) -> onnx.ModelProto:
    shape = (1, classifier.size, classifier.size, 3)
    example = torch.zeros(shape, dtype=torch.uint8 if takes_bytes else torch.float32)
    file: Any = io.BytesIO()
    with progress.task("Converting to ONNX"), silenced(), warnings.catch_warnings(action="ignore"):
        try:
            # The newer exporter cannot go below opset 18, which TensorRT 8 does not read.
            torch.onnx.export(
                _traced(classifier, simulation, example),
                (example,),
                file,
                input_names=["image"],
                output_names=["probabilities"],
                opset_version=opset,
                dynamo=False,
            )
        except RuntimeError as error:
            reason = str(error).strip().splitlines()[0]
            raise UserError(
                f"PyTorch cannot convert this model to ONNX: {reason}\nTrain with another --model."
            ) from error
    return _tidied(onnx.load_from_string(file.getvalue()))


def _tidied(model: onnx.ModelProto) -> onnx.ModelProto:
    """With every constant as an initializer, and no trace of this machine's paths."""
    import onnx_ir
    from onnx_ir.passes import common

    graph = onnx_ir.from_proto(model)
    for step in (
        common.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
        common.IdentityEliminationPass(),
        common.RemoveUnusedNodesPass(),
        common.ClearMetadataAndDocStringPass(),
    ):
        step(graph)
    return onnx_ir.to_proto(graph)
