"""`reproduce`: a paper's comparisons, under its own protocol and with no leak."""

import hashlib
import json
import logging
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from functools import cache, partial
from pathlib import Path
from typing import Unpack

from pydantic import TypeAdapter

from edge_derm.data.dataset import Dataset, read_dataset, require_usable
from edge_derm.data.provenance import source_of
from edge_derm.data.samples import Reading, ReadOptions, fingerprint_of, rows_in
from edge_derm.data.splits import check_enough
from edge_derm.data.tasks import Task
from edge_derm.errors import UserError, require_between
from edge_derm.files import PathLike, Paths, as_paths, only_writer, write_whole
from edge_derm.metadata import notice_for
from edge_derm.metrics.paper_metrics import Estimate, paper_metrics
from edge_derm.models.classifier import build_classifier
from edge_derm.models.pretrained import pretrained_weights
from edge_derm.models.registry import ModelSpec, find_model
from edge_derm.runs import folder as runs
from edge_derm.runs.record import Segmentation
from edge_derm.training.examples import Examples
from edge_derm.training.experiment import Comparison, Metrics, read_experiment
from edge_derm.training.job import Job
from edge_derm.training.pace import seconds_per_image
from edge_derm.training.protocols import Sampler, leak_of
from edge_derm.training.stages import logits_of
from edge_derm.training.team import Team, alone
from edge_derm.training.work import examples_of, work_on
from edge_derm.workflows.planning import Design, Settings

logger = logging.getLogger(__name__)

# The smallest size that the Inception networks take is 75.
_QUICK = {"size": 80, "epochs": 1, "images": 90}
_QUICK_BATCH_SIZE = 8
_SETTINGS, _RESULT, _SHARED = "settings.json", "paper-metrics.json", "checkpoints"


@dataclass(frozen=True)
class Result:
    run: Path
    metrics: dict[str, Estimate | None]
    training_images: int
    test_images: int
    epochs: int
    segmentation: Segmentation | None
    hardware: str


@dataclass(frozen=True)
class Row:
    name: str
    model: str
    size: int
    weights: str
    claim: Metrics
    claim_data: str
    comparable: bool
    """Whether the claim was made on the data set that the user gave."""
    leak: str
    paper_protocol: Result
    no_leak: Result


@dataclass(frozen=True)
class Reproduction:
    paper: str
    folder: Path
    cut_down: dict[str, int]
    """The options that made the runs smaller than the paper's."""
    comparisons: list[Row]
    notes: list[str]
    notice: str


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode("utf-8")).hexdigest()[:10]


def _is_data_set(name: str, dataset: Dataset) -> bool:
    """By the names of the data's tables and folders, and what `data fetch` noted."""
    roots = dataset.contents.roots
    clues = [*dataset.contents.sources, *(f"{root.name} {source_of(root)}" for root in roots)]
    return re.sub(r"[\W_]", "", name.lower()) in re.sub(r"[\W_]", "", " ".join(clues).lower())


@dataclass(frozen=True)
class _Pair:
    """One comparison's two runs."""

    comparison: Comparison
    design: Design
    dataset: Dataset
    sampler: Sampler
    leak: str
    claim_data: str
    weights: str

    def folder(self, parent: Path, leaks: bool) -> Path:
        name = re.sub(r"\W+", "-", self.comparison.name.lower()).strip("-")
        return parent / f"{name}-{'paper-protocol' if leaks else 'no-leak'}"

    @property
    def training(self) -> str:
        """Equal for comparisons that differ only in what is fitted last, which share the rest."""
        design, recipe = self.design, asdict(self.design.recipe) | {"f_flag": None}
        return _digest(design.model, design.task.name, design.size, recipe, self.sampler.protocol)

    def result(self, parent: Path, leaks: bool, team: Team) -> Result:
        folder, saved = self.folder(parent, leaks), TypeAdapter(Result)
        if not (folder / _RESULT).exists():
            with tempfile.TemporaryDirectory() as scratch:
                examples = (
                    self.sampler.as_in_the_paper(
                        self.design.recipe.augmentation, Path(scratch, "p")
                    )
                    if leaks
                    else self.sampler.without_leak()
                )
                shared = parent / _SHARED / f"{self.training}{int(leaks)}.safetensors"
                run = self._trained(folder, examples, leaks, shared, team)
                write_whole(folder / _RESULT, saved.dump_json(_tested(run, examples, team)))
        try:
            return replace(saved.validate_json((folder / _RESULT).read_bytes()), run=folder)
        except ValueError as error:
            raise UserError(
                f"{folder / _RESULT} is damaged. Remove it, and it is made again."
            ) from error

    def _trained(
        self, folder: Path, examples: Examples, leaks: bool, shared: Path, team: Team
    ) -> runs.Run:
        if (folder / runs.RECORD).exists():
            return runs.open_run(folder)
        plan = self.design.plan(examples.samples, self.dataset)
        plan = plan.model_copy(update={"leak": self.leak if leaks else None})
        start = None if runs.checkpoints_in(folder) else partial(self.design.start, plan)
        job = Job(folder, plan, list(examples.samples), [], examples.pixels, start, shared)
        return work_on(job, team)


def _tested(run: runs.Run, examples: Examples, team: Team) -> Result:
    test, record = examples.of("test"), run.record
    probabilities = logits_of(run.classifier(), record, test, team).double().softmax(dim=1).numpy()
    return Result(
        run=Path(),
        metrics=paper_metrics(probabilities, test.truth),
        training_images=record.data.images["train"],
        test_images=len(test),
        epochs=len(json.loads((run.path / runs.HISTORY).read_bytes())),
        segmentation=record.segmentation,
        hardware=record.hardware,
    )


def _check_and_estimate(pairs: Sequence[_Pair], folder: Path, team: Team) -> None:
    """Missing weights or masks are told now, and not after hours."""

    @cache
    def pace(model: ModelSpec, size: int) -> float:
        return seconds_per_image(build_classifier(model, 2, size), team)

    seconds = {}
    for pair in pairs:
        left = [
            leaks for leaks in (True, False) if not (pair.folder(folder, leaks) / _RESULT).exists()
        ]
        design, examples = pair.design, pair.sampler.without_leak()
        if left:
            plan = design.plan(examples.samples, pair.dataset)
            examples_of(Job(folder, plan, list(examples.samples), [], examples.pixels))
        if left and pair.weights == "ImageNet":
            pretrained_weights(design.model, ())
        # Scoring an image takes about half as long as training on it.
        images = max(len(rows_in("train", examples.samples)), 8 * design.recipe.batch_size)
        images += len(rows_in("val", examples.samples)) // 2
        for leaks in left:
            seconds[pair.training, leaks] = (
                design.recipe.epochs * images * pace(design.model, design.size)
            )
    if seconds:
        logger.info(
            "%d trainings will take about %s, or less where they stop early. After Ctrl-C, the "
            "same command goes on from there.",
            len(seconds),
            timedelta(seconds=round(sum(seconds.values()))),
        )


def _claim_folder(folder: Path, settings: str) -> None:
    file = folder / _SETTINGS
    if not file.exists():
        runs.require_free(folder)
        write_whole(file, settings.encode("utf-8"))
    elif file.read_text(encoding="utf-8") != settings:
        raise UserError(f"{folder} was begun with other data or options.\nPick another --out.")


def reproduce(
    paper: PathLike,
    data: Paths,
    *,
    quick: bool = False,
    size: int | None = None,
    epochs: int | None = None,
    images: int | None = None,
    pretrained: bool = True,
    from_scratch: Sequence[str] | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    out: PathLike | None = None,
    **reading: Unpack[Reading],
) -> Reproduction:
    """Train each of a paper's comparisons twice, and set the results beside its claims.

    `size`, `epochs` and `images` cut the runs down. Called again, it goes on where it stopped.
    """
    require_between("--epochs", 1 if epochs is None else epochs, 1, 100_000)
    require_between("--images", 30 if images is None else images, 30, 10**9)
    for model in from_scratch or ():
        find_model(model)
    given = {"size": size, "epochs": epochs, "images": images}
    cut_down = (_QUICK if quick else {}) | {k: v for k, v in given.items() if v is not None}
    whole, options = read_experiment(paper), ReadOptions.of(reading)
    if not (whole.protocol and whole.comparisons):
        raise UserError(f"{paper} needs a [protocol] and [[comparisons]] to be reproduced.")

    @cache
    def read(task: Task, side: int) -> Dataset:
        dataset = read_dataset(as_paths(data), task, options, side)
        check_enough(dataset.samples, task, dataset.findings)
        require_usable(dataset, options.skip_bad, splits_matter=True)
        return dataset

    def prepare(comparison: Comparison) -> _Pair:
        experiment = read_experiment(paper, comparison)
        has_weights = pretrained and not quick and experiment.model not in (from_scratch or ())
        settings = Settings(
            size=cut_down.get("size"),
            epochs=cut_down.get("epochs"),
            batch_size=_QUICK_BATCH_SIZE if quick else None,
            seed=seed,
            pretrained=has_weights,
        )
        design, protocol = Design(settings, experiment), experiment.protocol
        assert protocol
        dataset = read(design.task, design.size)
        order = sorted(range(len(dataset.samples)), key=lambda row: dataset.samples[row].sha256)
        classes = design.task.classes(sample.label for sample in dataset.samples)
        every = Examples(dataset.samples, dataset.pixels, classes).subset(order)
        sampler = Sampler(every, protocol, cut_down.get("images"), seed)
        weights = "ImageNet" if has_weights and design.model.backbones else "from scratch"
        return _Pair(
            comparison, design, dataset, sampler, leak_of(protocol), protocol.data, weights
        )

    pairs, team = list(map(prepare, whole.comparisons)), alone(device, precision)
    if len({pair.folder(Path(), leaks=True) for pair in pairs}) < len(pairs):
        raise UserError(
            f"Each comparison in {paper} needs a name of its own in letters and digits."
        )
    name, dataset = Path(paper).stem, pairs[0].dataset
    settings = {"paper": name, "seed": seed, **cut_down, "data": fingerprint_of(dataset.samples)}
    settings["trainings"] = _digest([(p.training, p.design.head, p.design.recipe) for p in pairs])
    folder = Path(out) if out else runs.RUNS / f"reproduce-{name}-{_digest(settings)}"
    _check_and_estimate(pairs, folder, team)
    with only_writer(folder):
        _claim_folder(folder, json.dumps(settings, indent=1))
        rows = []
        for number, pair in enumerate(pairs):
            rows.append(_row(pair, folder, team))
            if all(later.training != pair.training for later in pairs[number + 1 :]):
                for file in (folder / _SHARED).glob(f"{pair.training}*"):
                    file.unlink()
        shutil.rmtree(folder / _SHARED, ignore_errors=True)
    return Reproduction(name, folder, cut_down, rows, whole.notes, notice_for(dataset.origin.kind))


def _row(pair: _Pair, folder: Path, team: Team) -> Row:
    return Row(
        name=pair.comparison.name,
        model=pair.design.model.name,
        size=pair.design.size,
        weights=pair.weights,
        claim=pair.comparison.claim,
        claim_data=pair.claim_data,
        comparable=_is_data_set(pair.claim_data, pair.dataset),
        leak=pair.leak,
        paper_protocol=pair.result(folder, True, team),
        no_leak=pair.result(folder, False, team),
    )
