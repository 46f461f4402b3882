"""Which districts hold each pixel or point. Districts may overlap."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window

from ..inputs.footprint import Region
from ..inputs.grid import Grid, Shapes, burn
from ..inputs.rings import to_geojson


class Zones(Region):
    """Districts in a grid's pixels. They are numbered from 1, and 0 is outside them all."""

    def layers(self, window: Window) -> list[NDArray[np.int32]]:
        """Burn district numbers into a `window`, in as few rasters as keep overlaps apart."""
        numbers, layers = self.local_layers(window)
        return [numbers[layer] for layer in layers]

    def local_layers(self, window: Window) -> tuple[NDArray[np.int32], list[NDArray[Any]]]:
        """Burn a `window` as `layers` does, in bytes, which are far quicker to burn and compare.

        Returns:
            District numbers, and rasters of places in that list.
        """
        near = self.near(window)
        places: NDArray[Any] = np.arange(
            1, len(near) + 1, dtype=np.uint8 if len(near) < 256 else np.int32
        )
        (top, bottom), (left, right) = window.toranges()
        clipped = shapely.clip_by_rect(self.shapes[near], left - 1, top - 1, right + 1, bottom + 1)
        # Clipping rounds the ends of edges, so only shapes with many vertices are worth it.
        shapes = np.where(
            shapely.get_num_coordinates(self.shapes[near]) > 500, clipped, self.shapes[near]
        )
        outlines = to_geojson(shapes)
        layers = []
        waiting = [np.flatnonzero(~shapely.is_empty(clipped))]
        while waiting:
            some = waiting.pop()
            above = burn(outlines[some], places[some], window)
            below = (
                burn(outlines[some[::-1]], places[some[::-1]], window) if len(some) > 1 else above
            )
            if (differ := above != below).any():
                covered = np.isin(places[some], below[differ])
                waiting += [some[covered], some[~covered]]
            else:
                layers.append(above)
        return np.append(0, near + 1).astype(np.int32), layers

    def of_points(self, points: Shapes) -> list[NDArray[np.int32]]:
        """Give the district of each of some `points`, in as many layers as districts overlap."""
        point, district = self.tree.query(points, "intersects")
        depth = np.arange(len(point)) - np.searchsorted(point, point)
        layers = np.zeros((depth.max(initial=0) + 1, len(points)), np.int32)
        layers[depth, point] = district + 1
        return list(layers)


def area_within(shapes: Shapes, grid: Grid) -> NDArray[np.float64]:
    """Measure the part of each of some `shapes`, given in pixels, that lies on `grid`."""
    return shapely.area(shapely.clip_by_rect(shapes, 0, 0, grid.width, grid.height))
