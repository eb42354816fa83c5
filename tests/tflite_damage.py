"""Ways to spoil an exported file."""

import numpy as np

from edge_derm.targets.tflite.flatbuffer import parse, serialise


def with_scrambled_weights(content):
    """The weights of the five largest layers change places."""
    model = parse(content)
    filled = [buffer for buffer in model.buffers if buffer.data is not None]
    for buffer in sorted(filled, key=lambda buffer: -len(buffer.data))[:5]:
        buffer.data = np.random.default_rng(0).permutation(np.frombuffer(buffer.data, np.uint8))
    return serialise(model)


def without_metadata(content):
    model = parse(content)
    model.metadata = []
    return serialise(model)
