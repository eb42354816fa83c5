"""Puts a uint8 tensor in front of a converted file, so that it takes raw bytes."""

from typing import Any

from ai_edge_litert.schema_py_generated import TensorType

from edge_derm.models.inputs import CENTRE_BYTE
from edge_derm.targets.tflite.flatbuffer import Editor, serialise


def _centre_in_int8(file: Editor, image: int, centred: int, scale: float) -> list[Any]:
    """Compute `byte - 128`, exactly.

    One QUANTIZE would do this, but XNNPACK has none from uint8 to int8, and LiteRT's own takes an
    eighth as long as all of MobileNetV4 on x86. These four together take about 1%.
    """
    shape = file.graph.tensors[image].shape
    wrapped = file.tensor("wrapped", shape, scale, 0)
    lack = file.tensor("lack", shape, scale * 256 / 255, -128)
    byte = file.tensor("byte", shape, scale, -128)
    centre = file.constant("centre", CENTRE_BYTE - 128, scale, -128)
    return [
        # A cast only copies the bits, so the bytes from 128 up come out 256 too low.
        file.operator("CAST", [image], wrapped),
        # -256 times that, in a tensor that saturates at 0 and 256, is just what they lack.
        file.operator("MUL", [wrapped, file.constant("minus_256", -128, 2, 0)], lack),
        file.operator("ADD", [wrapped, lack], byte),
        file.operator("SUB", [byte, centre], centred),
    ]


def with_byte_input(content: bytes, byte_scale: float) -> bytes:
    """The new input's scale and zero point are the whole normalisation."""
    file = Editor(content)
    graph, signature = file.graph, file.model.signatureDefs[0]
    normalised = graph.inputs[0]
    shape = graph.tensors[normalised].shape
    image = file.tensor("image", shape, byte_scale, CENTRE_BYTE, TensorType.UINT8)
    if graph.tensors[normalised].type == TensorType.FLOAT32:
        graph.operators.insert(0, file.operator("DEQUANTIZE", [image], normalised))
    else:
        graph.operators[:0] = _centre_in_int8(file, image, normalised, byte_scale)
    graph.inputs = [image]
    graph.tensors[graph.outputs[0]].name = signature.outputs[0].name = "probabilities"
    signature.inputs[0].name, signature.inputs[0].tensorIndex = "image", image
    return serialise(file.model)
