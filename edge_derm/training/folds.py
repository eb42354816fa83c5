"""Grouped cross-validation: a score for every image from a model that never saw its group."""

import logging
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from edge_derm.errors import UserError
from edge_derm.metrics.auc import Integers
from edge_derm.training.checkpoint import Checkpoint, Saved
from edge_derm.training.examples import Examples

logger = logging.getLogger(__name__)


def deal_folds(examples: Examples, folds: int) -> Integers:
    """Each image's fold. The groups go round like cards, class by class and the positive first."""
    truth = examples.truth
    fewest = min(len(np.unique(truth.groups[side])) for side in (truth.positive, ~truth.positive))
    if fewest < folds:
        raise UserError(
            f"{folds} folds need as many patients or lesions with and without "
            f"{examples.classes[-1]} to train on, and there are only {fewest}.\nUse fewer --folds."
        )
    lead_class = np.zeros(truth.groups.max() + 1, np.intp)
    np.maximum.at(lead_class, truth.groups, truth.labels)
    turns = np.argsort(np.argsort(-lead_class, kind="stable"))
    return turns[truth.groups] % folds


def out_of_fold_logits(
    pool: Examples,
    folds: int,
    train: Callable[[Examples, Checkpoint], Tensor],
    checkpoint: Checkpoint,
) -> Tensor:
    """`train` gets the pool with one fold as its validation split, and gives that fold's logits."""
    fold_of = deal_folds(pool, folds)
    logits = torch.empty(len(pool), len(pool.classes))

    def work(fold: int) -> Saved:
        logger.info("Fold %d of %d.", fold + 1, folds)
        splits = np.where(fold_of == fold, "val", "train").tolist()
        return {"logits": train(pool.with_splits(splits), checkpoint.of(f"fold{fold}"))}, {}

    for fold in range(folds):
        saved, _ = checkpoint.of(f"logits{fold}").remembered(partial(work, fold))
        checkpoint.of(f"fold{fold}").remove()
        logits[fold_of == fold] = saved["logits"]
    return logits
