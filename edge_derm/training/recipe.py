"""How a classifier is trained. docs/training.md has the measurements behind these values."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Augmentation:
    """How far each property may move. A lesion has no up or down, so any turn or flip is fair."""

    zoom: tuple[float, float] = (0.85, 1.45)
    stretch: float = 0.15
    shift: float = 0.08
    brightness: float = 0.1
    contrast: float = 0.1
    saturation: float = 0.1
    white_balance: float = 0.032


@dataclass(frozen=True)
class Recipe:
    epochs: int = 16
    batch_size: int = 64
    learning_rate: float = 5e-4
    weight_decay: float = 0.05
    balance: float = 0.25
    """0 draws lesions as they come, and 1 draws every diagnosis equally often."""
    frozen_stages: int = 2
    """The stem counts as one. The first stages are the slowest to train, and need it least."""
    augmentation: Augmentation = field(default_factory=Augmentation)


def default_recipe(pretrained: bool) -> Recipe:
    return Recipe() if pretrained else replace(Recipe(), learning_rate=2e-3, frozen_stages=0)
