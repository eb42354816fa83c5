"""The steps from an FP32 classifier to a simulated int8 network, in order."""

import copy
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np
import torch
from torch import Tensor

from edge_derm.data.cache import PixelStack
from edge_derm.data.samples import Sample
from edge_derm.models.classifier import Classifier
from edge_derm.models.inputs import as_images
from edge_derm.quantization.preparation import (
    equalise_channels,
    fold_batch_norms,
    spell_out_activations,
)
from edge_derm.quantization.qat import Imitation
from edge_derm.quantization.ranges import search_ranges
from edge_derm.quantization.rounding import round_weights
from edge_derm.quantization.simulation import Simulation, simulate
from edge_derm.training.augmentation import augment
from edge_derm.training.checkpoint import snapshot
from edge_derm.training.hardware import recycled_memory
from edge_derm.training.loop import fit, kept_epoch
from edge_derm.training.recipe import ONE_CLINIC

logger = logging.getLogger(__name__)

_CALIBRATION_IMAGES = 512
_MOST_VALIDATION_IMAGES = 1200
_BATCH_SIZE = 16
# Stronger than in training: the file should also follow FP32 on another clinic's cameras.
_OTHER_CAMERAS = replace(
    ONE_CLINIC, brightness=0.3, contrast=0.3, saturation=0.3, white_balance=0.12
)


@dataclass(frozen=True)
class QuantizationImages:
    """Training and validation images. Test images have no way in."""

    training_samples: Sequence[Sample]
    training: PixelStack
    validation: PixelStack

    @property
    def calibration(self) -> PixelStack:
        """Distinct training images, taken from each class in turn."""
        by_class: dict[str, dict[str, int]] = defaultdict(dict)
        for row, sample in sorted(
            enumerate(self.training_samples), key=lambda pair: pair[1].sha256
        ):
            by_class[sample.label].setdefault(sample.sha256, row)
        turns = zip_longest(*(rows.values() for rows in by_class.values()))
        return self.training.subset(
            [row for turn in turns for row in turn if row is not None][:_CALIBRATION_IMAGES]
        )


def _calibration_batches(classifier: Classifier, pixels: PixelStack) -> list[Tensor]:
    generator = torch.Generator().manual_seed(0)
    batches = (as_images(batch) for batch in pixels.batches(_BATCH_SIZE))
    return [
        classifier.normalise(
            augment(batch, _OTHER_CAMERAS, generator) if number % 4 == 3 else batch
        )
        for number, batch in enumerate(batches)
    ]


def quantize(classifier: Classifier, images: QuantizationImages, qat: bool) -> Simulation:
    """`classifier` is left as it is."""
    with recycled_memory():
        batches = _calibration_batches(classifier, images.calibration)
        example = batches[0][:1]
        teacher = copy.deepcopy(classifier.network)
        fold_batch_norms(teacher, example)
        spell_out_activations(teacher, example)
        equalise_channels(teacher, batches)

        simulation = simulate(copy.deepcopy(teacher), example, classifier.byte_scale)
        search_ranges(simulation, batches)
        round_weights(simulation, batches)
        if qat:
            rows = np.random.default_rng(0).permutation(len(images.validation))[
                :_MOST_VALIDATION_IMAGES
            ]
            lesson = Imitation(
                simulation,
                teacher,
                classifier.normalise,
                images.training,
                images.validation.subset(rows),
            )
            _train_if_it_helps(lesson)
    return simulation


def _train_if_it_helps(lesson: Imitation) -> None:
    start, start_score = snapshot(lesson.module.state_dict()), lesson.validate()
    logger.info("Before QAT: %s", lesson.describe(start_score))
    if kept_epoch(fit(lesson, seed=0), lesson.recipe).validation_score < start_score:
        logger.info("No epoch of QAT did better than that, so the weights from before it are kept.")
        lesson.module.load_state_dict(start)
