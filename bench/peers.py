"""The usual ways to an int8 file, from the same weights and calibration images as ours.

Each is given the bare network. Its input is normalised outside its file and outside the timing.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from edge_derm.data.cache import PixelStack
from edge_derm.models.classifier import Classifier
from edge_derm.models.inputs import as_images
from edge_derm.runtimes.portable.networks import OnnxNetwork


@dataclass(frozen=True)
class Peer:
    logits: Callable[[NDArray[np.uint8]], NDArray[np.float32]]
    """Of one image."""
    invoke: Callable[[], object]
    size_bytes: int
    partitions: int | None = None


def open_interpreter(content: bytes) -> Interpreter:
    interpreter = Interpreter(model_content=content, num_threads=1)
    interpreter.allocate_tensors()
    return interpreter


def partitions_of(interpreter: Interpreter) -> int:
    return sum(node["op_name"] == "DELEGATE" for node in interpreter._get_ops_details())


def litert_route(classifier: Classifier, calibration: PixelStack) -> Peer:
    """litert-torch, then ai-edge-quantizer's static int8 recipe."""
    import litert_torch
    from ai_edge_quantizer import quantizer, recipe

    def normalised(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        return classifier.normalise(as_images(pixels)).permute(0, 2, 3, 1).numpy()

    # As edge-derm does, to avoid the converter's fault with channels-last weights.
    contiguous = classifier.network.to(memory_format=torch.contiguous_format)
    network = litert_torch.to_channel_last_io(contiguous, args=[0]).eval()
    example = torch.zeros(1, classifier.size, classifier.size, 3)
    tool = quantizer.Quantizer(bytearray(litert_torch.convert(network, (example,)).model_content()))
    tool.load_quantization_recipe(recipe.static_wi8_ai8())
    samples = [{"args_0": normalised(pixels)} for pixels in calibration.batches(1)]
    content = bytes(tool.quantize(tool.calibrate({"serving_default": samples})).quantized_model)
    peer = open_interpreter(content)
    (entry,), (output,) = peer.get_input_details(), peer.get_output_details()

    def logits(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        scale, zero_point = entry["quantization"]
        steps = np.rint(normalised(pixels) / scale) + zero_point
        peer.set_tensor(entry["index"], steps.clip(-128, 127).astype(np.int8))
        peer.invoke()
        return peer.get_tensor(output["index"])[0] * output["quantization"][0]

    return Peer(logits, peer.invoke, len(content), partitions_of(peer))


def onnx_runtime_route(classifier: Classifier, calibration: PixelStack) -> Peer:
    """ONNX Runtime's quant_pre_process and quantize_static, with weights per channel."""
    from onnxruntime import quantization

    def feed(pixels: NDArray[np.uint8]) -> dict[str, NDArray[np.float32]]:
        return {"x": classifier.normalise(as_images(pixels)).contiguous().numpy()}

    class Reader(quantization.CalibrationDataReader):
        feeds = map(feed, calibration.batches(1))

        def get_next(self) -> dict[str, NDArray[np.float32]] | None:
            return next(self.feeds, None)

    first = feed(calibration[:1])
    with tempfile.TemporaryDirectory() as folder:
        plain, file = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        example = (torch.tensor(first["x"]),)
        torch.onnx.export(classifier.network, example, plain, input_names=["x"], dynamo=False)
        quantization.quant_pre_process(plain, plain, skip_symbolic_shape=True)
        quantization.quantize_static(
            plain, file, Reader(), per_channel=True, activation_type=quantization.QuantType.QUInt8
        )
        session, size_bytes = OnnxNetwork(file.read_bytes(), 1).session, file.stat().st_size
    return Peer(
        lambda pixels: session.run(None, feed(pixels))[0][0],
        lambda: session.run(None, first),
        size_bytes,
    )
