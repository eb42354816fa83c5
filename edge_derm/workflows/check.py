"""`check`: the gate, on a written file in its real runtime."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from edge_derm.data.samples import Reading, ReadOptions
from edge_derm.errors import UserError
from edge_derm.files import PathLike, Paths, as_paths
from edge_derm.metrics.auc import Floats
from edge_derm.metrics.gate import Budget, BudgetLike, Verdict, compare
from edge_derm.reports.gate_report import GateReport
from edge_derm.runs.folder import Run
from edge_derm.runs.run_images import find_pixels
from edge_derm.runtimes.loading import load
from edge_derm.runtimes.runner import Runner
from edge_derm.workflows.held_out import (
    HeldOut,
    also_unseen_by,
    images_to_judge,
    run_not_found,
    run_of,
)

logger = logging.getLogger(__name__)


class NotComparable(UserError):
    """The file or the test set is no longer what the comparison was set up for."""


@dataclass(frozen=True)
class Answers:
    """A model, and its probabilities for the images that are judged."""

    runner: Runner
    probabilities: Floats

    @classmethod
    def of(cls, runner: Runner, images: HeldOut) -> "Answers":
        return cls(runner, runner.probabilities_of_all(images.pixels))


def require_match(exported: Runner, run: Run) -> None:
    ours, theirs = ((i.classes, i.threshold, i.size) for i in (exported.info, run.info))
    if ours != theirs:
        raise NotComparable(
            f"{exported.file} no longer has the classes, threshold and size of {run.path}. Export "
            "it again."
        )


def judge(
    reference: Answers,
    exported: Answers,
    run: Run,
    images: HeldOut,
    budget: Budget,
    against: Path | None = None,
) -> GateReport:
    """`reference` is the run's FP32 model, or the older release at `against`."""
    reference.runner.require_numbers(reference.probabilities)
    info = exported.runner.info
    old_threshold = reference.runner.threshold if against else None
    comparison = compare(
        reference.probabilities,
        exported.probabilities,
        images.truth,
        threshold=info.threshold,
        budget=budget,
        images=[sample.image for sample in images.samples],
        positive_class=info.positive_class,
        old_threshold=old_threshold,
    )
    return GateReport(
        **vars(comparison),
        file=exported.runner.file,
        run=run.path,
        target=info.target,
        runtime=exported.runner.runtime,
        positive_class=info.positive_class,
        data=images.description,
        left_out=images.left_out,
        notice=images.notice,
        test_set=images.fingerprint,
        is_test_split=images.is_test_split_of(run),
        test_set_changes=images.changes_from(run),
        against=against,
        against_threshold=old_threshold,
        teacher=run.record.teacher,
    )


def run_gate(exported: Runner, run: Run, images: HeldOut, budget: Budget) -> GateReport:
    require_match(exported, run)
    fp32 = Answers.of(load(run.path), images)
    return judge(fp32, Answers.of(exported, images), run, images, budget)


def _run_of_other_split(old: Runner, path: Path, stated: Path | None, run: Run) -> Run | None:
    """The old release's run, unless it has seen just what `run` has. Then it is not needed."""
    if old.info.run_id == run.record.id or old.info.data_fingerprint == run.info.data_fingerprint:
        return None
    old_run = run_of(path, old.info, stated)
    if old_run is None:
        raise run_not_found(path, old.info, "--against-run")
    old_run.require_no_leak()
    return old_run


def _gate_against(
    new: Runner, run: Run, images: HeldOut, budget: Budget, against: Path, stated_run: Path | None
) -> GateReport:
    require_match(new, run)
    run.require_no_leak()
    old = load(against)
    if old.info.classes != new.info.classes:
        raise NotComparable(
            f"{against} has the classes {', '.join(old.classes)}, and {new.file} has "
            f"{', '.join(new.classes)}.\nCompare two models of the same task."
        )
    runs = [run]
    if old_run := _run_of_other_split(old, against, stated_run, run):
        runs.append(old_run)
        images = also_unseen_by(old_run, images)
    at_old_size = run.record.model_copy(update={"size": old.size})
    old_images = replace(images, pixels=find_pixels(images.samples, at_old_size, images.folders))
    report = judge(
        Answers.of(old, old_images), Answers.of(new, images), run, images, budget, against
    )
    return replace(report, test_set_changes=images.changes_from(*runs))


def check(
    file: PathLike,
    *,
    run: PathLike | None = None,
    data: Paths | None = None,
    against: PathLike | None = None,
    against_run: PathLike | None = None,
    test_set: str | None = None,
    budget: BudgetLike = None,
    **reading: Unpack[Reading],
) -> GateReport:
    """Compare an exported file with the FP32 model that it came from, or with an older release.

    The images are the run's test split or those of `data`, less any that either model has seen.
    With `test_set`, they must have that fingerprint.
    """
    path, limits = Path(file), Budget.parse(budget)
    if against_run and not against:
        raise UserError("--against-run goes with --against. Give the older file there.")
    if path.is_dir() and not against:
        raise UserError(
            f"{path} is a folder. Give an exported file, such as one in a run's exports/."
        )
    exported = load(path)
    source = run_of(path, exported.info, Path(run) if run else None)
    if source is None:
        raise run_not_found(path, exported.info)
    images = images_to_judge(source, as_paths(data), ReadOptions.of(reading))
    if against:
        old_run = Path(against_run) if against_run else None
        report = _gate_against(exported, source, images, limits, Path(against), old_run)
    else:
        report = run_gate(exported, source, images, limits)

    if (recorded := exported.info.gate) and not against:
        if recorded.verdict == Verdict.FAIL and report.verdict is not Verdict.FAIL:
            logger.warning("`export` rejected this file, for its size or under another budget.")
        if recorded.budget != vars(limits):
            theirs = ",".join(f"{name}={drop:g}" for name, drop in recorded.budget.items())
            logger.info("It was exported under another budget. For that one: --budget %s", theirs)
    if test_set is None:
        for change in report.test_set_changes:
            logger.warning(change)
    elif test_set != report.test_set:
        cause = f"The test set has changed: its fingerprint is {report.test_set}, not {test_set}."
        way_out = "Restore its images and labels, or give the new fingerprint."
        raise NotComparable("\n".join([cause, *report.test_set_changes, way_out]))
    return replace(report, file=path)
