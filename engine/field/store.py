"""Write a field file, and change one in place. Each change is one transaction: whole, or not at all."""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas as gpd
import pandas as pd

from ..errors import InputError
from ..inputs.field_file import DESIGN, POINTS, Scheme
from ..outputs.tables import style_row, write_layer
from ..templates import render

FLAGS = ["cant_tell", "unreached", "changed", "edge"]
TEXTS = ["note", "photo", "who", "answered_at"]
ANSWER = ["observed", *FLAGS, *TEXTS]
ANSWERS = "answers"  # every answer that was ever merged


def blank_points(
    points: gpd.GeoDataFrame, scheme: Scheme, first: int, visit: int
) -> gpd.GeoDataFrame:
    """Rows for drawn points, which have a `purpose`, `stratum`, `site` and `person`, in order."""
    numbers = range(first, first + len(points))
    front = {
        "uuid": [str(uuid.uuid4()) for _ in numbers],
        "point": [f"{scheme.tag}-{number}" for number in numbers],
        "number": numbers,
        "round": visit,
    }
    blanks = {"observed": "Int64", **dict.fromkeys([*TEXTS, "merged"], "string")}
    table = pd.DataFrame(front).join(points.reset_index(drop=True))
    table = table.assign(**dict.fromkeys(blanks), **dict.fromkeys(FLAGS, False))
    kinds = blanks | {"stratum": "Int64", "site": "Int64", "person": "string"}
    return gpd.GeoDataFrame(table.astype(kinds), geometry="geometry", crs=points.crs)


def write_points(points: gpd.GeoDataFrame, path: Path) -> None:
    """With no spatial index, whose triggers would keep plain SQLite from changing the rows."""
    options = {"dataset_options": {"VERSION": "1.2"}, "layer_options": {"SPATIAL_INDEX": "NO"}}
    write_layer(points, path, POINTS, geometry_type="Point", **options)


def create(path: Path, scheme: Scheme, points: gpd.GeoDataFrame) -> None:
    write_points(points, path)
    write_layer(pd.DataFrame({"scheme": [scheme.model_dump_json()]}), path, DESIGN)
    log = points.loc[:-1, ["uuid", *ANSWER]].assign(source="", digest="", settles=False)
    write_layer(log.astype({"source": "string", "digest": "string"}), path, ANSWERS)
    style = render("points.qml", classes=scheme.classes, fields=list(points), person=None)
    styles = pd.DataFrame([style_row(POINTS, "geom", style)])
    write_layer(styles, path, "layer_styles", layer_options={"FID": "id"})


def append(path: Path, points: gpd.GeoDataFrame) -> None:
    with TemporaryDirectory() as scratch:
        write_points(points, Path(scratch, "new.gpkg"))
        with closing(sqlite3.connect(Path(scratch, "new.gpkg"))) as new:
            cursor = new.execute("SELECT * FROM points")
            names, rows = (
                [column[0] for column in cursor.description][1:],
                [row[1:] for row in cursor],
            )
    with changing(path) as database:
        insert(database, POINTS, names, rows)
        database.execute(
            "UPDATE gpkg_contents SET min_x = min(min_x, ?), min_y = min(min_y, ?), "
            "max_x = max(max_x, ?), max_y = max(max_y, ?) WHERE table_name = 'points'",
            points.total_bounds.tolist(),
        )


def insert(
    database: sqlite3.Connection, table: str, names: list[str], rows: list[tuple[object, ...]]
) -> None:
    columns, marks = ", ".join(f'"{name}"' for name in names), ", ".join("?" * len(names))
    database.executemany(f"INSERT INTO {table} ({columns}) VALUES ({marks})", rows)  # nosec B608: our own names


@contextmanager
def changing(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=20)) as database, database:
            database.row_factory = sqlite3.Row
            database.execute("BEGIN IMMEDIATE")
            yield database
    except sqlite3.Error as error:
        raise InputError(
            f"{path.name} cannot be changed, and is as it was: {error}.",
            "Check that you may write to it, that the disk has room, and that no program is editing it.",
        ) from error
