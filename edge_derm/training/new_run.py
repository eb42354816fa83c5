"""Carries out a run's plan: train, calibrate, pick the threshold, and write the finished run."""

import json
import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import numpy as np
from lightning_fabric import Fabric
from pydantic import TypeAdapter
from safetensors.torch import save

from edge_derm.data.cache import PixelStack
from edge_derm.data.samples import Sample
from edge_derm.files import write_whole
from edge_derm.metadata import notice_for
from edge_derm.metrics.scores import Scores, score, threshold_for
from edge_derm.models.classifier import Classifier
from edge_derm.runs import folder as runs
from edge_derm.runs.record import Plan, RunRecord
from edge_derm.training.calibration import calibrate
from edge_derm.training.checkpoint import snapshot
from edge_derm.training.depthwise import fast_depthwise
from edge_derm.training.hardware import describe_hardware, recycled_memory
from edge_derm.training.loop import best_epoch, fit
from edge_derm.training.recipe import Recipe
from edge_derm.training.supervised import Supervised

logger = logging.getLogger(__name__)

_LIBRARIES = ("edge-derm", "torch", "timm", "lightning-fabric", "numpy", "pillow")
_FEW_POSITIVE_GROUPS = 50


def _calibrate_and_set_threshold(
    classifier: Classifier, lesson: Supervised, plan: Plan
) -> tuple[float, Scores]:
    truth = lesson.validation_truth
    calibrate(classifier.network.head, lesson.validation_logits(), truth.labels)
    probabilities = lesson.validation_logits().double().softmax(dim=1).numpy()
    threshold = threshold_for(plan.target_sensitivity, probabilities, truth)
    validation = score(probabilities, truth, threshold)
    if (cases := len(np.unique(truth.groups[truth.positive]))) < _FEW_POSITIVE_GROUPS:
        logger.warning(
            "The threshold rests on few %s cases (%d): the true sensitivity may be anywhere from "
            "%.2f to %.2f.",
            plan.positive_class,
            cases,
            *validation.sensitivity_interval,
        )
    return threshold, validation


def carry_out(
    plan: Plan,
    folder: Path,
    classifier: Classifier,
    samples: Sequence[Sample],
    pixels: PixelStack,
    fabric: Fabric,
) -> None:
    """Goes on from the folder's checkpoint, if it has one."""
    counts = ", ".join(f"{plan.data.images[split]:,} {split}" for split in ("train", "val", "test"))
    logger.info(
        "Training %s at %d pixels into %s (images: %s).", plan.model, plan.size, folder, counts
    )
    lesson = Supervised(
        classifier, plan, TypeAdapter(Recipe).validate_python(plan.recipe), samples, pixels
    )
    with ExitStack() as speed_ups:
        if fabric.device.type == "cpu":
            speed_ups.enter_context(recycled_memory())
            speed_ups.enter_context(fast_depthwise(classifier))
        history = fit(lesson, fabric, plan.seed, folder / runs.CHECKPOINT)
    threshold, validation = _calibrate_and_set_threshold(classifier, lesson, plan)

    weights = save(snapshot(classifier.state_dict()))
    write_whole(folder / runs.WEIGHTS, weights)
    write_whole(
        folder / runs.HISTORY, json.dumps(list(map(asdict, history)), indent=1).encode("utf-8")
    )
    (folder / runs.EXPORTS).mkdir(exist_ok=True)
    # Last, since it is what makes the folder a finished run.
    RunRecord(
        **dict(plan),
        id=runs.weights_id(weights),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        threshold=threshold,
        best_epoch=best_epoch(history).epoch,
        validation=validation,
        notice=notice_for(plan.data.kind),
        hardware=describe_hardware(fabric),
        versions={library: version(library) for library in _LIBRARIES},
    ).write(folder / runs.RECORD)
    for leftover in (folder / runs.CHECKPOINT, folder / runs.PLAN, *folder.glob(".*.part")):
        leftover.unlink()
