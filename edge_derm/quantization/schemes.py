"""What int8 means to each kind of runtime. Listing the schemes imports nothing heavy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scheme:
    """Weights are always symmetric and per channel, and activations per tensor."""

    symmetric_activations: bool = False
    rounds_every_output: bool = True
    """If not, only the inputs of weighted layers and of sums are rounded."""
    rounds_logits: bool = True
    largest_weight: int = 127
    """In a layer that sums over channels. A depthwise one always has 127."""


TFLITE = Scheme()
# Without VNNI, x86 kernels add two products of a byte and a weight in 16 bits. Up to 64, that
# cannot saturate. Weights as uint8 would avoid it too, but take twice as long.
ONNX_RUNTIME = Scheme(rounds_logits=False, largest_weight=64)
# TensorRT rejects non-zero zero points, so this scheme gives up half the range after a ReLU.
TENSORRT = Scheme(symmetric_activations=True, rounds_every_output=False, rounds_logits=False)
