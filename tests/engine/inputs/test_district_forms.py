"""Districts, references and paths as people really have them must give the clean twin's table."""

import os
import shutil
import subprocess
import sys

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import scenes
import shapely
from affine import Affine

from evenground import engine
from evenground.engine import InputError

NAMES = ["Sant'Anna", "東区", "حي النور", "Μαρούσι", "007", "007", "=cmd", "Ñandú"]


@pytest.fixture
def clean(audit):
    return scenes.rows(audit())["miou"].tolist()


def saved(frame, path, **options):
    frame.to_file(path, **options)
    return path


def zipped(frame, folder):
    (folder / "inner").mkdir()
    saved(frame, folder / "inner" / "wards.shp")
    return shutil.make_archive(folder / "wards", "zip", folder / "inner")


def without_cpg(frame, folder):
    saved(frame, folder / "wards.shp").with_suffix(".cpg").unlink()
    return folder / "wards.shp"


def layered(frame, folder):
    saved(frame[:1], folder / "many.gpkg", layer="other")
    return f"{saved(frame, folder / 'many.gpkg', layer='wards')}|layername=wards"


def curved(frame, folder):
    rings = frame.exterior.to_wkt().str.replace("LINEARRING", "")
    table = pd.DataFrame(frame.drop(columns="geometry")).assign(
        WKT="CURVEPOLYGON(COMPOUNDCURVE(" + rings + "))"
    )
    table.to_csv(folder / "curves.csv", index=False)
    return f"{folder / 'curves.csv'}|crs={scenes.CRS}"


def spiked(shape):
    corners = list(shape.exterior.coords)
    return shapely.Polygon([*corners[:2], (corners[1][0] + 900, corners[1][1]), *corners[1:]])


FORMS = {
    "degrees": lambda frame, folder: saved(frame.to_crs(4326), folder / "a.geojson"),
    "KML": lambda frame, folder: saved(
        frame.to_crs(4326).rename(columns={"name": "Name"}), folder / "a.kml", driver="LIBKML"
    ),
    "zipped shapefile": zipped,
    "UTF-8 shapefile with no .cpg": without_cpg,
    "one of several layers": layered,
    "curved": curved,
    "3D": lambda frame, folder: saved(frame.set_geometry(frame.force_3d(40)), folder / "a.gpkg"),
    "invalid": lambda frame, folder: saved(
        frame.set_geometry(frame.geometry.map(spiked), crs=frame.crs), folder / "a.gpkg"
    ),
    "multipart": lambda frame, folder: saved(
        frame.set_geometry(frame.union(frame.translate(0, 9000))), folder / "a.gpkg"
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_districts_in_any_form_give_the_same_table(audit, town, clean, tmp_path, form):
    frame = gpd.read_file(town.districts).assign(name=NAMES)
    frame["setting"] = ["urban", "Urban ", "urban", " URBAN", "rural", "rural", "Rural", "rural"]
    table = scenes.rows(audit(districts=FORMS[form](frame, tmp_path)))
    assert table["miou"].tolist() == pytest.approx(clean)
    assert table.rename(columns=str.lower)["name"].tolist() == NAMES
    assert table["audit_group"].tolist() == ["urban"] * 4 + ["rural"] * 4


def test_a_shapefile_in_an_unstated_encoding_is_refused_and_never_guessed(audit, town, tmp_path):
    path = saved(
        gpd.read_file(town.districts).assign(name="东区"), tmp_path / "a.shp", encoding="gbk"
    )
    path.with_suffix(".cpg").unlink()
    with pytest.raises(InputError, match="give --encoding"):
        audit(districts=path)
    assert set(scenes.rows(audit(districts=path, encoding="gbk"))["name"]) == {"东区"}


@pytest.mark.parametrize(
    ("crs", "place"),
    [
        ("EPSG:4326", Affine(1e-4, 0, 179.991, 0, -1e-4, -16)),
        ("EPSG:4326", Affine(1e-4, 0, -180.009, 0, -1e-4, -16)),
        ("EPSG:3857", Affine(10, 0, 20037508.34 - 900, 0, -10, -18e5)),
        ("EPSG:32760", Affine(10, 0, 820_150, 0, -10, 8_229_000)),
    ],
)
def test_ground_across_the_antimeridian(audit, town, clean, tmp_path, crs, place):
    rasters = [
        scenes.raster(tmp_path / f"{n}.tif", v, crs=crs, transform=place)
        for n, v in enumerate([town.mapped, town.truth])
    ]
    frame = gpd.read_file(town.districts)
    move = place @ ~Affine(10, 0, scenes.WEST, 0, -10, scenes.NORTH)
    shapes = (
        frame.affine_transform(move.to_shapely()).set_crs(crs, allow_override=True).to_crs(4326)
    )
    shapes = shapes.transform(lambda xy: np.column_stack([(xy[:, 0] + 180) % 360 - 180, xy[:, 1]]))
    assert shapes.bounds.eval("maxx - minx").max() > 359
    result = audit(
        rasters[0], saved(frame.set_geometry(shapes), tmp_path / "fiji.gpkg"), reference=rasters[1]
    )
    assert scenes.rows(result)["miou"].tolist() == pytest.approx(clean)
    hectares = (
        scenes.rows(result, "classes")
        .query("level == 'district'")
        .groupby("row")["map_area_ha"]
        .sum()
    )
    assert hectares.max() / hectares.min() < 1.01


@pytest.mark.parametrize(
    "codes",
    [
        np.array([0, 1, 2], "uint8"),
        np.array([-5, -1, 7], "int16"),
        np.array([100, 70_000, 2**31 - 1], "int32"),
        np.array([0.5, 1.5, 2.25], "float32"),
    ],
    ids=["zero", "negative", "large", "float"],
)
def test_any_numbers_can_be_codes(audit, town, clean, tmp_path, codes):
    landcover, labels = (
        scenes.raster(tmp_path / f"{n}.tif", codes[v - 1], nodata=None)
        for n, v in enumerate([town.mapped, town.truth])
    )
    assert scenes.rows(audit(landcover, reference=labels))["miou"].tolist() == pytest.approx(clean)


def test_a_map_may_be_a_folder_of_tiles(audit, town, clean, tmp_path):
    for left in (0, 100):
        place = Affine(10, 0, scenes.WEST + 10 * left, 0, -10, scenes.NORTH)
        scenes.raster(tmp_path / f"{left}.tif", town.mapped[:, left : left + 140], transform=place)
    assert scenes.rows(audit(tmp_path))["miou"].tolist() == clean


def test_a_class_that_only_one_side_has(audit, town, tmp_path):
    extra = town.truth.copy()
    extra[:, :30] = 4
    with_it, without = scenes.raster(tmp_path / "extra.tif", extra), town.reference
    assert scenes.rows(audit(without, reference=with_it))["iou_4"][0] == 0
    first = scenes.rows(audit(with_it, reference=without)).iloc[0]
    assert (np.isnan(first["iou_4"]), first["accuracy"]) == (True, 0.5)


def test_polygons_that_overlap_and_disagree_label_nothing_there(audit, tmp_path):
    shapes = [scenes.box(0, 0, 40, 60), scenes.box(30, 0, 60, 60), scenes.box(0, 0, 10, 60)]
    labels = scenes.layer(tmp_path / "labels.gpkg", shapes, label=["Tree", "crop", "tree "])
    named = scenes.table(tmp_path / "names.csv", "code,name\n1,building\n2,tree\n3,crop\n")
    assert scenes.rows(audit(reference=labels, map_classes=named))["n_ref"][0] == 50 * 60


def test_an_output_that_is_still_open_is_replaced_whole(town, clean, tmp_path):
    def audit(landcover):
        return engine.audit(
            landcover, town.districts, reference=town.reference, out=tmp_path, overwrite=True
        )

    audit(town.reference)
    with scenes.closing(scenes.sqlite3.connect(tmp_path / "audit.gpkg")) as qgis:
        qgis.executescript("PRAGMA journal_mode = WAL; CREATE TABLE mine (x)")
        if os.name == "nt":  # which never lets an open file be moved
            before = sorted(tmp_path.iterdir()), (tmp_path / "summary.json").read_bytes()
            with pytest.raises(InputError, match="no program has the files open"):
                audit(town.map)
            assert before == (sorted(tmp_path.iterdir()), (tmp_path / "summary.json").read_bytes())
            qgis.close()
        result = audit(town.map)
    assert scenes.rows(result)["miou"].tolist() == clean
    assert "mine" not in pyogrio.list_layers(tmp_path / "audit.gpkg")


@pytest.mark.skipif(not shutil.which("localedef"), reason="needs glibc's locales")
def test_paths_in_any_script_under_a_locale_with_decimal_commas(town, clean, tmp_path):
    (folder := tmp_path / "Übersicht 地図 #1 (2,5%)").mkdir()
    subprocess.run(
        ["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8"], check=True
    )
    files = [
        shutil.copy(path, folder / f"é {path.name}")
        for path in (town.map, town.districts, town.reference)
    ]
    code = "import locale; locale.setlocale(locale.LC_ALL, ''); from evenground.engine.cli import main; main()"
    options = ["--reference", files[2], "--out", folder / "ausgabe ü", "--tolerance", "0.05"]
    german = os.environ | {"LOCPATH": str(tmp_path), "LC_ALL": "de_DE.UTF-8"}
    subprocess.run(
        [sys.executable, "-c", code, "audit", *files[:2], *options], env=german, check=True
    )
    assert pd.read_csv(folder / "ausgabe ü/districts.csv")["miou"].tolist() == pytest.approx(clean)
