"""Does ten times the work take at most twelve times the time? `python benchmarks/growth.py`

Each case is a whole command on made-up inputs, at a size and at ten times that size. Each run has a
process of its own, and its CPU time leaves out the imports. A fixed cost flatters the ratio, so each
case is also run at a tenth of the size: `net` is the second rise in time over the first.
"""

import importlib
import math
import resource
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from affine import Affine
from rasterio import features

from evenground import engine
from evenground.engine import api
from evenground.engine.inputs.raster import gdal_session
from evenground.engine.paths import SAMPLE

CRS = "EPSG:32631"
PLACE = Affine(1, 0, 500_000, 0, -1, 5_000_000)
CLASSES = ["building", "grass", "tree", "water"]
DISTRICT = 32  # pixels a side, where the districts grow in number
PLOT = 24  # pixels a side, with one footprint
TILE = 16  # pixels a side
LATE_IMPORTS = [
    "buildingregulariser",
    "openvino",
    "scipy.ndimage",
    "scipy.optimize",
    "scipy.sparse",
]


def write_raster(path, values, place=PLACE, **options):
    values = values.reshape(-1, *values.shape[-2:])
    count, height, width = values.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, CRS, place, "uint8", 0, **options
    ) as file:
        file.write(values)
    return path


def write_layer(path, shapes, fields=None, place=PLACE):
    """`shapes` are in pixels. They are saved in degrees, so that they have to be reprojected."""
    shapes = gpd.GeoSeries(shapes, crs=CRS).affine_transform(place.to_shapely())
    gpd.GeoDataFrame(fields, geometry=shapes).to_crs(4326).to_file(path)
    return path


def lattice(count, side):
    """Return the corners of `count` squares that nearly fill a square, and that square's side."""
    across = math.ceil(math.sqrt(count))
    rows, columns = np.divmod(np.arange(count), across)
    return columns * side, rows * side, across * side


def write_districts(folder, count, side):
    x, y, whole = lattice(count, side)
    fields = {
        "name": [f"Ward {number}" for number in range(count)],
        "kind": np.where(x < whole / 3, "urban", "rural"),
    }
    return write_layer(folder / "districts.gpkg", shapely.box(x, y, x + side, y + side), fields)


def patches(side):
    """Return labels in squares of 8 pixels, and a map that has a fifth of those wrong."""
    rng = np.random.default_rng(0)
    labels = rng.integers(1, 5, (side // 8, side // 8), np.uint8)
    mapped = np.where(rng.random(labels.shape, np.float32) < 0.2, labels % 4 + 1, labels)
    return [values.repeat(8, 0).repeat(8, 1) for values in (labels, mapped)]


def scene(folder, districts, side):
    """Write `labels.tif`, and return the inputs that `audit` and `sample` share."""
    labels, mapped = patches(lattice(districts, side)[2])
    write_raster(folder / "labels.tif", labels, tiled=True, compress="deflate")
    write_raster(folder / "map.tif", mapped, tiled=True, compress="deflate")
    return folder / "map.tif", write_districts(folder, districts, side)


def labels_at(folder, x, y):
    with rasterio.open(folder / "labels.tif") as file:
        return file.read(1)[np.asarray(y, int), np.asarray(x, int)]


def sample(folder, points, districts=25, side=400, **options):
    inputs = scene(folder, districts, side)
    return partial(
        engine.sample, *inputs, out=folder / "out", points=points, group_field="kind", **options
    )


def sample_districts(folder, districts):
    return sample(folder, 1000, districts, DISTRICT)


def sample_by_district(folder, districts):
    return sample(folder, 5 * districts, districts, DISTRICT, by="district")


def merge(folder, points, **design):
    out = sample(folder, points, **design)().folder.rename(folder / "sample")
    sheet = pd.read_csv(next(out.glob("*round1.csv")))
    spots = gpd.read_file(out / "field.gpkg", layer="points").geometry
    sheet["observed"] = labels_at(folder, *~PLACE @ (spots.x, spots.y))
    sheet["who"] = "Ana"
    sheet["answered_at"] = pd.date_range("2026-01-01", periods=len(sheet), freq="min")
    sheet.to_csv(folder / "all.csv", index=False)
    sheet[:1].assign(who="Ben").to_csv(folder / "one.csv", index=False)
    return partial(engine.merge, out / "field.gpkg", [folder / "all.csv"])


def merge_one(folder, points):
    merge(folder, points)()
    return partial(engine.merge, folder / "sample" / "field.gpkg", [folder / "one.csv"])


def audit(folder, reference, mapped="map.tif", **options):
    inputs = folder / mapped, folder / "districts.gpkg"
    options |= {"reference": folder / reference, "group_field": "kind"}
    return partial(engine.audit, *inputs, out=folder / "out", **options)


def audit_sample(folder, points, **design):
    merge(folder, points, **design)()
    return audit(folder, "sample/field.gpkg")


def audit_sample_districts(folder, districts):
    return audit_sample(folder, 50 * districts, districts=districts, side=64, by="district")


def audit_points(folder, points):
    scene(folder, 25, 400)
    x, y = np.random.default_rng(0).uniform(0, 2000, (2, points))
    write_layer(folder / "points.gpkg", shapely.points(x, y), {"class": labels_at(folder, x, y)})
    return audit(folder, "points.gpkg")


def audit_rows(folder, rows):
    scene(folder, 25, 400)
    x, y = np.random.default_rng(0).uniform(0, 2000, (2, rows))
    longitudes, latitudes = rasterio.warp.transform(CRS, "EPSG:4326", *PLACE @ (x, y))
    table = {"longitude": longitudes, "latitude": latitudes, "class": labels_at(folder, x, y)}
    pd.DataFrame(table).to_csv(folder / "points.csv", index=False)
    return audit(folder, "points.csv")


def audit_districts(folder, districts):
    scene(folder, districts, DISTRICT)
    return audit(folder, "labels.tif")


def village(folder, count):
    """Write a map with nine in ten of `count` footprints, and return them all with its side."""
    rng = np.random.default_rng(0)
    x, y, side = lattice(count, PLOT)
    left, top, width, height = rng.uniform((1, 1, 6, 6), (8, 8, 14, 14), (count, 4)).T
    shapes = shapely.box(x + left, y + top, x + left + width, y + top + height)
    mapped = features.rasterize(
        shapes[rng.random(count) < 0.9], (side, side), fill=2, dtype="uint8"
    )
    write_raster(folder / "map.tif", mapped, tiled=True, compress="deflate")
    write_districts(folder, 25, side / 5)
    pd.DataFrame({"code": [1, 2], "name": CLASSES[:2]}).to_csv(folder / "classes.csv", index=False)
    return shapes, side


def audit_footprints(folder, count, complete=False):
    shapes, side = village(folder, count)
    write_layer(folder / "footprints.gpkg", shapes[np.arange(count) % 20 > 0])
    options = {"only_class": "building", "map_classes": folder / "classes.csv"}
    if complete:
        x, y, _ = lattice((side // 240) ** 2, 240)
        gaps = shapely.multipolygons(shapely.box(x + 24, y + 24, x + 120, y + 120))
        area = shapely.segmentize(shapely.box(0, 0, side, side) - gaps, 4)  # one long outline
        options["complete"] = write_layer(folder / "complete.gpkg", [area])
    return audit(folder, "footprints.gpkg", **options)


def write_tiles(folder, count, values, place=PLACE):
    folder.mkdir()
    for number, (x, y) in enumerate(zip(*lattice(count, TILE)[:2], strict=True)):
        tile = values[..., y : y + TILE, x : x + TILE]
        write_raster(folder / f"{number}.tif", tile, place @ Affine.translation(x, y))
    return folder


def audit_tiles(folder, count):
    side = lattice(count, TILE)[2]
    labels, mapped = patches(side)
    write_raster(folder / "labels.tif", labels, tiled=True)
    write_tiles(folder / "tiles", count, mapped)
    write_districts(folder, 25, side / 5)
    return audit(folder, "labels.tif", "tiles")


def audit_zip(folder, count):
    audit_tiles(folder, count)
    shutil.make_archive(folder / "tiles", "zip", folder / "tiles")
    return audit(folder, "labels.tif", "tiles.zip")


def segment_tiles(folder, count):
    colours = np.random.default_rng(0).integers(40, 200, (3, 5), np.uint8)
    photograph = colours[:, patches(lattice(count, TILE)[2])[0]]
    tiles = write_tiles(folder / "tiles", count, photograph, PLACE @ Affine.scale(0.4))
    return partial(engine.segment, tiles, out=folder / "out", model="starter", precision="full")


def segment_strokes(folder, count, side=None):
    """Short lines on Landsat imagery. Without a `side`, it grows so that they stay as far apart."""
    side = side or lattice(count, 10)[2]
    rasters = []
    for name in ("landsat.tif", "landcover_1996.tif"):
        with rasterio.open(SAMPLE / name) as file:
            padded = np.pad(file.read(), ((0, 0), (0, side), (0, side)), "reflect")
        rasters.append(padded[:, :side, :side])
    place = PLACE @ Affine.scale(30)
    imagery = write_raster(folder / "imagery.tif", rasters[0], place, tiled=True)
    rng = np.random.default_rng(0)
    starts = rng.uniform(0, side, (count, 1, 2))
    lines = shapely.linestrings(starts + rng.normal(0, 1.5, (count, 5, 2)).cumsum(axis=1))
    x, y = starts[:, 0].astype(int).T
    names = [f"class {code}" for code in rasters[1][0, y, x]]
    strokes = write_layer(folder / "strokes.gpkg", lines, {"class": names}, place)
    return partial(engine.segment, imagery, out=folder / "out", corrections=strokes)


def polygons(folder, count):
    """A patch is about two squares of `patches`."""
    mapped, districts = scene(folder, 25, 8 * round(math.sqrt(count / 13)))
    return partial(engine.polygons, mapped, out=folder / "out.gpkg", districts=districts)


def polygons_village(folder, count, only_class=None):
    """The grass is one patch, with a hole for each building."""
    village(folder, count)
    options = {
        "only_class": only_class,
        "districts": folder / "districts.gpkg",
        "map_classes": folder / "classes.csv",
    }
    return partial(engine.polygons, folder / "map.tif", out=folder / "out.gpkg", **options)


# Each writes the inputs of a size, and returns the command. Beside it is the smaller size.
CASES: dict[str, tuple[Callable[[Path, int], Callable], int]] = {
    "sample-points": (sample, 5000),
    "sample-sites": (partial(sample, per_site=10, site_size=100), 5000),
    "sample-districts": (sample_districts, 5000),
    "sample-by-district": (sample_by_district, 1000),
    "merge-points": (merge, 5000),
    "merge-one": (merge_one, 5000),
    "audit-sample-points": (audit_sample, 5000),
    "audit-sample-districts": (audit_sample_districts, 100),
    "audit-points": (audit_points, 5000),
    "audit-rows": (audit_rows, 100_000),
    "audit-districts": (audit_districts, 5000),
    "audit-footprints": (audit_footprints, 10_000),
    "audit-complete": (partial(audit_footprints, complete=True), 10_000),
    "audit-tiles": (audit_tiles, 2000),
    "audit-zip": (audit_zip, 2000),
    "segment-tiles": (segment_tiles, 2000),
    "segment-strokes": (segment_strokes, 2000),
    "segment-strokes-piled": (partial(segment_strokes, side=200), 2000),
    "polygons": (polygons, 20_000),
    "polygons-holes": (partial(polygons_village, only_class="grass"), 2000),
    "polygons-buildings": (partial(polygons_village, only_class="building"), 2000),
}


def prepare(case, folder, size):
    with gdal_session():
        command = CASES[case][0](folder, size)
    return command.func.__name__, command.args, command.keywords


def measure(name, args, options):
    """Return a command's CPU seconds, and the peak megabytes of its process."""
    for module in LATE_IMPORTS:
        importlib.import_module(module)
    start = time.process_time()
    getattr(api, name)(*args, **options)
    seconds = time.process_time() - start
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def apart(work, *args):
    with ProcessPoolExecutor(1, get_context("fork")) as process:
        return process.submit(work, *args).result()


@click.command(help=__doc__)
@click.option("--case", "cases", type=click.Choice(list(CASES)), multiple=True, help="Only these.")
@click.option("--scale", default=1.0, help="Multiplies the sizes.")
def main(cases: tuple[str, ...], scale: float) -> None:
    click.echo("| Case | Sizes | CPU seconds | Peak MB | Ratio | Net |\n|---|---|---|---|---|---|")
    for case in cases or CASES:
        size = round(CASES[case][1] * scale)
        runs = []
        for count in (size // 10, size, 10 * size):
            with TemporaryDirectory() as folder:
                runs.append(apart(measure, *apart(prepare, case, Path(folder), count)))
        (least, small, large), (_, *peaks) = zip(*runs, strict=True)
        click.echo(
            f"| `{case}` | {size:,}, {10 * size:,} | {small:.1f}, {large:.1f} "
            f"| {peaks[0]:,.0f}, {peaks[1]:,.0f} | {large / small:.1f} "
            f"| {(large - small) / (small - least):.1f} |"
        )


if __name__ == "__main__":
    main()
