"""Pass many polygons to and from rasterio at once. Shapely converts one at a time, far more slowly."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

GeoJson = dict[str, Any]


def from_geojson(polygons: Sequence[GeoJson]) -> NDArray[np.object_]:
    """Return shapes for the `polygons` that `rasterio.features.shapes` traced."""
    if not polygons:
        return np.array([], object)
    rings = [ring for polygon in polygons for ring in polygon["coordinates"]]
    vertices = np.fromiter(chain.from_iterable(chain.from_iterable(rings)), float).reshape(-1, 2)
    ring_ends = np.cumsum([0, *map(len, rings)])
    ends = np.cumsum([0, *(len(polygon["coordinates"]) for polygon in polygons)])
    return shapely.from_ragged_array(shapely.GeometryType.POLYGON, vertices, (ring_ends, ends))


def to_geojson(shapes: NDArray[np.object_]) -> NDArray[np.object_]:
    """Return `shapes` for rasterio to burn: polygons and multipolygons as GeoJSON, the rest as they are."""
    if not (present := shapely.is_geometry(shapes)).any():
        return shapes
    present[present] = ~shapely.is_empty(shapes[present])
    kinds = np.full(len(shapes), -1)
    kinds[present] = shapely.get_type_id(shapes[present])
    converted = shapes.copy()
    single = kinds == shapely.GeometryType.POLYGON
    converted[single] = [
        {"type": "Polygon", "coordinates": rings} for rings in _rings(shapes[single])
    ]
    multiple = kinds == shapely.GeometryType.MULTIPOLYGON
    parts = _rings(shapely.get_parts(shapes[multiple]))
    converted[multiple] = [
        {"type": "MultiPolygon", "coordinates": own}
        for own in _split(parts, shapely.get_num_geometries(shapes[multiple]))
    ]
    return converted


def _rings(polygons: NDArray[np.object_]) -> list[list]:
    """Each polygon's rings, as lists of vertices."""
    if not len(polygons):
        return []
    counts = shapely.get_num_interior_rings(polygons) + 1
    sizes = shapely.get_num_coordinates(polygons).repeat(counts)
    holed = counts > 1
    sizes[holed.repeat(counts)] = shapely.get_num_coordinates(shapely.get_rings(polygons[holed]))
    vertices = list(zip(*shapely.get_coordinates(polygons).T.tolist(), strict=True))
    return _split(_split(vertices, sizes), counts)


def _split(items: list, lengths: NDArray[np.integer]) -> list[list]:
    return [items[start:end] for start, end in pairwise([0, *lengths.cumsum().tolist()])]
