"""Reads a data folder's tables: one with labels, and maybe others with ids or duplicates."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from edge_derm.data.columns import Table, find_table, missing_column
from edge_derm.data.diagnoses import is_blank, plain
from edge_derm.data.entries import Entry, Listing, split_named, split_within
from edge_derm.data.groups import id_key
from edge_derm.data.id_columns import id_columns, lesion_owners
from edge_derm.data.inventory import Inventory
from edge_derm.data.labels import BadLabel, LabelSource, describe, label_source
from edge_derm.data.public_sets import identify
from edge_derm.data.samples import Findings, Origin, ReadOptions
from edge_derm.data.tables import TABLE_SUFFIXES, read_sheets
from edge_derm.data.tasks import Task
from edge_derm.data.traits import trait_reader
from edge_derm.errors import UserError

_SPLIT = r"(data ?)?split( name)?|subset|partition"
_LICENCES = {"cc 0": "CC0", "cc by": "CC BY 4.0", "cc by nc": "CC BY-NC 4.0"}


def _is_candidate(path: Path) -> bool:
    name = plain(path.stem)
    if path.suffix.lower() == ".txt":
        return any(word in name for word in ("label", "ph2", "metadata", "truth"))
    # A competition's sample submission calls every test image healthy.
    return path.suffix.lower() in TABLE_SUFFIXES and "submission" not in name


def _read_file(
    path: Path, inventory: Inventory, options: ReadOptions
) -> tuple[list[Table], list[tuple[str, str]]]:
    """The file's tables of images, and the lesions and patients that its other sheets pair."""
    tables, owners = [], list[tuple[str, str]]()
    for sheet in read_sheets(path):
        table = find_table(sheet, inventory, options.image_column)
        if table and table.rows:
            tables.append(table)
        else:
            owners += lesion_owners(sheet)
    return tables, owners


def _is_relevant(path: Path, inventory: Inventory, options: ReadOptions) -> bool:
    """Downloads also hold large tables of pixel values, which need not be read through."""
    sheets = read_sheets(path, head_only=True)
    return any(
        find_table(s, inventory, options.image_column) or any(lesion_owners(s)) for s in sheets
    )


def _add_owners(listing: Listing, owners: list[tuple[str, str]]) -> None:
    patients = defaultdict(set)
    for lesion, patient in owners:
        patients[id_key(lesion)].add(patient)
    for entry in listing.entries.values():
        if not entry.patient:
            entry.links += (
                ("patient", patient) for patient in sorted(patients[id_key(entry.lesion)])
            )


def _names_present_images(table: Table, inventory: Inventory) -> bool:
    return any(inventory.find(name) for name in table.values(table.image_column))


def _split_column(table: Table) -> list[int]:
    def holds_splits(column: int) -> bool:
        return len(table.values(column)) > 1 and all(map(split_named, table.values(column)))

    return table.matching(_SPLIT) or list(filter(holds_splits, range(len(table.header))))


def _first(cells: list[str], columns: list[int]) -> str:
    return next((cells[i] for i in columns if not is_blank(cells[i])), "")


def row_origin(kind: str, licence: str, usual: Origin) -> Origin:
    if kind:
        kinds = {"derm": "dermoscopic", "clin": "clinical", "gene": "generated"}
        usual = replace(usual, kind=kinds.get(plain(kind)[:4], "unknown"))
    return replace(usual, licence=_LICENCES.get(plain(licence), licence)) if licence else usual


def _add_rows(
    table: Table,
    labels: LabelSource | None,
    listing: Listing,
    inventory: Inventory,
    options: ReadOptions,
    findings: Findings,
) -> None:
    public, traits_in = identify(table), trait_reader(table)
    patients, lesions = id_columns(table, options)
    splits, copies = _split_column(table), table.matching("image name [12]")
    kinds, licences = table.matching("image (type|kind)"), table.matching("(copyright )?licen[cs]e")
    roles = {"groups": patients + lesions + copies, "the split": splits}
    used = [f"{role} from {table.quoted(columns)}" for role, columns in roles.items() if columns]
    listing.sources.append(
        f"{table.name}: {'; '.join([labels.description if labels else 'no labels', *used])}"
    )
    implied_split = split_within(table.name) if labels else None

    # Unless the table's folders are here, they are those of the computer that it was written on.
    by_folder = any(map(inventory.has_folder_of, table.values(table.image_column)))

    for number, cells in table.rows:
        reference = cells[table.image_column]
        place = f'{table.name}, row {number}: "{reference}"'
        paths = inventory.find(reference, by_folder) if reference else []
        split = split_named(word := _first(cells, splits)) or ""
        if word and not split:
            raise UserError(f'{place} has the split "{word}". Use train, val or test.')
        if len(paths) > 1 and (wanted := split or implied_split):
            paths = [
                p
                for p in paths
                if wanted in map(split_within, p.parts[len(inventory.root.parts) : -1])
            ] or paths
        diagnosis = None
        if labels:
            try:
                diagnosis = labels.read(cells)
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
            _entry(listing, inventory, copy).links.append(("copy", cells[copies[0]]))
        if len(paths) != 1:
            continue

        entry = _entry(listing, inventory, paths[0])
        if diagnosis:
            entry.labels.append((f"{describe(diagnosis)} ({table.name}, row {number})", diagnosis))
        entry.rejected |= bool(labels and not diagnosis)
        entry.patient = entry.patient or _first(cells, patients)
        entry.lesion = entry.lesion or _first(cells, lesions)
        entry.links += ((table.header[i], cells[i]) for i in patients[1:] if not is_blank(cells[i]))
        entry.traits = traits_in(cells) | entry.traits
        usual = public.origin if public and entry.origin == Origin() else entry.origin
        entry.origin = row_origin(_first(cells, kinds), _first(cells, licences), usual)
        for earlier, now in ((entry.split, split), (entry.implied_split, implied_split)):
            if earlier and now and earlier != now:
                findings.add("leak", f"{place} is listed for both {earlier} and {now}")
        entry.split, entry.implied_split = (
            split or entry.split,
            implied_split or entry.implied_split,
        )


def _entry(listing: Listing, inventory: Inventory, path: Path) -> Entry:
    if path not in listing.entries:
        listing.entries[path] = Entry(path, inventory.name_of(path))
    return listing.entries[path]


def _labels(table: Table, task: Task, options: ReadOptions) -> LabelSource | None:
    if table.has("image name 1", "image name 2"):
        return None
    public = identify(table)
    is_overridden = options.positive or plain(options.label_column or "target") != "target"
    if public and public.reader and not is_overridden:
        return LabelSource(public.reader(table), f"labels as {public.name} writes them")
    return label_source(table, task, options)


def read_tables(
    inventory: Inventory, task: Task, options: ReadOptions, findings: Findings
) -> Listing:
    """With `options.labels`, that file alone gives labels; other tables can still give ids."""
    tables: list[tuple[Table, LabelSource | None]] = []
    owners: list[tuple[str, str]] = []
    if options.labels:
        if not options.labels.is_file():
            raise UserError(f"{options.labels} does not exist.")
        chosen, owners = _read_file(options.labels, inventory, options)
        if not chosen and all(len(sheet.rows) < 2 for sheet in read_sheets(options.labels, True)):
            raise UserError(f"{options.labels} is empty, or has only a header.")
        tables += [(table, _labels(table, task, options)) for table in chosen]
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
        try:
            if not _is_relevant(path, inventory, options):
                continue
            found, more_owners = _read_file(path, inventory, options)
        except UserError as error:
            if not options.labels:
                raise
            findings.add("unlisted", str(error).splitlines()[0].rstrip("."))
        else:
            owners += more_owners
            tables += [(t, None if options.labels else _labels(t, task, options)) for t in found]

    for name in filter(None, (options.image_column, options.label_column, options.group_column)):
        if all(table.named(name) is None for table, _ in tables):
            raise missing_column(name, [table for table, _ in tables])

    listing = Listing()
    present = [_names_present_images(table, inventory) for table, _ in tables]
    labels_present = any(here and reader for here, (_, reader) in zip(present, tables, strict=True))
    for here, (table, reader) in zip(present, tables, strict=True):
        if here or (reader and not labels_present):
            _add_rows(table, reader, listing, inventory, options, findings)
        elif reader:
            findings.add(
                "unlisted", f"None of the images of {table.name} are under {inventory.root}"
            )
    _add_owners(listing, owners)
    return listing


def read_traits(inventory: Inventory) -> dict[Path, dict[str, str]]:
    """The traits that the folder's tables give its images, whatever they say about labels."""
    listing, options = Listing(), ReadOptions()
    for path in filter(_is_candidate, inventory.other_files):
        with suppress(UserError):
            if _is_relevant(path, inventory, options):
                for table in _read_file(path, inventory, options)[0]:
                    _add_rows(table, None, listing, inventory, options, Findings())
    return {path: entry.traits for path, entry in listing.entries.items() if entry.traits}
