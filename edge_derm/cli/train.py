from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import edge_derm
from edge_derm.cli.messages import working
from edge_derm.cli.options import TASK_HELP, JsonFlag, VerboseFlag, reads_data
from edge_derm.cli.output import scores_table, show
from edge_derm.models.registry import DEFAULT_MODEL, DEFAULT_SIZE
from edge_derm.training.recipe import Recipe

if TYPE_CHECKING:
    from edge_derm.workflows.train import Trained


def training_lines(trained: "Trained") -> Iterator[str]:
    yield f"Run: {trained.run}"
    yield f"{trained.model} at {trained.size} pixels, from epoch {trained.best_epoch}."
    yield f"It flags {trained.positive_class} from a probability of {trained.threshold:.3g}.\n"
    yield scores_table(trained.validation, "Validation")


def _lines(trained: "Trained") -> Iterator[str]:
    yield from training_lines(trained)
    yield "\nThese images chose the epoch and the threshold. `evaluate` uses the test split."
    yield trained.notice


@reads_data
def train(
    data: Annotated[
        list[Path] | None, Argument(help="Folders of labelled images, or their tables.")
    ] = None,
    model: Annotated[
        str | None, Option(help=f"See `edge-derm models`.  [default: {DEFAULT_MODEL}]")
    ] = None,
    size: Annotated[
        int | None, Option(help=f"The input's side in pixels.  [default: {DEFAULT_SIZE}]")
    ] = None,
    epochs: Annotated[
        int | None, Option(help=f"Passes over the training images.  [default: {Recipe.epochs}]")
    ] = None,
    task: Annotated[str | None, Option(help=f"{TASK_HELP}  [default: melanoma]")] = None,
    sensitivity: Annotated[
        float | None, Option(help="What the threshold reaches on validation.  [default: 0.9]")
    ] = None,
    seed: Annotated[
        int | None, Option(help="For training; the split does not depend on it.  [default: 0]")
    ] = None,
    pretrained: Annotated[
        bool, Option(help="Start from ImageNet weights, which are downloaded once.")
    ] = True,
    weights: Annotated[
        Path | None, Option(help="The backbone's weights as .safetensors, instead of a download.")
    ] = None,
    device: Annotated[str, Option(help="auto, cpu, cuda or mps.")] = "auto",
    precision: Annotated[str, Option(help="auto (mixed where that is faster) or fp32.")] = "auto",
    out: Annotated[
        Path | None, Option(help="The run folder.  [default: a new one under runs/]")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on with the run at --out, or the newest unfinished one.")
    ] = False,
    as_json: JsonFlag = False,
    verbose: VerboseFlag = False,
    **reading: Any,
) -> None:
    """Train a classifier, calibrate it and pick its threshold."""
    with working(verbose):
        trained = edge_derm.train(
            data,
            model=model,
            size=size,
            epochs=epochs,
            task=task,
            sensitivity=sensitivity,
            seed=seed,
            pretrained=pretrained,
            weights=weights,
            device=device,
            precision=precision,
            out=out,
            resume=resume,
            **reading,
        )
    show(trained, as_json, _lines)
