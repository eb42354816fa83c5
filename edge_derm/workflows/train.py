"""`train`: from labelled images to a calibrated FP32 run with its threshold."""

import logging
from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from edge_derm.data.cache import PixelStack
from edge_derm.data.dataset import read_dataset, require_usable
from edge_derm.data.samples import Reading, ReadOptions, Sample, fingerprint_of
from edge_derm.data.splits import check_enough
from edge_derm.data.tasks import find_task
from edge_derm.errors import UserError, require_between
from edge_derm.files import PathLike, Paths, as_paths, only_writer
from edge_derm.metrics.scores import Scores
from edge_derm.models.registry import DEFAULT_MODEL, DEFAULT_SIZE, find_model
from edge_derm.runs import folder as runs
from edge_derm.runs.record import DataRecord, Plan
from edge_derm.runs.run_images import find_pixels
from edge_derm.runs.split_file import read_split, write_split
from edge_derm.training.recipe import Recipe, default_recipe

logger = logging.getLogger(__name__)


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

    @classmethod
    def of(cls, run: runs.Run) -> "Trained":
        return cls(
            run.path, **{name: value for name, value in run.record if name in cls.__annotations__}
        )


@dataclass(frozen=True)
class _Job:
    folder: Path
    plan: Plan
    samples: list[Sample]
    pixels: PixelStack
    is_resumed: bool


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
    precision: str = "auto",
    out: PathLike | None = None,
    resume: bool = False,
    **reading: Unpack[Reading],
) -> Trained:
    """Train, calibrate and pick the threshold. `edge-derm train --help` has the defaults.

    With `resume`, the unfinished run at `out`, or else the newest one, goes on from its last epoch.
    """
    if weights and not pretrained:
        raise UserError("--weights and --no-pretrained contradict each other. Give one of them.")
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
    folder = Path(out) if out else None
    if resume and not folder:
        folder = next(iter(runs.folders_with(runs.PLAN)), None)

    if resume and folder and (folder / runs.RECORD).exists():
        run = runs.open_run(folder)
        _require_same_settings(settings, run.record, folder)
        logger.info("%s has already finished.", folder)
        return Trained.of(run)
    if resume and folder and (folder / runs.CHECKPOINT).exists():
        job = _resumed_job(folder, as_paths(data), settings)
    elif resume and not data:
        raise UserError(
            "There is no unfinished run to resume.\nGive DATA to start one, or name it with --out."
        )
    else:
        if resume:
            logger.info("There is no epoch to resume from, so training starts at the beginning.")
        job = _new_job(folder, as_paths(data), ReadOptions.of(reading), **settings)
    _work_on(job, Path(weights) if weights else None, device, precision)
    return Trained.of(runs.open_run(job.folder))


def _require_unused(folder: Path) -> None:
    """A run that was stopped before its first checkpoint has nothing to lose."""
    if (folder / runs.CHECKPOINT).exists():
        raise UserError(
            f"{folder} holds an unfinished run.\nGo on with --resume, or pick another --out."
        )
    barely_begun = (folder / runs.PLAN).exists() and not (folder / runs.RECORD).exists()
    if not barely_begun:
        runs.require_free(folder)


def _new_job(
    folder: Path | None,
    data: list[Path],
    options: ReadOptions,
    *,
    model: str = DEFAULT_MODEL,
    size: int = DEFAULT_SIZE,
    epochs: int = Recipe.epochs,
    task: str = "melanoma",
    sensitivity: float = 0.9,
    seed: int = 0,
    pretrained: bool = True,
) -> _Job:
    require_between("--size", size, 32, 1024)
    require_between("--epochs", epochs, 1, 100_000)
    require_between("--sensitivity", sensitivity, 0.01, 1)
    require_between("--seed", seed, 0, 2**32 - 1)
    if folder:
        _require_unused(folder)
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
            folders=[str(root) for root in dataset.contents.roots],
            kind=dataset.origin.kind,
            licence=dataset.origin.licence,
            images=Counter(sample.split for sample in samples),
        ),
    )
    return _Job(
        folder or runs.new_run_path(model),
        plan,
        samples,
        dataset.pixels.subset(order),
        is_resumed=False,
    )


def _require_same_settings(settings: dict[str, Any], plan: Plan, folder: Path) -> None:
    planned = dict(plan) | {"epochs": plan.recipe["epochs"], "sensitivity": plan.target_sensitivity}
    for name, value in settings.items():
        if value != planned[name]:
            raise UserError(
                f"{folder} was started with {name} {planned[name]}, and cannot go on with "
                f"{value}.\n"
                "Leave the option out, or train a new run."
            )


def _resumed_job(folder: Path, data: list[Path], settings: dict[str, Any]) -> _Job:
    plan = Plan.read(folder / runs.PLAN)
    _require_same_settings(settings, plan, folder)
    samples = read_split(folder / runs.SPLIT, plan.data.fingerprint)
    logger.info("Resuming %s.", folder)
    return _Job(folder, plan, samples, find_pixels(samples, plan, data), is_resumed=True)


def _work_on(job: _Job, weights: Path | None, device: str, precision: str) -> None:
    # Imported only now, so that a mistake in the data is told without the wait for torch.
    import torch

    from edge_derm.models.classifier import build_classifier
    from edge_derm.models.pretrained import pretrained_weights
    from edge_derm.training.hardware import make_fabric
    from edge_derm.training.new_run import carry_out

    folder, plan, fabric = job.folder, job.plan, make_fabric(device, precision)
    torch.manual_seed(plan.seed)
    # The last thing that can fail before the folder exists. A checkpoint has its own weights.
    start = (
        pretrained_weights(plan.backbone, weights)
        if plan.pretrained and not job.is_resumed
        else None
    )
    classifier = build_classifier(plan.backbone, len(plan.classes), plan.size, start)
    with only_writer(folder):
        if not job.is_resumed:
            _require_unused(folder)
            plan.write(folder / runs.PLAN)
            write_split(folder / runs.SPLIT, job.samples)
        elif (folder / runs.RECORD).exists():  # Another process finished it meanwhile.
            return
        try:
            carry_out(plan, folder, classifier, job.samples, job.pixels, fabric)
        except KeyboardInterrupt:
            logger.warning("Stopped. Go on with: edge-derm train --resume --out %s", folder)
            raise
