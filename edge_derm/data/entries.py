"""What tables and folder names say about each image of one data folder."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from edge_derm.data.diagnoses import Diagnosis, plain
from edge_derm.data.samples import Origin

_SPLIT_NAMES = {
    "train": r"train(ing)?",
    "val": r"val(id(ation|ate)?)?|dev",
    "test": r"test(ing)?",
}


@dataclass
class Entry:
    path: Path
    name: str
    labels: list[tuple[str, Diagnosis]] = field(default_factory=list)
    """Each diagnosis given to the image, with where it was given."""
    rejected: bool = False
    """One of its labels was not understood, so the others cannot be trusted either."""
    patient: str = ""
    lesion: str = ""
    links: list[str] = field(default_factory=list)
    split: str = ""
    origin: Origin = field(default_factory=Origin)


@dataclass
class Listing:
    entries: dict[Path, Entry] = field(default_factory=dict)
    sources: list[str] = field(default_factory=list)
    """How the folder was read, a line for each table or for its class folders."""
    listed: Counter[Diagnosis] = field(default_factory=Counter)
    """The labelled rows, whether or not their images are there."""


def split_named(text: str) -> str | None:
    words = re.sub(r" ?(set|data|images|dir)$", "", plain(text))
    return next(
        (split for split, names in _SPLIT_NAMES.items() if re.fullmatch(names, words)), None
    )
