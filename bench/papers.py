"""The five papers at their own size: trains and exports them, and prints the tables.

    python bench/papers.py OUT --data ham10000 [--paper NAME] [--step STEP] [--epochs N]
    python bench/papers.py OUT

Each paper has four steps. Uncut, they take a GPU, or days on a CPU.

    whole        Its main model on the whole training split, melanoma against the rest, as int8.
    student      That run's `shrink` student, as int8.
    comparisons  Its main comparisons, under its protocol and with no leak.
    control      The same network as in `whole`, with edge-derm's own recipe.

Each result is left in OUT as JSON, and is not made again. At the end, the files are timed on this
machine, the tables of what has finished are printed, and OUT/papers.png is drawn.
"""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from ai_edge_litert.interpreter import Interpreter
from matplotlib.figure import Figure
from timing import interleaved_medians_ms, print_table

from edge_derm.system.machine import describe_machine

STUDENT = "mobilenetv4-small:160"
PIPELINE = "ddcnn-f"
"""It is no graph to export, so its int8 file is its student's."""


class Paper(NamedTuple):
    whole: str
    """The options of `train` beside --recipe, for the run on the whole split."""
    control: str | None
    headline: str
    """The comparison whose claim stands in the first table."""
    others: tuple[str, ...] | None = None
    """The comparisons that are run beside it. None stands for all."""


STEPS = ("whole", "student", "comparisons", "control")
PAPERS = {
    "iomt-cnn": Paper(
        "--model densenet121 --size 224",
        "--model densenet121",
        "DenseNet-121, softmax",
        ("DenseNet-121, SVM",),
    ),
    "xception": Paper("", "--model xception", "RMSProp, melanoma against nevus", ()),
    "hybrid": Paper("", "--model hybrid-unmasked", "With segmentation"),
    "skinnetx": Paper("--task melanoma", "--model skinnetx", "SkinNetX"),
    "ddcnn-f": Paper("", None, "Gradient boosting, with F"),
}
OWN_RECIPES = {"default": "", "fast": "--recipe fast", "accurate": "--recipe accurate"}


def edge_derm(result: Path, *arguments: object) -> None:
    """Run a command for its JSON, unless that is there. A gate's verdict is a result too."""
    if result.exists():
        return
    words = [*map(str, arguments), "--json"]
    print("edge-derm", shlex.join(words), file=sys.stderr)
    done = subprocess.run([sys.executable, "-m", "edge_derm", *words], stdout=subprocess.PIPE)
    if done.returncode and b'"verdict"' not in done.stdout:
        sys.exit(done.returncode)
    result.write_bytes(done.stdout)


def read(file: Path) -> Any:
    return json.loads(file.read_bytes()) if file.exists() else None


def run_all(given: argparse.Namespace) -> None:
    out, runs, steps = given.out, given.out / "runs", given.step or STEPS
    runs.mkdir(parents=True, exist_ok=True)
    epochs = ["--epochs", given.epochs] if given.epochs else []

    def made(name: str, *command: object, exports: bool = True) -> None:
        edge_derm(out / f"run-{name}.json", *command, *epochs, "--out", runs / name)
        if exports:  # The gate scores the run too.
            edge_derm(gate := out / f"gate-{name}.json", "export", runs / name)
            shutil.copyfile(read(gate)["file"], out / f"{name}.tflite")
        else:
            edge_derm(out / f"test-{name}.json", "evaluate", runs / name)

    train = ["train", given.data, "--resume"]
    for name in given.paper or [*PAPERS, *OWN_RECIPES]:
        if name in OWN_RECIPES:
            made(name, *train, *OWN_RECIPES[name].split())
            continue
        paper, start = PAPERS[name], ["--no-pretrained"] * (name in given.from_scratch)
        if "whole" in steps:
            whole = ["--recipe", name, *paper.whole.split(), *start]
            made(name, *train, *whole, exports=name != PIPELINE)
        if "student" in steps:
            made(f"{name}-student", "shrink", runs / name, "--student", STUDENT)
        if "comparisons" in steps:
            options = [*epochs, *(f"--from-scratch={model}" for model in given.from_scratch)]
            options += ["--images", given.images] * bool(given.images)
            if paper.others is not None:
                options += [f"--comparison={each}" for each in (paper.headline, *paper.others)]
            options += ["--out", runs / f"{name}-comparisons"]
            edge_derm(out / f"table-{name}.json", "reproduce", name, given.data, *options)
        if "control" in steps and paper.control:
            made(f"{name}-control", *train, *paper.control.split(), *start, exports=False)


def latencies_ms(out: Path) -> dict[str, float]:
    files = sorted(out.glob("*.tflite"))
    interpreters = {file.stem: Interpreter(str(file), num_threads=1) for file in files}
    for interpreter in interpreters.values():
        interpreter.allocate_tensors()
    calls = {name: interpreter.invoke for name, interpreter in interpreters.items()}
    return interleaved_medians_ms(calls, len(calls)) if calls else {}


def with_interval(value: float, low: float, high: float) -> str:
    return f"{value:.3f} ({low:.3f}–{high:.3f})"  # noqa: RUF001


def comparison_cells(row: dict[str, Any], metric: str) -> dict[str, str]:
    claim = row["claim"][metric]
    return {
        "Claim": f"{claim:.3f}" if claim else "",
        "The paper's protocol": with_interval(**row["paper_protocol"]["metrics"][metric]),
        "No leak": with_interval(**row["no_leak"]["metrics"][metric]),
    }


def run_cells(out: Path, name: str, latencies: dict[str, float]) -> dict[str, str]:
    gate = read(out / f"gate-{name}.json")
    test = gate["fp32"] if gate else read(out / f"test-{name}.json")
    if name == PIPELINE:
        name = f"{name}-student"
        gate = read(out / f"gate-{name}.json")
    return {
        "Test AUC": with_interval(test["auc"], *test["auc_interval"]) if test else "Not run",
        "int8 MB": f"{gate['size_bytes'] / 1e6:.1f}" if gate else "",
        "ms": f"{latencies[name]:.2f}" if name in latencies else "",
        "Gate": gate["verdict"] if gate else "",
    }


def plot(out: Path, latencies: dict[str, float]) -> None:
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.add_subplot(xscale="log", ylabel="The int8 file's test AUC, with 95% interval")
    axes.set_xlabel("Latency on one thread, in ms")
    for name, ms in latencies.items():
        if gate := read(out / f"gate-{name}.json"):
            point = ms, gate["exported"]["auc"]
            axes.vlines(ms, *gate["exported"]["auc_interval"], color="#0072b2", linewidth=0.8)
            axes.plot(*point, "s" if name in OWN_RECIPES else "o", color="#0072b2")
            axes.annotate(name, point, (6, 0), textcoords="offset points", va="center", size=8)
    axes.margins(0.2)
    figure.savefig(out / "papers.png", dpi=130)


def report(out: Path) -> None:
    latencies, summary, comparisons = latencies_ms(out), [], []
    for name, paper in PAPERS.items():
        files = sorted(out.glob(f"table-{name}*.json"))
        rows = [row for file in files for row in read(file)["comparisons"]]
        main = [comparison_cells(row, "accuracy") for row in rows if row["name"] == paper.headline]
        cells = main[0] if main else dict.fromkeys(["Claim", "The paper's protocol", "No leak"], "")
        summary.append({"Paper": name, **cells, **run_cells(out, name, latencies)})
        comparisons += [
            {
                "Paper": name,
                "Comparison": row["name"],
                "Weights": row["weights"],
                "Metric": metric,
                **comparison_cells(row, metric),
            }
            for row in rows
            for metric in ("accuracy", "auc")
        ]
    others = [
        *(f"{name}-{kind}" for name in PAPERS for kind in ("student", "control")),
        *OWN_RECIPES,
    ]
    print(f"Claims are accuracies. Latencies are on one thread of {describe_machine()}.\n")
    print_table(summary)
    finished = [name for name in others if (out / f"run-{name}.json").exists()]
    print_table([{"Run": name, **run_cells(out, name, latencies)} for name in finished])
    print_table(comparisons)
    plot(out, latencies)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("out", type=Path)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--paper", action="append", choices=[*PAPERS, *OWN_RECIPES])
    parser.add_argument("--step", action="append", choices=STEPS)
    parser.add_argument("--epochs", type=int, help="in place of each recipe's")
    parser.add_argument("--images", type=int, help="the most that a comparison samples")
    parser.add_argument("--from-scratch", action="append", default=[], metavar="MODEL")
    given = parser.parse_args()
    if given.data:
        run_all(given)
    report(given.out)


if __name__ == "__main__":
    main()
