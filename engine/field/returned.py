"""Read the answers that people send back: zips, folders, GeoPackages and CSVs."""

import shutil
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from ..errors import InputError
from ..inputs.field_file import Scheme
from ..inputs.raster import require_file
from ..inputs.tables import plain, read_table
from ..progress import Progress
from .store import FLAGS, TEXTS

Row = dict[str, Any]
YES, NO = {"1", "true", "yes", "y", "x", "ok"}, {"", "0", "false", "no", "n"}
WORDS = {
    "can't tell": "cant_tell",
    "cant tell": "cant_tell",
    "?": "cant_tell",
    "could not reach": "unreached",
}


@dataclass(frozen=True)
class Returned:
    """One file's rows, and the folder that its photos are in."""

    name: str
    rows: list[Row]
    folder: Path


def read_returned(
    path: Path, scratch: Path, encoding: str | None, progress: Progress
) -> list[Returned]:
    require_file(path, "returned file")
    found = list(_read(path, path.name, scratch, encoding, progress))
    if not found:
        raise InputError(
            f"{path.name} holds no field points.",
            "Give a zip or folder of the field project, its GeoPackage, or its CSV, filled in.",
        )
    return found


def answer_of(row: Mapping[str, Any], scheme: Scheme, where: str) -> Row:
    """A row's answer in one form, whatever wrote it. `observed` may be a code or a class's name."""
    codes = {name.casefold(): c.code for c in scheme.classes for name in (c.name, str(c.code))}
    codes |= {str(c.code): c.code for c in scheme.classes}
    text = plain(row.get("observed")).casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    if text and text not in codes and text not in WORDS:
        raise InputError(
            f"{where} has the answer '{text}', which is no class. Nothing was merged.",
            f"Use {', '.join(f'{c.code} ({c.name})' for c in scheme.classes)}, or leave it blank.",
        )
    answer: Row = {"observed": codes.get(text)}
    for flag in FLAGS:
        if (mark := plain(row.get(flag)).casefold()) not in YES | NO:
            raise InputError(
                f"{where} has '{mark}' under {flag}. Nothing was merged.", "Write yes or no."
            )
        answer[flag] = mark in YES or WORDS.get(text) == flag
    return answer | {name: str(row.get(name) or "").strip() or None for name in TEXTS}


def _read(
    path: Path, name: str, scratch: Path, encoding: str | None, progress: Progress
) -> Iterator[Returned]:
    if path.suffix.casefold() == ".zip":
        try:
            with zipfile.ZipFile(path) as packed:
                packed.extractall(path := Path(mkdtemp(dir=scratch)))  # nosec B202: zipfile keeps paths inside
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise InputError(f"{name} is not a whole zip file.", "Ask for it again.") from error
    if path.is_dir():
        for inner in sorted(path.rglob("*")):
            hidden = any(part.startswith((".", "__")) for part in inner.relative_to(path).parts)
            if inner.suffix.casefold() in (".gpkg", ".csv") and not hidden:
                yield from _read(inner, f"{name}/{inner.name}", scratch, encoding, progress)
    elif path.suffix.casefold() != ".gpkg":
        yield Returned(
            name, list(read_table(path, "answers table", ["observed"], encoding)), path.parent
        )
    elif rows := _points(path, name, scratch, progress):
        yield Returned(name, rows, path.parent)


def _points(path: Path, name: str, scratch: Path, progress: Progress) -> list[Row]:
    """From a copy, together with the side files in which an open database keeps its latest rows."""
    copy = Path(mkdtemp(dir=scratch), "returned.gpkg")
    for end in ("", "-wal", "-journal"):
        if Path(f"{path}{end}").exists():
            shutil.copyfile(f"{path}{end}", f"{copy}{end}")
    with copy.open("rb") as file:
        if file.read(20)[18:] == b"\2\2" and not Path(f"{copy}-wal").exists():
            progress.note(
                f"{name} may have been copied while it was open, without its -wal file. "
                "If answers are missing, merge a zip of the whole folder too."
            )
    try:
        with closing(sqlite3.connect(copy)) as database:
            database.row_factory = sqlite3.Row
            columns = {column["name"] for column in database.execute("PRAGMA table_info(points)")}
            rows = (
                database.execute("SELECT * FROM points") if {"uuid", "observed"} <= columns else []
            )
            return [dict(row) for row in rows]
    except sqlite3.Error as error:
        raise InputError(
            f"{name} is damaged: {error}. Nothing was merged.",
            "Close the project on the phone, and send its whole folder again.",
        ) from error
