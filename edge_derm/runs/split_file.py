"""`split.csv`: which image went where, and enough about it to know it again anywhere."""

import csv
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from edge_derm.data.samples import Sample, fingerprint_of
from edge_derm.data.tables import write_csv
from edge_derm.data.traits import TRAITS
from edge_derm.errors import UserError

_COLUMNS = [field.name for field in fields(Sample) if field.name != "traits"]


def write_split(path: Path, samples: Sequence[Sample]) -> None:
    columns = [*_COLUMNS, *TRAITS]
    rows = ({**vars(s), "ids": ";".join(s.ids), **s.traits} for s in samples)
    write_csv(path, columns, ([row.get(name, "") for name in columns] for row in rows))


def read_split(path: Path, fingerprint: str) -> list[Sample]:
    def sample(row: dict[str, str]) -> Sample:
        cells = {name: row[name].removeprefix("'") for name in _COLUMNS}
        traits = {name: row[name].removeprefix("'") for name in TRAITS if row.get(name)}
        return Sample(ids=tuple(filter(None, cells.pop("ids").split(";"))), traits=traits, **cells)

    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            samples = [sample(row) for row in csv.DictReader(file)]
    except (OSError, ValueError, KeyError, AttributeError, csv.Error):
        samples = []
    if fingerprint_of(samples) != fingerprint:
        raise UserError(
            f"{path} is missing, cut short or changed. Restore it from a copy of the run."
        )
    return samples
