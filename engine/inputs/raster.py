"""Open any raster, from any thread, and read it on any grid."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any
from weakref import WeakSet, ref

import numpy as np
import rasterio
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio._err import CPLE_BaseError
from rasterio.enums import MaskFlags
from rasterio.env import hasenv, setenv
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from ..errors import InputError
from ..workers import CLUSTER
from .folders import Mosaic, open_folder, pick_band
from .grid import Grid, Shapes
from .products import product_path
from .shape_tables import is_table
from .source import Location, Source, damaged, locate
from .vectors import VECTOR_SUFFIXES
from .vrt import overridden

MOST_PIXELS = 10**12
MOST_SIDE = 10**7
MOST_BANDS = 256
CACHE_BYTES = 64 * 2**20
MOST_CACHE_BYTES = 2**30
ROWS_IN_USE = 2304  # the most that a pass over a raster has in hand at once
_PLACED = re.compile(r'<DstRect xOff="(.+?)" yOff="(.+?)" xSize="(.+?)" ySize="(.+?)"')
Handles = list[ref[DatasetReader]]  # weak, so that a thread's files close when it ends
_owner = threading.local()
_received: "WeakSet[Raster]" = WeakSet()  # in a worker, from the process that gave the command


@contextmanager
def gdal_session() -> Iterator[None]:
    """Limit GDAL's cache, so that memory follows the window and not the scene."""
    # GDAL lists the folder of every file that it opens, which is slow among thousands of tiles.
    settings = {"GDAL_CACHEMAX": CACHE_BYTES, "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE"}
    _owner.rows = {}  # the bytes that each striped raster needs besides
    with rasterio.Env(**settings), warnings.catch_warnings():
        # Such a raster is refused by name, where it matters.
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        yield


def close_rasters(moving: Path | None = None) -> None:
    """Let go of the files of this thread's rasters, which Windows needs before one is moved.

    Args:
        moving: A folder whose files a cluster's workers must let go of too. No task may be left.
    """
    _close(_handles())
    if moving and (cluster := CLUSTER.get()):
        cluster.ask(_close_received, moving.absolute())


def _close_received(folder: Path) -> None:
    for raster in list(_received):
        if Path(raster.path).is_relative_to(folder):
            _close(raster._handles)


def _close(handles: Handles) -> None:
    while handles:
        if (dataset := handles.pop()()) is not None:
            dataset.close()


def _handles() -> Handles:
    return _owner.__dict__.setdefault("handles", [])


class Raster:
    """A raster that any thread or process can read.

    Args:
        path: A file, folder or archive, perhaps with `|crs=`, `|band=` or `|nodata=`.
        role: What it is for, such as "map", for messages.
        placed: Whether it must be georeferenced.
        as_stored: Read a folder's files as they are, and not as a satellite product.

    Attributes:
        grid: Its pixels' place on the Earth.
        files: GDAL's names for the files that it is made of.
        band: Which of their bands is its first.

    Raises:
        InputError: If it cannot be read, is past a limit, or is not georeferenced.
    """

    def __init__(
        self, path: Source, role: str, *, placed: bool = True, as_stored: bool = False
    ) -> None:
        location = locate(path, role)
        location = replace(location, path=product_path(location.path))
        on_disk = Path(location.path).exists()
        self.path = str(Path(location.path).absolute()) if on_disk else location.path
        self.name = Path(self.path).name
        self.role = role
        self._local = threading.local()
        self._handles = _handles()
        if is_table(self.path) or self.path.casefold().endswith(VECTOR_SUFFIXES):
            raise InputError(
                f"The {role} {self.name} is a table or a vector layer, not a raster.",
                "Give a raster, such as a GeoTIFF. Raster > Conversion > Rasterize makes one from polygons.",
            )
        with self.reading():
            mosaic = open_folder(location, as_stored=as_stored)
            self.is_folder = mosaic is not None
            found = mosaic or self._one_file(location)
            self._gdal_name, self.files, self.band, self._settings = found
        source = self.dataset
        self._refuse_unusable(source, placed)
        self.grid = Grid(source.crs, source.transform, source.width, source.height)
        self._strips = _Strips.of(source)
        if placed and not self.grid.is_on_earth:
            raise InputError(
                f"The {role} {self.name} has coordinates that its coordinate system cannot hold.",
                "Set the right one in QGIS with Raster > Projections > Assign Projection.",
            )

    def _one_file(self, location: Location) -> Mosaic:
        with rasterio.open(self.path) as file:
            band = pick_band(location, file.descriptions) if location.band else None
        return Mosaic(overridden(self.path, location, band), [self.path], band or 1)

    def _refuse_unusable(self, source: DatasetReader, placed: bool) -> None:
        subject = f"The {self.role} {self.name}"
        if not source.count:
            raise InputError(
                f"{subject} holds several rasters, or none.",
                "Save the one that you want as a GeoTIFF.",
            )
        if source.dtypes[0].startswith("complex") or len(set(source.dtypes)) > 1:
            raise InputError(
                f"{subject} has complex numbers, or bands of different types.",
                "Convert it to one type, such as Float32, with Raster > Conversion > Translate.",
            )
        if (
            source.width * source.height > MOST_PIXELS
            or max(source.shape) > MOST_SIDE
            or source.count > MOST_BANDS
        ):
            raise InputError(
                f"{subject} is {source.width:,} by {source.height:,} pixels, in {source.count:,} bands; "
                f"the limits are {MOST_SIDE:,} a side, {MOST_PIXELS:,} in all and {MOST_BANDS} bands.",
                "Clip it, or split it into parts.",
            )
        if placed and source.transform.is_identity and source.rpcs:
            raise InputError(
                f"{subject} is placed only by its camera model, which can be tens of metres out.",
                "Orthorectify it with an elevation model first, or order the orthorectified product.",
            )
        if placed and (not source.crs or source.transform.is_identity):
            raise InputError(
                f"{subject} has no coordinate system, or no position in one.",
                "Set it in QGIS with Raster > Projections > Assign Projection, or georeference it.",
            )

    def __getstate__(self) -> dict[str, Any]:
        """Another process opens the file for itself."""
        return {k: v for k, v in self.__dict__.items() if k not in ("_local", "_handles")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _local=threading.local(), _handles=[])
        _received.add(self)

    def fingerprint(self) -> str:
        """Return text that changes when any of its files does."""
        names = self.files if self.is_folder else self.dataset.files
        files = [Path(name) for name in (self.path, *names) if name[0] != "<"]
        stamps = [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()]
        return repr([self.grid, self.band, self.dataset.nodata, *stamps])

    @property
    def dataset(self) -> DatasetReader:
        """This thread's own handle, since GDAL's cannot be shared."""
        return self._opened(self._local)

    @contextmanager
    def pixels(self) -> Iterator[DatasetReader]:
        """Yield a handle to read pixels from. Any failure becomes an InputError, as in `reading`."""
        with self.reading(), rasterio.Env(**self._settings) if self._settings else nullcontext():
            if self._strips is None:
                yield self.dataset
            else:
                with self._strips.turn:
                    yield self._opened(self._strips)

    def _opened(self, holder: Any) -> DatasetReader:
        if not hasattr(holder, "dataset") or holder.dataset.closed:
            with self.reading():
                source = rasterio.open(self._gdal_name)
                holder.dataset = _upright(source)
            self._handles.extend([ref(source), ref(holder.dataset)])
        return holder.dataset

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn any failure of GDAL's into an InputError that names the raster."""
        try:
            yield
        except (RasterioError, CPLE_BaseError, CRSError, UnicodeError) as error:
            raise damaged(self.role, self.name, error.__cause__ or error) from error

    def coverage(self) -> Shapes:
        """Return boxes, in pixels, outside which there is no data: a mosaic may be nearly all empty."""
        return self._coverage

    @cached_property
    def _coverage(self) -> Shapes:
        rects = _PLACED.findall(self._gdal_name) if self.is_folder else []
        # GDAL aborts if it is asked for the sources of a vrt:// name, so only files are asked.
        if not self.is_folder and Path(self.path).is_file():
            with self.reading(), rasterio.open(self.path) as file:
                found = [_PLACED.search(text) for text in file.tags(1, ns="vrt_sources").values()]
                if (
                    all(found)
                    and file.shape == self.grid.shape
                    and file.transform == self.grid.transform
                ):
                    rects = [match.groups() for match in found if match]
        if not rects:
            return np.array([shapely.box(0, 0, self.grid.width, self.grid.height)])
        x, y, width, height = np.unique(np.array(rects, float), axis=0).T
        return shapely.box(x + 0.01, y + 0.01, x + width - 0.01, y + height - 0.01)

    def read_on(self, grid: Grid, bands: list[int]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Read bands on any grid, by nearest neighbour.

        Args:
            grid: The pixels to read.
            bands: The bands' numbers, from 1.

        Returns:
            The stored values, by band, row and column; and where they are valid.
        """
        offset = grid.offset_in(self.grid)
        with self.pixels() as source:
            if offset:
                return self._read_window(source, Window(*offset, grid.width, grid.height), bands)
            return _read_warped(source, grid, bands)

    def _read_window(
        self, source: DatasetReader, window: Window, bands: list[int]
    ) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        inside = window.crop(*self.grid.shape)
        if inside == window:
            read = source.read(bands, window=window)
            if MaskFlags.per_dataset in source.mask_flag_enums[0]:
                return read, source.read_masks(1, window=window) > 0
            return read, has_data(read, source.nodata)
        values = np.zeros((len(bands), window.height, window.width), source.dtypes[0])
        valid = np.zeros(values.shape[1:], bool)
        if inside.width and inside.height:
            top = inside.row_off - window.row_off
            left = inside.col_off - window.col_off
            at = np.s_[..., top : top + inside.height, left : left + inside.width]
            values[at], valid[at] = self._read_window(source, inside, bands)
        return values, valid


class _Strips:
    """The one handle of a raster that is stored in rows of its whole width, as PNGs and JPEGs are.

    GDAL caches blocks by handle, so with one handle each, every thread would decode every row.
    """

    def __init__(self) -> None:
        self.turn = threading.RLock()

    @classmethod
    def of(cls, source: DatasetReader) -> "_Strips | None":
        """Give None for a tiled raster. For any other, make room in GDAL's cache for its rows."""
        if source.block_shapes[0][1] < source.width:
            return None
        if hasenv():
            rows = _owner.__dict__.setdefault("rows", {})
            row = source.width * source.count * np.dtype(source.dtypes[0]).itemsize
            rows[source.name] = row * min(source.height, ROWS_IN_USE)
            setenv(GDAL_CACHEMAX=min(CACHE_BYTES + sum(rows.values()), MOST_CACHE_BYTES))
        return cls()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Strips, ()


def _read_warped(
    source: DatasetReader, grid: Grid, bands: list[int]
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    flags = source.mask_flag_enums[0]
    alpha = not {MaskFlags.alpha, MaskFlags.nodata} & set(flags)
    place = {
        "crs": grid.crs,
        "transform": grid.transform,
        "width": grid.width,
        "height": grid.height,
    }
    with WarpedVRT(source, **place, tolerance=1e-4, add_alpha=alpha) as warped:
        values = warped.read(bands)
        if MaskFlags.nodata in flags:
            return values, has_data(values, source.nodata)
        return values, (warped.read(warped.count) > 0) & has_data(values, None)


def has_data(values: NDArray[Any], nodata: float | None) -> NDArray[np.bool_]:
    """Find the pixels that have data.

    Args:
        values: Stored values, by band, row and column.
        nodata: The raster's no-data value.

    Returns:
        False where every band has that value, or any band is not a number.
    """
    if nodata is None:
        valid = np.ones(values.shape[1:], bool)
    else:
        blank = int(nodata) if values.dtype.kind != "f" and float(nodata).is_integer() else nodata
        valid = reduce(np.logical_or, (band != blank for band in values))
    return valid & np.isfinite(values).all(axis=0) if values.dtype.kind == "f" else valid


def _upright(source: DatasetReader) -> DatasetReader:
    """A north-up view of a raster that is stored south-up, or placed only by control points."""
    alpha = MaskFlags.all_valid in source.mask_flag_enums[0] if source.count else False
    if source.transform.is_identity and source.gcps[1]:
        return WarpedVRT(source, src_crs=source.gcps[1], add_alpha=alpha)
    place = source.transform
    if source.crs and place.e > 0 and not (place.b or place.d or place.is_identity):
        flipped = place @ Affine(1, 0, 0, 0, -1, source.height)
        return WarpedVRT(source, transform=flipped, width=source.width, height=source.height)
    return source
