"""The districts, with their names and groups."""

from collections import Counter
from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ...common import fields
from ..errors import InputError
from .grid import EARTH, WGS84, Shapes, reproject
from .raster import Raster
from .source import Source
from .squares import is_grid, squares
from .vectors import Layer, Limit, read_polygons

LIMIT = Limit(500_000, "districts", "Split the layer, or merge its districts into larger ones.")
MOST_GROUPS = 250
GUESSED_FROM = 5000  # features


@dataclass(frozen=True)
class Districts:
    """The areas that are audited.

    Attributes:
        layer: Their shapes and fields.
        names: A name for each, which need not be unique.
        group_field: The field that gave `groups`.
        groups: Each one's group; None where groups have yet to be derived.
        name_field: The field that gave `names`.
    """

    layer: Layer
    names: list[str]
    group_field: str | None
    groups: list[str | None] | None
    name_field: str | None = None

    @classmethod
    def whole(cls, raster: Raster) -> "Districts":
        """Return one district that is all of `raster`."""
        shapes = np.array([raster.grid.outline])
        frame = gpd.GeoDataFrame(geometry=shapes, crs=raster.grid.crs.to_wkt())
        return cls(Layer(raster.name, frame, shapes, raster.grid.crs), [raster.name], None, None)

    def __len__(self) -> int:
        return len(self.names)

    def grouped_by(self, field: str) -> "Districts":
        """Return the districts with the values of `field` as their groups.

        Raises:
            InputError: If the field is missing or unfit.
        """
        field = self.layer.field(field, "--group-field")
        return replace(self, group_field=field, groups=_groups(self.layer, field))

    def on(self, raster: Raster) -> Shapes:
        """Place the districts on a raster.

        Args:
            raster: The imagery, map or reference.

        Returns:
            Their shapes, in its pixels.

        Raises:
            InputError: If none of them overlaps it.
        """
        shapes = raster.grid.to_pixels(self.layer.shapes, self.layer.crs)
        if not shapely.STRtree(shapes).query(raster.coverage(), "intersects").size:
            raise InputError(
                f"No district overlaps the {raster.role} {raster.name}{self._distance(raster)}.",
                "Check that both show the same place, and that their coordinate systems are set correctly.",
            )
        return shapes

    def _distance(self, raster: Raster) -> str:
        centre = reproject(np.array([raster.grid.outline.centroid]), raster.grid.crs, WGS84)
        places = reproject(shapely.centroid(self.layer.shapes), self.layer.crs, WGS84)
        here = shapely.get_coordinates(centre)
        there = shapely.get_coordinates(places)
        metres = (
            EARTH.inv(*np.broadcast_to(here, there.shape).T, *there.T)[2]
            if len(here)
            else np.array([])
        )
        metres = metres[np.isfinite(metres)]
        return f": the nearest is {metres.min() / 1000:,.0f} km away" if len(metres) else ""


def read_districts(
    source: Source,
    *,
    group_field: str | None = None,
    name_field: str | None = None,
    encoding: str | None = None,
    over: Source | None = None,
) -> Districts:
    """Read the districts.

    Args:
        source: A layer of polygons, or `grid` or `grid:500`.
        group_field: The field that holds each one's group, if any does.
        name_field: The field that names them. It is guessed by default.
        encoding: Of text that does not state its own.
        over: The raster that a grid is laid over.

    Returns:
        The districts, in the layer's order.

    Raises:
        InputError: If the layer cannot be read or is too large, or a field is missing or unfit.
    """
    if over and is_grid(source):
        layer = squares(source, Raster(over, "raster"), LIMIT.most)
        name_field = name_field or "name"
    else:
        layer = read_polygons(source, "district layer", encoding, LIMIT)
    name_field = layer.field(name_field, "--name-field") if name_field else _guess_name_field(layer)
    texts = _texts(layer.frame[name_field]) if name_field else [""] * len(layer.frame)
    names = [text or f"District {row}" for row, text in enumerate(texts, 1)]
    districts = Districts(layer, names, None, None, name_field)
    return districts.grouped_by(group_field) if group_field else districts


def distinct(names: list[str]) -> list[str]:
    """Return the districts' `names`, with its row's number after each that is shared."""
    times = Counter(names)
    return [name if times[name] == 1 else f"{name} ({row})" for row, name in enumerate(names, 1)]


def _texts(column: pd.Series) -> list[str]:
    column = column.convert_dtypes()
    return [
        "" if pd.isna(value) else " ".join(str(value).split()) for value in column.astype(object)
    ]


def _guess_name_field(layer: Layer) -> str | None:
    some = layer.frame.head(GUESSED_FROM)
    text = [f for f in layer.fields if pd.api.types.is_string_dtype(some[f].dropna())]
    return fields.name_field({field: _texts(some[field]) for field in text}) or None


def _groups(layer: Layer, field: str) -> list[str | None]:
    """Values that differ only in case or spaces are one group, under its commonest spelling."""
    values = pd.Series(_texts(layer.frame[field]))
    keys = values.str.casefold()
    if keys.nunique() > MOST_GROUPS or not any(values):
        raise InputError(
            f"The field '{field}' has {keys[keys != ''].nunique():,} different values; groups need 1 to {MOST_GROUPS}.",
            "Choose a field that sorts districts into a few kinds, such as urban and rural.",
        )
    return [
        value or None for value in values.groupby(keys).transform(lambda same: same.mode().max())
    ]
