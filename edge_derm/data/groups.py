"""Which images belong together: those of one patient, of one lesion, and copies of one picture."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from edge_derm.data.diagnoses import plain
from edge_derm.data.duplicates import find_copies
from edge_derm.data.entries import Entry
from edge_derm.data.samples import Sample

# These ids mean the same in every data set that has them. A clinic's "17" does not.
_PUBLIC_ID = re.compile(r"(ham|bcn|msk\d*|ip|il|pat|isic) \d+")


def ids_of(entries: Sequence[Entry], scope: str) -> list[tuple[str, ...]]:
    """The ids that tie each image to others. `scope` keeps apart the ids of different folders."""
    patients_by_lesion = defaultdict(set)
    for entry in entries:
        if entry.patient:
            patients_by_lesion[plain(entry.lesion)].add(plain(entry.patient))

    def scoped(kind: str, value: str) -> str:
        words = plain(value)
        return f"{kind}:{words}" if _PUBLIC_ID.fullmatch(words) else f"{scope}{kind}:{words}"

    def ids(entry: Entry) -> Iterable[str]:
        yield from entry.links
        if entry.patient:
            yield scoped("patient", entry.patient)
        # PAD-UFES-20, like many clinics, uses the same lesion number for different patients.
        if entry.lesion and not (
            entry.patient and len(patients_by_lesion[plain(entry.lesion)]) > 1
        ):
            yield scoped("lesion", entry.lesion)
        if isic := re.search(r"isic_\d{7}", entry.path.stem.lower()):
            yield scoped("image", isic[0])

    return [tuple(ids(entry)) for entry in entries]


def _pairs_sharing(keys: Iterable[Iterable[str]]) -> set[tuple[int, int]]:
    first: dict[str, int] = {}
    pairs = ((first.setdefault(key, i), i) for i, own in enumerate(keys) for key in own)
    return {(a, b) for a, b in pairs if a != b}


def copies_among(samples: Sequence[Sample]) -> dict[tuple[int, int], int]:
    """Pairs that show the same picture, with the bits in which their hashes differ."""
    identical = _pairs_sharing([sample.sha256] for sample in samples)
    return find_copies([sample.picture_hash for sample in samples]) | dict.fromkeys(identical, 0)


def clusters(count: int, pairs: Iterable[tuple[int, int]]) -> list[list[int]]:
    """The sets of indices that the pairs connect, single ones included."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = np.array(list(pairs), np.intp).reshape(-1, 2).T
    graph = coo_array((np.ones(edges.shape[1]), tuple(edges)), shape=(count, count))
    members = defaultdict(list)
    for index, component in enumerate(connected_components(graph, directed=False)[1].tolist()):
        members[component].append(index)
    return list(members.values())


def groups_among(samples: Sequence[Sample], copies: Iterable[tuple[int, int]]) -> list[list[int]]:
    return clusters(len(samples), _pairs_sharing(sample.ids for sample in samples).union(copies))


def related_to(samples: Sequence[Sample], others: Sequence[Sample]) -> list[bool]:
    """For each sample, whether it shares a patient, a lesion or a picture with one of `others`."""
    # Across commands, an id's folder is unknown. To be safe, equal ids count as the same.
    both = [replace(s, ids=tuple(i.rpartition("/")[2] for i in s.ids)) for s in (*samples, *others)]
    groups = groups_among(both, copies_among(both))
    related = {index for group in groups if group[-1] >= len(samples) for index in group}
    return [index in related for index in range(len(samples))]
