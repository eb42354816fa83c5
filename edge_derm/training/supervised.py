"""The lesson of `train`: the task's classes, with the finer diagnoses as a second loss."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from timm.models import group_parameters
from torch import Tensor, nn
from torch.nn import functional

from edge_derm.data.cache import PixelStack
from edge_derm.data.samples import Sample, rows_in, truth_of
from edge_derm.models.classifier import Classifier, Network, as_images
from edge_derm.runs.record import Plan
from edge_derm.training.augmentation import augment
from edge_derm.training.loop import Lesson
from edge_derm.training.recipe import Recipe

# With fewer, a small data set would end before its batch norm statistics had settled.
_FEWEST_STEPS_PER_EPOCH = 8


class _TwoHeads(nn.Module):
    """Telling a keratosis from a mole also teaches what a melanoma is not."""

    def __init__(self, network: Network, diagnoses: int) -> None:
        super().__init__()
        self.network = network
        self.diagnosis_head = nn.Linear(network.head.in_features, diagnoses)
        nn.init.zeros_(self.diagnosis_head.weight)
        nn.init.zeros_(self.diagnosis_head.bias)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        features = self.network.backbone(x)
        return self.network.head(features), self.diagnosis_head(features)


def _freeze_first_stages(backbone: Any, count: int) -> None:
    if hasattr(backbone, "group_matcher"):
        stages = list(group_parameters(backbone, backbone.group_matcher(coarse=True)).values())
        # Never more than a third, since some models report only a stem and a body.
        for stage in stages[: min(count, len(stages) // 3)]:
            for name in stage:
                backbone.get_parameter(name).requires_grad_(False)


class Supervised(Lesson):
    title = "Training"

    def __init__(
        self,
        classifier: Classifier,
        plan: Plan,
        recipe: Recipe,
        samples: Sequence[Sample],
        pixels: PixelStack,
    ) -> None:
        self._classifier, self._recipe = classifier, recipe
        training, validation = rows_in("train", samples), rows_in("val", samples)
        self._training_pixels, self._validation_pixels = (
            pixels.subset(training),
            pixels.subset(validation),
        )
        self.validation_truth = truth_of(
            [samples[i] for i in validation], plan.classes, plan.positive_class
        )
        self._labels = torch.tensor([plan.classes.index(samples[i].label) for i in training])
        _, diagnoses, counts = np.unique(
            [f"{samples[i].label} {samples[i].diagnosis}" for i in training],
            return_inverse=True,
            return_counts=True,
        )
        self._diagnoses = torch.from_numpy(diagnoses)
        # A lesion counts once however often it was photographed, or it would be learned by heart.
        cases = [(samples[i].group, samples[i].diagnosis) for i in training]
        views = Counter(cases)
        self._draw_weights = torch.from_numpy(
            counts[diagnoses] ** -recipe.balance / [views[case] for case in cases]
        )
        _freeze_first_stages(classifier.network.backbone, recipe.frozen_stages)
        self.module = _TwoHeads(classifier.network, len(counts))
        self.epochs = recipe.epochs
        self.steps_per_epoch = max(len(training) // recipe.batch_size, _FEWEST_STEPS_PER_EPOCH)

    def parameter_groups(self) -> list[dict[str, Any]]:
        parameters, rate = (
            [p for p in self.module.parameters() if p.requires_grad],
            self._recipe.learning_rate,
        )
        return [
            {
                "params": [p for p in parameters if p.ndim > 1],
                "lr": rate,
                "weight_decay": self._recipe.weight_decay,
            },
            {"params": [p for p in parameters if p.ndim <= 1], "lr": rate, "weight_decay": 0},
        ]

    def losses(self, forward: nn.Module, generator: torch.Generator) -> Iterator[Tensor]:
        self.module.train()
        device = next(self.module.parameters()).device
        draws = self.steps_per_epoch * self._recipe.batch_size
        order = torch.multinomial(self._draw_weights, draws, replacement=True, generator=generator)
        for rows in order.split(self._recipe.batch_size):
            images = as_images(self._training_pixels[rows.numpy()], device)
            views = augment(images, self._recipe.augmentation, generator)
            logits, diagnosis_logits = forward(self._classifier.normalise(views))
            loss = functional.cross_entropy(logits, self._labels[rows].to(device))
            yield loss + functional.cross_entropy(
                diagnosis_logits, self._diagnoses[rows].to(device)
            )

    @torch.no_grad()
    def validation_logits(self) -> Tensor:
        device = next(self.module.eval().parameters()).device
        batches = self._validation_pixels.batches(32)
        return torch.cat([self._classifier(as_images(batch, device)) for batch in batches]).cpu()

    def validate(self) -> float:
        return self.validation_truth.auc(
            self.validation_logits().double().softmax(dim=1).numpy()
        ).value

    def describe(self, score: float) -> str:
        return f"validation AUC {score:.3f}"
