import edge_derm
from edge_derm.cli.options import JsonFlag
from edge_derm.cli.output import show, table


def models(as_json: JsonFlag = False) -> None:
    """List the models that `train --model` takes."""
    show(
        edge_derm.list_models(),
        as_json,
        lambda specs: [table(["Model", ""], ((spec.name, spec.description) for spec in specs))],
    )
