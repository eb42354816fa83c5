"""`export`: quantize, write, and release the file only through the gate."""

import importlib
import logging
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from edge_derm.errors import UserError
from edge_derm.files import PathLike, Paths, as_paths, write_whole
from edge_derm.metadata import GateRecord
from edge_derm.metrics.gate import Budget, BudgetLike, Verdict
from edge_derm.runs.folder import EXPORTS, Run, file_name_for, newest_run, open_run
from edge_derm.runs.run_images import find_pixels
from edge_derm.runtimes.loading import load
from edge_derm.targets.registry import DEFAULT_TARGET, Target, find_target
from edge_derm.workflows.check import GateReport, run_gate
from edge_derm.workflows.held_out import own_split

logger = logging.getLogger(__name__)

if TYPE_CHECKING:
    from edge_derm.quantization.pipeline import QuantizationImages


def _destination(run: Run, target: Target, ptq: bool, out: PathLike | None) -> Path:
    method = "-ptq" if ptq and target.is_quantized else ""
    name = f"{file_name_for(run.record.model)}-{target.precision}{method}{target.suffix}"
    path = Path(out) if out else run.path / EXPORTS / name
    if path.is_dir():
        path /= name
    if path.suffix.lower() != target.suffix:
        raise UserError(
            f"--out must end in {target.suffix} for {target.name}, and {path} does not."
        )
    # Better to learn now than after minutes of QAT that the file cannot be written.
    tempfile.TemporaryFile(
        dir=next(folder for folder in path.absolute().parents if folder.exists())
    ).close()
    return path


def quantization_images(run: Run, data: list[Path]) -> "QuantizationImages":
    from edge_derm.quantization.pipeline import QuantizationImages

    training, validation = run.samples_in("train"), run.samples_in("val")
    return QuantizationImages(
        training, find_pixels(training, run.record, data), find_pixels(validation, run.record, data)
    )


def export(
    run: PathLike | None = None,
    *,
    target: str = DEFAULT_TARGET,
    ptq: bool = False,
    out: PathLike | None = None,
    data: Paths | None = None,
    budget: BudgetLike = None,
) -> GateReport:
    """Write a run, by default the newest, for `target`, and gate the file on the test split.

    A file that fails goes to the run's exports/rejected/, and an earlier one stays as it was.
    """
    goal, limits = find_target(target), Budget.parse(budget)
    source = open_run(Path(run)) if run else newest_run()
    source.require_no_leak()
    logger.info("Exporting %s as %s.", source.path, goal.name)
    destination = _destination(source, goal, ptq, out)
    test_images = own_split(source, "test", as_paths(data))
    writer = importlib.import_module(goal.writer)

    classifier, info, simulation = source.classifier(), replace(source.info, target=goal.name), None
    if goal.is_quantized:
        from edge_derm.quantization.pipeline import quantize

        simulation = quantize(classifier, quantization_images(source, as_paths(data)), qat=not ptq)
        info = replace(info, quantization="ptq" if ptq else "qat")
    content = writer.build(classifier, simulation)

    with tempfile.TemporaryDirectory() as folder:
        candidate = Path(folder, destination.name)
        candidate.write_bytes(writer.with_info(content, info))
        report = run_gate(load(candidate), source, test_images, limits)
    record = GateRecord(
        verdict=report.verdict,
        runtime=report.runtime,
        budget=asdict(limits),
        test_images=report.exported.images,
        fp32_auc=report.fp32.auc,
        auc=report.exported.auc,
        sensitivity=report.exported.sensitivity,
        specificity=report.exported.specificity,
    )
    if report.verdict is Verdict.FAIL:
        destination = source.path / EXPORTS / "rejected" / destination.name
    write_whole(destination, writer.with_info(content, replace(info, gate=record)))
    return replace(report, file=destination)
