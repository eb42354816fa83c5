"""The `edge-derm` program and its commands."""

from typing import Annotated

import typer

import edge_derm
from edge_derm.cli import (
    android,
    bench,
    check,
    data,
    demo,
    evaluate,
    export,
    features,
    models,
    predict,
    report,
    reproduce,
    shrink,
    train,
)

app = typer.Typer(
    name="edge-derm",
    help="Train a melanoma classifier, export it as int8, and show that it kept its accuracy. "
    "A research tool, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"edge-derm {edge_derm.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


for command in (
    demo.demo,
    train.train,
    export.export,
    check.check,
    evaluate.evaluate,
    predict.predict,
    bench.bench,
    report.report,
    shrink.shrink,
    android.android,
    reproduce.reproduce,
    features.features,
    models.models,
):
    app.command()(command)
app.add_typer(data.app, name="data")
