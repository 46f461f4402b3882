"""Merge answers into a field file. Its `answers` table keeps every one; `points` shows the outcome."""

import hashlib
import itertools
import json
import shutil
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from ..errors import InputError
from ..inputs.field_file import Scheme
from ..progress import Progress
from .returned import Returned, Row, answer_of
from .store import ANSWER, ANSWERS, FLAGS, changing, insert

PHOTOS, DESK = "photos", "desk"


@dataclass
class Outcome:
    added: int = 0
    answered: int = 0
    points: int = 0
    disagreements: list[Row] = field(default_factory=list)
    pairs: dict[tuple[str, str], list[bool]] = field(default_factory=lambda: defaultdict(list))


def merge_answers(path: Path, scheme: Scheme, files: list[Returned], progress: Progress) -> Outcome:
    with changing(path) as database:
        points = {row["uuid"]: dict(row) for row in database.execute("SELECT * FROM points")}
        known = {row["digest"] for row in database.execute("SELECT digest FROM answers")}
        own = list(_typed_in(points, scheme, path.name))
        sent = [row for file in files for row in _sent(file, points, scheme, path.parent, progress)]
        new = {row["digest"]: row for row in sent if row["digest"] not in known}
        names = ["uuid", *ANSWER, "source", "digest", "settles"]
        insert(database, ANSWERS, names, [tuple(map(r.get, names)) for r in [*own, *new.values()]])
        return _resolve(database, points, scheme, Outcome(len(new), points=len(points)))


def _digest(uuid: str, answer: Row) -> str:
    return hashlib.sha256(json.dumps([uuid, *map(answer.get, ANSWER)]).encode()).hexdigest()[:20]


def _says_anything(answer: Row) -> bool:
    return answer["observed"] is not None or any(answer[n] for n in [*FLAGS, "note", "photo"])


def _typed_in(points: dict[str, Row], scheme: Scheme, name: str) -> Iterator[Row]:
    """What people changed in the file itself. After a merge, such a change settles the point."""
    for uuid, point in points.items():
        answer = answer_of(point, scheme, f"In {name}, point {point['point']}")
        if point["merged"] != _digest(uuid, answer) and (point["merged"] or _says_anything(answer)):
            answer["who"] = answer["who"] or DESK
            marks = {"uuid": uuid, "source": name, "settles": bool(point["merged"])}
            yield answer | marks | {"digest": _digest(uuid, answer)}


def _sent(
    file: Returned, points: dict[str, Row], scheme: Scheme, home: Path, progress: Progress
) -> Iterator[Row]:
    names = {
        key.casefold(): uuid for uuid, point in points.items() for key in (uuid, point["point"])
    }
    strangers, matched = [], 0
    for row in file.rows:
        keys = [str(row.get(key) or "").strip("{} ") for key in ("uuid", "point", "name")]
        uuid = next((names[key.casefold()] for key in keys if key.casefold() in names), None)
        label = points[uuid]["point"] if uuid else next(filter(None, keys), "(no name)")
        answer = answer_of(row, scheme, f"In {file.name}, point {label}")
        matched += uuid is not None
        if not _says_anything(answer):
            continue
        if uuid is None:
            strangers.append(label)
            continue
        answer["who"] = answer["who"] or row.get("person") or Path(file.name).stem
        if answer["photo"]:
            kept = _keep_photo(file.folder, answer["photo"], home)
            if not kept:
                progress.note(f"Some of the photos that {file.name} names did not come with it.")
            answer["photo"] = kept or answer["photo"]
        yield answer | {
            "uuid": uuid,
            "source": file.name,
            "digest": _digest(uuid, answer),
            "settles": False,
        }
    if file.rows and not matched:
        raise InputError(
            f"None of the points in {file.name} belongs to this sample. Nothing was merged.",
            f"Merge it into the field file that it came from. This one's points are named {scheme.tag}-1 and so on.",
        )
    if strangers:
        progress.note(
            f"{len(strangers):,} answers in {file.name} are not points of this sample, and were left out: "
            f"{', '.join(strangers[:5])}."
        )


def _keep_photo(folder: Path, name: str, home: Path) -> str | None:
    """Copy it under a name made from its contents, since every phone has an IMG_0001."""
    source = (folder / name.replace("\\", "/").lstrip("/")).resolve()
    if not source.is_file() or not source.is_relative_to(folder.resolve()):
        return None
    kept = (
        f"{PHOTOS}/{hashlib.sha256(source.read_bytes()).hexdigest()[:16]}{source.suffix.casefold()}"
    )
    if not (target := home / kept).exists():
        target.parent.mkdir(exist_ok=True)
        shutil.copyfile(source, partial := target.with_suffix(".partial"))
        partial.replace(target)
    return kept


def _resolve(
    database: sqlite3.Connection, points: dict[str, Row], scheme: Scheme, outcome: Outcome
) -> Outcome:
    logs, titles = defaultdict(list), {land.code: land.name for land in scheme.classes}
    for row in database.execute("SELECT * FROM answers ORDER BY fid"):
        logs[row["uuid"]].append(dict(row))
    for uuid, log in logs.items():
        if uuid not in points:
            continue
        seen = [
            row
            for row in _latest([row for row in log if not row["settles"]])
            if row["observed"] is not None
        ]
        for one, other in itertools.combinations(sorted(seen, key=lambda row: row["who"]), 2):
            outcome.pairs[one["who"], other["who"]].append(one["observed"] == other["observed"])
        settled = max((index for index, row in enumerate(log) if row["settles"]), default=0)
        standing = _latest(log[settled:])
        answer = answer_of(_agreed(standing), scheme, "")
        columns = ", ".join(f'"{name}" = ?' for name in [*ANSWER, "merged"])
        values = (*map(answer.get, ANSWER), _digest(uuid, answer), uuid)
        database.execute(f"UPDATE points SET {columns} WHERE uuid = ?", values)  # nosec B608: our own names
        outcome.answered += answer["observed"] is not None
        if len({row["observed"] for row in standing} - {None}) > 1:
            outcome.disagreements += [
                {
                    "point": points[uuid]["point"],
                    "who": row["who"],
                    "said": titles.get(row["observed"]),
                }
                | {"used": titles.get(answer["observed"], "none yet"), "note": row["note"]}
                for row in standing
            ]
    return outcome


def _latest(log: list[Row]) -> list[Row]:
    """Each person's last word: by its time where all of theirs have one, else as they were merged."""
    by_person = defaultdict(list)
    for row in log:
        by_person[row["who"].casefold()].append(row)
    for rows in by_person.values():
        with suppress(TypeError, ValueError):
            rows.sort(
                key=lambda row: datetime.fromisoformat(row["answered_at"]).replace(tzinfo=None)
            )
    return [rows[-1] for rows in by_person.values()]


def _agreed(standing: list[Row]) -> Row:
    """The class that most people gave. A tie gives none, until someone settles it in the file."""
    votes = Counter(row["observed"] for row in standing if row["observed"] is not None).most_common(
        2
    )
    tied = len(votes) == 2 and votes[0][1] == votes[1][1]
    observed = votes[0][0] if votes and not tied else None
    backing = [row for row in standing if observed is None or row["observed"] == observed]
    agreed: Row = {flag: any(row[flag] for row in standing) for flag in ("changed", "edge")}
    agreed |= {
        flag: not tied and all(row[flag] for row in backing) for flag in ("cant_tell", "unreached")
    }
    for name, rows in (("who", backing), ("note", standing)):
        agreed[name] = "; ".join(sorted({row[name] for row in rows if row[name]}))
    for name in ("photo", "answered_at"):
        agreed[name] = max(row[name] or "" for row in standing)
    return agreed | {"observed": observed}
