"""What int8 means to each kind of runtime. Listing the schemes imports nothing heavy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scheme:
    """Weights are always symmetric and per channel, and activations per tensor."""

    symmetric_activations: bool
    rounds_every_output: bool
    """If not, only the inputs of weighted layers and of sums are rounded."""


ALL_INTEGER = Scheme(symmetric_activations=False, rounds_every_output=True)
# TensorRT rejects non-zero zero points, so this scheme gives up half the range after a ReLU.
TENSORRT = Scheme(symmetric_activations=True, rounds_every_output=False)
