"""The targets that `export` accepts. Listing them imports no converter."""

from dataclasses import dataclass

from edge_derm.errors import unknown_name


@dataclass(frozen=True)
class Target:
    name: str
    precision: str
    suffix: str
    writer: str
    """A module with `build(classifier, simulation)` and `with_info(content, info)`."""

    @property
    def is_quantized(self) -> bool:
        return self.precision == "int8"


DEFAULT_TARGET = "tflite-int8"
TARGETS = {
    target.name: target
    for target in (
        Target("tflite-int8", "int8", ".tflite", "edge_derm.targets.tflite"),
        Target("tflite-fp32", "fp32", ".tflite", "edge_derm.targets.tflite"),
    )
}


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise unknown_name("target", name, TARGETS)
    return TARGETS[name]
