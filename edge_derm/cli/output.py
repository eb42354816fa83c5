"""What goes to stdout: a command's result, as text or as one JSON document."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, is_dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from edge_derm.metrics.titles import GATED_SCORES, title_of

if TYPE_CHECKING:
    from edge_derm.metrics.scores import Scores

T = TypeVar("T")


def _plain_value(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump()
    return (
        asdict(value) if is_dataclass(value) and not isinstance(value, type) else os.fspath(value)
    )


def show(result: T, as_json: bool, as_lines: Callable[[T], Iterable[str]]) -> None:
    text = (
        json.dumps(result, default=_plain_value, indent=1)
        if as_json
        else "\n".join(as_lines(result))
    )
    # A file name can hold what the terminal's encoding lacks.
    encoding = sys.stdout.encoding or "utf-8"
    typer.echo(text.encode(encoding, "backslashreplace").decode(encoding))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    from tabulate import tabulate

    return tabulate(list(rows), header, disable_numparse=True)


def with_interval(scores: "Scores", name: str) -> str:
    low, high = getattr(scores, f"{name}_interval")
    return f"{getattr(scores, name):.3f} ({low:.3f} to {high:.3f})"


def scores_table(scores: "Scores", title: str) -> str:
    rows = [(title_of(name), with_interval(scores, name)) for name in GATED_SCORES]
    return table(["", f"{title} (95% interval)"], rows)
