"""A raster's place on the ground, and the windows that it is worked in."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyproj
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio import features
from rasterio.crs import CRS
from rasterio.windows import Window

from .antimeridian import wrapped
from .rings import to_geojson

Shapes = NDArray[np.object_]
WGS84 = CRS.from_epsg(4326)
EARTH = pyproj.Geod(ellps="WGS84")


@dataclass(frozen=True)
class Grid:
    """A raster's pixels, placed on the Earth."""

    crs: CRS
    transform: Affine
    width: int
    height: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def outline(self) -> shapely.Polygon:
        """Its edge, in its own coordinates."""
        return self.to_ground(shapely.box(0, 0, self.width, self.height))

    @property
    def is_on_earth(self) -> bool:
        """Whether the central pixel has a size on the ground."""
        try:
            return not self.transform.is_degenerate and all(m > 0 for m in self.pixel_metres())
        except (ValueError, TypeError, pyproj.exceptions.ProjError):
            return False

    def part(self, window: Window) -> "Grid":
        """Return the grid of `window`, which may reach beyond this one."""
        shifted = self.transform @ Affine.translation(window.col_off, window.row_off)
        return Grid(self.crs, shifted, window.width, window.height)

    def scaled(self, across: float, down: float) -> "Grid":
        """Return the same land from the same corner, in pixels `across` and `down` times as large."""
        width = math.ceil(self.width / across - 1e-6)
        height = math.ceil(self.height / down - 1e-6)
        return Grid(self.crs, self.transform @ Affine.scale(across, down), width, height)

    def pixel_metres(self) -> tuple[float, float]:
        """Return the ground metres across and down the central pixel, whatever the coordinates' units."""
        x = self.width / 2
        y = self.height / 2
        corners = self.to_ground(shapely.points([(x, y), (x + 1, y), (x, y + 1)]))
        centre, *others = shapely.get_coordinates(reproject(corners, self.crs, WGS84))
        across, down = (EARTH.inv(*centre, *other)[2] for other in others)
        return across, down

    def offset_in(self, other: "Grid") -> tuple[int, int] | None:
        """Return the column and row of `other` where this grid starts; None unless they share their pixels."""
        relative = ~other.transform @ self.transform
        col = round(relative.c)
        row = round(relative.f)
        far = np.subtract(
            relative @ (self.width, self.height), (col + self.width, row + self.height)
        )
        shared = (
            relative.almost_equals(Affine.translation(col, row), 1e-4) and abs(far).max() < 1e-3
        )
        return (col, row) if shared and self.crs == other.crs else None

    def to_pixels(self, shapes: Shapes, crs: CRS) -> Shapes:
        """Return `shapes`, given in `crs`, in this grid's columns and rows."""
        return _moved(
            wrapped(reproject(shapes, crs, self.crs), self.crs, self.outline), ~self.transform
        )

    def to_ground(self, shapes: Shapes) -> Shapes:
        """Return `shapes`, given in columns and rows, in this grid's coordinates."""
        return _moved(shapes, self.transform)

    def windows(self, size: tuple[int, int], *within: Shapes) -> list[Window]:
        """Cut the grid into windows.

        Args:
            size: Their width and height.
            *within: Sets of shapes, in pixels. A window must touch a shape of every set.

        Returns:
            The windows, row by row.
        """
        return [self._window(corner, size) for corner in self._corners(size, within).tolist()]

    def shuffled(self, side: int, rng: np.random.Generator, *within: Shapes) -> Iterator[Window]:
        """Cut the grid into windows, in a random order.

        Args:
            side: Their width and height.
            rng: Decides the order.
            *within: As for `windows`.

        Returns:
            The windows, made only as they are asked for.
        """
        corners = self._corners((side, side), within)
        return (
            self._window(corners[i].tolist(), (side, side)) for i in rng.permutation(len(corners))
        )

    def _corners(self, size: tuple[int, int], within: tuple[Shapes, ...]) -> NDArray[np.intp]:
        across, down = size
        shape = (math.ceil(self.height / down), math.ceil(self.width / across))
        wanted = np.ones(shape, bool)
        for shapes in within:
            wanted &= _touched(shapes, shape, Affine.scale(across, down))
        return np.argwhere(wanted) * (down, across)

    def _window(self, corner: list[int], size: tuple[int, int]) -> Window:
        y, x = corner
        return Window(x, y, min(size[0], self.width - x), min(size[1], self.height - y))


def reproject(shapes: Shapes, source: CRS, target: CRS) -> Shapes:
    """Move shapes to another coordinate system.

    Args:
        shapes: The shapes.
        source: Their system.
        target: The new one.

    Returns:
        The shapes. Any that `target` cannot hold are empty.
    """
    if source == target:
        return shapes
    transformer = pyproj.Transformer.from_crs(source.to_wkt(), target.to_wkt(), always_xy=True)
    moved = shapely.transform(shapes, transformer.transform, interleaved=False)
    return np.where(np.isfinite(shapely.bounds(moved)).all(axis=-1), moved, shapely.Polygon())


def ground_area(shapes: Shapes, crs: CRS) -> NDArray[np.float64]:
    """Return the square metres on the ground of `shapes`, given in `crs`."""
    if not len(present := shapes[~shapely.is_empty(shapes)]):
        return np.zeros(len(shapes))
    centre = reproject(shapely.point_on_surface(present[:1]), crs, WGS84)[0]
    equal_area = CRS.from_dict(proj="laea", lon_0=centre.x, lat_0=centre.y, datum="WGS84")
    return shapely.area(reproject(shapes, crs, equal_area))


def burn(
    shapes: Shapes, values: NDArray[np.integer], window: Window, *, touching: bool = False
) -> NDArray[Any]:
    """Rasterise shapes.

    Args:
        shapes: In pixels. What `to_geojson` returns will do, to burn the same shapes often.
        values: One for each shape.
        window: The pixels to fill.
        touching: Fill every pixel that a shape touches, and not only those whose centre it holds.

    Returns:
        For each pixel, the value of the last shape that is there, else 0.
    """
    shape = (window.height, window.width)
    kind = "uint8" if values.dtype == np.uint8 else "int32"
    if not len(shapes):
        return np.zeros(shape, kind)
    corner = Affine.translation(window.col_off, window.row_off)
    pairs = zip(to_geojson(shapes), values.tolist(), strict=True)
    return features.rasterize(pairs, shape, transform=corner, all_touched=touching, dtype=kind)


def window_box(window: Window) -> shapely.Polygon:
    """Return `window` as a polygon, in pixels."""
    (top, bottom), (left, right) = window.toranges()
    return shapely.box(left, top, right, bottom)


def pixels_of(points: Shapes, window: Window) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the rows and the columns, within `window`, of `points` that lie in it."""
    x, y = (shapely.get_coordinates(points) - (window.col_off, window.row_off)).astype(np.intp).T
    return y.clip(0, window.height - 1), x.clip(0, window.width - 1)


def whole_pixels(points: Shapes) -> NDArray[np.int64]:
    """Return the columns and the rows of `points`, given in pixels; -1 for any empty one or before the first."""
    return (
        np.floor(np.nan_to_num(shapely.bounds(points)[:, :2], nan=-1))
        .clip(-1, 2**30)
        .astype(np.int64)
        .T
    )


def _moved(shapes: Shapes, transform: Affine) -> Shapes:
    matrix = np.array(transform.column_vectors)
    return shapely.transform(shapes, lambda xy: xy @ matrix[:2] + matrix[2])


def _touched(shapes: Shapes, shape: tuple[int, int], transform: Affine) -> NDArray[np.bool_]:
    shapes = shapes[~shapely.is_empty(shapes)]
    if not len(shapes):
        return np.zeros(shape, bool)
    if len(shapes) > 2000:  # boxes are far quicker to burn, and as good among so many
        corners = np.floor(
            shapely.bounds(shapes) / (transform.a, transform.e, transform.a, transform.e)
        )
        left, top, right, bottom = np.unique(corners, axis=0).T
        shapes = shapely.box(left + 0.4, top + 0.4, right + 0.6, bottom + 0.6)
        transform = Affine.identity()
    return (
        features.rasterize(shapes, shape, transform=transform, all_touched=True, dtype="uint8") > 0
    )
