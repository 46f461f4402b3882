"""Read one layer of points or shapes, from a vector file or a table."""

import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio.crs import CRS

from ..errors import InputError
from .grid import Shapes, reproject
from .shape_tables import BATCH, is_table, read_batches
from .source import LAYER, Location, Source, damaged, file_of, locate
from .tables import encoding_error

FOLDER = "folder"  # the field that holds a KML feature's folder
ZIPPED_SUFFIXES = (".shp", ".gpkg", ".geojson", ".kml", ".fgb", ".tab", ".gml")
VECTOR_SUFFIXES = (".shp", ".geojson", ".kml", ".fgb", ".gpx", ".gml")  # never a raster's
UTF8_DRIVERS = {
    "GPKG", "GeoJSON", "GeoJSONSeq", "FlatGeobuf", "SQLite", "OpenFileGDB", "KML", "LIBKML", "GML",
}  # fmt: skip
NO_FIELDS = "(it has no fields: a shapefile needs its .dbf file for those)"


class Limit(NamedTuple):
    """The most features that a layer may have, what they are called, and what to do about more."""

    most: int
    things: str
    fix: str

    def check(self, count: int, name: str) -> None:
        """Refuse the layer called `name`, if the `count` of its features so far is too high."""
        if count > self.most:
            raise InputError(
                f"{name} has over {self.most:,} {self.things}, which is the limit.", self.fix
            )


ANY_LAYER = Limit(10_000_000, "rows", "Clip it, or use fewer districts.")


@dataclass(frozen=True)
class Layer:
    """A layer's features.

    Attributes:
        name: Its file's name.
        frame: The features as they are in the file.
        shapes: Their geometries, flat and valid; empty where a feature has none.
        crs: The coordinate system of both.
    """

    name: str
    frame: gpd.GeoDataFrame
    shapes: Shapes
    crs: CRS

    def field(self, wanted: str, option: str) -> str:
        """Find a field by its name, in any letter case.

        Args:
            wanted: The name.
            option: The option that gave it, for messages.

        Returns:
            The name as the layer spells it.

        Raises:
            InputError: If there is no such field.
        """
        found = [f for f in self.fields if f == wanted] or self.find_fields(wanted)
        if not found:
            raise InputError(
                f"{self.name} has no field called '{wanted}'.",
                f"Give {option} one of: {', '.join(self.fields) or NO_FIELDS}.",
            )
        return found[0]

    def find_fields(self, *names: str) -> list[str]:
        """Return the fields that have any of `names`, in any letter case, in that order."""
        return [f for name in names for f in self.fields if f.casefold() == name.casefold()]

    @property
    def fields(self) -> list[str]:
        return [str(f) for f in self.frame.columns if f != self.frame.geometry.name]


def is_vector(source: Source) -> bool:
    """Return whether `source` is a vector file or a table, and not a raster."""
    path = file_of(source)
    if is_table(path) or path.casefold().endswith(VECTOR_SUFFIXES):
        return True
    try:
        return bool(_zipped(path) or _layers(path))
    except (DataSourceError, DataLayerError, zipfile.BadZipFile, OSError, UnicodeError):
        return False


def read_layer(
    source: Source,
    role: str,
    encoding: str | None = None,
    near: Layer | None = None,
    limit: Limit = ANY_LAYER,
) -> Layer:
    """Read a layer.

    Args:
        source: A vector file, a zip of one or a table, perhaps with `|layername=` and `|crs=`.
        role: What it is for, such as "reference", for messages.
        encoding: Of text that does not state its own; UTF-8 by default.
        near: A large table keeps only the polygons within this layer's extent.
        limit: On its features. Where the file counts them, it is checked before any is read.

    Returns:
        The layer. A KML's folders are read as one, with each feature's in the field `folder`.

    Raises:
        InputError: If it cannot be read, was cut short or is too large, or has no shapes or coordinate system.
    """
    location = locate(source, role)
    name = location.name
    if is_table(location.path):
        frame = _read_table(location, role, encoding, near, limit)
    else:
        frame = _read_file(location, role, encoding, limit)
    limit.check(len(frame), name)
    if not isinstance(frame, gpd.GeoDataFrame) or (frame.geometry.isna() | frame.is_empty).all():
        raise InputError(
            f"The {role} {name} has no shapes.", "Choose a layer with features on the map."
        )
    if location.crs:
        frame = frame.set_crs(location.crs.to_wkt(), allow_override=True)
    crs = frame.crs
    if crs is None or not (crs.is_geographic or crs.is_projected) or "Undefined" in crs.name:
        raise InputError(
            f"The {role} {name} has no coordinate system.",
            "Set it in QGIS with Vector > Data Management Tools > Define Projection.",
        )
    return Layer(name, frame, _usable(frame.geometry.to_numpy()), CRS.from_wkt(crs.to_wkt()))


def read_polygons(
    source: Source, role: str, encoding: str | None = None, limit: Limit = ANY_LAYER
) -> Layer:
    """Read a layer of areas.

    Args:
        source: As for `read_layer`.
        role: As for `read_layer`.
        encoding: As for `read_layer`.
        limit: As for `read_layer`.

    Returns:
        The layer, in which any point or line has an empty shape.

    Raises:
        InputError: As for `read_layer`, or if it has no polygons.
    """
    layer = read_layer(source, role, encoding, limit=limit)
    if not (areas := shapely.area(layer.shapes) > 0).any():
        raise InputError(
            f"The {role} {layer.name} has no polygons.",
            "Choose a layer of areas, not of points or lines.",
        )
    return replace(layer, shapes=np.where(areas, layer.shapes, shapely.Polygon()))


def read_attributes(location: Location, role: str) -> pd.DataFrame:
    """Read the dBase table at `location`, whose `role` is for messages, in the encoding it states."""
    with _reading(role, location.name):
        _refuse_cut_short(Path(location.path), role)
        return pyogrio.read_dataframe(location.path, read_geometry=False)


@contextmanager
def _reading(role: str, name: str) -> Iterator[None]:
    try:
        yield
    except (UnicodeError, LookupError) as error:
        raise encoding_error(name) from error
    except (RuntimeError, ValueError, OSError, zipfile.BadZipFile, zlib.error) as error:
        if "SHAPE_RESTORE_SHX" in str(error):
            raise InputError(
                f"The {role} {name} lacks its .shx file, or that is damaged.",
                "Copy all of the shapefile's files together: .shp, .shx, .dbf and .prj.",
            ) from error
        raise damaged(role, name, str(error).split(";")[0]) from error


def _read_table(
    location: Location, role: str, encoding: str | None, near: Layer | None, limit: Limit
) -> pd.DataFrame:
    batches: list[gpd.GeoDataFrame] = []
    for batch in read_batches(location, role, encoding):
        if near and batch.crs and (batches or len(batch) == BATCH):
            box = shapely.box(*shapely.total_bounds(near.shapes))
            box = shapely.segmentize(box.buffer(box.length / 200), box.length / 100)
            extent = reproject(np.array([box]), near.crs, CRS.from_wkt(batch.crs.to_wkt()))[0]
            batch = batch[(batch.geom_type == "Point") | batch.envelope.intersects(extent.envelope)]
        batches.append(batch)
        limit.check(sum(map(len, batches)), location.name)
    return pd.concat(batches, ignore_index=True) if batches else pd.DataFrame()


def _zipped(path: str) -> list[str]:
    """List the vector files in a zip, at any depth, by GDAL's names for them."""
    if not path.casefold().endswith(".zip") or not Path(path).is_file():
        return []
    with zipfile.ZipFile(path) as packed:
        names = [n for n in packed.namelist() if not re.search(r"(^|/)(\.|__MACOSX)", n)]
    if any(name.casefold().endswith(".jp2") for name in names):  # Sentinel-2's masks are GML
        return []
    inner = [n for n in names if n.casefold().endswith(ZIPPED_SUFFIXES)]
    inner += sorted({m[0] for n in names if (m := re.match(r".*\.gdb(?=/)", n))})
    return [f"/vsizip/{{{Path(path).absolute()}}}/{name}" for name in inner]


def _layers(path: str) -> list[tuple[str, str]]:
    """List the layers with shapes, each with GDAL's name for the file that holds it."""
    if path.startswith("vrt://"):  # always a raster
        return []
    files = _zipped(path) or [path]
    return [(file, name) for file in files for name, kind in pyogrio.list_layers(file) if kind]


def _read_file(location: Location, role: str, encoding: str | None, limit: Limit) -> pd.DataFrame:
    name = location.name
    with _reading(role, name):
        layers = _layers(location.path)
        chosen = [pair for pair in layers if location.layer.casefold() in ("", pair[1].casefold())]
        folders = all(file.casefold().endswith((".kml", ".kmz")) for file, _ in chosen)
        if not chosen or (len(chosen) > 1 and not folders):
            names = [layer for _, layer in layers]
            fix = (
                f'Name one, as in "{name}{LAYER}{names[0]}".'
                if names
                else "Choose a vector file or a table. A table in a zip must be unpacked."
            )
            lacking = (
                f", and none called '{location.layer}'" if location.layer and not chosen else ""
            )
            raise InputError(
                f"The {role} {name} has {len(names)} layers with shapes{lacking}: {', '.join(names) or 'none'}.",
                fix if len(set(names)) == len(names) else "Unzip it, and give one of them.",
            )
        frames = [_read_features(file, layer, role, encoding, limit) for file, layer in chosen]
    if len(frames) == 1:
        return frames[0]
    named = [
        frame.assign(**{FOLDER: re.sub(r" \(#\d+\)$", "", layer)})  # as GDAL tells twins apart
        for frame, (_, layer) in zip(frames, chosen, strict=True)
    ]
    return pd.concat([frame for frame in named if len(frame)] or named, ignore_index=True)


def _read_features(
    file: str, layer: str, role: str, encoding: str | None, limit: Limit
) -> pd.DataFrame:
    zipped = re.fullmatch(r"/vsizip/\{(.*)\}/(.*)", file)
    path = zipfile.Path(zipped[1], zipped[2]) if zipped else Path(file)
    if path.is_dir() or path.name.casefold().endswith((".shp", ".dbf")):
        folder: Any = path if path.is_dir() else path.parent
        for part in folder.iterdir():
            if part.name.casefold() in (f"{layer}.shp".casefold(), f"{layer}.dbf".casefold()):
                _refuse_cut_short(part, role)
            if part.name.casefold() == f"{layer}.cpg".casefold():
                encoding = None  # it states its own, so `encoding` is meant for another input
    info = pyogrio.read_info(file, layer=layer, encoding=encoding)
    if info["driver"] in UTF8_DRIVERS:
        encoding = None
    elif info["encoding"] != "UTF-8" and not encoding:  # it states none, and a guess never fails
        encoding = "utf-8"
        info = pyogrio.read_info(file, layer=layer, encoding=encoding)
    limit.check(info["features"], path.name)
    frame = gpd.read_file(file, layer=layer, encoding=encoding, on_invalid="fix")
    if (
        len(frame) < info["features"] and info["driver"] != "ESRI Shapefile"
    ):  # which counts deleted ones
        raise damaged(
            role, path.name, f"only {len(frame):,} of its {info['features']:,} features are there"
        )
    for field, kind in zip(info["fields"], info["dtypes"], strict=True):
        if kind.startswith(("int", "bool")) and frame[field].dtype.kind == "f":  # it has blanks
            frame[field] = frame[field].astype("boolean" if kind == "bool" else "Int64")
    return frame


def _refuse_cut_short(part: Path | zipfile.Path, role: str) -> None:
    """Compare a .shp or .dbf with the length in its header: GDAL reads what is missing as blanks."""
    with part.open("rb") as file:
        header = file.read(32).ljust(32, b"\xff")
        size = file.seek(0, 2)
    if part.name.casefold().endswith(".shp"):
        expected = 2 * struct.unpack_from(">I", header, 24)[0]
    else:
        records, start, width = struct.unpack_from("<IHH", header, 4)
        expected = start + records * width
    if size < expected:
        raise damaged(role, part.name, "it was cut short")


def _usable(shapes: Shapes) -> Shapes:
    """Make shapes flat and valid, and keep only the parts of highest dimension in a collection."""
    shapes = shapely.force_2d(np.where(shapely.is_missing(shapes), shapely.Polygon(), shapes))
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    mixed = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    for index in np.flatnonzero(mixed):
        parts = shapely.get_parts(shapes[index])
        sizes = shapely.get_dimensions(parts)
        shapes[index] = shapely.union_all(parts[sizes == sizes.max(initial=0)])
    return shapes
