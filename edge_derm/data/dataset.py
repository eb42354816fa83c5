"""Reads one or more data folders into labelled, grouped and split images."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edge_derm.data import groups
from edge_derm.data.cache import CachedImage, PixelStack, cache_images, stack
from edge_derm.data.duplicates import CERTAIN_COPY_BITS
from edge_derm.data.entries import Entry, Listing, split_named
from edge_derm.data.folder_layout import add_folder_labels
from edge_derm.data.inventory import Inventory
from edge_derm.data.labels import BadLabel, combine, describe
from edge_derm.data.provenance import noted_origins
from edge_derm.data.samples import Findings, Origin, ReadOptions, Sample
from edge_derm.data.splits import assign_splits
from edge_derm.data.table_layout import read_tables
from edge_derm.data.tables import TABLE_SUFFIXES
from edge_derm.data.tasks import Task
from edge_derm.errors import UnreadableImage, UserError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dataset:
    samples: list[Sample]
    pixels: PixelStack
    origin: Origin
    roots: list[Path]
    sources: list[str]
    listed: Counter[str]
    """The classes of all labelled rows, whether or not their images are there."""
    masks: int
    findings: Findings


@dataclass(frozen=True)
class _Labelled:
    entry: Entry
    label: str
    diagnosis: str
    ids: tuple[str, ...]


def data_folder(path: Path) -> Path:
    """DATA is a folder, or a table in the folder that holds its images."""
    if not path.exists():
        raise UserError(
            f"{path} does not exist.\nGive the folder that holds the images and their labels."
        )
    if path.is_dir():
        return path
    if path.suffix.lower() in TABLE_SUFFIXES:
        return path.parent
    raise UserError(
        f"{path} is neither a folder nor a table of labels. An archive must be unpacked first."
    )


def _list_folder(
    inventory: Inventory, task: Task, options: ReadOptions, findings: Findings
) -> Listing:
    listing = read_tables(inventory, task, options, findings)

    def has_labels() -> bool:
        return bool(listing.listed) or any(entry.rejected for entry in listing.entries.values())

    if not has_labels() and inventory.images:
        add_folder_labels(listing, inventory, task, options, findings)
    if not has_labels():
        if not inventory.images:
            raise UserError(f"{inventory.root} holds no images.")
        raise UserError(
            f"{inventory.root} has {len(inventory.images):,} images, but no labels for them.\n"
            "Put them into one folder per class, or add a table of image names and labels "
            "(--labels, --image-column and --label-column point to it)."
        )
    described = (path for path, entry in listing.entries.items() if entry.labels or entry.rejected)
    for image in inventory.not_among(described):
        findings.add("unlisted", f"{image} has no label")

    origins = noted_origins(inventory.other_files)
    for entry in listing.entries.values():
        folders = entry.name.split("/")[:-1]
        entry.split = entry.split or next(filter(None, map(split_named, folders)), "")
        if origins and entry.origin == Origin():
            entry.origin = next(
                (origins[f] for f in entry.path.parents if f in origins), entry.origin
            )
    return listing


def _label(listing: Listing, scope: str, task: Task, findings: Findings) -> list[_Labelled]:
    entries = sorted(
        (e for e in listing.entries.values() if e.labels and not e.rejected), key=lambda e: e.name
    )
    labelled = []
    for entry, ids in zip(entries, groups.ids_of(entries, scope), strict=True):
        try:
            diagnosis = combine(entry.labels)
        except BadLabel as bad:
            findings.add(bad.kind, f"{entry.path} {bad}")
            continue
        if len({task.class_of(each) for _, each in entry.labels if each.name} - {None}) > 1:
            findings.add(
                "conflict", f"{entry.path} is labelled {' and '.join(w for w, _ in entry.labels)}"
            )
        elif label := task.class_of(diagnosis):
            labelled.append(_Labelled(entry, label, describe(diagnosis), ids))
        else:
            kind = "vague_label" if diagnosis.malignant else "unknown_label"
            doubt = f"which does not say whether it is {task.positive_class}"
            findings.add(kind, f"{entry.path} is labelled {entry.labels[0][0]}, {doubt}")
    if entries and not any(entry.patient or entry.lesion for entry in entries):
        findings.add(
            "no_ids", "The images have no patient or lesion ids, so only copies can be grouped"
        )
    return labelled


def _group(samples: list[Sample], findings: Findings) -> tuple[list[Sample], set[int]]:
    """Name each sample's group. Also gives the copies whose labels contradict each other."""
    copies = groups.copies_among(samples)
    conflicting: set[int] = set()
    certain = [pair for pair, bits in copies.items() if bits <= CERTAIN_COPY_BITS]
    for cluster in groups.clusters(len(samples), certain):
        if len(labels := {samples[i].label: samples[i].image for i in cluster}) > 1:
            named = " and ".join(f"{image} ({label})" for label, image in labels.items())
            findings.add("conflict", f"{named} are the same picture with different labels")
            conflicting.update(cluster)
    for cluster in groups.clusters(len(samples), copies):
        if len(cluster) > 1 and conflicting.isdisjoint(cluster):
            named = " and ".join(samples[i].image for i in cluster[:4])
            more = f" and {len(cluster) - 4:,} more" if len(cluster) > 4 else ""
            findings.add("duplicates", f"{named}{more} look like the same picture")
    names: dict[int, str] = {}
    for members in groups.groups_among(samples, copies):
        names |= dict.fromkeys(members, min(samples[i].sha256 for i in members)[:16])
    return [replace(sample, group=f"g{names[i]}") for i, sample in enumerate(samples)], conflicting


def read_dataset(data: Sequence[Path], task: Task, options: ReadOptions, size: int) -> Dataset:
    """Read everything that can be read. What cannot is in `findings`, for the caller to judge."""
    if not data:
        raise UserError("Give the folder that holds the images and their labels.")
    if options.labels and len(data) > 1:
        raise UserError(
            "--labels goes with one data folder. For several, give each one's table as DATA."
        )
    findings = Findings()
    labelled: list[_Labelled] = []
    listed: Counter[str] = Counter()
    sources, masks = [], 0
    paths = list({path.resolve(): path for path in data}.values())
    for number, path in enumerate(paths):
        inventory = Inventory(data_folder(path))
        own = options if path.is_dir() else replace(options, labels=path)
        listing = _list_folder(inventory, task, own, findings)
        labelled += _label(listing, f"{number + 1}/" if number else "", task, findings)
        for diagnosis, count in listing.listed.items():
            listed[task.class_of(diagnosis) or describe(diagnosis)] += count
        sources += listing.sources
        masks += inventory.masks

    readable: list[tuple[_Labelled, CachedImage]] = []
    for item, cached in zip(
        labelled, cache_images([i.entry.path for i in labelled], size), strict=True
    ):
        if isinstance(cached, UnreadableImage):
            findings.add("unreadable", f"{item.entry.path} cannot be read: {cached}")
        else:
            readable.append((item, cached))
    samples = [
        Sample(
            i.entry.name, i.label, "", i.entry.split, i.diagnosis, c.sha256, c.picture_hash, i.ids
        )
        for i, c in readable
    ]
    samples, conflicting = _group(samples, findings)
    kept = [i for i in range(len(samples)) if not (options.skip_bad and i in conflicting)]
    return Dataset(
        samples=assign_splits([samples[i] for i in kept], findings),
        pixels=stack([readable[i][1] for i in kept], size),
        origin=Origin.of_all(readable[i][0].entry.origin for i in kept) if kept else Origin(),
        roots=[data_folder(path).resolve() for path in paths],
        sources=sources,
        listed=listed,
        masks=masks,
        findings=findings,
    )


def require_usable(dataset: Dataset, skip_bad: bool, splits_matter: bool) -> None:
    """Stop at what would make a result wrong, and warn of the rest."""
    stopping = []
    for problem in dataset.findings.problems():
        if problem.is_about_splits and not splits_matter:
            continue
        if problem.stops_training(skip_bad):
            stopping.append(problem)
        elif problem.blocking:
            logger.warning("Skipped: %s", problem.message.splitlines()[0])
        elif problem.kind != "duplicates":
            logger.warning(problem.message.replace("\n", " "))
    if stopping:
        # Images that were left out can cause a shortage, which would only hide the real cause.
        causes = [problem for problem in stopping if problem.kind != "too_few"] or stopping
        raise UserError("\n".join(problem.message for problem in causes))
