"""A timm backbone with a linear head, and the input scaling that an int8 file can do exactly."""

from pathlib import Path
from statistics import fmean
from typing import Any

import timm
import torch
from torch import Tensor, nn

from edge_derm.errors import UserError
from edge_derm.images import Pixels

# All channels are centred on this byte and share one scale. Normalisation is then no more than
# the scale and zero point of the input tensor: it costs no operator and adds no rounding error,
# and the first convolution's zero padding means the same in PyTorch and in the file.
CENTRE_BYTE = 128


class Network(nn.Module):
    """From normalised pixels to logits. This is the part that is quantized."""

    def __init__(self, backbone: nn.Module, features: int, classes: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = nn.Linear(features, classes)

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.head(self.backbone(x))
        return logits


class Classifier(nn.Module):
    """From float NCHW RGB in [0, 1] to logits, which are calibrated once training has ended."""

    spread: Tensor

    def __init__(self, network: Network, spread: float, size: int) -> None:
        super().__init__()
        self.network = network
        self.size = size
        self.register_buffer("spread", torch.tensor(spread))

    @property
    def byte_scale(self) -> float:
        """One step of a pixel's byte, as the network sees it."""
        return 1 / (255 * float(self.spread))

    @property
    def has_fixed_size(self) -> bool:
        config: Any = self.network.backbone.pretrained_cfg
        return bool(config.get("fixed_input_size"))

    def normalise(self, images: Tensor) -> Tensor:
        return (images - CENTRE_BYTE / 255) / self.spread

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.network(self.normalise(images))
        return logits


def as_images(pixels: Pixels, device: torch.device | str = "cpu") -> Tensor:
    """uint8 NHWC pixels as float NCHW in [0, 1], channels-last in memory."""
    return torch.tensor(pixels, device=device).permute(0, 3, 1, 2) / 255


def _cached_weights(config: Any) -> str | None:
    """timm would ask the hub for a newer copy, even of weights that it already has."""
    from huggingface_hub import try_to_load_from_cache

    found = config.hf_hub_id and try_to_load_from_cache(config.hf_hub_id, "model.safetensors")
    return found if isinstance(found, str) else None


def _backbone(name: str, size: int, pretrained: bool, weights: Path | None) -> nn.Module:
    config = timm.get_pretrained_cfg(name, allow_unregistered=True)
    options: dict[str, Any] = {"img_size": size} if config and config.fixed_input_size else {}
    if not pretrained:
        return timm.create_model(name, num_classes=0, **options)
    if weights and not (weights.is_file() and weights.suffix == ".safetensors"):
        raise UserError(
            f"--weights needs a .safetensors file of {name}'s weights, and {weights} is not one."
        )
    if not weights and not (config and config.has_weights):
        raise UserError(
            f"timm has no pretrained weights for {name}.\nPass --weights FILE or --no-pretrained."
        )
    if file := weights or _cached_weights(config):
        options["pretrained_cfg_overlay"] = {"file": str(file), "custom_load": False}
    try:
        return timm.create_model(name, pretrained=True, num_classes=0, **options)
    # The hub's client, its HTTP library and the file readers each have exceptions of their own.
    except Exception as error:
        if file:
            raise UserError(f"{file} is damaged, or does not hold weights of {name}.") from error
        source = (
            f"https://huggingface.co/{config.hf_hub_id}"
            if config and config.hf_hub_id
            else "the hub"
        )
        raise UserError(
            f"The pretrained weights of {name} could not be downloaded ({type(error).__name__}).\n"
            f"Check the connection, fetch model.safetensors from {source} and pass --weights FILE, "
            "or train from scratch with --no-pretrained."
        ) from error


def build_classifier(
    backbone: str, classes: int, size: int, pretrained: bool = False, weights: Path | None = None
) -> Classifier:
    try:
        body: Any = _backbone(backbone, size, pretrained, weights).eval()
        with torch.no_grad():
            features = body(torch.zeros(1, 3, size, size)).shape[1]
    except (RuntimeError, AssertionError, ValueError) as error:
        raise UserError(
            f"{backbone} cannot take images of {size} pixels: {error}\nTry another --size."
        ) from error
    network = Network(body, features, classes)
    # A random head would send large, meaningless gradients through the pretrained layers.
    nn.init.zeros_(network.head.weight)
    nn.init.zeros_(network.head.bias)
    classifier = Classifier(network, fmean(body.pretrained_cfg["std"]), size)
    return classifier.to(memory_format=torch.channels_last).eval()
