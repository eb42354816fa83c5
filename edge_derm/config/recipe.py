"""The training hyperparameters: a recipe file's `[recipe]` table.

docs/training.md has the measurements behind the defaults.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import model_validator
from pydantic.dataclasses import dataclass

from edge_derm.config import defaults
from edge_derm.system.toml_files import NO_EXTRA_KEYS, between

Epochs = Annotated[int, between(0, 100_000)]
LearningRate = Annotated[float, between(1e-9, 10)]
_Optimiser = Literal["adamw", "adam", "adamax", "nadam", "rmsprop", "sgd"]
OPTIMISERS: tuple[str, ...] = get_args(_Optimiser)
BatchSize = Annotated[int, between(2, 65_536)]
_Fraction = Annotated[float, between(0, 1)]
_Factor = Annotated[float, between(0.001, 1000)]


@dataclass(frozen=True, config=NO_EXTRA_KEYS)
class Augmentation:
    """The limits of each random change. A lesion has no orientation, so any rotation is valid."""

    rotation_degrees: Annotated[float, between(0, 180)] = 180
    """The largest rotation, in either direction."""
    flip_horizontal: bool = True
    """Mirror half of the images from left to right."""
    flip_vertical: bool = True
    """Mirror half of the images from top to bottom."""
    zoom: tuple[float, float] = (1, 1)
    """The smallest and the largest magnification."""
    stretch: _Fraction = 0
    """The largest change of the aspect ratio, as the logarithm of its factor."""
    shift: _Fraction = 0
    """The largest translation, as a share of the image's side."""
    brightness: _Fraction = 0
    """The largest change, as the logarithm of its factor: 0.3 is up to 1.35 times."""
    contrast: _Fraction = 0
    """The largest change, as for `brightness`."""
    saturation: _Fraction = 0
    """The largest change, as for `brightness`."""
    white_balance: _Fraction = 0
    """The largest change of each colour channel, as for `brightness`."""
    gamma: _Fraction = 0
    """The largest change of the gamma exponent, as for `brightness`."""
    noise: _Fraction = 0
    """The standard deviation of Gaussian noise, for pixels in [0, 1]. Half of the images get it."""
    refocused: _Fraction = 0
    """The share of images that are blurred or sharpened."""
    vignetted: _Fraction = 0
    """The share of images that get a dermoscope's black corners."""
    mild: _Fraction = 0
    """The share of images whose zoom and colour changes are reduced to 30%."""
    mild_at_the_end: _Fraction = 0
    """Replaces `mild` in the last 40% of the epochs, if it is larger."""

    def __post_init__(self) -> None:
        if not 0.1 <= self.zoom[0] <= self.zoom[1]:
            raise ValueError(f"needs a zoom that rises from 0.1 or more, not {list(self.zoom)}")

    def after(self, done_fraction: float) -> "Augmentation":
        return replace(self, mild=max(self.mild, self.mild_at_the_end * (done_fraction >= 0.6)))


ONE_CLINIC = Augmentation(
    zoom=(0.85, 1.45),
    stretch=0.15,
    shift=0.08,
    brightness=0.1,
    contrast=0.1,
    saturation=0.1,
    white_balance=0.032,
)
OTHER_CLINICS = Augmentation(
    zoom=(0.65, 1.8),
    stretch=0.15,
    shift=0.08,
    brightness=0.3,
    contrast=0.3,
    saturation=0.3,
    white_balance=0.15,
    gamma=0.3,
    refocused=0.4,
    vignetted=0.1,
    mild=0.4,
    mild_at_the_end=0.9,
)


@dataclass(frozen=True, config=NO_EXTRA_KEYS)
class Recipe:
    epochs: Epochs = defaults.EPOCHS
    """The number of passes over the training images."""
    batch_size: BatchSize = defaults.BATCH_SIZE
    """Images per step, over all devices together."""
    batch_per_device: bool = False
    """If true, each device takes `batch_size` images."""
    optimiser: _Optimiser = "adamw"
    """The optimiser."""
    learning_rate: LearningRate = 4e-4
    """The peak learning rate."""
    new_layer_factor: _Factor = 1
    """Multiplies the learning rate of layers that have no pretrained weights."""
    from_scratch_factor: _Factor = 5
    """Multiplies the learning rate when the model starts from random weights."""
    momentum: Annotated[float, between(0, 0.9999)] = 0
    """The momentum of `sgd` and `rmsprop`."""
    weight_decay: _Fraction = 0.05
    """The weight decay."""
    schedule: Literal["constant", "plateau"] = "constant"
    """`plateau` halves the learning rate after every two epochs without a better score."""
    stabilise: bool = True
    """Use learning-rate warm-up, gradient clipping and a moving average (EMA) of the weights."""
    monitor: Literal["auc", "accuracy", "loss"] = "auc"
    """The validation score that `keep`, `patience` and `schedule` go by."""
    keep: Literal["best", "last"] = "best"
    """Which epoch's weights the run keeps."""
    patience: Epochs = 0
    """Stop after this many epochs without a better score. With 0, training never stops early."""
    balance: _Fraction = 0.25
    """Oversampling: 0 samples images uniformly, and 1 samples every diagnosis equally often."""
    count_lesions_once: bool = True
    """Sample each lesion equally often, however many pictures of it there are."""
    balance_sources: bool = True
    """Sample the same class shares from every source, so that the source cannot predict a label."""
    diagnosis_loss: Annotated[float, between(0, 100)] = 1
    """The weight of an auxiliary loss, on the finer diagnoses."""
    feature_loss: Annotated[float, between(0, 100)] = 5
    """The weight of the loss on a teacher's features, where there is a teacher."""
    frozen_stages: Annotated[int, between(0, 1000)] = 3
    """How many of the first pretrained stages are not trained. The stem counts as one."""
    augmentation: Augmentation = OTHER_CLINICS
    """The random changes to training images. A table here starts from rotations and flips alone."""
    f_flag: bool = True
    """For `ddcnn-f`: give its classifier the three features of the paper's F flag."""

    _stated: ClassVar[frozenset[str]] = frozenset()

    @model_validator(mode="wrap")
    @classmethod
    def _note_stated_keys(cls, table: Any, build: Callable[[Any], Self]) -> Self:
        recipe = build(table)
        if isinstance(table, dict):
            object.__setattr__(recipe, "_stated", frozenset(table))
        return recipe

    def with_defaults(self, values: Mapping[str, Any]) -> "Recipe":
        """With these values for the keys that its table left out."""
        return replace(self, **{k: v for k, v in values.items() if k not in self._stated})

    def from_scratch(self) -> "Recipe":
        rate = min(self.learning_rate * self.from_scratch_factor, 10)
        return replace(self, learning_rate=rate, frozen_stages=0, new_layer_factor=1)


LAYER_NORM_DEFAULTS = {"epochs": 8, "batch_size": 32, "learning_rate": 7e-5, "new_layer_factor": 10}
"""For transformers and ConvNeXts. The default rate would erase what they learned in pretraining."""

ADAPTATION_DEFAULTS = {"learning_rate": 4e-5, "new_layer_factor": 10}
"""For `--from` a pretrained run of the same task. At the default rate it forgets too much."""
