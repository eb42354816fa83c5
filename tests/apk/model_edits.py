"""Copies of an exported file that say something else about themselves."""

import json
from pathlib import Path

import numpy as np

from edge_derm.targets.tflite.flatbuffer import parse, serialise
from tests.tflite_damage import without_metadata


def with_metadata(source: Path, out: Path, without=(), verdict=None, **changes) -> Path:
    model = parse(source.read_bytes())
    (buffer,) = (model.buffers[each.buffer] for each in model.metadata if each.name == b"edge_derm")
    document = json.loads(bytes(buffer.data)) | changes
    document["gate"] |= {"verdict": verdict} if verdict else {}
    kept = {key: value for key, value in document.items() if key not in without}
    buffer.data = np.frombuffer(json.dumps(kept).encode("utf-8"), np.uint8)
    out.write_bytes(serialise(model))
    return out


def as_foreign(source: Path, out: Path) -> Path:
    out.write_bytes(without_metadata(source.read_bytes()))
    return out
