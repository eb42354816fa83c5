"""Reads labels from the names of folders: one folder per class, at any depth."""

from edge_derm.data.entries import Entry, Listing, split_named
from edge_derm.data.inventory import Inventory
from edge_derm.data.labels import BadLabel, Vocabulary, combine
from edge_derm.data.samples import Findings, ReadOptions
from edge_derm.data.tasks import Task


def _class_depth(folders: list[list[str]], task: Task, options: ReadOptions) -> int | None:
    """The level of folders that names classes: the first one understood, or else that branches."""
    levels = [
        {path[depth] for path in folders if depth < len(path)}
        for depth in range(max(map(len, folders)))
    ]
    understood = (
        d
        for d, names in enumerate(levels)
        if any(map(Vocabulary(names, task, options).known, names))
    )
    branching = (depth for depth, names in enumerate(levels) if len(names) > 1)
    return next(understood, next(branching, None))


def add_folder_labels(
    listing: Listing, inventory: Inventory, task: Task, options: ReadOptions, findings: Findings
) -> None:
    folders = {
        image: [name for name in inventory.name_of(image).split("/")[:-1] if not split_named(name)]
        for image in inventory.images
    }
    depth = _class_depth(list(folders.values()), task, options)
    if depth is None:
        return
    vocabulary = Vocabulary(
        {path[depth] for path in folders.values() if depth < len(path)}, task, options
    )
    listing.sources.append("class folders")
    for image, path in folders.items():
        if depth >= len(path):
            continue
        entry = listing.entries.setdefault(image, Entry(image, inventory.name_of(image)))
        # Deeper folders can be more exact (malignant/melanoma), or name a source or a patient.
        finer = [(name, found) for name in path[depth + 1 :] if (found := vocabulary.known(name))]
        try:
            coarse = [] if finer and not vocabulary.known(path[depth]) else [path[depth]]
            diagnosis = combine([*finer[::-1], *((name, vocabulary.read(name)) for name in coarse)])
        except BadLabel as bad:
            findings.add(bad.kind, f"{inventory.root / entry.name} {bad}")
            entry.rejected = True
        else:
            entry.labels.append(("/".join(path), diagnosis))
            listing.listed[diagnosis] += 1
