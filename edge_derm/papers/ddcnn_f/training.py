"""Trains DDCNN-F: deck one, its confidence cut-off, deck two on the hard images, the classifier."""

import copy
import logging
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from edge_derm.data.cache.pixels import derived_stack
from edge_derm.data.samples import rows_in
from edge_derm.models.classifier import Classifier
from edge_derm.papers.ddcnn_f.classifiers import as_tensors, make_estimator
from edge_derm.papers.ddcnn_f.hair import remove_hair
from edge_derm.papers.ddcnn_f.lesion import F_FLAG, LesionValues
from edge_derm.papers.ddcnn_f.model import DoubleDecker, confidence
from edge_derm.system import progress
from edge_derm.system.files import scratch_folder
from edge_derm.system.parallel import threaded_map
from edge_derm.training.batches.examples import Examples, outputs_of
from edge_derm.training.calibration import calibrate
from edge_derm.training.checkpoint import Checkpoint, Epoch, Saved
from edge_derm.training.folds import out_of_fold_logits
from edge_derm.training.loop import fit
from edge_derm.training.objectives.supervised import SupervisedObjective
from edge_derm.training.trainer import Trainer

logger = logging.getLogger(__name__)

_ERRORS_AMONG_THE_SURE = 0.05
_FOLDS = 2
# Where deck one is unsure of fewer images of a class, deck two gets all the images.
_FEWEST_HARD_IMAGES = 5


def fit_cut_off(logits: Tensor, labels: Tensor) -> float:
    """The lowest confidence from which at most 5% of the answers are wrong. Above 1 if none is."""
    confidences, order = confidence(logits).sort(descending=True)
    errors = (logits.argmax(dim=1) != labels)[order].cumsum(dim=0)
    allowed = errors <= _ERRORS_AMONG_THE_SURE * torch.arange(1, len(order) + 1)
    # A cut-off cannot part images of equal confidence.
    allowed[:-1] &= confidences[:-1] > confidences[1:]
    return float(confidences[allowed].min()) if allowed.any() else 2


def _unsure(examples: Examples, logits: Tensor, cut_off: Tensor) -> Examples:
    rows = np.flatnonzero(confidence(logits) < cut_off)
    enough = np.bincount(examples.truth.labels[rows], minlength=2).min() >= _FEWEST_HARD_IMAGES
    return examples.subset(rows.tolist()) if enough else examples


class _Stages:
    def __init__(self, trainer: Trainer, checkpoint: Checkpoint) -> None:
        self._config, self._dist, self._checkpoint = trainer.config, trainer.dist, checkpoint
        self._recipe = trainer.config.recipe

    def logits(self, deck: Classifier, examples: Examples) -> Tensor:
        with self._dist.on_device(deck):
            return outputs_of(deck.eval(), examples.pixels, self._dist)

    def fit_deck_one(
        self, deck: Classifier, examples: Examples, checkpoint: Checkpoint
    ) -> list[Epoch]:
        history = fit(
            SupervisedObjective(deck, self._recipe, examples, self._dist),
            self._config.seed,
            checkpoint,
        )
        validation = examples.of("val")
        calibrate(deck.network.head, self.logits(deck, validation), validation.truth.labels)
        return history

    def hard_set(self, pipeline: DoubleDecker, untrained: Classifier, every: Examples) -> Examples:
        """Deck one is overconfident on its training images, so out-of-fold scores pick these."""

        def train_copy(fold: Examples, checkpoint: Checkpoint) -> Tensor:
            self.fit_deck_one(deck := copy.deepcopy(untrained), fold, checkpoint)
            return self.logits(deck, fold.of("val"))

        if rows_in("hard", every.samples):  # Only `reproduce` sets these apart, as the paper did.
            pool = every.of("hard")
            logits = self.logits(pipeline.deck_one, pool)
        else:
            pool = every.of("train")
            logits = out_of_fold_logits(pool, _FOLDS, train_copy, self._checkpoint.of("hard"))
        return _unsure(pool, logits, pipeline.cut_off)

    def fit_deck_two(self, pipeline: DoubleDecker, hairless: Examples) -> None:
        recipe = replace(self._recipe, optimiser="adamax", balance=1)
        objective = SupervisedObjective(pipeline.deck_two, recipe, hairless, self._dist)
        fit(objective, self._config.seed, self._checkpoint.of("deck-two"))

    @torch.no_grad()
    def fit_classifier(self, pipeline: DoubleDecker, hairless: Examples) -> None:
        def features_of(split: str) -> Tensor:
            def extract() -> Saved:
                batches = map(pipeline.fused_features, hairless.of(split).pixels.batches())
                return {"features": torch.cat(list(batches))}, {}

            # `reproduce` fits each of the paper's classifiers to the same features.
            return self._checkpoint.of(f"features-{split}").cached(extract)[0]["features"]

        training, validation = hairless.of("train"), hairless.of("val")
        features, held_out = features_of("train"), features_of("val")
        mean, std = features.mean(dim=0), features.std(dim=0)
        gain = torch.where(std > 1e-6, 1 / std, 0)
        for name in () if self._recipe.f_flag else F_FLAG:
            gain[LesionValues._fields.index(name) - len(LesionValues._fields)] = 0
        estimator = make_estimator(self._config.head, self._config.seed)
        estimator.fit(((features - mean) * gain).numpy(), training.truth.labels)
        pipeline.classifier.keep(
            as_tensors(self._config.head, estimator) | {"mean": mean, "gain": gain}
        )
        head = pipeline.calibration
        head.weight.copy_(torch.tensor([[0], [1]]))
        head.bias.zero_()
        calibrate(head, head(pipeline.classifier(held_out)[:, None]), validation.truth.labels)


def train_double_decker(
    trainer: Trainer, classifier: Classifier, examples: Examples, checkpoint: Checkpoint
) -> list[Epoch]:
    """Train the pipeline in `classifier`, and return deck one's history."""
    pipeline, stages = classifier.network.backbone, _Stages(trainer, checkpoint)
    assert isinstance(pipeline, DoubleDecker)
    untrained, validation = copy.deepcopy(pipeline.deck_one), examples.of("val")
    history = stages.fit_deck_one(pipeline.deck_one, examples, checkpoint.of("deck-one"))
    logits = stages.logits(pipeline.deck_one, validation)
    pipeline.cut_off.fill_(fit_cut_off(logits, torch.from_numpy(validation.truth.labels)))

    hard = stages.hard_set(pipeline, untrained, examples)
    hard_validation = _unsure(validation, logits, pipeline.cut_off)
    logger.info(
        "Deck two gets the images with a confidence below %.6g: %d to train on, %d to validate.",
        pipeline.cut_off,
        len(hard),
        len(hard_validation),
    )
    parts = (hard, hard_validation)
    originals = (batch[0] for part in parts for batch in part.pixels.batches(1))
    count = len(hard) + len(hard_validation)
    with scratch_folder() as folder:
        cleaned = progress.track(threaded_map(remove_hair, originals), "Removing hair", count)
        hairless = Examples(
            [sample for part in parts for sample in part.samples],
            derived_stack(cleaned, classifier.size, folder / "hairless"),
            examples.classes,
        ).with_splits(["train"] * len(hard) + ["val"] * len(hard_validation))
        stages.fit_deck_two(pipeline, hairless)
        stages.fit_classifier(pipeline, hairless)
    with torch.no_grad():
        torch.nn.init.eye_(classifier.network.head.weight)
        classifier.network.head.bias.zero_()
    return history
