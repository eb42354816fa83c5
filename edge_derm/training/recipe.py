"""How a classifier is trained. docs/training.md has the measurements behind these values."""

from dataclasses import dataclass, field, replace

from edge_derm.training.augmentation import Augmentation


@dataclass(frozen=True)
class Recipe:
    epochs: int = 30
    batch_size: int = 32
    learning_rate: float = 1.5e-4
    weight_decay: float = 0.05
    freeze_batch_norm: bool = True
    """Keep the pretrained statistics, which a batch of similar-looking lesions estimates badly."""
    balance: float = 0.5
    """0 draws images as they come, and 1 draws every diagnosis equally often."""
    first_size_share: float = 0.8
    """Early epochs see smaller pictures, which are quicker."""
    augmentation: Augmentation = field(default_factory=Augmentation)


def default_recipe(pretrained: bool) -> Recipe:
    fine_tuning = Recipe()
    return (
        fine_tuning
        if pretrained
        else replace(fine_tuning, learning_rate=2e-3, freeze_batch_norm=False)
    )
