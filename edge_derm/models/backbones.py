"""timm's networks without their classifiers, and the pretrained parts of any model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from textwrap import shorten
from typing import Any

import timm
from safetensors import SafetensorError
from torch import nn

from edge_derm.errors import UserError

WeightFiles = Sequence[Path | None]
"""One for each backbone. None leaves it at random."""


@contextmanager
def reading_weights(file: Path, name: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, KeyError, AttributeError, EOFError, OSError, SafetensorError) as error:
        if isinstance(error.__cause__, UnpicklingError):
            raise UserError(
                f"{file} is damaged, or holds more than tensors, and edge-derm runs no code from "
                "a file.\nSave the model's state_dict() alone, best as .safetensors."
            ) from error
        detail = shorten(str(error).removeprefix("Error(s) in loading state_dict for "), 200)
        raise UserError(
            f"{file} is damaged, or does not hold weights of {name} ({detail})."
        ) from error


def timm_network(name: str, size: int, weights: Path | None, **options: Any) -> Any:
    config = timm.get_pretrained_cfg(name)
    options = {"num_classes": 0} | options
    if config and config.fixed_input_size:
        options["img_size"] = size
    if not weights:
        return timm.create_model(name, **options)
    overlay = {"file": str(weights), "custom_load": False}
    with reading_weights(weights, name):
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, **options)


def timm_body(backbones: Sequence[str], size: int, weights: WeightFiles) -> nn.Module:
    body: nn.Module = timm_network(backbones[0], size, weights[0])
    return body


def pretrained_parts(model: nn.Module) -> list[Any]:
    """The networks in `model` that ImageNet weights exist for. All other layers are new."""
    return [part for part in model.modules() if hasattr(part, "pretrained_cfg")]
