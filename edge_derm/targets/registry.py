"""The targets that `export` accepts. Listing them imports no converter."""

import re
from dataclasses import dataclass, replace

from edge_derm.errors import UserError, unknown_name
from edge_derm.quantization.schemes import ONNX_RUNTIME, TENSORRT, TFLITE, Scheme

_TFLITE, _ONNX = "edge_derm.targets.tflite", "edge_derm.targets.onnx"
OLDEST_TENSORRT = (8, 2)
DEFAULT_TENSORRT = (8, 5)


@dataclass(frozen=True)
class Target:
    name: str
    precision: str
    suffix: str
    writer: str
    """A module with `build(classifier, simulation, target)` and `with_info(content, info)`."""
    scheme: Scheme | None = None
    tensorrt: tuple[int, int] | None = None
    """The oldest version of TensorRT that the file is for."""

    @property
    def file_ending(self) -> str:
        version = "8.2" if self.tensorrt == OLDEST_TENSORRT else ""
        return f"tensorrt{version}-" * bool(self.tensorrt) + self.precision

    def for_tensorrt(self, version: str | float | None) -> "Target":
        if not (version and self.tensorrt):
            return self
        if not re.fullmatch(r"\d+(\.\d+)*", version := str(version)):
            raise UserError(f'A version of TensorRT looks like 8.2 or 10.3, not "{version}".')
        if (given := (*map(int, version.split(".")), 0)) < OLDEST_TENSORRT:
            raise UserError(f"edge-derm writes for TensorRT 8.2 and later, not {version}.")
        return replace(self, tensorrt=OLDEST_TENSORRT) if given < DEFAULT_TENSORRT else self


DEFAULT_TARGET = "tflite-int8"
TARGETS = {
    target.name: target
    for target in (
        Target("tflite-int8", "int8", ".tflite", _TFLITE, TFLITE),
        Target("tflite-fp16", "fp16", ".tflite", _TFLITE),
        Target("tflite-fp32", "fp32", ".tflite", _TFLITE),
        Target("onnx", "fp32", ".onnx", _ONNX),
        Target("onnx-int8", "int8", ".onnx", _ONNX, ONNX_RUNTIME),
        Target("tensorrt-int8", "int8", ".onnx", _ONNX, TENSORRT, DEFAULT_TENSORRT),
        Target("tensorrt-fp16", "fp16", ".onnx", _ONNX, None, DEFAULT_TENSORRT),
    )
}


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise unknown_name("target", name, TARGETS)
    return TARGETS[name]
