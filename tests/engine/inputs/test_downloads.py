"""Satellite and drone products as they arrive, and folders of tiles with other things in them."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import rasterio
import scenes
from affine import Affine
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from evenground.engine import InputError
from evenground.engine.inputs.imagery import Imagery
from evenground.engine.inputs.products import product_path
from evenground.engine.inputs.raster import Raster

OLI = ["coastal", "blue", "green", "red", "nir", "swir1", "swir2"]
REFLECTANCE = np.random.default_rng(0).uniform(0.05, 0.4, (11, 40, 40))
CLEAR = 21824


def whole(imagery, bands=None):
    return imagery.read(
        bands or list(imagery.bands), Window(0, 0, *imagery.grid.shape[::-1]), imagery.grid.shape
    )


def band(path, values, pixel=30, **profile):
    path.parent.mkdir(exist_ok=True, parents=True)
    return scenes.raster(path, values.round().astype("uint16"), pixel=pixel, **profile)


def level_1(folder, sun=60.0, sensor="LC08", suffixes=range(1, 12), quality=None):
    stem = folder / f"{sensor}_L1TP_195025_20130707_20200912_02_T1"
    lines = [f"SUN_ELEVATION = {sun}"]
    for number, suffix in enumerate(suffixes, 1):
        stored = (REFLECTANCE[number - 1] * math.sin(math.radians(sun)) + 0.1) / 2e-5
        fine = 2 if number == 8 else 1
        band(folder / f"{stem}_B{suffix}.TIF", stored.repeat(fine, 0).repeat(fine, 1), 30 / fine)
        lines += [
            f"REFLECTANCE_MULT_BAND_{number} = 2.0000E-05",
            f"REFLECTANCE_ADD_BAND_{number} = -0.100000",
        ]
    band(
        folder / f"{stem}_QA_PIXEL.TIF",
        np.full((40, 40), CLEAR) if quality is None else quality,
        nodata=1,
    )
    scenes.table(f"{stem}_MTL.txt", "\n".join(lines))
    scenes.table(f"{stem}_thumb_small.jpeg", "not even a picture")
    return folder


@pytest.mark.parametrize("sun", [25.0, 60.0])
@pytest.mark.parametrize("form", ["folder", "tar", "metadata"])
def test_level_1_gives_the_same_reflectance_under_any_sun(tmp_path, sun, form):
    source = level_1(tmp_path / "scene", sun)
    if form == "tar":
        source = shutil.make_archive(source, "tar", source)
    if form == "metadata":
        source = next(source.glob("*MTL.txt"))
    imagery = Imagery(source)
    assert list(imagery.bands) == OLI
    np.testing.assert_allclose(whole(imagery), REFLECTANCE[:7], atol=1e-4)


@pytest.mark.parametrize(
    ("sensor", "suffixes", "names"),
    [
        ("LE07", [1, 2, 3, 4, 5, "6_VCID_1", 7, 8], OLI[1:]),
        ("LT05", ["01", "02", "03", "04", "05", "06", "07"], OLI[1:]),
        ("LC09", ["01", "02", "03", "04", "05", "06", "07"], OLI),
    ],
)
def test_each_sensors_bands_have_their_own_names(tmp_path, sensor, suffixes, names):
    assert list(Imagery(level_1(tmp_path, sensor=sensor, suffixes=suffixes)).bands) == names


def test_level_2_is_scaled_without_its_metadata(tmp_path):
    for number in (2, 3, 4):
        band(tmp_path / f"LC09_L2SP_1_SR_B{number}.TIF", (REFLECTANCE[number] + 0.2) / 2.75e-5)
    band(tmp_path / "LC09_L2SP_1_ST_B10.TIF", REFLECTANCE[0] * 1e5)
    np.testing.assert_allclose(whole(Imagery(tmp_path)), REFLECTANCE[2:5], atol=1e-4)


def test_the_quality_band_masks_cloud_and_shadow_but_not_snow_or_water(tmp_path):
    quality = np.full((40, 40), CLEAR)
    quality[:8] |= 1 << np.arange(8)[:, None]
    scene = level_1(tmp_path / "scene", quality=quality)
    alone = band(tmp_path / "red.tif", REFLECTANCE[0] * 1e4)
    for imagery in (Imagery(scene), Imagery(alone, mask=next(scene.glob("*QA_PIXEL.TIF")))):
        assert np.isnan(whole(imagery)[0]).all(axis=1).tolist() == [True] * 5 + [False] * 35


def test_a_scene_that_is_all_cloud_is_refused(tmp_path):
    with pytest.raises(InputError, match="cloud"):
        Imagery(level_1(tmp_path, quality=np.full((40, 40), 22280))).sample(["red"])


def test_two_scenes_in_one_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="several Landsat scenes"):
        Imagery(level_1(level_1(tmp_path), sensor="LC09"))


def test_a_model_that_learnt_stored_values_still_gets_them(tmp_path):
    imagery = Imagery(level_1(tmp_path, suffixes=range(1, 11)))
    bands = [*OLI, "band8", "band9", "cirrus"]
    stored = [scenes.read(next(tmp_path.glob(f"*_B{number}.TIF")))[0, 0] for number in range(1, 11)]
    assert whole(imagery.for_model(bands, [9000] * 10), bands)[:, 0, 0].tolist() == stored
    assert imagery.for_model(OLI, [0.2] * 7) is imagery


@pytest.mark.parametrize("applied", [True, False])
def test_an_earth_search_folder(tmp_path, applied):
    stored = REFLECTANCE * 1e4 + (0 if applied else 1000)
    for index, name in enumerate(["blue", "green", "nir08", "red", "swir16"]):
        band(tmp_path / f"{name}.tif", stored[index], 10)
    for name in ("CLD_20m", "SNW_20m", "SCL", "AOT"):
        band(tmp_path / f"{name}.tif", np.full((20, 20), 4), 20, nodata=None)
    band(tmp_path / "visual.tif", stored[:3], 10)
    scale = {"raster:bands": [{"scale": 1e-4, "offset": -0.1}]}
    assets = {path.stem: {"href": path.name, **scale} for path in tmp_path.glob("[bgnrs]*.tif")}
    item = {"properties": {"earthsearch:boa_offset_applied": applied}, "assets": assets}
    scenes.table(tmp_path / "item.json", json.dumps(item))
    imagery = Imagery(tmp_path)
    assert list(imagery.bands) == ["blue", "green", "nir2", "red", "swir1"]
    np.testing.assert_allclose(whole(imagery), REFLECTANCE[:5], atol=1e-4)


@pytest.mark.parametrize(
    "names",
    [
        [
            "farm_reflectance_green",
            "farm_reflectance_nir",
            "farm_reflectance_red",
            "farm_reflectance_red edge",
        ],
        ["result_Green", "result_NIR", "result_Red", "result_RedEdge"],
        ["DJI_MS_G", "DJI_MS_NIR", "DJI_MS_R", "DJI_MS_RE"],
        ["IMG_GRE", "IMG_NIR", "IMG_RED", "IMG_REG"],
    ],
)
def test_drone_bands_by_their_usual_names(tmp_path, names):
    for name, values in zip(names, REFLECTANCE, strict=False):
        band(tmp_path / f"{name}.tif", values * 1e4)
    imagery = Imagery(tmp_path)
    read = whole(imagery, ["green", "nir", "red", "rededge"])
    np.testing.assert_allclose(read, REFLECTANCE[:4] * 1e4, atol=0.51)


def test_drone_bands_by_their_descriptions(tmp_path):
    path = band(
        tmp_path / "a.tif", REFLECTANCE[:3] * 1e4, names=["Red-668", "Red edge", "NIR 842nm"]
    )
    imagery = Imagery(path)
    assert list(imagery.bands) == ["red", "rededge", "nir"]
    assert imagery.for_model(["red668", "rededge", "nir842nm"], [900] * 3).bands["nir842nm"] == 3


@pytest.mark.parametrize(
    ("loaded", "product"),
    [
        ("SENTINEL2_L2A:/data/a.SAFE/MTD_MSIL2A.xml:10m:EPSG_32631", "/data/a.SAFE"),
        ("SENTINEL2_L1C:/vsizip//data/a.zip/a.SAFE/MTD_MSIL1C.xml:TCI:EPSG_32631", "/data/a.zip"),
        ("/vsizip/C:/data/a.zip/a.SAFE/MTD_MSIL2A.xml", "C:/data/a.zip"),
    ],
)
def test_a_safe_product_as_qgis_names_it(loaded, product):
    assert Path(product_path(loaded)).absolute() == Path(product).absolute()


def halves(folder, values, **profile):
    folder.mkdir()
    for left in (0, 120):
        place = Affine(10, 0, scenes.WEST + 10 * left, 0, -10, scenes.NORTH)
        scenes.raster(
            folder / f"map_{left}.tif", values[:, left : left + 120], transform=place, **profile
        )
    return folder


@pytest.mark.parametrize("nodata", [0, None])
def test_tiles_in_two_utm_zones(town, tmp_path, nodata):
    folder = halves(tmp_path / "tiles", town.truth, nodata=nodata)
    with rasterio.open(folder / "map_120.tif") as tile, WarpedVRT(tile, crs="EPSG:32632") as moved:
        profile = {"crs": moved.crs, "transform": moved.transform, "nodata": nodata}
        values = moved.read(1)
    scenes.raster(folder / "map_120.tif", values, **profile)
    read, valid = Raster(folder, "map").read_on(Raster(town.reference, "labels").grid, [1])
    assert (read[0] == town.truth)[:, :120].all()
    assert (read[0] == town.truth)[:, 120:].mean() > 0.93 and valid.mean() > 0.99


def test_results_inside_a_folder_of_tiles_are_not_tiles(audit, town, tmp_path):
    folder = halves(tmp_path / "tiles", town.mapped)
    first = audit(folder)
    shutil.copytree(first.folder, folder / "results")
    shutil.copytree(first.folder, folder, dirs_exist_ok=True)
    assert (
        audit(folder).summary["overall"] == first.summary["overall"] == audit().summary["overall"]
    )


@pytest.mark.parametrize(
    ("name", "width"), [("map_2019.tif", 240), ("zz/old.tif", 130), ("a.tif", 50)]
)
def test_an_older_map_among_the_tiles_is_refused_by_name(town, tmp_path, name, width):
    folder = halves(tmp_path / "tiles", town.mapped)
    (folder / name).parent.mkdir(exist_ok=True)
    scenes.raster(folder / name, town.truth[:, :width])
    with pytest.raises(InputError, match=name):
        Raster(folder, "map")


def test_chips_that_overlap_by_half_and_agree_are_tiles(town, tmp_path):
    for left in range(0, 180, 60):
        place = Affine(10, 0, scenes.WEST + 10 * left, 0, -10, scenes.NORTH)
        scenes.raster(tmp_path / f"{left}.tif", town.truth[:, left : left + 120], transform=place)
    assert (Raster(tmp_path, "map").dataset.read(1) == town.truth).all()


@pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
@pytest.mark.parametrize("zipped", [False, True])
def test_tiles_keep_the_places_and_masks_of_their_sidecars(town, tmp_path, zipped):
    (folder := tmp_path / "tiles").mkdir()
    valid = town.truth != 2
    for left in range(0, 240, 60):
        path = folder / f"{left}.tif"
        place = Affine(10, 0, scenes.WEST + 10 * left, 0, -10, scenes.NORTH)
        values = town.truth[:, left : left + 60]
        scenes.raster(path, values, nodata=None, transform=place, profile="baseline")
        with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False), rasterio.open(path, "r+") as file:
            file.write_mask(valid[:, left : left + 60])
    assert {"0.tif.aux.xml", "0.tif.msk"} <= {path.name for path in folder.iterdir()}
    tiles = Raster(shutil.make_archive(folder, "zip", folder) if zipped else folder, "map")
    values, found = tiles.read_on(tiles.grid, [1])
    assert (found == valid).all()
    assert (values[0] == town.truth)[valid].all()
