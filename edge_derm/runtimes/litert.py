"""Runs a .tflite file in LiteRT, without torch."""

import struct
import threading
from pathlib import Path
from typing import Any

import ai_edge_litert
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from flatbuffers.table import Table
from numpy.typing import NDArray

from edge_derm.errors import UserError
from edge_derm.images import Pixels
from edge_derm.metadata import METADATA_NAME, ModelInfo
from edge_derm.runtimes.runner import Runner


def _metadata_entry(content: bytes) -> bytes | None:
    """Reads just three tables of TFLite's schema, whose generated module is slow to import."""

    def field(table: Any, number: int) -> int:
        return int(table.Offset(4 + 2 * number))

    def tables(parent: Any, number: int) -> list[Any]:
        at = field(parent, number)
        count, first = (parent.VectorLen(at), parent.Vector(at)) if at else (0, 0)
        return [Table(content, parent.Indirect(first + 4 * i)) for i in range(count)]

    model = Table(content, struct.unpack_from("<I", content)[0])
    for entry in tables(model, 6):  # Model.metadata: name, buffer
        if entry.String(entry.Pos + field(entry, 0)) == METADATA_NAME.encode():
            (index,) = struct.unpack_from("<I", content, entry.Pos + field(entry, 1))
            buffer = tables(model, 4)[index]  # Model.buffers: data
            return bytes(buffer.String(buffer.Pos + field(buffer, 0)))
    return None


def read_info(content: bytes, path: Path) -> ModelInfo:
    if content[4:8] != b"TFL3":
        raise UserError(
            f"{path} is not a TFLite file.\nGive a run folder, or a file from `edge-derm export`."
        )
    try:
        entry = _metadata_entry(content)
    except (struct.error, IndexError, TypeError) as error:
        raise UserError(f"{path} is damaged or cut short. Copy or export it again.") from error
    if entry is None:
        raise UserError(
            f"{path} is a TFLite file, but edge-derm did not export it, so its classes and "
            "threshold "
            "are unknown.\nGive a file from `edge-derm export`."
        )
    return ModelInfo.from_json(entry, str(path))


class LiteRtRunner(Runner):
    runtime = f"LiteRT {ai_edge_litert.__version__}"

    def __init__(self, path: Path, threads: int | None = None) -> None:
        content = path.read_bytes()
        self.file = path
        self.info = read_info(content, path)
        try:
            self._interpreter = Interpreter(model_content=content, num_threads=threads or 1)
            self._interpreter.allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise UserError(
                f"{path} is damaged or cut short: LiteRT cannot load it ({error})."
            ) from error
        self._input = self._interpreter.get_input_details()[0]["index"]
        self._output = self._interpreter.get_output_details()[0]["index"]
        # An interpreter has one input buffer: two threads would get each other's answers.
        self._in_use = threading.Lock()

    def probabilities(self, pixels: Pixels) -> NDArray[np.float64]:
        rows = np.empty((len(pixels), len(self.info.classes)))
        with self._in_use:
            for index in range(len(pixels)):
                self._interpreter.set_tensor(self._input, pixels[index : index + 1])
                self._interpreter.invoke()
                rows[index] = self._interpreter.get_tensor(self._output)[0]
        return rows
