from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import edge_derm
from edge_derm.cli.messages import working
from edge_derm.cli.options import BudgetOption, JsonFlag, RunOption, VerboseFlag, reads_data
from edge_derm.cli.output import SCORE_TITLES, show, table

if TYPE_CHECKING:
    from edge_derm.workflows.check import GateReport


def gate_lines(report: "GateReport") -> Iterator[str]:
    positive = report.positive_class
    yield f"File: {report.file}"
    yield (
        f"Run in {report.runtime} on {report.data}: {report.fp32.images:,} images, "
        f"{report.fp32.positives:,} {positive}, threshold {report.threshold:.3g}.\n"
    )
    yield table(
        ["", "FP32", report.target, "Drop", "95% bounds", "Budget", ""],
        (
            [
                SCORE_TITLES[name],
                f"{getattr(report.fp32, name):.4f}",
                f"{getattr(report.exported, name):.4f}",
                f"{drop.value:+.4f}",
                f"{drop.lower_bound:+.4f} to {drop.upper_bound:+.4f}",
                f"{drop.budget:g}",
                drop.verdict,
            ]
            for name, drop in report.drops.items()
        ),
    )
    yield (
        f"\n{report.changed_decisions:.1%} of the decisions changed, and the probability by "
        f"{report.mean_abs_probability_change:.4f} on average."
    )
    yield f"Images with {positive} that FP32 found and this file missed: {len(report.missed)}"
    for miss in report.missed:
        yield f"  {miss.image}: {miss.fp32_probability:.4f} became {miss.file_probability:.4f}"
    yield f"\nVerdict: {report.verdict}"
    yield from report.reasons


def report_lines(report: "GateReport") -> list[str]:
    return [*gate_lines(report), report.notice]


@reads_data
def check(
    file: Annotated[Path, Argument(help="An exported file.")],
    run: RunOption = None,
    data: Annotated[
        list[Path] | None,
        Option(help="Other labelled images, or the run's own where they are now."),
    ] = None,
    budget: BudgetOption = None,
    as_json: JsonFlag = False,
    verbose: VerboseFlag = False,
    **reading: Any,
) -> None:
    """Compare an exported file with the FP32 model that it came from.

    Exits with 0 for pass, 1 for fail and 3 for inconclusive.
    """
    with working(verbose):
        report = edge_derm.check(file, run=run, data=data, budget=budget, **reading)
    show(report, as_json, report_lines)
    raise Exit(report.verdict.exit_code)
