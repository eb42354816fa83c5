from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import edge_derm
from edge_derm.cli.messages import working
from edge_derm.cli.options import JsonFlag, MovedDataOption, RunOption, VerboseFlag
from edge_derm.cli.output import show, table

if TYPE_CHECKING:
    from edge_derm.workflows.bench import Benchmark, Measurement

_ROWS: dict[str, Callable[["Measurement"], object]] = {
    "Runtime": lambda m: m.runtime,
    "Median (ms)": lambda m: f"{m.median_ms:.3f}",
    "p90 (ms)": lambda m: f"{m.p90_ms:.3f}",
    "p99 (ms)": lambda m: f"{m.p99_ms:.3f}",
    "First run (ms)": lambda m: f"{m.first_run_ms:.3f}",
    "Timed runs": lambda m: m.runs,
    "Threads": lambda m: m.threads,
    "Peak memory (MB)": lambda m: f"{m.peak_memory_mb:.0f}",
    "File size (MB)": lambda m: f"{m.size_bytes / 1e6:.2f}",
    "Test AUC": lambda m: m.accuracy and f"{m.accuracy.auc:.4f}",
    "FP32's test AUC": lambda m: m.fp32_auc and f"{m.fp32_auc:.4f}",
    "Sensitivity": lambda m: m.accuracy and f"{m.accuracy.sensitivity:.4f}",
    "Specificity": lambda m: m.accuracy and f"{m.accuracy.specificity:.4f}",
}


def benchmark_lines(result: "Benchmark") -> Iterator[str]:
    yield f"Measured on {result.device}, one image at a time.\n"
    rows = (
        [title, *(cell(model) or "-" for model in result.models)] for title, cell in _ROWS.items()
    )
    yield table(["", *(model.model.resolve().name for model in result.models)], rows)


def bench(
    models: Annotated[
        list[Path], Argument(metavar="MODEL...", help="Run folders or exported files.")
    ],
    device: Annotated[str, Option(help="Where to measure: local is this machine.")] = "local",
    threads: Annotated[int, Option(help="CPU threads.")] = 1,
    runs: Annotated[
        int | None, Option(help="Timed runs.  [default: at least 100, and 2 seconds]")
    ] = None,
    run: RunOption = None,
    data: MovedDataOption = None,
    as_json: JsonFlag = False,
    verbose: VerboseFlag = False,
) -> None:
    """Measure latency, memory, size and accuracy, side by side."""
    with working(verbose):
        result = edge_derm.bench(
            models, device=device, threads=threads, runs=runs, run=run, data=data
        )
    show(result, as_json, lambda result: [*benchmark_lines(result), "", result.notice])
