"""Find and read what people send back: zips, folders, GeoPackages, workbooks and CSVs."""

import lzma
import re
import shutil
import sqlite3
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

from ..errors import InputError
from ..inputs.field_file import DESIGN, POINTS
from ..inputs.source import locate
from ..inputs.tables import (
    TABLE_SUFFIXES,
    WORKBOOK_SUFFIXES,
    MissingColumnsError,
    read_table,
    table_rows,
)
from ..progress import Progress
from .answers import Row
from .store import ANSWERS, read_rows

ROLE = "answers table"
MAX_DEPTH = 16  # each folder counts 1, and each zip 2
AS_COLUMN = str.maketrans(
    " -", "__", "'\N{RIGHT SINGLE QUOTATION MARK}"
)  # "can't tell" is cant_tell
# What a field project, a sample's folder or an operating system holds beside any answers.
INCIDENTAL = re.compile(
    r"(^|/)((chips|photos)/[^/]+\.(jpe?g|png)$|\.|~\$|__MACOSX/)"
    r"|(-wal|-shm|-journal|\.qgs~?|_attachments\.zip|(paper|-round\d+)\.gpx)$"
    r"|(^|/)(basemap\.tif|(guide|report)\.html|summary\.json|disagreements\.csv|Thumbs\.db)$"
)


@dataclass(frozen=True)
class Returned:
    """One file that may hold answers."""

    name: str  # as messages give it
    source: str  # its path, through any zips, by which a later merge knows it
    path: Path  # where it can be read now
    rows: list[Row]
    log: list[Row] | None = None  # its `answers`, where it is a copy of a field file


@dataclass
class Delivery:
    """Everything that was given to one merge, in the order in which it counts."""

    files: list[Returned] = field(default_factory=list)
    others: dict[Path, str] = field(default_factory=dict)  # the names of files with no answers
    sheets: list[str] = field(default_factory=list)  # and of such sheets in the workbooks


def read_delivery(
    paths: Sequence[Path], field_file: Path, scratch: Path, encoding: str | None, progress: Progress
) -> Delivery:
    """Read returned files, and look through folders and zips for more.

    Args:
        paths: What the user gave.
        field_file: The file to merge into, which is passed over wherever it turns up.
        scratch: A folder to unpack into, which must last until photos have been copied.
        encoding: Of the text in CSVs.
        progress: Takes warnings.

    Returns:
        The files with answers, those of one folder from oldest to newest, and all the others.

    Raises:
        InputError: If a file is missing or damaged, or one of `paths` holds no field points.
    """
    reader = _Reader(field_file, scratch, encoding, progress)
    home = field_file.resolve().parent
    namesakes = Counter(whole.name for whole in {path.resolve() for path in paths})
    for path in paths:
        if not path.exists():
            raise InputError(f"The returned file {path} does not exist.", "Check the path.")
        whole = path.resolve()
        source = whole.relative_to(home) if whole.is_relative_to(home) else whole
        before = len(reader.delivery.files)
        name = whole.name if namesakes[whole.name] == 1 else source.as_posix()
        reader.read(path, name, source, depth=0)
        if len(reader.delivery.files) == before and not path.samefile(field_file):
            raise InputError(
                f"{name} holds no field points. Nothing was merged.",
                "Give a field project, or a table with the columns name and observed.",
            )
    return reader.delivery


@dataclass
class _Reader:
    field_file: Path
    scratch: Path
    encoding: str | None
    progress: Progress
    delivery: Delivery = field(default_factory=Delivery)

    def read(self, path: Path, name: str, source: Path, depth: int) -> None:
        try:
            if path.is_dir():
                self._folder(path, name, source, depth)
            elif path.suffix.casefold() == ".zip":
                self._folder(self._unzip(path, name, depth), name, source, depth + 1)
            elif not path.samefile(self.field_file):
                rows, log = self._rows(path, name, given=not depth)
                if rows is None:
                    self.delivery.others[path.resolve()] = name
                else:
                    self.delivery.files.append(Returned(name, source.as_posix(), path, rows, log))
        except OSError as error:
            raise InputError(
                f"{name} cannot be read: {error.strerror or error}. Nothing was merged.",
                "Close any program that has it open, and check that you may read it.",
            ) from error

    def _folder(self, folder: Path, name: str, source: Path, depth: int) -> None:
        for path in sorted(_files_in(folder), key=lambda path: (path.stat().st_mtime, path)):
            inner = path.relative_to(folder).as_posix()
            if not INCIDENTAL.search(inner):
                self.read(path, f"{name}/{inner}", source / inner, depth + 1)

    def _unzip(self, path: Path, name: str, depth: int) -> Path:
        folder = Path(mkdtemp(dir=self.scratch))
        try:
            with zipfile.ZipFile(path) as packed:
                members = sorted(packed.infolist(), key=lambda member: member.date_time)
                too_big = sum(m.file_size for m in members) > shutil.disk_usage(folder).free
                repeats = len({m.filename for m in members}) < len(members)
                if too_big or repeats or depth > MAX_DEPTH:
                    raise NotImplementedError
                packed.extractall(folder, members)  # nosec B202: zipfile keeps paths inside
        except RuntimeError as error:
            raise InputError(
                f"{name} cannot be unpacked here: it may have a password, or be too large. Nothing was merged.",
                "Unpack it yourself, and merge the folder in its place.",
            ) from error
        except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError) as error:
            raise InputError(
                f"{name} is not a whole zip file. Nothing was merged.",
                "Ask for it again, and merge the others without it meanwhile.",
            ) from error
        return folder

    def _rows(
        self, path: Path, name: str, given: bool
    ) -> tuple[list[Row] | None, list[Row] | None]:
        """A file's rows, or None if it has no `observed`; and its log, if it is a field file."""
        if path.suffix.casefold() == ".gpkg":
            return self._geopackage(path, name)
        if not given and not path.name.casefold().endswith(TABLE_SUFFIXES):
            return None, None
        try:
            rows = read_table(path, ROLE, ["observed"], self.encoding)
        except InputError as error:
            if isinstance(error, MissingColumnsError) and not given:
                return None, None
            cause = error.cause.replace(path.name, name, 1)
            raise InputError(f"{cause} Nothing was merged.", error.fix) from error
        if path.suffix.casefold() in WORKBOOK_SUFFIXES:
            self.delivery.sheets += [f"{name}, sheet '{sheet}'" for sheet in _unread_sheets(path)]
        column = cache(lambda heading: heading.translate(AS_COLUMN))
        return [{column(key): cell for key, cell in row.items()} for row in rows], None

    def _geopackage(self, path: Path, name: str) -> tuple[list[Row] | None, list[Row] | None]:
        """From a copy, together with the side files in which an open database keeps its latest rows."""
        copy = Path(mkdtemp(dir=self.scratch), "returned.gpkg")
        for end in ("", "-wal", "-journal"):
            if Path(f"{path}{end}").exists():
                shutil.copyfile(f"{path}{end}", f"{copy}{end}")
        with copy.open("rb") as file:
            if file.read(20)[18:] == b"\2\2" and not Path(f"{copy}-wal").exists():
                self.progress.note(
                    f"{name} may have been copied while it was open, without its -wal file. "
                    "If answers are missing, merge a zip of the whole folder too."
                )
        try:
            with closing(sqlite3.connect(copy)) as database:
                tables = [t for (t,) in database.execute("SELECT table_name FROM gpkg_contents")]
                if {POINTS, ANSWERS, DESIGN} <= set(tables):
                    return read_rows(database, POINTS), read_rows(database, ANSWERS)
                query = "SELECT 1 FROM pragma_table_info(?) WHERE lower(name) = 'observed'"
                tables = [t for t in tables if database.execute(query, [t]).fetchone()]
                return [row for t in tables for row in read_rows(database, t)] or None, None
        except sqlite3.Error as error:
            raise InputError(
                f"{name} is damaged, or is no GeoPackage: {error}. Nothing was merged.",
                "Close the project on the phone, and send its whole folder again.",
            ) from error


def _unread_sheets(workbook: Path) -> list[str]:
    """The sheets that have rows, but no heading `observed`."""
    read: dict[str, bool] = {}
    for row in table_rows(locate(workbook, ROLE), ROLE, any, "any text", None):
        cells = (cell.strip().casefold() for cell in (*row.cells, *row.cells.values()))
        read[row.sheet] = read.get(row.sheet) or "observed" in cells
    return [sheet for sheet, has_heading in read.items() if not has_heading]


def _files_in(folder: Path) -> Iterator[Path]:
    """Unlike `rglob`, this does not pass over a folder that cannot be read."""
    for path in folder.iterdir():
        yield from _files_in(path) if path.is_dir() and not path.is_symlink() else [path]
