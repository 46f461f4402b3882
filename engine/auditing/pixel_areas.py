"""The area of each pixel on the ellipsoid, whatever the coordinate system."""

import numpy as np
import pyproj
from rasterio.windows import Window

from ..inputs.grid import EARTH, Grid
from .metrics import Floats

LATTICE = (257, 17)  # rows and columns where the area is measured; it is interpolated between them
STEP = 1 / 16  # of a pixel
UNIFORM = 2e-4  # the relative variation in a window that is ignored


class PixelAreas:
    """Hectares a pixel, which vary with latitude in degrees and in Web Mercator."""

    def __init__(self, grid: Grid) -> None:
        self._rows = np.linspace(0.5, max(grid.height - 0.5, 1), LATTICE[0])
        self._columns = np.linspace(0.5, max(grid.width - 0.5, 1), LATTICE[1])
        x, y = np.meshgrid(self._columns, self._rows)
        ones = np.ones_like(x)
        matrix = np.transpose(grid.transform.column_vectors)
        to_degrees = pyproj.Transformer.from_crs(grid.crs.to_wkt(), 4326, always_xy=True).transform

        def side(across: float, down: float) -> tuple[Floats, Floats]:
            start = to_degrees(*np.tensordot(matrix, [x - across, y - down, ones], 1))
            end = to_degrees(*np.tensordot(matrix, [x + across, y + down, ones], 1))
            azimuth, _, metres = EARTH.inv(*start, *end)
            return np.radians(azimuth), metres / STEP

        east, width = side(STEP / 2, 0)
        south, height = side(0, STEP / 2)
        hectares = width * height * np.abs(np.sin(south - east)) / 1e4
        known = hectares > 0  # the corners of a world map may lie off the earth
        self._hectares = np.where(known, hectares, np.median(hectares[known]) if known.any() else 0)

    def within(self, window: Window) -> float | tuple[Floats, Floats]:
        """Give the pixel areas of a window.

        Args:
            window: A window of the grid.

        Returns:
            One area, where they hardly vary. Otherwise factors by row and by column, whose
            product is a pixel's area.
        """
        y = window.row_off + 0.5 + np.arange(window.height)
        x = window.col_off + 0.5 + np.arange(window.width)
        across = np.interp(x, self._columns, _mean_weights(y, self._rows) @ self._hectares)
        down = np.interp(y, self._rows, self._hectares @ _mean_weights(x, self._columns))
        mean = float(down.mean())
        if np.ptp(down) + np.ptp(across) <= UNIFORM * mean:
            return mean
        return down, across / mean


def _mean_weights(places: Floats, knots: Floats) -> Floats:
    """Each knot's weight in the mean of what is interpolated at `places`."""
    beyond, before = np.modf(np.interp(places, knots, np.arange(len(knots))))
    before = before.astype(np.intp)
    size = len(knots) + 1
    weights = np.bincount(before, 1 - beyond, size) + np.bincount(before + 1, beyond, size)
    return weights[:-1] / len(places)
