"""A timm backbone with a linear head, and the input scaling that an int8 file can do exactly."""

from pathlib import Path
from statistics import fmean
from typing import Any

import timm
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from edge_derm.errors import UserError
from edge_derm.images import Pixels

# All channels are centred on this byte and share one scale. Normalisation is then no more than
# the scale and zero point of the input tensor: it adds no rounding error,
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

    def normalise(self, images: Tensor) -> Tensor:
        return (images - CENTRE_BYTE / 255) / self.spread

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.network(self.normalise(images))
        return logits


def as_images(pixels: Pixels, device: torch.device | str = "cpu") -> Tensor:
    """uint8 NHWC pixels as float NCHW in [0, 1], channels-last in memory."""
    return torch.tensor(pixels, device=device).permute(0, 3, 1, 2) / 255


def _backbone(name: str, size: int, weights: Path | None) -> nn.Module:
    config = timm.get_pretrained_cfg(name)
    options: dict[str, Any] = {"img_size": size} if config and config.fixed_input_size else {}
    if not weights:
        return timm.create_model(name, num_classes=0, **options)
    options["pretrained_cfg_overlay"] = {"file": str(weights), "custom_load": False}
    try:
        return timm.create_model(name, pretrained=True, num_classes=0, **options)
    except (RuntimeError, KeyError, SafetensorError) as error:
        raise UserError(f"{weights} is damaged, or does not hold weights of {name}.") from error


def build_classifier(
    backbone: str, classes: int, size: int, weights: Path | None = None
) -> Classifier:
    """In eval mode. `weights` are the backbone's; without them it starts at random."""
    try:
        body: Any = _backbone(backbone, size, weights).eval()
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
