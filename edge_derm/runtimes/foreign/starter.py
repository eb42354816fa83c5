"""A spec to start from, with what the graph suggests."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

from edge_derm.errors import UserError
from edge_derm.runtimes.file_runner import ForeignFile
from edge_derm.runtimes.foreign.tensors import ImageInput
from edge_derm.runtimes.graphs.graph import Graph, read_graph

_IMAGENET = ("are ImageNet's, as in torchvision", [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
# By the range of values that each gives.
_NORMALISATIONS: dict[tuple[float, float], tuple[str, Sequence[float], Sequence[float]]] = {
    (-2.118, 2.64): _IMAGENET,
    (0, 255): ("give values of 0 to 255", [0, 0, 0], [0.00392156863] * 3),
    (0, 1): ("give values of 0 to 1", [0, 0, 0], [1, 1, 1]),
    (-1, 1): ("give values of -1 to 1", [0.5] * 3, [0.5] * 3),
}
_KERAS_HINTS = (
    "# Keras models seldom take those. EfficientNet, MobileNetV3 and any with a Rescaling layer",
    "# take mean = 0 and std = 0.00392156863. MobileNetV2 and Xception take 0.5 for both.",
)


def _classes(graph: Graph) -> list[str]:
    count = math.prod(size or 2 for size in graph.outputs[0].shape[1:])
    if count > 2:
        return [*(f"class {number}" for number in range(min(count, 20) - 1)), "melanoma"]
    return ["other", "melanoma"][-count:]


def _normalisation(low: float, high: float) -> tuple[str, Sequence[float], Sequence[float]]:
    """The narrowest usual one that holds this range, of which skin seldom fills the whole."""
    slack = 0.02 * (high - low)
    holding = (
        each for each in _NORMALISATIONS if each[0] - slack <= low and high <= each[1] + slack
    )
    return _NORMALISATIONS[min(holding, key=lambda each: each[1] - each[0], default=(-2.118, 2.64))]


def starter_spec(path: Path, graph: Graph) -> str:
    """Raises UserError if the graph is no image classifier's."""
    found = (0, 255) if ImageInput(path, graph).takes_bytes else graph.input_range
    words, mean, std = _normalisation(*found) if found else _IMAGENET
    basis = " from the input's range" if found else ""
    outputs = "probabilities" if graph.ending in ("softmax", "sigmoid") else "logits"
    return "\n".join(
        [
            "# A guess. Name the classes in the order of the outputs.",
            f"classes = {json.dumps(_classes(graph))}",
            f"# A guess{basis}. For pixels in [0, 1], these {words}.",
            f"mean = {mean}",
            f"std = {std}",
            *([] if found else _KERAS_HINTS),
            f'outputs = "{outputs}"' + ("" if graph.ending else '  # A guess. Or "probabilities".'),
            "# threshold = 0.2   # Without it, one is fitted on DATA's validation split.",
            "# crop = 0.875      # Resize, then take the centre. By default, all is resized.",
            '# channels = "bgr"',
        ]
    )


def spec_needed(path: Path) -> ForeignFile:
    """The error for a file without a spec, with one to start from."""
    cause = f"{path} has no classes or threshold in it, since edge-derm did not export it."
    try:
        starter = starter_spec(path, read_graph(path)[0])
    except UserError as error:
        return ForeignFile(f"{cause}\n{error}")
    way_out = "Save this as model.toml, correct its guesses, and pass --spec model.toml:"
    return ForeignFile(f"{cause}\n{way_out}\n\n{starter}")
