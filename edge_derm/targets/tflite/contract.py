"""Reads an int8 file back, and refuses it unless it is what it claims to be."""

import logging
from collections import Counter
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.tools.flatbuffer_utils import opcode_to_name

from edge_derm.errors import UserError
from edge_derm.quantization.simulation import Simulation
from edge_derm.quiet import silenced
from edge_derm.targets.tflite.flatbuffer import parse

logger = logging.getLogger(__name__)

_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")


def _float_operators(model: Any) -> Counter[str]:
    """The operators that touch float tensors, apart from the closing dequantize and softmax."""
    graph = model.subgraphs[0]
    names = [opcode_to_name(model, operator.opcodeIndex) for operator in graph.operators]
    body = graph.operators[:-2] if names[-2:] == ["DEQUANTIZE", "SOFTMAX"] else graph.operators
    return Counter(
        name
        for name, operator in zip(names, body, strict=False)
        if any(
            graph.tensors[i].type == schema.TensorType.FLOAT32
            for i in [*operator.inputs, *operator.outputs]
            if i >= 0
        )
    )


def _untrained_scales(model: Any, simulation: Simulation) -> int:
    """How many weighted layers have a scale or zero point that the simulation did not have."""
    activations = {(q.scale, q.zero_point) for q in [simulation.input, *simulation.activations]}
    weights = {quantizer.scale.numpy().tobytes() for quantizer in simulation.weights.values()}
    graph, untrained = model.subgraphs[0], 0
    for operator in graph.operators:
        if opcode_to_name(model, operator.opcodeIndex) in _WEIGHTED:
            x, weight, y = (
                graph.tensors[i].quantization for i in [*operator.inputs[:2], *operator.outputs]
            )
            kept = np.array(weight.scale, np.float32).tobytes() in weights
            untrained += not (
                kept and {(float(t.scale[0]), int(t.zeroPoint[0])) for t in (x, y)} <= activations
            )
    return untrained


def is_one_xnnpack_partition(content: bytes) -> bool:
    """Whether one delegate node leads all the way to the output.

    It starts behind the first operator, which shifts the bytes from uint8 to int8 and which
    XNNPACK does not have.
    """
    with silenced():
        interpreter = Interpreter(model_content=content)
        interpreter.allocate_tensors()
    nodes = interpreter._get_ops_details()
    first, last = nodes[0]["outputs"][0], interpreter.get_output_details()[0]["index"]
    delegates = [node for node in nodes if node["op_name"] == "DELEGATE"]
    return (
        len(delegates) == 1 and first in delegates[0]["inputs"] and last in delegates[0]["outputs"]
    )


def require_int8_contract(content: bytes, simulation: Simulation) -> None:
    model = parse(content)
    way_out = "Export it with --target tflite-fp32, or train another --model."
    if floats := _float_operators(model):
        named = ", ".join(f"{count} {name}" for name, count in floats.most_common())
        raise UserError(
            f"This model cannot be made all int8: {named} would stay in float.\n{way_out}"
        )
    if count := _untrained_scales(model, simulation):
        raise UserError(
            f"The converter changed the trained scales of {count} layers of this model.\n{way_out}"
        )
    if not is_one_xnnpack_partition(content):
        logger.warning(
            "XNNPACK does not take this model in one piece, so it runs slower than it could."
        )
