"""Puts a uint8 tensor in front of a converted file, so that it takes raw bytes."""

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge_derm.models.inputs import CENTRE_BYTE
from edge_derm.targets.tflite.flatbuffer import new_opcode, parse, serialise

_Code, _Type = schema.BuiltinOperator, schema.TensorType


class _Prologue:
    """Adds tensors of the picture's shape, and operators that run before the network's own."""

    def __init__(self, model: Any) -> None:
        self._model, self._graph = model, model.subgraphs[0]
        self._shape = self._graph.tensors[self._graph.inputs[0]].shape
        self._length = 0

    def tensor(self, name: str, scale: float, zero_point: int, kind: int = _Type.INT8) -> int:
        quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero_point])
        self._graph.tensors.append(
            schema.TensorT(shape=self._shape, type=kind, name=name, quantization=quantization)
        )
        return len(self._graph.tensors) - 1

    def constant(self, name: str, value: int, scale: float, zero_point: int) -> int:
        index = self.tensor(name, scale, zero_point)
        self._graph.tensors[index].shape, self._graph.tensors[index].buffer = (
            [1],
            len(self._model.buffers),
        )
        self._model.buffers.append(schema.BufferT(data=np.array([value], np.int8).view(np.uint8)))
        return index

    def run(self, name: str, inputs: list[int], output: int) -> int:
        is_arithmetic = len(inputs) == 2
        code = new_opcode(self._model, getattr(_Code, name), version=2 if is_arithmetic else 1)
        operator = schema.OperatorT(code, inputs, [output])
        if is_arithmetic:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{name.title()}Options")
            operator.builtinOptions = getattr(schema, f"{name.title()}OptionsT")()
        self._graph.operators.insert(self._length, operator)
        self._length += 1
        return output


def _centre_in_int8(steps: _Prologue, image: int, centred: int, scale: float) -> None:
    """Compute `byte - 128`, exactly.

    One QUANTIZE would do this, but XNNPACK has none from uint8 to int8, and LiteRT's own takes an
    eighth as long as all of MobileNetV4 on x86. These four together take about 1%.
    """
    # A cast only copies the bits, so the bytes from 128 up come out 256 too low.
    wrapped = steps.run("CAST", [image], steps.tensor("wrapped", scale, 0))
    # -256 times that, in a tensor that saturates at 0 and 256, is just what they lack.
    factor = steps.constant("minus_256", -128, 2, 0)
    lack = steps.run("MUL", [wrapped, factor], steps.tensor("lack", scale * 256 / 255, -128))
    byte = steps.run("ADD", [wrapped, lack], steps.tensor("byte", scale, -128))
    steps.run("SUB", [byte, steps.constant("centre", CENTRE_BYTE - 128, scale, -128)], centred)


def with_byte_input(content: bytes, byte_scale: float) -> bytes:
    """The new input's scale and zero point are the whole normalisation."""
    model = parse(content)
    graph, signature, steps = model.subgraphs[0], model.signatureDefs[0], _Prologue(model)
    normalised = graph.inputs[0]
    image = steps.tensor("image", byte_scale, CENTRE_BYTE, _Type.UINT8)
    if graph.tensors[normalised].type == _Type.FLOAT32:
        steps.run("DEQUANTIZE", [image], normalised)
    else:
        _centre_in_int8(steps, image, normalised, byte_scale)
    graph.inputs = [image]
    graph.tensors[graph.outputs[0]].name = signature.outputs[0].name = "probabilities"
    signature.inputs[0].name, signature.inputs[0].tensorIndex = "image", image
    return serialise(model)
