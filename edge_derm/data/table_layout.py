"""Reads a data folder's tables: one with labels, and maybe others with ids or duplicates."""

from dataclasses import replace
from pathlib import Path

from edge_derm.data.columns import Table, find_table, missing_column
from edge_derm.data.diagnoses import is_blank, plain
from edge_derm.data.entries import Entry, Listing, split_named
from edge_derm.data.inventory import Inventory
from edge_derm.data.labels import BadLabel, RowReader, describe, label_reader
from edge_derm.data.public_sets import identify
from edge_derm.data.samples import Findings, Origin, ReadOptions
from edge_derm.data.tables import TABLE_SUFFIXES, read_sheets
from edge_derm.data.tasks import Task
from edge_derm.errors import UserError

_PATIENT = r"(patient|subject|person|participant|pat|pt) ?(id|no|nr|number|code)?|mrn|pid"
_LESION = r"(lesion|case|group) ?(id|no|nr|number|code)"
_SPLIT = r"(data ?)?split|subset|partition"
_LICENCES = {"cc 0": "CC0", "cc by": "CC BY 4.0", "cc by nc": "CC BY-NC 4.0"}


def _is_candidate(path: Path) -> bool:
    name = plain(path.stem)
    if path.suffix.lower() == ".txt":
        return any(word in name for word in ("label", "ph2", "metadata", "truth"))
    # A competition's sample submission calls every test image healthy.
    return path.suffix.lower() in TABLE_SUFFIXES and "submission" not in name


def _tables_in(
    path: Path, inventory: Inventory, options: ReadOptions, head_only: bool = False
) -> list[Table]:
    found = (find_table(s, inventory, options.image_column) for s in read_sheets(path, head_only))
    return [table for table in found if table and table.rows]


def _names_present_images(table: Table, inventory: Inventory) -> bool:
    return any(inventory.find(name) for name in table.values(table.image_column))


def _id_columns(table: Table, options: ReadOptions) -> tuple[list[int], list[int]]:
    """The columns of patients and of lesions."""
    patients = table.matching(_PATIENT)
    if options.group_column and (chosen := table.named(options.group_column)) is not None:
        return [chosen], []
    # A column headed "lesion" can also hold the diagnosis or the body site.
    lesions = table.matching(_LESION) or [
        i
        for i in table.matching("lesion|case|group")
        if len(table.values(i)) > len(table.rows) / 10 > 1
    ]
    return patients, lesions


def _split_column(table: Table) -> list[int]:
    vaguely_named = table.matching("set|dataset|fold|phase")
    return table.matching(_SPLIT) or [
        i for i in vaguely_named if all(map(split_named, table.values(i)))
    ]


def _first(cells: list[str], columns: list[int]) -> str:
    return next((cells[i] for i in columns if not is_blank(cells[i])), "")


def row_origin(kind: str, licence: str, usual: Origin) -> Origin:
    if kind:
        kinds = {"derm": "dermoscopic", "clin": "clinical", "gene": "generated"}
        usual = replace(usual, kind=kinds.get(plain(kind)[:4], "unknown"))
    return replace(usual, licence=_LICENCES.get(plain(licence), licence)) if licence else usual


def _add_rows(
    table: Table,
    reader: RowReader | None,
    listing: Listing,
    inventory: Inventory,
    options: ReadOptions,
    findings: Findings,
) -> None:
    public = identify(table)
    patients, lesions = _id_columns(table, options)
    splits, copies = _split_column(table), table.matching("image name [12]")
    kinds, licences = table.matching("image (type|kind)"), table.matching("(copyright )?licen[cs]e")
    for number, cells in table.rows:
        reference = cells[table.image_column]
        place = f'{table.name}, row {number}: "{reference}"'
        paths = inventory.find(reference) if reference else []
        diagnosis = None
        if reader:
            try:
                diagnosis = reader(cells)
                listing.listed[diagnosis] += 1
            except BadLabel as bad:
                findings.add(bad.kind, f"{place} {bad}")
            if not paths:
                hint = "" if reference.isascii() else " (if that name is garbled, save as UTF-8)"
                findings.add("missing", f"{place} has no image under {inventory.root}{hint}")
            elif len(paths) > 1:
                findings.add(
                    "ambiguous",
                    f"{place} could be {' or '.join(map(inventory.name_of, paths[:3]))}",
                )
        for copy in (path for i in copies for path in inventory.find(cells[i])):
            _entry(listing, inventory, copy).links.append(f"copy:{plain(cells[copies[0]])}")
        if len(paths) != 1:
            continue

        entry = _entry(listing, inventory, paths[0])
        if diagnosis:
            entry.labels.append((f"{describe(diagnosis)} ({table.name}, row {number})", diagnosis))
        entry.rejected |= bool(reader and not diagnosis)
        entry.patient = entry.patient or _first(cells, patients)
        entry.lesion = entry.lesion or _first(cells, lesions)
        usual = public.origin if public and entry.origin == Origin() else entry.origin
        entry.origin = row_origin(_first(cells, kinds), _first(cells, licences), usual)
        if word := _first(cells, splits):
            split = split_named(word)
            if split is None:
                raise UserError(f'{place} has the split "{word}". Use train, val or test.')
            if entry.split not in ("", split):
                findings.add("leak", f"{place} is listed for both {entry.split} and {split}")
            entry.split = split


def _entry(listing: Listing, inventory: Inventory, path: Path) -> Entry:
    if path not in listing.entries:
        listing.entries[path] = Entry(path, inventory.name_of(path))
    return listing.entries[path]


def _reader(table: Table, task: Task, options: ReadOptions) -> RowReader | None:
    public = identify(table)
    if table.has("image name 1", "image name 2"):
        return None
    if public and public.reader and not options.positive:
        overridden = (
            options.label_column
            and table.header[table.named(options.label_column) or 0] != "target"
        )
        if not overridden:
            return public.reader(table)
    return label_reader(table, task, options)


def read_tables(
    inventory: Inventory, task: Task, options: ReadOptions, findings: Findings
) -> Listing:
    """With `options.labels`, that file alone gives labels; other tables can still give ids."""
    tables: list[tuple[Table, RowReader | None]] = []
    if options.labels:
        chosen = _tables_in(options.labels, inventory, options)
        tables += [(table, _reader(table, task, options)) for table in chosen]
        if not any(reader for _, reader in tables) and not options.label_column:
            needed = "--label-column" if chosen else "--image-column"
            what = "labels" if chosen else "image names"
            raise UserError(
                f"{options.labels} has no column that edge-derm can tell holds {what}.\n"
                f"Name it with {needed}."
            )
    for path in filter(_is_candidate, inventory.other_files):
        if options.labels and path.samefile(options.labels):
            continue
        # Downloads also hold large tables of pixel values, which need not be read through.
        if _tables_in(path, inventory, options, head_only=True):
            for table in _tables_in(path, inventory, options):
                tables.append((table, None if options.labels else _reader(table, task, options)))

    for name in filter(None, (options.image_column, options.label_column, options.group_column)):
        if all(table.named(name) is None for table, _ in tables):
            raise missing_column(name, [table for table, _ in tables])

    listing = Listing()
    present = [_names_present_images(table, inventory) for table, _ in tables]
    labels_present = any(here and reader for here, (_, reader) in zip(present, tables, strict=True))
    for here, (table, reader) in zip(present, tables, strict=True):
        if here or (reader and not labels_present):
            _add_rows(table, reader, listing, inventory, options, findings)
            public = identify(table)
            role = "labels" if reader else "no labels, ids only"
            listing.sources.append(f"{table.name}: {role}{f' of {public.name}' if public else ''}")
        elif reader:
            findings.add(
                "unlisted", f"None of the images of {table.name} are under {inventory.root}"
            )
    return listing
