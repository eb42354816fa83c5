"""Finds a table's header, and the column that names its images."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from edge_derm.data.diagnoses import plain, recognise, yes_or_no
from edge_derm.data.inventory import ImageName, Inventory
from edge_derm.data.tables import Sheet
from edge_derm.errors import UserError, unknown_name

_IMAGE_HEADER = re.compile(
    r"(image|img|isic|photo|picture|file) ?(id|name|file|path|file ?name)?( [12])?|path"
)
_PUBLIC_IMAGE_ID = re.compile(r"isic_\d{7}|imd\d{3}")
_ROWS_EXAMINED = 300


@dataclass(frozen=True)
class Table:
    name: str
    header: list[str]
    """In plain words. A table without a header has the column numbers, from "1"."""
    rows: list[tuple[int, list[str]]]
    image_column: int

    @property
    def has_header(self) -> bool:
        return self.header[0] != "1"

    def has(self, *names: str) -> bool:
        return all(name in self.header for name in names)

    def matching(self, pattern: str) -> list[int]:
        return [i for i, name in enumerate(self.header) if re.fullmatch(pattern, name)]

    @cached_property
    def _values(self) -> list[set[str]]:
        return [
            set(column) - {""} for column in zip(*(cells for _, cells in self.rows), strict=True)
        ]

    def values(self, column: int) -> set[str]:
        return self._values[column]

    def quoted(self, columns: Iterable[int]) -> str:
        return ", ".join(f'"{self.header[column]}"' for column in columns)

    def named(self, name: str) -> int | None:
        """The column that the user named, by its header or by its number."""
        return _named_column(self.header, name, self.name)


def _named_column(header: Sequence[str], name: str, table: str) -> int | None:
    if header.count(plain(name)) > 1:
        raise UserError(f'{table} has several columns named "{name}". Give the column\'s number.')
    if plain(name) in header:
        return header.index(plain(name))
    return int(name) - 1 if name.isdigit() and 1 <= int(name) <= len(header) else None


def missing_column(name: str, tables: Sequence[Table]) -> UserError:
    return unknown_name("column", name, sorted({word for t in tables for word in t.header if word}))


def _names_an_image(cell: str, inventory: Inventory) -> bool:
    name = ImageName.parse(cell)
    return bool(
        name.suffix or _PUBLIC_IMAGE_ID.fullmatch(name.stem) or (cell and inventory.find(cell))
    )


def _image_column(sheet: Sheet, inventory: Inventory, chosen: str | None) -> int | None:
    rows = [cells for _, cells in sheet.rows[:_ROWS_EXAMINED]]
    headers = [[plain(cell) for cell in cells] for cells in rows[:20] if sum(map(bool, cells)) > 1]
    if chosen:
        named = (_named_column(header, chosen, sheet.name) for header in headers)
        if (column := next((c for c in named if c is not None), None)) is not None:
            return column
    titled = {
        i for header in headers for i, name in enumerate(header) if _IMAGE_HEADER.fullmatch(name)
    }
    # Distinct names are counted: with images 0.jpg and 1.jpg, a 0/1 label also "names" images.
    found = {
        i: {cell for cell in {c[i] for c in rows if i < len(c)} if _names_an_image(cell, inventory)}
        for i in range(min(max(map(len, rows), default=0), 200))
    }
    present = {i: sum(bool(inventory.find(cell)) for cell in found[i]) for i in found}
    candidates = [i for i in found if len(found[i]) >= len(rows) / 4 or (i in titled and found[i])]
    # Patient 3 need not be 3.jpg.
    people = {
        i
        for header in headers
        for i, name in enumerate(header)
        if name.startswith(("patient", "subject"))
    }
    candidates = [i for i in candidates if i not in people or not all(map(str.isdigit, found[i]))]
    if not candidates:
        return min(titled, default=None)

    def rank(i: int) -> tuple[bool, ...]:
        # Row numbers also match images that are named 1.jpg, 2.jpg and so on.
        is_number = all(cell.isdigit() for cell in found[i])
        is_index = is_number and bool(headers) and headers[0][i : i + 1] == [""]
        return i in titled or not is_number, bool(present[i]), i in titled, not is_index

    best = [i for i in candidates if rank(i) == max(map(rank, candidates))]
    full_rows = [
        cells for cells in rows if all(cells[i : i + 1] and cells[i] in found[i] for i in best)
    ]
    agree = all(len({ImageName.parse(cells[i]).stem for i in best}) == 1 for cells in full_rows)
    if any(header[:2] == ["image name 1", "image name 2"] for header in headers):
        return best[0]
    if not agree:
        raise UserError(
            f"{sheet.name}: columns {' and '.join(str(i + 1) for i in best)} each look like image "
            "names.\nPick one with --image-column."
        )
    return max(best, key=lambda i: (present[i], -i))


def _is_data(cells: Sequence[str], column: int, inventory: Inventory) -> bool:
    return column < len(cells) and _names_an_image(cells[column], inventory)


def _header_row(sheet: Sheet, column: int, inventory: Inventory) -> int | None:
    """The header's position: the last row before the data that heads the image column."""
    rows = [cells for _, cells in sheet.rows[:_ROWS_EXAMINED]]
    start = next(
        (i for i, cells in enumerate(rows) if _is_data(cells, column, inventory)), len(rows)
    )
    above = [i for i in range(start) if column < len(rows[i]) and sum(map(bool, rows[i])) > 1]
    titled = [i for i in above if _IMAGE_HEADER.fullmatch(plain(rows[i][column]))]

    def holds_a_label(cells: Sequence[str]) -> bool:
        others = [cell for i, cell in enumerate(cells) if i != column]
        shaped_like_an_id = any(character.isdigit() for character in cells[column])
        return shaped_like_an_id and any(recognise(c) or yes_or_no(c) is not None for c in others)

    # Rows whose image is missing also come before the first image, and are not the header.
    untitled = [i for i in above if rows[i][column] and not holds_a_label(rows[i])]
    return next(reversed(titled or untitled), None)


def find_table(sheet: Sheet, inventory: Inventory, image_column: str | None) -> Table | None:
    """The sheet as a table of images, or None if it is about something else."""
    column = _image_column(sheet, inventory, image_column)
    if column is None:
        return None
    at = _header_row(sheet, column, inventory)
    width = max(len(cells) for _, cells in sheet.rows)
    if width < 2:
        return None
    padded = [(number, cells + [""] * (width - len(cells))) for number, cells in sheet.rows]
    if at is None:
        header, body = [str(i + 1) for i in range(width)], padded
    else:
        header, body = [plain(cell) for cell in padded[at][1]], padded[at + 1 :]

    header_width = width if at is None else len(sheet.rows[at][1])

    def is_entry(number: int, cells: list[str]) -> bool:
        """Not a title, a footnote, or the header again where two tables were pasted together."""
        if sum(map(bool, cells)) == 1:
            return _is_data(cells, column, inventory)
        if any(cells[header_width:]):
            raise UserError(
                f"{sheet.name}, row {number} has more cells than the header, so they may have "
                "slipped.\n"
                "Put quotes around text that holds the delimiter, or give every column a header."
            )
        if at is None or any(character.isdigit() for character in cells[column]):
            return True
        words = list(map(plain, cells))
        if words != header and sorted(words) == sorted(header):
            raise UserError(
                f"{sheet.name}, row {number} is the header again, in another order. Use one order."
            )
        return words != header

    return Table(sheet.name, header, [row for row in body if is_entry(*row)], column)
