"""Turns a table's label columns, or class folders, into diagnoses."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from edge_derm.data import diagnoses
from edge_derm.data.columns import Table
from edge_derm.data.diagnoses import Diagnosis, is_blank, plain, recognise, yes_or_no
from edge_derm.data.samples import ReadOptions
from edge_derm.data.tasks import Task
from edge_derm.errors import UserError

_VERDICT_HEADER = (
    r".*\b(dx|diagnos(is|es|e|tic)|labels?|target|\w*patholog\w*|histo|histolog\w*|biopsy result|"
    r"gold standard|ground ?truth|benign malignant)\b.*"
)
_LABEL_HEADER = rf"{_VERDICT_HEADER}|(\w+ )?(class|category|result)( name)?|y"
# What a patient had before, what someone suspected, or how it was confirmed is not the diagnosis.
_NOT_A_LABEL_HEADER = (
    r".*\b(history|hx|family|previous|prior|predict\w*|suspect\w*|notes?|comments?|date|method|"
    r"confirm\w*|pathologist|dx type)\b.*"
)
_MOST_WORDINGS = 200
_OPPOSITES = {diagnoses.MELANOMA: diagnoses.NOT_MELANOMA, diagnoses.MALIGNANT: diagnoses.BENIGN}


class BadLabel(Exception):
    """One image has no usable label. `kind` is the kind of problem, and the text its detail."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(detail)
        self.kind = kind


RowReader = Callable[[Sequence[str]], Diagnosis]


def combine(found: Iterable[tuple[str, Diagnosis]]) -> Diagnosis:
    """One diagnosis from several labels of one image, each given with its wording."""
    result, wordings = Diagnosis(), []
    for wording, diagnosis in found:
        wordings.append(f'"{wording}"')
        if (both := result.combined(diagnosis)) is None:
            raise BadLabel("conflict", f"is labelled both {' and '.join(wordings)}")
        result = both
    if not wordings:
        raise BadLabel("no_label", "has no label")
    return result


class Vocabulary:
    """The meaning of the labels in one column or set of folders, given the user's word on them."""

    def __init__(self, labels: Iterable[str], task: Task, options: ReadOptions) -> None:
        self._keeps_any_class = task.name == "diagnosis"
        positive, negative = set(map(plain, options.positive)), set(map(plain, options.negative))
        present = {plain(label) for label in labels if not is_blank(label)}
        # Of exactly two labels, naming one settles the other. A third could be a typing mistake.
        if len(present) == 2 and present & positive:
            negative |= {label for label in present - positive if not recognise(label)}
        self._stated = dict.fromkeys(negative, task.negative) | dict.fromkeys(
            positive, task.positive
        )
        for label in present & self._stated.keys():
            known = self._stated[label].combined(recognise(label) or Diagnosis())
            if known is None or (label in positive and label in negative):
                flag = "--positive" if label in positive else "--negative"
                raise UserError(
                    f'{flag} "{label}" contradicts that label\'s meaning for --task {task.name}.'
                )
            self._stated[label] = known
        self.known = cache(self._known)

    def _known(self, label: str) -> Diagnosis | None:
        return (self._stated.get(plain(label)) or recognise(label)) if label else None

    def read(self, label: str) -> Diagnosis:
        if found := self.known(label):
            return found
        if is_blank(label):
            raise BadLabel("no_label", f'has no label ("{label}")' if label else "has no label")
        if self._keeps_any_class and "mel" not in plain(label):
            return Diagnosis(plain(label))
        raise BadLabel("unknown_label", f'has the label "{label}", which edge-derm does not know')


def _flagged_diagnosis(header: str) -> Diagnosis | None:
    return recognise(re.sub(r"^(is|has) | (yes no|y n|flag)$| \?$", "", header))


def _flag_reader(flags: dict[int, Diagnosis], header: Sequence[str]) -> RowReader:
    """For one-hot tables, and for a yes-or-no column that is named after a diagnosis."""
    is_isic_2017 = [header[column] for column in flags] == ["melanoma", "seborrheic keratosis"]
    unknown = [column for column, name in enumerate(header) if name in ("unk", "unknown")]

    def read(cells: Sequence[str]) -> Diagnosis:
        if any(yes_or_no(cells[column]) for column in unknown):
            raise BadLabel("no_label", "is marked as unknown")
        answers = {column: yes_or_no(cells[column]) for column in flags}
        for column, answer in answers.items():
            if answer is None and not is_blank(cells[column]):
                raise BadLabel(
                    "unknown_label", f'has "{cells[column]}" under "{header[column]}", not 0 or 1'
                )
        if is_isic_2017 and set(answers.values()) == {False}:
            return diagnoses.NEVUS
        found = [(header[c], flags[c]) for c, answer in answers.items() if answer]
        # In a one-hot table, a row of zeros is a missing label and not a denial of melanoma.
        if found or all(diagnosis in _OPPOSITES for diagnosis in flags.values()):
            denied = [
                c for c, answer in answers.items() if answer is False and flags[c] in _OPPOSITES
            ]
            if not any(diagnosis == diagnoses.MELANOMA for _, diagnosis in found):
                found += [(f"not {header[c]}", _OPPOSITES[flags[c]]) for c in denied]
        return combine(found)

    return read


def _flag_columns(table: Table) -> dict[int, Diagnosis]:
    named = {i: found for i, name in enumerate(table.header) if (found := _flagged_diagnosis(name))}
    flags = {
        i: d for i, d in named.items() if any(yes_or_no(v) is not None for v in table.values(i))
    }
    return (
        flags
        if any(found.melanoma or found == diagnoses.MALIGNANT for found in flags.values())
        else {}
    )


def _text_reader(column: int, vocabulary: Vocabulary) -> RowReader:
    return lambda cells: vocabulary.read(cells[column])


def _all_of(readers: list[tuple[str, RowReader]]) -> RowReader:
    """Several label columns must all be filled in and agree: a pending histology is no answer."""

    def read(cells: Sequence[str]) -> Diagnosis:
        found = []
        for name, reader in readers:
            try:
                diagnosis = reader(cells)
            except BadLabel as bad:
                raise BadLabel(
                    bad.kind, f'{bad}, under "{name}" (--label-column picks one column)'
                ) from None
            found.append((f"{name}: {describe(diagnosis)}", diagnosis))
        return combine(found)

    return read if len(readers) > 1 else readers[0][1]


def describe(diagnosis: Diagnosis) -> str:
    """The finest name that a diagnosis has."""
    return (
        diagnosis.name or {True: "malignant", False: "benign", None: "other"}[diagnosis.malignant]
    )


@dataclass(frozen=True)
class LabelSource:
    read: RowReader
    description: str


def label_source(table: Table, task: Task, options: ReadOptions) -> LabelSource | None:
    """How to read a row's diagnosis, or None if the table holds no labels."""
    flags = _flag_columns(table)

    @cache
    def vocabulary(column: int) -> Vocabulary:
        return Vocabulary(table.values(column), task, options)

    if not options.label_column:
        chosen = _label_columns(table, flags, vocabulary)
    elif (column := table.named(options.label_column)) is None:
        return None
    elif column in flags and not options.positive:
        chosen, flags = [], {column: flags[column]}
    else:
        chosen, flags = [column], {}
    readers = [(table.header[i], _text_reader(i, vocabulary(i))) for i in chosen]
    if flags:
        readers.append(
            (", ".join(table.header[i] for i in flags), _flag_reader(flags, table.header))
        )
    return (
        LabelSource(_all_of(readers), f"labels from {table.quoted([*chosen, *flags])}")
        if readers
        else None
    )


def _label_columns(
    table: Table, flags: dict[int, Diagnosis], vocabulary: Callable[[int], Vocabulary]
) -> list[int]:
    excluded = {table.image_column, *flags, *table.matching(_NOT_A_LABEL_HEADER)}
    columns = [i for i in range(len(table.header)) if i not in excluded and table.values(i)]
    titled = [i for i in table.matching(_LABEL_HEADER) if i in columns]

    def is_understood(column: int) -> bool:
        if column in titled:
            return any(map(vocabulary(column).known, table.values(column)))
        # Beside a label column, --positive 1 is not about every column that holds a 1.
        know = recognise if titled else vocabulary(column).known
        if len(table.values(column)) > _MOST_WORDINGS:
            return False
        meanings = {value: know(value) for value in table.values(column)}
        known = [meanings[cells[column]] for _, cells in table.rows if cells[column]]
        # A body-site column can say "other", and a remark "normal", without being the label.
        return sum(map(bool, known)) > len(known) / 2 and any(d and d.malignant for d in known)

    chosen = list(filter(is_understood, columns))
    if not chosen and not flags:
        # Reading the column anyway lets the message show the labels that need explaining.
        chosen = titled or (
            columns if len(columns) == 1 and not _holds_ids(table, columns[0]) else []
        )

    def is_a_code_for_them(column: int) -> bool:
        pairs = {
            (cells[column], *(plain(cells[i]) for i in [*chosen, *flags]))
            for _, cells in table.rows
        }
        meanings = {
            (code, *(recognise(w) == diagnoses.MELANOMA or yes_or_no(w) for w in words))
            for code, *words in pairs
        }
        return len(meanings) == len({code for code, *_ in meanings})

    verdicts = [i for i in table.matching(_VERDICT_HEADER) if i in titled and i not in chosen]
    rivals = [
        i for i in verdicts if len(table.values(i)) <= _MOST_WORDINGS and not is_a_code_for_them(i)
    ]
    if rivals or (len(chosen) > 1 and any(table.values(i) <= {"0", "1"} for i in chosen)):
        raise UserError(
            f"{table.name}: columns {table.quoted([*chosen, *rivals, *flags])} could each be the "
            "label.\n"
            "Pick one with --label-column."
        )
    return chosen


def _holds_ids(table: Table, column: int) -> bool:
    return len(table.values(column)) > 20 or column in table.matching(
        r".*(id|lesion|patient|group|split|set)"
    )
