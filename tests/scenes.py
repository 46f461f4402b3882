"""Small made-up rasters and layers, written as real files."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from affine import Affine
from scipy import ndimage

CRS, WEST, NORTH = "EPSG:32631", 500_000, 5_000_000


def raster(path, values, *, pixel=10, nodata=0, names=None, colours=None, **profile):
    values = values.reshape(-1, *values.shape[-2:])
    place = {"crs": CRS, "transform": Affine(pixel, 0, WEST, 0, -pixel, NORTH)}
    count, height, width = values.shape
    with rasterio.open(
        path,
        "w",
        "GTiff",
        width,
        height,
        count,
        dtype=values.dtype,
        nodata=nodata,
        **place | profile,
    ) as file:
        file.write(values)
        if names:
            file.descriptions = names
        if colours:
            file.colorinterp = [rasterio.enums.ColorInterp[name] for name in colours]
    return path


def box(left, top, right, bottom, pixel=10):
    """A rectangle given in a raster's columns and rows."""
    return shapely.box(
        WEST + left * pixel, NORTH - bottom * pixel, WEST + right * pixel, NORTH - top * pixel
    )


def centres(rows, cols, pixel=10):
    return shapely.points(
        WEST + (np.asarray(cols) + 0.5) * pixel, NORTH - (np.asarray(rows) + 0.5) * pixel
    )


def layer(path, shapes, to_crs=None, **fields):
    frame = gpd.GeoDataFrame(fields, geometry=list(shapes), crs=CRS)
    (frame.to_crs(to_crs) if to_crs else frame).to_file(path)
    return path


def wards(path, side, across, down, pixel=10, **fields):
    corners = [(col * side, row * side) for row in range(down) for col in range(across)]
    fields = {"name": [f"ward {index}" for index in range(len(corners))]} | fields
    return layer(path, [box(x, y, x + side, y + side, pixel) for x, y in corners], **fields)


def table(path, text):
    Path(path).write_text(text, "utf-8")
    return path


def landscape(shape, classes=3, seed=0, clump=3):
    """Classes from 1, in equal shares and in clumps."""
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), clump)
    return (np.searchsorted(np.quantile(noise, np.arange(1, classes) / classes), noise) + 1).astype(
        "uint8"
    )


def spoilt(truth, rate, seed=1):
    """A map that is wrong at `rate`, which may vary from place to place."""
    rng, classes = np.random.default_rng(seed), truth.max()
    other = (truth + rng.integers(0, classes - 1, truth.shape)) % classes + 1
    return np.where(rng.random(truth.shape) < rate, other, truth).astype("uint8")


def spectra(truth, bands=4, noise=6, seed=2):
    rng = np.random.default_rng(seed)
    means = rng.uniform(40, 200, (truth.max() + 1, bands))
    return (
        (means[truth] + rng.normal(0, noise, (*truth.shape, bands)))
        .clip(1, 255)
        .astype("uint8")
        .transpose(2, 0, 1)
    )


def photo(shape=(160, 192), seed=0):
    """Something like an aerial photograph: textured patches in the colours of ground."""
    colours = np.array(
        [(0, 0, 0), (45, 75, 45), (130, 140, 85), (150, 150, 150), (175, 95, 75), (40, 70, 90)]
    )
    grain = ndimage.gaussian_filter(np.random.default_rng(seed).normal(0, 25, shape), 1)
    return (
        (colours[landscape(shape, 5, seed, 14)] + grain[..., None])
        .clip(1, 254)
        .astype("uint8")
        .transpose(2, 0, 1)
    )


def read(path):
    with rasterio.open(path) as file:
        return file.read(1)


def rows(result, name="districts") -> pd.DataFrame:
    return gpd.read_file(result.folder / "audit.gpkg", layer=name, ignore_geometry=True)


def pixels(points, pixel=10):
    """The rows and columns that points lie in."""
    x, y = shapely.get_coordinates(points.geometry).T
    return ((NORTH - y) // pixel).astype(int), ((x - WEST) // pixel).astype(int)


def execute(path, statement, rows=((),)):
    with closing(sqlite3.connect(path)) as database, database:
        database.executemany(statement, rows)


def answer(path, truth, where="1", pixel=10):
    """Simulate people, who fill in the true class of a field file's points."""
    points = gpd.read_file(path, layer="points")
    rows = zip(truth[pixels(points, pixel)].tolist(), points["uuid"], strict=True)
    execute(path, f"UPDATE points SET observed = ? WHERE uuid = ? AND {where}", rows)
    return path


def data_folder():
    return Path(os.environ["EVENGROUND_DATA"]) if "EVENGROUND_DATA" in os.environ else None
