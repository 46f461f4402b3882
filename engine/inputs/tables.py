"""Read tables as people save them: CSV, gzipped CSV, Excel's Unicode text, and workbooks."""

import csv
import datetime
import gzip
import io
import json
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain, islice, product
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from .source import Location, Source, any_failure_is_damage, damaged, locate

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz", *WORKBOOK_SUFFIXES)
TITLE_ROWS = 200  # the most that may stand above the headings
EVEN_ROWS = 20  # after so many full rows, a short and unfinished last one was cut

IsHeading = Callable[[list[str]], bool]
NumberedCells = Iterator[tuple[int, list[str]]]

csv.field_size_limit(2**31 - 1)  # a district's outline may be one cell


class MissingColumnsError(InputError):
    """The table can be read, but has no heading row of the kind that was asked for."""


class Row(NamedTuple):
    """One row's cells by heading, and where it is. A text file's `sheet` is blank."""

    sheet: str
    line: int
    cells: dict[str, str]

    @property
    def place(self) -> str:
        return f"Row {self.line} of the sheet '{self.sheet}'" if self.sheet else f"Line {self.line}"


def read_table(
    path: Source, role: str, columns: list[str], encoding: str | None = None
) -> list[dict[str, str]]:
    """Read the rows under the first line that names all of `columns`.

    Args:
        path: A text table, or a workbook, of which every sheet with those headings is read.
        role: What the table is for, such as "classes table", for messages.
        columns: The headings that it must have, in lower case.
        encoding: That of a text table with no byte order mark; UTF-8 by default.

    Returns:
        Each row's text by lower-case heading. A workbook's dates are in ISO form.

    Raises:
        MissingColumnsError: If no row has those headings.
        InputError: If the file cannot be read, or a row is broken.
    """
    location = locate(path, role)

    def is_heading(cells: list[str]) -> bool:
        headings = [cell.casefold() for cell in cells]
        if not set(columns) <= set(headings):
            return False
        if twice := [column for column in columns if headings.count(column) > 1]:
            raise InputError(
                f"The {role} {location.name} has two columns called {twice[0]}.",
                "Remove or rename one of them.",
            )
        return True

    rows = table_rows(location, role, is_heading, " and ".join(columns), encoding)
    return [{key.casefold(): _tidy(cell) for key, cell in row.cells.items()} for row in rows]


def table_rows(
    location: Location, role: str, is_heading: IsHeading, wanted: str, encoding: str | None
) -> Iterator[Row]:
    """Stream a table's rows, without its titles, blank rows and repeated headings.

    Args:
        location: The file, and perhaps one sheet of it.
        role: What the table is for, for messages.
        is_heading: Tells the heading row by its cells.
        wanted: The headings that are looked for, in words.
        encoding: As for `read_table`.

    Yields:
        The rows of every sheet that has a heading row.

    Raises:
        MissingColumnsError: If none has.
        InputError: If the file cannot be read, or a row is broken.
    """
    if Path(location.path).is_dir():
        raise InputError(
            f"The {role} {location.path} is a folder.", "Give the CSV file or workbook itself."
        )
    found = False
    for sheet, rows in _sheets(location, role, is_heading, encoding):
        titles = (cells for _, cells in islice(rows, TITLE_ROWS))
        if heading := next((c for c in titles if is_heading(list(map(_tidy, c)))), None):
            found = True
            yield from _body(rows, heading, sheet, location.name)
    if not found:
        raise MissingColumnsError(
            f"The {role} {location.name} has no heading row with {wanted}.",
            "Give a CSV file or a workbook whose columns have those headings.",
        )


@contextmanager
def open_text(location: Location, role: str, encoding: str | None) -> Iterator[Iterable[str]]:
    """Open a text file, which may be gzipped.

    Args:
        location: The file.
        role: What it is for, for messages.
        encoding: As for `read_table`.

    Yields:
        Its lines.

    Raises:
        InputError: If it is damaged, or its text cannot be decoded.
    """
    opener = gzip.open if location.path.casefold().endswith(".gz") else open
    try:
        with opener(location.path, "rb") as file:
            head = file.read(512)
            if b"\0\0\0" in head:
                raise damaged(role, location.name, "it is not a text table")
            marked = json.detect_encoding(head)  # by its byte order mark
            file.seek(0)
            yield io.TextIOWrapper(file, encoding if marked == "utf-8" and encoding else marked)
    except (UnicodeError, LookupError) as error:
        raise encoding_error(location.name) from error
    except (OSError, EOFError, zlib.error) as error:
        raise damaged(role, location.name, error) from error


def encoding_error(name: str) -> InputError:
    """Make the error for the file called `name`, whose text cannot be decoded."""
    return InputError(
        f"The text in {name} cannot be decoded.",
        "Check that it is the right file. Save it as UTF-8, or give --encoding, such as cp1252.",
    )


def plain(value: object) -> str:
    """Return a code or name as text, so that 3, 3.0 and ' 03' are one code. No value is blank."""
    return _plain(str(value))


@lru_cache(maxsize=1024)  # a column of classes repeats a few values
def _plain(text: str) -> str:
    text = unicodedata.normalize("NFC", _tidy(text))
    if text in ("nan", "None", "<NA>", "NaT"):
        return ""
    if whole := re.fullmatch(r"'?([+-]?\d{1,99})([.,]0{0,2}|\.0+)?", text):
        return str(int(whole[1]))
    return text


def is_number(text: str) -> bool:
    """Return whether `text` is a number, as `plain` writes them."""
    return re.fullmatch(r"-?\d+(\.\d+)?", text) is not None


def _sheets(
    location: Location, role: str, is_heading: IsHeading, encoding: str | None
) -> Iterator[tuple[str, NumberedCells]]:
    if location.path.casefold().endswith(WORKBOOK_SUFFIXES):
        yield from _workbook(location, role)
        return
    with open_text(location, role, encoding) as lines:
        top = list(islice(lines, TITLE_ROWS))
    for (skipped, line), delimiter in product(enumerate(top), ",;\t|"):
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        if is_heading(list(map(_tidy, cells))):
            yield "", _records(location, role, encoding, delimiter, skipped)
            return


def _workbook(location: Location, role: str) -> Iterator[tuple[str, NumberedCells]]:
    from python_calamine import CalamineWorkbook

    with any_failure_is_damage(role, location.name):
        with Path(location.path).open("rb") as file:  # so that its contents tell its format
            book = CalamineWorkbook.from_filelike(file)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for name in book.sheet_names
            if location.layer in ("", name)
        }
    if not sheets:
        raise InputError(
            f"{location.name} has no sheet called '{location.layer}'.",
            f"Name one of: {', '.join(book.sheet_names)}.",
        )
    for name, rows in sheets.items():
        yield name, enumerate((list(map(_cell_text, row)) for row in rows), 1)


def _cell_text(value: object) -> str:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _records(
    location: Location, role: str, encoding: str | None, delimiter: str, skipped: int
) -> NumberedCells:
    """Parse a text table from its heading on, refusing any quote that swallows later rows."""
    raw: list[str] = []  # the lines of the present record
    widths: set[int] = set()

    def noted(lines: Iterable[str]) -> Iterator[str]:
        for line in chain(islice(lines, skipped, None), ["\n"]):
            raw.append(line)
            yield line

    with open_text(location, role, encoding) as lines:
        reader = csv.reader(noted(lines), delimiter=delimiter, skipinitialspace=True)
        for cells in reader:
            number = skipped + reader.line_num - len(raw) + 1
            if len(raw) > 1 and _has_stray_quote(raw, delimiter):
                raise InputError(
                    f"Line {number} of {location.name} opens a quote that is not closed: {raw[0][:80].strip()}",
                    'Remove that ", or close it. If the file was cut short, copy it again.',
                )
            if number > EVEN_ROWS and raw[-1][-1] != "\n" and len(cells) < min(widths, default=0):
                raise damaged(role, location.name, f"it ends in the middle of line {number}")
            if cells:
                widths.add(len(cells))
                yield number, cells
            raw.clear()


def _has_stray_quote(lines: list[str], delimiter: str) -> bool:
    """Tell a stray quote from a cell with line breaks: it is ill-formed, or spans whole rows."""
    try:
        cells = next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    return len(cells) > 1 and all(line.count(delimiter) == len(cells) - 1 for line in lines)


def _body(rows: NumberedCells, heading: list[str], sheet: str, name: str) -> Iterator[Row]:
    keys: list[str] = []
    for number, key in enumerate(map(_tidy, heading), 1):
        repeated = key.casefold() in map(str.casefold, keys)
        keys.append(f"{key}_{number}" if repeated else key)
    blanks = [""] * len(keys)
    for line, cells in rows:
        if cells == heading or not any(map(str.strip, cells)):
            continue
        row = Row(sheet, line, dict(zip(keys, cells + blanks, strict=False)))
        if any(map(str.strip, cells[len(keys) :])):
            raise InputError(
                f"{row.place} of {name} has more cells than there are headings: {', '.join(cells)[:200]}",
                "Put quotes round any text or number that holds the separator.",
            )
        yield row


def _tidy(cell: str) -> str:
    visible = cell if cell.isprintable() else re.sub("[\0-\x1f\ufeff\u200b]", " ", cell)
    return " ".join(visible.split())
