"""`train`: from labelled images to a calibrated FP32 run with its threshold."""

import json
import logging
from collections import Counter
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import torch
from lightning_fabric import Fabric
from pydantic import TypeAdapter
from safetensors.torch import save

from edge_derm.data.cache import PixelStack
from edge_derm.data.dataset import read_dataset, require_usable
from edge_derm.data.samples import Reading, ReadOptions, Sample, fingerprint_of
from edge_derm.data.splits import check_enough
from edge_derm.data.tasks import find_task
from edge_derm.errors import UserError, require_between
from edge_derm.files import PathLike, Paths, as_paths, is_occupied, only_writer, write_whole
from edge_derm.metadata import notice_for
from edge_derm.metrics.scores import Scores, score, threshold_for
from edge_derm.models.classifier import Classifier, build_classifier
from edge_derm.models.registry import DEFAULT_MODEL, DEFAULT_SIZE, find_model
from edge_derm.runs import folder as runs
from edge_derm.runs.record import DataRecord, Plan, RunRecord
from edge_derm.runs.run_images import find_pixels
from edge_derm.runs.split_file import read_split, write_split
from edge_derm.training.calibration import calibrate
from edge_derm.training.checkpoint import snapshot
from edge_derm.training.depthwise import fast_depthwise
from edge_derm.training.hardware import describe_hardware, make_fabric, recycled_memory
from edge_derm.training.loop import best_epoch, fit
from edge_derm.training.recipe import Recipe, default_recipe
from edge_derm.training.supervised import Supervised

logger = logging.getLogger(__name__)

_LIBRARIES = ("edge-derm", "torch", "timm", "lightning-fabric", "numpy", "pillow")
_FEW_POSITIVE_GROUPS = 50


@dataclass(frozen=True)
class Trained:
    """The finished run. It can be passed wherever a path to a run is taken."""

    run: Path
    model: str
    size: int
    classes: tuple[str, ...]
    positive_class: str
    threshold: float
    best_epoch: int
    validation: Scores
    notice: str

    def __fspath__(self) -> str:
        return str(self.run)


@dataclass(frozen=True)
class _Start:
    plan: Plan
    samples: list[Sample]
    pixels: PixelStack
    classifier: Classifier


def train(
    data: Paths | None = None,
    *,
    model: str | None = None,
    size: int | None = None,
    epochs: int | None = None,
    task: str | None = None,
    sensitivity: float | None = None,
    seed: int | None = None,
    pretrained: bool = True,
    weights: PathLike | None = None,
    device: str = "auto",
    out: PathLike | None = None,
    resume: bool = False,
    **reading: Unpack[Reading],
) -> Trained:
    """Train, calibrate and pick the threshold. `edge-derm train --help` has the defaults.

    With `resume`, the unfinished run at `out`, or else the newest one, goes on from its last epoch.
    """
    given = {
        "model": model,
        "size": size,
        "epochs": epochs,
        "task": task,
        "sensitivity": sensitivity,
        "seed": seed,
    }
    settings: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if not pretrained:
        settings["pretrained"] = False
    folder = (
        Path(out) if out else next(iter(runs.folders_with(runs.PLAN)), None) if resume else None
    )
    fabric = make_fabric(device)

    if resume and folder and (folder / runs.RECORD).exists():
        logger.info("%s has already finished.", folder)
        run = runs.open_run(folder)
        _require_same_settings(settings, run.record, folder)
        return _result(run)
    if resume and folder and (folder / runs.CHECKPOINT).exists():
        start = _resumed(folder, settings, as_paths(data))
        logger.info("Resuming %s.", folder)
    else:
        if resume and not data:
            raise UserError(
                "There is no unfinished run to resume.\n"
                "Give DATA to start one, or name it with --out."
            )
        if resume:
            logger.info("There is no epoch to resume from, so training starts at the beginning.")
        if folder:
            _require_unused(folder)
        start = _fresh(
            as_paths(data), ReadOptions.of(reading), Path(weights) if weights else None, **settings
        )
        folder = folder or runs.new_run_path(start.plan.model)

    with only_writer(folder):
        if not (resume and (folder / runs.CHECKPOINT).exists()):
            _require_unused(folder)
            start.plan.write(folder / runs.PLAN)
            write_split(folder / runs.SPLIT, start.samples)
        try:
            _train_into(folder, start, fabric)
        except KeyboardInterrupt:
            logger.warning("Stopped. Go on with: edge-derm train --resume --out %s", folder)
            raise
    return _result(runs.open_run(folder))


def _require_unused(folder: Path) -> None:
    """A run that was stopped before its first checkpoint has nothing to lose."""
    if (folder / runs.CHECKPOINT).exists():
        raise UserError(
            f"{folder} holds an unfinished run.\nGo on with --resume, or pick another --out."
        )
    barely_begun = (folder / runs.PLAN).exists() and not (folder / runs.RECORD).exists()
    if is_occupied(folder) and not barely_begun:
        raise UserError(
            f"{folder} already exists, and edge-derm never overwrites a run.\nPick another --out."
        )


def _fresh(
    data: list[Path],
    options: ReadOptions,
    weights: Path | None,
    *,
    model: str = DEFAULT_MODEL,
    size: int = DEFAULT_SIZE,
    epochs: int = Recipe.epochs,
    task: str = "melanoma",
    sensitivity: float = 0.9,
    seed: int = 0,
    pretrained: bool = True,
) -> _Start:
    """Everything that can go wrong before training does so here, before any folder exists."""
    require_between("--size", size, 32, 1024)
    require_between("--epochs", epochs, 1, 100_000)
    require_between("--sensitivity", sensitivity, 0.01, 1)
    require_between("--seed", seed, 0, 2**32 - 1)
    if weights and not pretrained:
        raise UserError("--weights and --no-pretrained contradict each other. Give one of them.")
    spec, goal = find_model(model), find_task(task)
    dataset = read_dataset(data, goal, options, size)
    check_enough(dataset.samples, goal, dataset.findings)
    require_usable(dataset, options.skip_bad, splits_matter=True)
    # In the order of their content, so that names and row order do not change the model.
    order = sorted(range(len(dataset.samples)), key=lambda row: dataset.samples[row].sha256)
    samples = [dataset.samples[row] for row in order]
    plan = Plan(
        model=spec.name,
        backbone=spec.backbone,
        pretrained=pretrained,
        task=goal.name,
        classes=goal.classes(sample.label for sample in samples),
        positive_class=goal.positive_class,
        size=size,
        seed=seed,
        target_sensitivity=sensitivity,
        recipe=asdict(replace(default_recipe(pretrained), epochs=epochs)),
        data=DataRecord(
            fingerprint=fingerprint_of(samples),
            folders=[str(root) for root in dataset.roots],
            kind=dataset.origin.kind,
            licence=dataset.origin.licence,
            images=Counter(sample.split for sample in samples),
        ),
    )
    torch.manual_seed(seed)
    classifier = build_classifier(spec.backbone, len(plan.classes), size, pretrained, weights)
    return _Start(plan, samples, dataset.pixels.subset(order), classifier)


def _require_same_settings(settings: dict[str, Any], plan: Plan, folder: Path) -> None:
    planned = plan.model_dump() | {
        "epochs": plan.recipe["epochs"],
        "sensitivity": plan.target_sensitivity,
    }
    for name, value in settings.items():
        if value != planned[name]:
            raise UserError(
                f"{folder} was started with {name} {planned[name]}, and cannot go on with "
                f"{value}.\n"
                "Leave the option out, or train a new run."
            )


def _resumed(folder: Path, settings: dict[str, Any], data: list[Path]) -> _Start:
    plan, samples = Plan.read(folder / runs.PLAN), read_split(folder / runs.SPLIT)
    _require_same_settings(settings, plan, folder)
    classifier = build_classifier(plan.backbone, len(plan.classes), plan.size)
    return _Start(plan, samples, find_pixels(samples, plan, data), classifier)


def _train_into(folder: Path, start: _Start, fabric: Fabric) -> None:
    plan, classifier = start.plan, start.classifier
    counts = ", ".join(f"{plan.data.images[split]:,} {split}" for split in ("train", "val", "test"))
    logger.info(
        "Training %s at %d pixels into %s (images: %s).", plan.model, plan.size, folder, counts
    )
    recipe = TypeAdapter(Recipe).validate_python(plan.recipe)
    lesson = Supervised(classifier, plan, recipe, start.samples, start.pixels)
    with ExitStack() as speed_ups:
        if fabric.device.type == "cpu":
            speed_ups.enter_context(recycled_memory())
            speed_ups.enter_context(fast_depthwise(classifier))
        history = fit(lesson, fabric, plan.seed, folder / runs.CHECKPOINT)

    truth = lesson.validation_truth
    calibrate(classifier.network.head, lesson.validation_logits(), truth.labels)
    probabilities = lesson.validation_logits().double().softmax(dim=1).numpy()
    threshold = threshold_for(plan.target_sensitivity, probabilities, truth)
    validation = score(probabilities, truth, threshold)
    if (cases := len(np.unique(truth.groups[truth.positive]))) < _FEW_POSITIVE_GROUPS:
        logger.warning(
            "The threshold rests on only %d %s cases: the true sensitivity may be anywhere from "
            "%.2f to %.2f.",
            cases,
            plan.positive_class,
            *validation.sensitivity_interval,
        )

    weights = save(snapshot(classifier.state_dict()))
    write_whole(folder / runs.WEIGHTS, weights)
    write_whole(
        folder / runs.HISTORY,
        json.dumps([asdict(epoch) for epoch in history], indent=1).encode("utf-8"),
    )
    (folder / runs.EXPORTS).mkdir(exist_ok=True)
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
    for name in (runs.CHECKPOINT, runs.PLAN):
        (folder / name).unlink()


def _result(run: runs.Run) -> Trained:
    record = run.record
    return Trained(
        run=run.path,
        model=record.model,
        size=record.size,
        classes=record.classes,
        positive_class=record.positive_class,
        threshold=record.threshold,
        best_epoch=record.best_epoch,
        validation=record.validation,
        notice=record.notice,
    )
