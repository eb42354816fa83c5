"""`check`: the gate, on a written file in its real runtime."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from edge_derm.data.samples import Reading, ReadOptions
from edge_derm.errors import UserError
from edge_derm.files import PathLike, Paths, as_paths
from edge_derm.metrics.gate import Budget, BudgetLike, Comparison, compare
from edge_derm.runs.folder import Run, source_run
from edge_derm.runtimes.loading import load
from edge_derm.runtimes.runner import Runner
from edge_derm.workflows.held_out import HeldOut, own_split, run_not_found, unseen_images


@dataclass(frozen=True)
class GateReport(Comparison):
    """The verdict on a file. It can be passed wherever a path to that file is taken."""

    file: Path
    run: Path
    target: str
    runtime: str
    positive_class: str
    data: str
    left_out: int | None
    notice: str

    def __fspath__(self) -> str:
        return str(self.file)


def run_gate(exported: Runner, run: Run, images: HeldOut, budget: Budget) -> GateReport:
    fp32 = load(run.path)
    if (exported.classes, exported.threshold, exported.size) != (
        fp32.classes,
        fp32.threshold,
        fp32.size,
    ):
        raise UserError(
            f"{exported.file} no longer has the classes, threshold and size of {run.path}. Export "
            "it again."
        )
    comparison = compare(
        fp32.probabilities_of_all(images.pixels),
        exported.probabilities_of_all(images.pixels),
        images.truth,
        threshold=fp32.threshold,
        budget=budget,
        images=[sample.image for sample in images.samples],
        positive_class=fp32.info.positive_class,
    )
    return GateReport(
        **vars(comparison),
        file=exported.file,
        run=run.path,
        target=exported.info.target,
        runtime=exported.runtime,
        positive_class=fp32.info.positive_class,
        data=images.description,
        left_out=images.left_out,
        notice=images.notice,
    )


def check(
    file: PathLike,
    *,
    run: PathLike | None = None,
    data: Paths | None = None,
    budget: BudgetLike = None,
    **reading: Unpack[Reading],
) -> GateReport:
    """Compare an exported file with the FP32 model that it came from.

    The images are the run's test split, or those of `data` that the run has not seen.
    """
    path, limits = Path(file), Budget.parse(budget)
    if path.is_dir():
        raise UserError(
            f"{path} is a folder. Give an exported file, such as one in a run's exports/."
        )
    exported = load(path)
    source = source_run(path, exported.info, Path(run) if run else None)
    if source is None:
        raise run_not_found(path, exported.info)
    if data:
        images = unseen_images(source.info, source, as_paths(data), ReadOptions.of(reading))
    else:
        ReadOptions.of(reading).require_unused()
        images = own_split(source, "test")
    return run_gate(exported, source, images, limits)
