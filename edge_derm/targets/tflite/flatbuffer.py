"""Edits of a converted file: its padding, and what it says about itself."""

import io
import zipfile
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from edge_derm.metadata import ModelInfo
from edge_derm.runtimes.litert import METADATA_NAME
from edge_derm.targets.tflite.standard_metadata import LABELS_FILE, standard_metadata


def parse(content: bytes) -> Any:
    return flatbuffer_utils.read_model_from_bytearray(bytearray(content))


def serialise(model: Any) -> bytes:
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def new_opcode(model: Any, code: int, version: int = 1) -> int:
    model.operatorCodes.append(
        schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code, version=version)
    )
    return len(model.operatorCodes) - 1


def with_plain_padding(content: bytes) -> bytes:
    """XNNPACK cannot pad a max pool with minus infinity. After a ReLU, zero is as low as that."""
    model = parse(content)
    graph = model.subgraphs[0]
    for operator in graph.operators:
        if flatbuffer_utils.opcode_to_name(model, operator.opcodeIndex) != "PADV2":
            continue
        x, _, filler = (graph.tensors[index] for index in operator.inputs)
        fill = np.frombuffer(model.buffers[filler.buffer].data, np.int8)
        if x.type == schema.TensorType.INT8 and [*x.quantization.zeroPoint, *fill] == [-128, -128]:
            operator.opcodeIndex = new_opcode(model, schema.BuiltinOperator.PAD, version=2)
            operator.inputs = operator.inputs[:2]
            operator.builtinOptionsType, operator.builtinOptions = schema.BuiltinOptions.NONE, None
    return serialise(model)


def with_info(content: bytes, info: ModelInfo) -> bytes:
    """Add our own JSON, and the standard metadata by which other tools find the labels."""
    model = parse(content)
    for name, data in (
        (METADATA_NAME, info.to_json()),
        ("TFLITE_METADATA", standard_metadata(info)),
    ):
        model.metadata.append(schema.MetadataT(name=name, buffer=len(model.buffers)))
        model.buffers.append(schema.BufferT(data=np.frombuffer(data, np.uint8)))
    file = io.BytesIO(serialise(model))
    # The standard keeps a model's side files in a zip archive at its end.
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(
            zipfile.ZipInfo(LABELS_FILE), "".join(f"{name}\n" for name in info.classes)
        )
    return file.getvalue()
