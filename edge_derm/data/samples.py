"""The values that the data package passes around."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from edge_derm.errors import UserError
from edge_derm.files import PathLike
from edge_derm.metrics.scores import Truth

SPLITS = ("train", "val", "test")


class Reading(TypedDict, total=False):
    """What the user can settle about reading their data. The names are those of the flags."""

    labels: PathLike | None
    image_column: str | None
    label_column: str | None
    group_column: str | None
    positive: str | Sequence[str] | None
    negative: str | Sequence[str] | None
    skip_bad: bool


@dataclass(frozen=True)
class ReadOptions:
    """`Reading`, with its defaults filled in."""

    labels: Path | None = None
    image_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    positive: Sequence[str] = ()
    negative: Sequence[str] = ()
    skip_bad: bool = False

    @classmethod
    def of(cls, reading: Reading) -> "ReadOptions":
        given: dict[str, Any] = {
            name: value for name, value in reading.items() if value not in (None, [])
        }
        for name in given.keys() & {"positive", "negative"}:
            labels = given[name] if isinstance(given[name], list | tuple) else [given[name]]
            given[name] = tuple(map(str, labels))
        for name in given.keys() & {"image_column", "label_column", "group_column"}:
            given[name] = str(given[name])
        if "labels" in given:
            given["labels"] = Path(given["labels"])
        return cls(**given)

    def require_unused(self) -> None:
        """For a command that was given no data to read."""
        if self != ReadOptions():
            raise UserError(
                "The options about labels and columns need DATA. Give it, or leave them out."
            )


@dataclass(frozen=True)
class Sample:
    image: str
    """The path below its data folder."""
    label: str
    group: str
    split: str
    diagnosis: str
    """The label at its finest, whatever the task."""
    sha256: str
    picture_hash: str
    """A perceptual hash that survives resizing and re-encoding; empty for a featureless image."""
    ids: tuple[str, ...]
    """Patient and lesion ids. Images that share one belong to one group."""
    traits: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Sex, age band, body site, skin type and source, as far as they are known."""


def fingerprint_of(samples: Iterable[Sample]) -> str:
    """Changes with any image, label, group or split, but not with names or order."""
    lines = sorted(f"{s.sha256} {s.label} {s.group} {s.split}" for s in samples)
    return hashlib.sha256("\n".join(lines).encode("utf-8")).hexdigest()


def labelled_content(samples: Iterable[Sample]) -> list[tuple[str, str]]:
    """What makes two test sets the same one: their images and labels, in a fixed order."""
    return sorted((sample.sha256, sample.label) for sample in samples)


def rows_in(split: str, samples: Sequence[Sample]) -> list[int]:
    return [row for row, sample in enumerate(samples) if sample.split == split]


def truth_of(samples: Sequence[Sample], classes: Sequence[str], positive_class: str) -> Truth:
    return Truth(
        labels=np.array([classes.index(sample.label) for sample in samples]),
        groups=np.unique([sample.group for sample in samples], return_inverse=True)[1],
        positive_index=classes.index(positive_class),
    )


@dataclass(frozen=True)
class Origin:
    """Where images come from. It goes on into runs and exported files."""

    kind: str = "unknown"
    """dermoscopic, clinical, generated or unknown."""
    licence: str = "unknown"

    @classmethod
    def of_all(cls, origins: Iterable["Origin"]) -> "Origin":
        """The origin of a set. A few strays do not change its kind, unless generated."""
        kinds, licences = zip(*((o.kind, o.licence) for o in origins), strict=True)
        usual = (kind for kind in set(kinds) if kinds.count(kind) >= 0.95 * len(kinds))
        kind = "generated" if "generated" in kinds else next(usual, "unknown")
        return cls(
            kind, "; ".join(sorted({part for each in set(licences) for part in each.split("; ")}))
        )


@dataclass(frozen=True)
class Problem:
    kind: str
    blocking: bool
    message: str
    cases: list[str] = field(repr=False)

    @property
    def is_about_splits(self) -> bool:
        return self.kind in ("leak", "too_few", "no_ids")

    def stops_training(self, skip_bad: bool) -> bool:
        return self.blocking and (self.is_about_splits or not skip_bad)


_MOST_LABELS_LISTED = 20
# For each kind of problem: whether it blocks, and the way out.
_SKIP = "or pass --skip-bad to go on without them."
_KINDS = {
    "missing": (True, f"Add the files, {_SKIP}"),
    "ambiguous": (True, f"Give each image's folder in the table, {_SKIP}"),
    "unreadable": (True, f"Replace the files, {_SKIP}"),
    "no_label": (True, f"Fill in the labels, {_SKIP}"),
    "unknown_label": (True, f"Say what the labels mean with --positive and --negative, {_SKIP}"),
    "vague_label": (
        True,
        "Use --task malignant, or --positive malignant if all of these are melanomas,\n" + _SKIP,
    ),
    "conflict": (True, f"Correct the labels (--label-column picks one column), {_SKIP}"),
    "leak": (
        True,
        "Scores from this split would be too good. Keep each patient, lesion and picture in one "
        "split, or remove the split and let edge-derm make it.",
    ),
    "too_few": (True, ""),
    "unlisted": (False, "These are left out."),
    "duplicates": (False, "Copies are kept in one group, so they cannot leak between splits."),
    "no_ids": (
        False,
        "If a lesion was photographed more than once, scores will be too good: "
        "give every row a patient_id or lesion_id, or name that column with --group-column.",
    ),
}


class Findings:
    """Collects what is wrong with a data set, so that all of it can be told at once."""

    def __init__(self) -> None:
        self._cases: dict[str, list[str]] = defaultdict(list)
        self._unknown_labels: Counter[str] = Counter()

    def add(self, kind: str, case: str, unknown_label: str = "") -> None:
        self._cases[kind].append(case)
        self._unknown_labels.update(filter(None, [unknown_label]))

    def _all_unknown_labels(self) -> str:
        commonest = self._unknown_labels.most_common(_MOST_LABELS_LISTED)
        listed = ", ".join(f'"{label}" ({count:,})' for label, count in commonest)
        more = " and more" * (len(self._unknown_labels) > _MOST_LABELS_LISTED)
        return f"The unknown labels are {listed}{more}.\n" if len(commonest) > 1 else ""

    def problems(self) -> list[Problem]:
        problems = []
        for kind, (blocking, way_out) in _KINDS.items():
            if cases := self._cases.get(kind):
                more = f" ({len(cases) - 1:,} more like it)" if len(cases) > 1 else ""
                labels = self._all_unknown_labels() if kind == "unknown_label" else ""
                message = f"{cases[0]}{more}.\n{labels}{way_out}".strip()
                problems.append(Problem(kind, blocking, message, cases))
        return problems
