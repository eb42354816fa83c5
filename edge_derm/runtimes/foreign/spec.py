"""The spec: what the graph of another tool's file does not say about its input and output."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from edge_derm.data.samples import Sample
from edge_derm.data.tasks import ClassNames
from edge_derm.errors import UserError
from edge_derm.images.resizing import CROP_LIMITS
from edge_derm.system.files import PathLike
from edge_derm.system.toml_files import NO_EXTRA_KEYS, NOT_BOOLEAN, between, parse_toml, validated

_FIRST_LINE = "# A spec for edge-derm, written by `edge-derm threshold`."
_DIGEST_LENGTH = 12


def _for_each_channel(value: Any) -> Any:
    values = list(value) if hasattr(value, "__iter__") and not isinstance(value, str) else [value]
    if len(values) not in (1, 3):
        raise ValueError("takes three numbers, one for each channel")
    return values * 3 if len(values) == 1 else values


_Number = Annotated[float, NOT_BOOLEAN]
_Channels = Annotated[tuple[_Number, _Number, _Number], BeforeValidator(_for_each_channel)]


@dataclass(frozen=True)
class Spec:
    __pydantic_config__ = NO_EXTRA_KEYS

    classes: tuple[str, ...]
    """In the order of the outputs. One name for a single sigmoid."""
    mean: _Channels
    """For pixels in [0, 1], in the order of `channels`."""
    std: _Channels
    outputs: Literal["logits", "probabilities"]
    threshold: Annotated[float, between(0, 1)] | None = None
    crop: Annotated[float, between(*CROP_LIMITS)] | None = None
    channels: Literal["rgb", "bgr"] = "rgb"
    threshold_images: tuple[str, ...] | None = None
    """The start of the SHA-256 of each image that the threshold was fitted on."""

    def __post_init__(self) -> None:
        ClassNames.of(self.classes)
        if not all(0 <= mean <= 1 for mean in self.mean) or not all(0 < s <= 2 for s in self.std):
            raise UserError(
                "mean and std are for pixels in [0, 1], so a mean is between 0 and 1, and a std "
                "is above 0 and at most 2.\nDivide values for pixels in [0, 255] by 255."
            )

    def with_fitted(self, threshold: float, samples: Iterable[Sample]) -> "Spec":
        digests = sorted({sample.sha256[:_DIGEST_LENGTH] for sample in samples})
        return replace(self, threshold=threshold, threshold_images=tuple(digests))

    def fitted_groups(self, samples: Iterable[Sample]) -> set[str]:
        """The patients or lesions among these of which an image chose the threshold."""
        digests = set(self.threshold_images or ())
        return {sample.group for sample in samples if sample.sha256[:_DIGEST_LENGTH] in digests}

    def to_toml(self) -> bytes:
        stated = {key: value for key, value in vars(self).items() if value is not None}
        lines = (
            f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in stated.items()
        )
        return "\n".join([_FIRST_LINE, *lines, ""]).encode("utf-8")


def read_spec(given: Spec | PathLike | Mapping[str, Any]) -> Spec:
    if isinstance(given, Spec):
        return given
    if isinstance(given, Mapping):
        return validated(Spec, dict(given), "The spec")
    if not (path := Path(os.fspath(given))).is_file():
        raise UserError(f"The spec {path} does not exist.")
    return validated(Spec, parse_toml(path), path)
