"""Imagery that comes in several files, or with cloud, must read as its clean twin does."""

import shutil
import zipfile

import numpy as np
import psutil
import pytest
import rasterio
import rasterio.shutil
import scenes
from affine import Affine
from rasterio.control import GroundControlPoint
from rasterio.windows import Window

from evenground import engine
from evenground.engine import InputError
from evenground.engine.inputs.imagery import Imagery
from evenground.engine.inputs.raster import gdal_session
from evenground.engine.workers import in_threads

PHOTO, RGB = scenes.photo(), ("red", "green", "blue")
METADATA = """<n1:Level-2A_User_Product xmlns:n1="x">
<BOA_QUANTIFICATION_VALUE unit="none">10000</BOA_QUANTIFICATION_VALUE>
<AOT_QUANTIFICATION_VALUE unit="none">1000.0</AOT_QUANTIFICATION_VALUE>{}</n1:Level-2A_User_Product>"""


def whole(source, bands=RGB, **options):
    imagery = Imagery(source, **options)
    return imagery.read(
        bands, Window(0, 0, imagery.grid.width, imagery.grid.height), imagery.grid.shape
    )


def tile(path, top, left, values=PHOTO, **profile):
    path.parent.mkdir(exist_ok=True)
    place = Affine(0.4, 0, scenes.WEST + 0.4 * left, 0, -0.4, scenes.NORTH - 0.4 * top)
    return scenes.raster(
        path, values[:, top : top + 90, left : left + 100], transform=place, **profile
    )


@pytest.mark.parametrize("nodata", [0, None])
def test_a_folder_of_overlapping_tiles_with_a_gap(tmp_path, nodata):
    values = PHOTO.copy()
    values[0, 5, 5] = 0
    for top, left in ((0, 0), (0, 92), (70, 0)):
        tile(tmp_path / "tuiles & 地図" / f"{top}_{left}.TIF", top, left, values, nodata=nodata)
    expected = values.astype("float32")
    expected[:, 90:, 100:] = np.nan
    np.testing.assert_array_equal(whole(tmp_path / "tuiles & 地図"), expected)


def test_a_folder_of_tiles_maps_as_one_file_does(tmp_path, photo):
    for top, left in ((0, 0), (0, 92), (70, 0), (70, 92)):
        tile(tmp_path / "tiles" / f"{top}_{left}.tif", top, left)
    one, many = (
        engine.segment(source, out=tmp_path / f"out{n}").folder
        for n, source in enumerate([photo, tmp_path / "tiles"])
    )
    assert (scenes.read(one / "landcover.tif") == scenes.read(many / "landcover.tif")).all()


@pytest.mark.parametrize(
    "names",
    [
        ("x_red", "x_green", "x_blue"),
        ("T31_B04_10m", "T31_B03_10m", "T31_B02_10m"),
        ("LC08_clip_B4", "LC08_clip_B3", "LC08_clip_B2"),
        ("LE07_clip_B3", "LE07_clip_B2", "LE07_clip_B1"),
    ],
)
def test_one_file_a_band_is_named_by_its_files(tmp_path, names):
    for name, band in zip((*names, "x_QA_RADSAT"), (*PHOTO, PHOTO[0]), strict=True):
        scenes.raster(tmp_path / f"{name}.tif", band)
    assert set(Imagery(tmp_path).bands) == set(RGB)
    assert (whole(tmp_path) == PHOTO).all()


def test_bands_that_are_only_numbered_come_in_their_natural_order(tmp_path):
    for number, band in zip((2, 9, 10), PHOTO, strict=True):
        scenes.raster(tmp_path / f"band {number}.tif", band.astype("uint16"))
    assert list(Imagery(tmp_path).bands) == ["band1", "band2", "band3"]
    assert (whole(tmp_path, bands=["band1", "band2", "band3"]) == PHOTO).all()


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"top": 70, "left": 0, "crs": "EPSG:2154"}, "another coordinate system"),
        ({"top": 0, "left": 0}, "several images of the same land"),
    ],
)
def test_a_folder_that_is_not_one_image_is_refused(tmp_path, second, message):
    tile(tmp_path / "a.tif", 0, 0)
    tile(tmp_path / "b.tif", **second)
    with pytest.raises(InputError, match=message):
        Imagery(tmp_path)


@pytest.mark.parametrize(("offset", "zipped"), [(-1000, True), (0, False)])
def test_a_sentinel_download_gives_reflectance_without_cloud_or_shadow(tmp_path, offset, zipped):
    product, fine = tmp_path / "S2B_MSIL2A.SAFE", PHOTO.astype("uint16") * 10
    scene = np.full((80, 96), 4, "uint8")
    scene[:10], scene[10:15] = 9, 3
    layers = {
        "R10m/T_B04_10m": fine[0],
        "R10m/T_B03_10m": fine[1],
        "R10m/T_B02_10m": fine[2],
        "R20m/T_B04_20m": fine[1, ::2, ::2],
        "R20m/T_B11_20m": fine[0, ::2, ::2],
    }
    for name, values in {
        **{k: v + np.uint16(-offset) for k, v in layers.items()},
        "R20m/T_SCL_20m": scene,
    }.items():
        (path := product / f"GRANULE/L2A/IMG_DATA/{name}.jp2").parent.mkdir(
            parents=True, exist_ok=True
        )
        plain = scenes.raster(tmp_path / "band.tif", values, pixel=int(name[1:3]), nodata=None)
        rasterio.shutil.copy(plain, path, "JP2OpenJPEG", reversible=True, quality=100)
    offsets = "".join(
        f'<BOA_ADD_OFFSET band_id="{n}">{offset}</BOA_ADD_OFFSET>' for n in range(13) if offset
    )
    (product / "MTD_MSIL2A.xml").write_text(METADATA.format(offsets))
    source = shutil.make_archive(product, "zip", tmp_path, product.name) if zipped else product
    expected = np.vstack([fine, fine[:1, ::2, ::2].repeat(2, 1).repeat(2, 2)]) / 10_000
    expected[:, :30] = np.nan
    assert list(Imagery(source).bands) == ["blue", "green", "red", "swir1"]
    np.testing.assert_allclose(whole(source, [*RGB, "swir1"]), expected, atol=1e-6)


def test_a_zip_that_was_cut_short_is_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "S2.zip", "w") as packed:
        packed.writestr("S2.SAFE/MTD_MSIL2A.xml", METADATA)
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(InputError, match="not a whole zip"):
        Imagery(path)


@pytest.mark.parametrize("form", ["polygons", "raster", "scene classes"])
def test_cloud_is_no_data_and_never_a_districts_fault(audit, town, tmp_path, form):
    cloud = np.zeros((60, 120), "uint8")
    cloud[:10, :30] = 1
    mask = {
        "polygons": lambda: scenes.layer(
            tmp_path / "cloud.gpkg", [scenes.box(0, 0, 60, 20)], to_crs=4326
        ),
        "raster": lambda: scenes.raster(tmp_path / "cloud.tif", cloud * 255, pixel=20),
        "scene classes": lambda: scenes.raster(
            tmp_path / "T31_SCL_20m.tif", cloud * 4 + 4, pixel=20
        ),
    }[form]()
    assert (
        np.isnan(whole(town.imagery, list(Imagery(town.imagery).bands), mask=mask)[0])
        == cloud.repeat(2, 0).repeat(2, 1)
    ).all()
    mapped = town.truth.copy()
    mapped[:20, :60] = 1
    first = scenes.rows(audit(scenes.raster(tmp_path / "map.tif", mapped), mask=mask)).iloc[0]
    assert (first["accuracy"], first["share_mapped"]) == (1, pytest.approx(2 / 3))


def test_scale_and_offset_are_applied(tmp_path):
    with rasterio.open(
        scenes.raster(tmp_path / "a.tif", PHOTO.astype("uint16") * 4 + 100, names=RGB), "r+"
    ) as file:
        file.scales, file.offsets = (0.25,) * 3, (-25,) * 3
    assert (whole(tmp_path / "a.tif") == PHOTO).all()


def test_control_points_alone_place_imagery(tmp_path):
    points = [
        GroundControlPoint(r, c, scenes.WEST + 10 * c, scenes.NORTH - 10 * r)
        for r in (0, 160)
        for c in (0, 192)
    ]
    path = scenes.raster(tmp_path / "a.tif", PHOTO, transform=None, gcps=points)
    assert Imagery(path).grid.transform.almost_equals(
        Affine(10, 0, scenes.WEST, 0, -10, scenes.NORTH), 1e-3
    )
    assert (whole(path) == PHOTO).all()


def test_a_coordinate_system_can_be_given_after_the_name(tmp_path):
    path = scenes.raster(tmp_path / "a.tif", PHOTO, crs=None)
    assert Imagery(f"{path}|crs=EPSG:32631").grid.crs == scenes.CRS
    assert (whole(f"{path}|crs=EPSG:32631") == PHOTO).all()
    with pytest.raises(InputError, match="is no coordinate system"):
        Imagery(f"{path}|crs=nowhere")


@pytest.mark.filterwarnings("ignore")
def test_an_absurd_size_is_refused_at_once(tmp_path):
    band = '<VRTRasterBand dataType="Byte" band="1"/>'
    text = f'<VRTDataset rasterXSize="2000000" rasterYSize="2000000">{band}</VRTDataset>'
    with pytest.raises(InputError, match="the limits are"):
        Imagery(scenes.table(tmp_path / "huge.vrt", text))


def test_threads_that_share_a_striped_raster_each_read_their_own_window(tmp_path):
    path = scenes.raster(tmp_path / "strips.tif", PHOTO, tiled=False, compress="deflate")
    corners = np.random.default_rng(0).integers(0, 60, (200, 2)).tolist()
    with gdal_session():
        imagery = Imagery(path)
        parts = [imagery.grid.part(Window(left, top, 30, 30)) for left, top in corners]
        found = list(in_threads(lambda part: imagery.read_on(part, [1, 2, 3])[0], parts, 4))
    for (left, top), values in zip(corners, found, strict=True):
        assert np.array_equal(values, PHOTO[:, top : top + 30, left : left + 30])


def test_a_threads_files_close_when_it_ends(tmp_path):
    path = scenes.raster(tmp_path / "tiles.tif", PHOTO, tiled=True, blockxsize=16, blockysize=16)
    imagery = Imagery(path)
    for _ in range(10):
        list(in_threads(lambda grid: imagery.read_on(grid, [1]), [imagery.grid], 1))
    assert [file.path for file in psutil.Process().open_files()].count(str(path)) == 1
