"""What people take with them: a project for QField and Mergin Maps, a GPX file and a CSV."""

import io
import re
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from PIL import Image, ImageDraw
from rasterio.windows import Window

from ..inputs.field_file import Scheme
from ..inputs.imagery import Imagery
from ..outputs.tables import write_csv
from ..templates import render
from ..workers import in_threads
from .store import ANSWER, write_points

BASEMAP = 4096  # the most pixels on its longer side
CHIP_METRES, CHIP_PIXELS, CHIP_SHOWN = 60, (48, 256), 512
CARRIED = ["uuid", "point", "number", "site", "person", *ANSWER, "geometry"]


def write_lists(folder: Path, name: str, points: gpd.GeoDataFrame) -> None:
    """`name`, `label` and `geometry` are the columns that KoboToolbox picks a point from."""
    lon, lat = shapely.get_coordinates(points.geometry.to_crs(4326).to_numpy()).round(7).T
    table = pd.DataFrame({"name": points["point"], "label": points["point"]})
    table = table.assign(latitude=lat, longitude=lon, site=points["site"], person=points["person"])
    table = table.assign(**{name: "" for name in ANSWER if name != "photo"}, uuid=points["uuid"])
    places = [f"{y:.7f} {x:.7f} 0 0" for x, y in zip(lon, lat, strict=True)]
    write_csv(table.assign(geometry=places), folder / f"{name}.csv", ours=["geometry"])
    gpx = render("points.gpx", points=zip(points["point"], lat, lon, strict=True))
    (folder / f"{name}.gpx").write_text(gpx, "utf-8")


def pack_name(scheme: Scheme, visit: int, number: int, person: str) -> str:
    """Never the same twice, because a phone replaces a project of the same name, answers and all."""
    plain = re.sub(r"[^\w-]+", "_", person).strip("_")[:40]
    return f"{scheme.tag}-round{visit}-{number}-{plain}"


def write_pack(
    path: Path, scheme: Scheme, person: str, points: gpd.GeoDataFrame, imagery: Imagery
) -> None:
    points = points[CARRIED].assign(chip="chips/" + points["point"] + ".jpg")
    pixels = shapely.get_coordinates(imagery.grid.to_pixels(points.geometry.to_numpy(), points.crs))
    with TemporaryDirectory() as scratch, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as pack:
        folder = Path(scratch)
        write_points(points, folder / "points.gpkg")
        write_lists(folder, "paper", points)
        _write_basemap(folder / "basemap.tif", imagery, pixels)
        for file in folder.iterdir():
            pack.write(file, file.name)
        chips = in_threads(lambda place: _chip(imagery, *place), pixels)
        for name, chip in zip(points["chip"], chips, strict=True):
            pack.writestr(name, chip)
        shown = points.geometry.to_crs(imagery.grid.crs).union_all().envelope
        values = {
            "classes": scheme.classes,
            "person": person,
            "name": path.stem,
            "fields": list(points),
        }
        project = render(
            "project.qgs", crs=imagery.grid.crs.to_wkt(version="WKT2_2019"), points_crs=points.crs.to_wkt(),
            extent=shown.buffer(shown.length / 40 + 40 * abs(imagery.grid.transform.a)).bounds, **values,
        )  # fmt: skip
        pack.writestr(f"{path.stem}.qgs", project)
        pack.writestr("guide.html", render("guide.html", count=len(points), **values))


def _chip(imagery: Imagery, x: float, y: float) -> bytes:
    """The imagery round a point at full resolution, with a crosshair that leaves the spot clear."""
    side = int(np.clip(CHIP_METRES / min(imagery.grid.pixel_metres()), *CHIP_PIXELS)) | 1
    window = Window(int(x) - side // 2, int(y) - side // 2, side, side)
    image = Image.fromarray(imagery.picture(imagery.grid.part(window)))
    image = image.resize(
        (CHIP_SHOWN,) * 2, Image.Resampling.NEAREST if side < 100 else Image.Resampling.BICUBIC
    )
    pen, middle, gap = ImageDraw.Draw(image), CHIP_SHOWN / 2, CHIP_SHOWN / side / 2 + 5
    for colour, width in (("black", 5), ("yellow", 2)):
        for across, down in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            ends = [(middle + across * r, middle + down * r) for r in (gap, gap + 36)]
            pen.line(ends, colour, width)
    image.save(packed := io.BytesIO(), "jpeg", quality=80)
    return packed.getvalue()


def _write_basemap(path: Path, imagery: Imagery, pixels: np.ndarray) -> None:
    rim = 0.05 * np.ptp(pixels, axis=0).max() + 128
    corner, far = (pixels.min(axis=0) - rim).astype(int), (pixels.max(axis=0) + rim).astype(int)
    grid = imagery.grid.part(Window(*corner.tolist(), *(far - corner).tolist()))
    grid = grid.scaled(*[max(1, max(grid.shape) / BASEMAP)] * 2)
    with rasterio.open(
        path, "w", "COG", grid.width, grid.height, 3, grid.crs, grid.transform, "uint8",
        compress="jpeg", quality=70,
    ) as file:  # fmt: skip
        file.write(imagery.picture(grid).transpose(2, 0, 1))
