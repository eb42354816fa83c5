"""The lesson of QAT: the simulated int8 network learns to answer as the FP32 one does."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_derm.data.cache import PixelStack
from edge_derm.models.inputs import as_images
from edge_derm.quantization.simulation import Simulation
from edge_derm.training.augmentation import augment
from edge_derm.training.examples import outputs_of
from edge_derm.training.loop import Lesson
from edge_derm.training.recipe import ONE_CLINIC, Recipe
from edge_derm.training.team import alone

_MOST_STEPS_PER_EPOCH = 50
# The weights start out well rounded, and every one that flips undoes a little of that. Biases
# are stored finely, so they can take up what is left of the systematic error.
_WEIGHT_RATE = 2e-6
_BIAS_RATE = 1e-4


class Imitation(Lesson):
    """The ranges stay fixed, so the scales that are trained with are those of the file."""

    title = "Quantization-aware training"

    def __init__(
        self,
        simulation: Simulation,
        teacher: nn.Module,
        normalise: Callable[[Tensor], Tensor],
        recipe: Recipe,
        training: PixelStack,
        validation: PixelStack,
    ) -> None:
        # bfloat16 has no more bits than the int8 that it would have to simulate.
        self.module, self.team = simulation.network, alone("cpu", "fp32")
        self.recipe = recipe
        self.steps_per_epoch = min(
            _MOST_STEPS_PER_EPOCH, max(1, len(training) // recipe.batch_size)
        )
        self._round_input = simulation.input.rounded
        self._teacher, self._normalise = teacher, normalise
        self._training, self._validation = training, validation
        self._expected = self._validation_probabilities(teacher)

    def parameter_groups(self) -> list[dict[str, Any]]:
        parameters = list(self.module.parameters())
        return [
            {
                "params": [p for p in parameters if p.ndim > 1],
                "lr": _WEIGHT_RATE,
                "weight_decay": 0,
            },
            {"params": [p for p in parameters if p.ndim <= 1], "lr": _BIAS_RATE, "weight_decay": 0},
        ]

    def losses(
        self, forward: nn.Module, order: torch.Generator, done_share: float
    ) -> Iterator[Tensor]:
        batches = torch.randperm(len(self._training), generator=order).split(self.recipe.batch_size)
        for step, rows in enumerate(batches[: self.steps_per_epoch]):
            images = as_images(self._training[rows.numpy()])
            if step % 2:
                images = augment(images, ONE_CLINIC, order)
            with torch.no_grad():
                x = self._round_input(self._normalise(images))
                expected = self._teacher(x).log_softmax(dim=1)
            yield functional.kl_div(
                forward(x).log_softmax(dim=1), expected, reduction="batchmean", log_target=True
            )

    def _validation_probabilities(self, network: nn.Module) -> Tensor:
        logits = outputs_of(lambda x: network(self._normalise(x)), self._validation, self.team)
        return logits.softmax(dim=1)

    def validate(self) -> float:
        changes = self._validation_probabilities(self.module) - self._expected
        return -float(changes.abs().amax(dim=1).mean())

    def describe(self, score: float) -> str:
        return f"validation mean |Δp| {-score:.4f}"
