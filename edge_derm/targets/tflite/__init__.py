"""Writes TFLite files: raw uint8 pixels in, probabilities out, metadata inside."""

import importlib.util
import platform

from edge_derm.errors import UserError

if importlib.util.find_spec("litert_torch") is None:
    raise UserError(
        f"TFLite export needs litert-torch, which is not installed ({platform.system()} "
        f"{platform.machine()}). "
        "It exists for x86-64 Linux, which includes WSL, and for Macs with Apple silicon.\n"
        "Copy the run folder to such a machine, and export there with --data."
    )

from edge_derm.models.classifier import Classifier
from edge_derm.quantization.simulation import Simulation
from edge_derm.targets.tflite.byte_input import with_byte_input
from edge_derm.targets.tflite.contract import require_int8_contract
from edge_derm.targets.tflite.conversion import convert
from edge_derm.targets.tflite.flatbuffer import with_info, with_plain_padding

__all__ = ["build", "with_info"]


def build(classifier: Classifier, simulation: Simulation | None) -> bytes:
    """The int8 file of `simulation`, or without one the FP32 file of `classifier`."""
    content = with_byte_input(convert(classifier, simulation), classifier.byte_scale)
    if simulation:
        content = with_plain_padding(content)
        require_int8_contract(content, simulation)
    return content
