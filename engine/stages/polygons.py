"""Trace a map as polygons: every patch of every class, or one class as separate, tidy shapes."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from numpy.typing import NDArray
from rasterio import features

from ..errors import InputError
from ..inputs.coded import relabel
from ..inputs.districts import Districts, read_districts
from ..inputs.grid import Shapes, ground_area
from ..inputs.landcover import LandCover
from ..inputs.raster import Raster, gdal_session
from ..inputs.rings import from_geojson
from ..options import PolygonsOptions
from ..outputs.names import CONFIDENCE, LANDCOVER
from ..outputs.outlines import Confidence, building_outlines, tidy_patches
from ..outputs.rasters import write_raster
from ..outputs.tables import style_row, write_layer
from ..progress import Progress
from ..templates import render
from . import load

LAYER = "landcover"
COUNTS = "counts"
BATCH = 50_000  # patches in memory at once
MAX_PIXELS = 2_000_000_000
BUILDING = re.compile(r"building|roof|house|footprint", re.IGNORECASE)
MAX_BUILDING_PIXEL = 2.0  # metres: on a coarser map, a patch is a settlement and not a roof
MIN_BUILDING = 10.0  # square metres
MIN_PATCH_PIXELS = 4


def write_polygons(options: PolygonsOptions, path: Path) -> None:
    """Write a map's polygons as a styled GeoPackage, with a table that counts them.

    Args:
        options: The `polygons` command's.
        path: The file to make.

    Raises:
        InputError: If the map cannot be read, is too large, or lacks the class that was asked for.
    """
    progress = Progress(options.on_event)
    with gdal_session(), TemporaryDirectory(dir=path.parent) as scratch:
        raster = Raster(options.map, "map")
        if raster.grid.width * raster.grid.height > MAX_PIXELS:
            raise InputError(
                f"{raster.name} has over {MAX_PIXELS:,} pixels.",
                "Clip it to the part that you need.",
            )
        table = load.class_table(options.map_classes, options.encoding)
        landcover = LandCover(options.map, Districts.whole(raster), table)
        districts = None
        if options.districts:
            named = {"name_field": options.name_field, "encoding": options.encoding}
            districts = read_districts(options.districts, over=options.map, **named)
        output = _Output(path, landcover, districts)
        classes = _classes(landcover, options.only_class)
        with progress.stage("Tracing the shapes"):
            for shapes, numbers in _patches(landcover, classes, Path(scratch, "classes.tif")):
                if options.only_class:
                    shapes = _tidied(shapes, landcover, classes[0], options)
                    numbers = np.zeros(len(shapes), int)
                output.add(shapes, np.array(classes, object)[numbers])
        totals = output.finish(classes)
    for row in totals.itertuples():
        progress.note(f"Shapes of {row.Index}: {row.shapes:,}, on {row.hectares:,.2f} ha.")


def _classes(landcover: LandCover, only: str | None) -> list[str]:
    """The map's classes, or the one that is named by its name or its code."""
    names = list(dict.fromkeys(filter(None, landcover.names)))
    if not only:
        return names
    known = dict(zip(landcover.codes, landcover.names, strict=True))
    known |= {name.casefold(): name for name in names}
    if not (name := known.get(only.strip().casefold())):
        raise InputError(
            f"{landcover.name} has no class '{only}'.",
            f"Give --only-class one of: {', '.join(names)}. --map-classes names a map's codes.",
        )
    return [name]


def _patches(
    landcover: LandCover, classes: list[str], scratch: Path
) -> Iterator[tuple[Shapes, NDArray[np.intp]]]:
    """Batches of patches, with each one's place in `classes`. Codes of one class make one patch."""
    grid = landcover.grid
    places = [classes.index(name) + 1 if name in classes else 0 for name in landcover.names]
    numbers = np.array([0, *places], np.uint8)
    with write_raster(scratch, grid, ["class"]) as write:
        for window in grid.windows((1024, 1024), landcover.coverage()):
            write(window, relabel(landcover.labels(grid.part(window)), numbers))
    with rasterio.open(scratch) as file:
        traced = features.shapes(rasterio.band(file, 1), rasterio.band(file, 1))
        while batch := list(islice(traced, BATCH)):
            shapes = from_geojson([shape for shape, _ in batch])
            yield shapes, np.array([value - 1 for _, value in batch], np.intp)


def _tidied(patches: Shapes, landcover: LandCover, name: str, options: PolygonsOptions) -> Shapes:
    grid = landcover.grid
    pixel = grid.pixel_metres()
    buildings = options.outlines == "buildings"
    if options.outlines == "auto":
        buildings = bool(BUILDING.search(name)) and max(pixel) <= MAX_BUILDING_PIXEL
    pixel_area = pixel[0] * pixel[1]
    usual = MIN_BUILDING if buildings else MIN_PATCH_PIXELS * pixel_area * 0.999
    least = usual if options.min_area is None else options.min_area
    patches = shapely.transform(grid.to_pixels(patches, grid.crs), np.round)
    if buildings:
        shapes = building_outlines(patches, pixel, least / pixel_area, _confidence(landcover))
    else:
        shapes = tidy_patches(patches, least / pixel_area)
    shapes = grid.to_ground(shapes)
    return shapes[ground_area(shapes, grid.crs) >= (options.min_area or 0)]


def _confidence(landcover: LandCover) -> Confidence:
    """A reader of the confidence that lies beside one of our maps."""
    path = Path(landcover.path).with_name(CONFIDENCE)
    if not landcover.provenance or landcover.name != LANDCOVER or not path.exists():
        return None
    raster = Raster(path, "confidence")
    return lambda window: raster.read_on(landcover.grid.part(window), [1])[0][0] / 100


class _Output:
    """The GeoPackage, which takes shapes a batch at a time."""

    def __init__(self, path: Path, landcover: LandCover, districts: Districts | None) -> None:
        self._path = path
        self._landcover = landcover
        self._districts = districts
        self._counts: list[pd.DataFrame] = []
        self._tree = shapely.STRtree(districts.on(landcover) if districts else [])
        self.add(np.array([], object), np.array([], object))

    def add(self, shapes: Shapes, classes: NDArray[np.object_]) -> None:
        grid = self._landcover.grid
        table = pd.DataFrame(
            {
                "class": pd.Series(classes, dtype="string"),
                "hectares": ground_area(shapes, grid.crs) / 1e4,
            }
        )
        rows = np.full(len(shapes), -1)
        if self._districts:
            inside = grid.to_pixels(shapely.point_on_surface(shapes), grid.crs)
            shape, district = self._tree.query(inside, "intersects")
            rows[shape[::-1]] = district[::-1]
            table["district"] = pd.array(np.array([*self._districts.names, None])[rows], "string")
        sums = table.assign(row=rows, shapes=1).groupby(["row", "class"])[["shapes", "hectares"]]
        self._counts.append(sums.sum())
        write_layer(
            gpd.GeoDataFrame(table, geometry=shapes, crs=grid.crs.to_wkt()),
            self._path,
            LAYER,
            geometry_type="Polygon",
            append=self._path.exists(),
            dataset_options={"VERSION": "1.2"},
        )

    def finish(self, classes: list[str]) -> pd.DataFrame:
        """Add the counts and the style, and return the number and hectares of each class."""
        counts = pd.concat(self._counts).groupby(["row", "class"]).sum()
        totals = counts.groupby("class").sum().reindex(classes, fill_value=0)
        table = totals.reset_index()
        if self._districts:  # a district with none has a row too; one with no name is for the rest
            names = [*self._districts.names, None]
            rows = [*range(len(names) - 1), *([-1] if -1 in counts.index else [])]
            wanted = pd.MultiIndex.from_product([rows, classes], names=["row", "class"])
            table = counts.reindex(wanted, fill_value=0).reset_index()
            table.insert(0, "district", [names[row] for row in table.pop("row")])
        write_layer(table, self._path, COUNTS)
        colours = dict(zip(self._landcover.names, self._landcover.colours, strict=True))
        style = render("polygons.qml", classes={name: colours[name] for name in classes})
        styles = pd.DataFrame([style_row(LAYER, "geom", style)])
        write_layer(styles, self._path, "layer_styles", layer_options={"FID": "id"})
        return totals
