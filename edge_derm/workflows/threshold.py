"""`threshold`: shows a model's operating points, and moves it to one of them."""

import math
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Unpack

from edge_derm.config.defaults import SENSITIVITY
from edge_derm.data.discovery.reading import Reading, ReadOptions
from edge_derm.data.samples import Sample, fingerprint_of
from edge_derm.data.strata import kind_members
from edge_derm.errors import UserError, require_between
from edge_derm.evaluation.foreign import (
    UNKNOWN_TRAINING,
    foreign_images,
    spec_questions,
    validation_images,
)
from edge_derm.evaluation.gated_file import GatedFile, write_gated
from edge_derm.evaluation.held_out import DataRole, HeldOut
from edge_derm.evaluation.selection import images_to_tune_on, named, run_not_found, run_of
from edge_derm.evaluation.strata import strata_of
from edge_derm.metadata import KINDS, ModelInfo, describe_thresholds
from edge_derm.metrics.auc import Booleans
from edge_derm.metrics.gate import Budget, BudgetLike
from edge_derm.metrics.operating_points import USUAL_TARGETS, OperatingPoint, operating_point
from edge_derm.metrics.scores import Scores, score
from edge_derm.metrics.strata import Strata
from edge_derm.metrics.threshold import shortfall
from edge_derm.reports.wording import score_with_interval
from edge_derm.runs import folder as runs
from edge_derm.runtimes.foreign.runner import ForeignRunner
from edge_derm.runtimes.loading import SpecLike, exported_files, load, open_model
from edge_derm.runtimes.runner import Runner
from edge_derm.system.files import PathLike, Paths, as_paths, write_whole
from edge_derm.system.installation import require_pytorch
from edge_derm.system.outputs import MODEL_FILE, SPEC, require_replaceable
from edge_derm.system.text import Printable, table

_SCORE_ELSEWHERE = "Score the chosen threshold on other images, as `evaluate --split test` does."
_HEADER = ["Target", "Threshold", "Sensitivity", "Specificity", "With 90% confidence"]


def _rates(scores: Scores) -> list[str]:
    return [score_with_interval(scores, name) for name in ("sensitivity", "specificity")]


def _table(
    points: Sequence[OperatingPoint],
    chosen: OperatingPoint,
    present_threshold: float | None,
    present: Scores | None,
) -> str:
    rows = (
        [
            f"{point.target_sensitivity:g}{' (chosen)' * (point == chosen)}",
            f"{point.threshold:.3g}",
            *_rates(point),
            f"finds {int(100 * point.supported_sensitivity + 1e-9)}% or more",
        ]
        for point in points
    )
    now = [["At present", f"{present_threshold:.3g}", *_rates(present), ""]] if present else []
    return table(_HEADER, [*rows, *now])


@dataclass(frozen=True)
class KindPoints:
    """The operating points of the images of one kind."""

    points: list[OperatingPoint]
    chosen: OperatingPoint
    present_threshold: float
    present: Scores


@dataclass(frozen=True)
class OperatingPoints(Printable):
    """It can be passed wherever a model's path is taken: that of `out`, or else of `model`.

    For a file from another tool, `out` is a spec.
    """

    model: Path
    data: str
    positive_class: str
    present_threshold: float | None
    present: Scores | None
    """At the model's present threshold. None for a spec without one."""
    points: list[OperatingPoint]
    chosen: OperatingPoint
    kinds: dict[str, KindPoints]
    """For a model with a threshold for each kind. `points` are then at the lowest of them."""
    strata: Strata
    """These images by kind and by source, at the chosen thresholds."""
    out: Path | None
    run: Path | None
    """The run that `out` belongs to."""
    gates: list[GatedFile]
    """Of each file that was written."""
    caveats: list[str]
    notice: str

    def __fspath__(self) -> str:
        return str(self.out or self.model)

    def lines(self) -> Iterator[str]:
        present, chosen = self.present, self.chosen
        yield (
            f"{self.model} on {self.data}: {chosen.images:,} images, {chosen.positives:,} "
            f"{self.positive_class}.\n"
        )
        for kind, own in self.kinds.items():
            yield f"The {own.chosen.images:,} {kind} images:\n"
            yield f"{_table(own.points, own.chosen, own.present_threshold, own.present)}\n"
        if self.kinds:
            yield "All images at the lowest threshold, which applies if the kind is not given:\n"
        yield _table(self.points, chosen, self.present_threshold, present)
        yield "\nThese images chose the thresholds. The last column is about new images like them."
        yield from self.caveats
        for gate in self.gates:
            yield ""
            yield from gate.lines()
        if self.out:
            each = chosen.thresholds and describe_thresholds(chosen.thresholds)
            yield f"\nWrote {self.out}, with the threshold {each or f'{chosen.threshold:.3g}'}."
        else:
            written = "model" if self.run else "spec"
            yield f"Nothing was written. --out writes the {written} with the chosen threshold."
        yield self.notice


def _scores_of(point: OperatingPoint) -> Scores:
    return Scores(**{field.name: getattr(point, field.name) for field in fields(Scores)})


def _copy_run(
    source: runs.Run, result: OperatingPoints, tuned_on: Sequence[Sample], folder: Path
) -> runs.Run:
    """The copy remembers the new images, so that no later score counts them as a test."""
    inherited = [*source.inherited, *(replace(sample, split="val") for sample in tuned_on)]
    (folder / runs.EXPORTS).mkdir(parents=True)
    for name in (runs.WEIGHTS, runs.HISTORY):
        shutil.copyfile(source.path / name, folder / name)
    runs.write_images(folder, source.samples, inherited)
    record, point = source.record, result.chosen
    supported = {
        kind: share
        for kind, share in record.supported_sensitivities.items()
        if record.thresholds[kind] == point.thresholds[kind]
    } | {kind: own.chosen.supported_sensitivity for kind, own in result.kinds.items()}
    changes = {
        "id": runs.run_id(record.id, point.threshold, *point.thresholds.values()),
        "thresholds": point.thresholds,
        "supported_sensitivities": supported,
        "strata": result.strata,
        "threshold": point.threshold,
        "target_sensitivity": point.target_sensitivity,
        "supported_sensitivity": min(supported.values(), default=point.supported_sensitivity),
        "validation": _scores_of(point),
        "inherited_fingerprint": fingerprint_of(inherited) if inherited else None,
    }
    source.record.model_copy(update=changes).write(folder / runs.RECORD)
    return runs.open_run(folder)


def _gate_again(
    file: Path,
    run: runs.Run,
    point: OperatingPoint,
    out: Path,
    data: list[Path],
    budget: BudgetLike,
) -> GatedFile:
    info = replace(
        open_model(file).info,
        threshold=point.threshold,
        thresholds=point.thresholds,
        validation=runs.validation_record(point),
        run_id=run.record.id,
        run_name=run.info.run_name,
        data_fingerprint=run.info.data_fingerprint,
    )
    limits = Budget.for_file(info, budget)
    return write_gated(file.read_bytes(), info, run, out, data=data, budget=limits)


def _exports_of(run: runs.Run) -> list[Path]:
    files = exported_files(run.path)
    return [file for file in files if run.has_weights_of(open_model(file).info)]


def _require_free(model: Path, out: Path) -> None:
    if model.is_dir():
        runs.require_free(out)
    elif out.suffix.lower() != model.suffix.lower():
        raise UserError(f"--out must end in {model.suffix}, as {model.name} does.")
    else:
        require_replaceable(out, MODEL_FILE, "--out", inputs=[model])


def _kinds_to_fit(images: HeldOut, info: ModelInfo) -> dict[str, Booleans]:
    """Marks the images of each kind that has its own threshold, and images of both classes."""
    kinds = {
        kind: rows
        for kind, rows in kind_members(images.samples).items()
        if kind in info.thresholds and len(set(images.truth.positive[rows])) == 2
    }
    if info.thresholds and not kinds:
        raise UserError(
            f"The model has a threshold for each kind of image, and {images.description} has no "
            f"kind with images of both classes.\nSay which are {' or '.join(KINDS)} in a column "
            "image_type."
        )
    return kinds


def _fitted(path: Path, runner: Runner, images: HeldOut, target: float) -> OperatingPoints:
    probabilities, truth = runner.probabilities_of_all(images.pixels), images.truth
    runner.require_numbers(probabilities)
    info, targets, caveats = runner.info, sorted({*USUAL_TARGETS, target}), images.caveats
    kinds, positive_class = _kinds_to_fit(images, info), info.positive_class
    points = {t: operating_point(t, probabilities, truth, kinds, info.thresholds) for t in targets}
    chosen = points[target]
    moved = replace(info, threshold=chosen.threshold, thresholds=chosen.thresholds)

    def points_of(kind: str, rows: Booleans) -> KindPoints:
        own, now = (probabilities[rows], truth.subset(rows)), info.thresholds[kind]
        each = [operating_point(t, *own) for t in targets]
        return KindPoints(each, each[targets.index(target)], now, score(*own, now))

    by_kind = {kind: points_of(kind, rows) for kind, rows in kinds.items()}
    for kind, point in ({k: own.chosen for k, own in by_kind.items()} or {"": chosen}).items():
        if (supported := point.supported_sensitivity) < target:
            cases = len(set(truth.groups[truth.positive & kinds.get(kind, True)]))
            caveats.append(shortfall(target, supported, cases, positive_class, kind))
    for kind in info.thresholds.keys() - kinds:
        caveats.append(f"The threshold for {kind} images stays, since these cannot fit one.")
    has_threshold = not math.isnan(runner.threshold)
    return OperatingPoints(
        model=path,
        data=images.description,
        positive_class=positive_class,
        present_threshold=runner.threshold if has_threshold else None,
        present=score(probabilities, truth, runner.threshold) if has_threshold else None,
        points=list(points.values()),
        chosen=chosen,
        kinds=by_kind,
        strata=strata_of(images, probabilities, moved),
        out=None,
        run=None,
        gates=[],
        caveats=[*caveats, *spec_questions(runner, chosen)],
        notice=images.notice,
    )


def _for_spec(
    runner: ForeignRunner, images: HeldOut, target: float, out: Path | None
) -> OperatingPoints:
    """Another tool's file is never changed, so its threshold goes into a copy of its spec."""
    if out:
        require_replaceable(out, SPEC, "--out")
    notes = [*images.data_caveats, UNKNOWN_TRAINING, *runner.caveats]
    result = _fitted(runner.file, runner, replace(images, data_caveats=notes), target)
    if out:
        write_whole(out, runner.spec.with_fitted(result.chosen.threshold, images.samples).to_toml())
    return replace(result, out=out)


def threshold(
    model: PathLike,
    *,
    sensitivity: float | None = None,
    data: Paths | None = None,
    out: PathLike | None = None,
    spec: SpecLike | None = None,
    run: PathLike | None = None,
    budget: BudgetLike = None,
    ids: str | None = None,
    **reading: Unpack[Reading],
) -> OperatingPoints:
    """Fit thresholds for several target sensitivities. Nothing is trained or quantized.

    Args:
        model: A run folder, an exported file, or with `spec` another tool's file.
        sensitivity: The target of the chosen point. By default it is the run's.
        data: New labelled images, of which all but the test split are used. Or the place that
            the run's images have moved to. Without it, the run's validation images are used.
        out: Where to write the model with the chosen threshold. A file is gated again, and so
            are the files in a run's exports/.
        spec: For a file from another tool: a TOML file or a dict. The validation split of `data`
            is then used, and `out` is a .toml file for the spec with the chosen threshold.
        run: The run that the file came from, if it is not around the file or under runs/.
        budget: The gate's budget, as for `check`.
        ids: What an id of `data` means that equals one of the run's, as for `evaluate`.
        **reading: How to read the labels of `data`.

    Returns:
        The operating points, and the verdict on each file that was written.

    Raises:
        UserError: If the run or its images are not found, or `out` is taken.
    """
    require_between("--sensitivity", sensitivity, 0.01, 1)
    Budget.parse(budget)
    path, destination, folders = Path(model), Path(out) if out else None, as_paths(data)
    runner = load(model, spec=spec)
    if isinstance(runner, ForeignRunner):
        images = validation_images(runner, foreign_images(runner, folders, ReadOptions.of(reading)))
        images = replace(images, description=named(folders, "val"), data_caveats=[_SCORE_ELSEWHERE])
        return _for_spec(runner, images, sensitivity or SENSITIVITY, destination)
    source = run_of(path, runner.info, run)
    if source is None:
        raise run_not_found(path, runner.info)
    if destination:
        require_pytorch("`threshold --out`")
        source.require_no_leak()
        _require_free(path, destination)
    images = images_to_tune_on(source, folders, ReadOptions.of(reading), ids)
    images = replace(images, info=runner.info)
    result = _fitted(path, runner, images, sensitivity or source.record.target_sensitivity)
    chosen, gates = result.chosen, []
    if destination:
        is_new = images.data_role is DataRole.LABELLED
        tuned_on, moved_to = (images.samples, []) if is_new else ([], folders)
        if path.is_dir():
            places = {f: destination / runs.EXPORTS / f.name for f in _exports_of(source)}
            source = _copy_run(source, result, tuned_on, destination)
        else:
            places = {path: destination}
            if is_new:  # A file cannot hold the list of images, so it gets a run beside it.
                runs.require_free(beside := destination.with_name(f"{destination.stem}-run"))
                source = _copy_run(source, result, tuned_on, beside)
        gates = [_gate_again(f, source, chosen, to, moved_to, budget) for f, to in places.items()]
        destination = destination if path.is_dir() else gates[0].file
    return replace(result, out=destination, run=source.path, gates=gates)
