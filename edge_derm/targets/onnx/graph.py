"""Looks things up in an ONNX graph."""

from collections import defaultdict
from typing import Any

import onnx
from numpy.typing import NDArray
from onnx import NodeProto, numpy_helper

WEIGHTED = ("Conv", "Gemm", "MatMul")
QUANTIZE, DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"


class Graph:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.nodes = list(model.graph.node)
        self.constants = {tensor.name: tensor for tensor in model.graph.initializer}
        self.writers = {name: node for node in self.nodes for name in node.output}
        self.readers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in self.nodes:
            for name in node.input:
                self.readers[name].append(node)

    def of_type(self, *types: str) -> list[NodeProto]:
        return [node for node in self.nodes if node.op_type in types]

    def values(self, name: str) -> NDArray[Any]:
        return numpy_helper.to_array(self.constants[name])

    def dequantizer(self, name: str) -> NodeProto | None:
        """The DequantizeLinear that gives this tensor, maybe through a Transpose."""
        node = self.writers.get(name)
        if node and node.op_type == "Transpose":
            node = self.writers.get(node.input[0])
        return node if node and node.op_type == DEQUANTIZE else None

    def int8_layers(self) -> list[NodeProto]:
        """Those whose input and weights are both dequantized."""
        return [n for n in self.of_type(*WEIGHTED) if all(map(self.dequantizer, n.input[:2]))]
