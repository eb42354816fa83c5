from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit

import edge_derm
from edge_derm.cli.messages import working
from edge_derm.cli.options import JsonFlag, ModelArgument, VerboseFlag
from edge_derm.cli.output import show


def _lines(results: list[dict[str, Any]]) -> Iterator[str]:
    for result in results:
        if "error" in result:
            yield f"{result['path']}: error: {result['error']}"
            continue
        if "reason" in result:
            yield f"{result['path']}: {result['label']} ({result['reason']})"
            continue
        label, probabilities = result["label"], result["probabilities"]
        positive = list(probabilities)[-1]
        shown = dict.fromkeys([positive] if len(probabilities) == 2 else [label, positive])
        figures = ", ".join(f"{name} {probabilities[name]:.3f}" for name in shown)
        yield f"{result['path']}: {label} ({figures})"


def predict(
    model: ModelArgument,
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Images, or folders of them.")],
    as_json: JsonFlag = False,
    verbose: VerboseFlag = False,
) -> None:
    """Label images at the model's threshold. This is no diagnosis.

    If some images cannot be read, the others still get their result, and the exit code is 1.
    """
    with working(verbose):
        predictions = edge_derm.predict(model, paths)
    results = [
        {key: value for key, value in vars(each).items() if value is not None}
        for each in predictions
    ]
    show(results, as_json, _lines)
    raise Exit(int(any(each.error for each in predictions)))
