"""Runs a .tflite file in LiteRT, without torch."""

import struct
from pathlib import Path
from typing import Any

from flatbuffers.table import Table

from edge_derm.errors import MALFORMED, UserError
from edge_derm.metadata import METADATA_NAME, ModelInfo
from edge_derm.quiet import silenced
from edge_derm.runtimes.file_runner import FileRunner, ForeignFile
from edge_derm.runtimes.portable.networks import CannotRun, LiteRtNetwork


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
    except (*MALFORMED, struct.error) as error:
        raise UserError(f"{path} is damaged or cut short. Copy or export it again.") from error
    if entry is None:
        raise ForeignFile(path, "a TFLite")
    return ModelInfo.from_json(entry, str(path))


def open_tflite(path: Path, content: bytes, threads: int | None) -> FileRunner:
    info = read_info(content, path)
    try:
        with silenced():  # LiteRT announces its delegate on stderr.
            return FileRunner.of(path, info, LiteRtNetwork(content, threads or 1))
    except CannotRun as error:
        raise UserError(f"{path} is damaged or cut short: {error}") from error
