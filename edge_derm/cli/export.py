from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import edge_derm
from edge_derm.cli.check import report_lines
from edge_derm.cli.messages import working
from edge_derm.cli.options import BudgetOption, JsonFlag, MovedDataOption, VerboseFlag
from edge_derm.cli.output import show
from edge_derm.targets.registry import DEFAULT_TARGET, TARGETS


def export(
    run: Annotated[
        Path | None, Argument(help="A run folder.  [default: the newest under runs/]")
    ] = None,
    target: Annotated[str, Option(help=f"One of {', '.join(TARGETS)}.")] = DEFAULT_TARGET,
    ptq: Annotated[bool, Option("--ptq", help="Skip the quantization-aware training.")] = False,
    out: Annotated[
        Path | None, Option(help="The file to write.  [default: in the run's exports/]")
    ] = None,
    data: MovedDataOption = None,
    budget: BudgetOption = None,
    as_json: JsonFlag = False,
    verbose: VerboseFlag = False,
) -> None:
    """Quantize a run, write the file and gate it.

    A file that fails the gate goes to the run's exports/rejected/, and the exit code is 1.
    """
    with working(verbose):
        report = edge_derm.export(run, target=target, ptq=ptq, out=out, data=data, budget=budget)
    show(report, as_json, report_lines)
    raise Exit(int(report.verdict == "fail"))
