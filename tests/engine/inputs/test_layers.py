"""Points and shapes as other tools save them, and grids in place of districts."""

import gzip
import json
import os
import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import scenes
import shapely
from affine import Affine
from arro3.core import Array, DataType, Table
from arro3.io import write_parquet
from rasterio.crs import CRS

from evenground import engine
from evenground.common import fields
from evenground.engine import InputError
from evenground.engine.inputs import shape_tables, vectors
from evenground.engine.inputs.districts import read_districts
from evenground.engine.inputs.grid import ground_area, reproject
from evenground.engine.inputs.reference import read_reference

SPOTS = gpd.GeoSeries(scenes.centres(np.arange(30), np.arange(30) * 2), crs=scenes.CRS)
DEGREES = SPOTS.to_crs(4326)
LABELS = ["tree", "crop", "water"] * 10
LON, LAT = DEGREES.x, DEGREES.y
NO_SHAPE = '{"type":"MultiPoint","coordinates":[]}'
TABLES = {
    "Collect Earth Online": {"center_lon": LON, "center_lat": LAT, "pl_class": 1, "Land cover?": LABELS},
    "Collect Earth": {
        "location_srs": scenes.CRS, "location_x": SPOTS.x, "location_y": SPOTS.y, "land_use_category": LABELS,
    },
    "SEPAL": {"YCoordinate": LAT, "XCoordinate": LON, "map_code": 1, "ref_code": LABELS},
    "Kobo": {"_GPS_latitude": LAT, "_GPS_longitude": LON, "Class": LABELS},
    "both systems": {"Easting": SPOTS.x, "Northing": SPOTS.y, "Long (deg)": LON, "Lat (deg)": LAT, "class": LABELS},
    "Earth Engine, no shapes": {"longitude": LON, "latitude": LAT, "label": LABELS, ".geo": NO_SHAPE},
    "plots": {"center_lon": 0, "center_lat": 0, "sample_lon": LON, "sample_lat": LAT, "Code_18": LABELS},
    "PostGIS": {"geom": "SRID=32631;" + SPOTS.to_wkt(), "class": LABELS},
    "WKT": {"WKT": DEGREES.to_wkt(rounding_precision=9), "class": LABELS},
}  # fmt: skip


def assert_the_points(source):
    found = read_reference(source, None)
    assert [found.codes[number - 1] for number in found.numbers] == LABELS
    assert (
        shapely.distance(
            reproject(found.shapes, found.layer.crs, CRS.from_string(scenes.CRS)), SPOTS.values
        ).max()
        < 0.01
    )


@pytest.mark.parametrize("tool", TABLES)
def test_points_as_each_tool_names_their_columns(tmp_path, tool):
    pd.DataFrame(TABLES[tool]).to_csv(tmp_path / "a.csv")
    assert_the_points(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.csv", {"sep": ";", "decimal": ","}),
        ("a.txt", {"sep": "\t", "encoding": "utf-16"}),
        ("a.csv.gz", {}),
        ("a.xlsx", None),
    ],
)
def test_points_however_the_table_was_saved(tmp_path, name, options):
    table = pd.DataFrame(TABLES["Kobo"])
    if options is None:
        pyogrio.write_dataframe(table, tmp_path / name)
    else:
        table.to_csv(tmp_path / name, index=False, **options)
    assert_the_points(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,class\n500005,4999995,1\n", r"\|crs=EPSG"),
        ("lon,lat,class\n3,45,1\n3,4500,1\n", "line 3 is not in degrees"),
        ("lon,lat,class\n3,45,1\n3°10'E,45,1\n", "Line 3 of a.csv has"),
        ("lon,lat,class\n3,,1\n", "Line 2 of a.csv has '' under lat"),
        ("plan_lon,plan_lat,gps_lon,gps_lat,class\n3,45,3,45,1\n", "several pairs"),
        ('wkt,class\n"POLYGON((0 0, 1",1\n', "WKT or GeoJSON"),
        ("a,b,class\n1,1,1\n2,1,1\n1,2,1\n2,2,1\n", "no heading row with longitude"),
    ],
)
def test_a_place_that_cannot_be_read_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_reference(scenes.table(tmp_path / "a.csv", text), None)


def test_a_table_is_never_a_map(audit, tmp_path):
    table = scenes.table(tmp_path / "a.csv", "x,y,z\n1,1,1\n2,1,1\n1,2,1\n2,2,1\n")
    with pytest.raises(InputError, match="is a table or a vector layer, not a raster"):
        audit(f"{table}|crs={scenes.CRS}")


def test_a_large_download_keeps_only_the_footprints_near_the_districts(town, tmp_path, monkeypatch):
    for module in (shape_tables, vectors):
        monkeypatch.setattr(module, "BATCH", 4)
    roofs = gpd.GeoSeries([scenes.box(x, 1, x + 1, 2) for x in range(0, 2000, 100)], crs=scenes.CRS)
    lines = [json.dumps(feature) for feature in roofs.to_crs(4326).__geo_interface__["features"]]
    (path := tmp_path / "part-0.csv.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    assert len(read_reference(path, None, only_class="building").shapes) == 20
    assert (
        len(read_reference(path, read_districts(town.districts), only_class="building").shapes) == 3
    )


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.csv"])
def test_a_layer_past_its_limit_is_refused_before_its_shapes_are_read(tmp_path, monkeypatch, name):
    if name == "a.csv":
        path = scenes.table(tmp_path / name, "lon,lat\n1,1\n2,2\n3,3\n")
    else:
        path = scenes.wards(tmp_path / name, 10, 3, 1)
    limit = vectors.Limit(3, "wards", "Use fewer.")
    assert len(vectors.read_layer(path, "layer", limit=limit).shapes) == 3
    monkeypatch.delattr(gpd, "read_file")
    with pytest.raises(InputError, match=f"{name} has over 2 wards"):
        vectors.read_layer(path, "layer", limit=limit._replace(most=2))


@pytest.mark.parametrize("name", ["a.gpkg", "a.geojson", "a.shp"])
def test_a_layer_that_states_its_encoding_ignores_one_given_for_another_input(tmp_path, name):
    path = scenes.layer(tmp_path / name, [scenes.box(0, 0, 9, 9)], région=["São João"])
    assert vectors.read_layer(path, "layer", "cp1252").frame["région"].tolist() == ["São João"]


def parquet(frame, path):
    columns = {
        "name": Array(frame["name"].tolist(), DataType.string()),
        "geom": Array(frame.to_wkb().geometry.tolist(), DataType.binary()),
    }
    geo = {
        "primary_column": "geom",
        "columns": {"geom": {"encoding": "WKB", "crs": frame.crs.to_json_dict()}},
    }
    write_parquet(Table.from_pydict(columns), path, key_value_metadata={"geo": json.dumps(geo)})
    return path


def nested_zip(frame, folder):
    (folder / "packed/GIS data").mkdir(parents=True)
    (folder / "packed/__MACOSX").mkdir()
    frame.to_file(folder / "packed/GIS data/wards.shp")
    (folder / "packed/__MACOSX/._wards.shp").write_text("junk")
    return shutil.make_archive(folder / "wards", "zip", folder / "packed")


@pytest.mark.parametrize("save", [nested_zip, lambda frame, to: parquet(frame, to / "a.parquet")])
def test_districts_in_a_nested_zip_or_geoparquet(town, tmp_path, save):
    clean = read_districts(town.districts)
    found = read_districts(save(clean.layer.frame, tmp_path))
    assert (found.names, found.layer.crs) == (clean.names, clean.layer.crs)
    assert shapely.equals(found.layer.shapes, clean.layer.shapes).all()


def test_a_kmls_folders_are_its_classes(tmp_path):
    marks = [
        f"<Folder><name>{label}</name><Placemark><name>Untitled</name>"
        f"<Point><coordinates>{x},{y}</coordinates></Point></Placemark></Folder>"
        for label, x, y in zip(LABELS, LON, LAT, strict=True)
    ]
    text = (
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{"".join(marks)}</Document></kml>'
    )
    assert_the_points(scenes.table(tmp_path / "a.kml", text))


@pytest.mark.parametrize(
    "part", ["a.shp", "a.dbf", "a.shx", "a.fgb", "a.geojsonl", "a.gpkg", "a.kml"]
)
def test_a_file_that_was_cut_short_is_refused(tmp_path, part):
    cut = tmp_path / part
    whole = cut.with_suffix(".shp") if cut.suffix in (".dbf", ".shx") else cut
    frame = gpd.GeoDataFrame({"label": LABELS}, geometry=SPOTS.buffer(3)).to_crs(4326)
    frame.to_file(whole, driver="KML" if cut.suffix == ".kml" else None)
    os.truncate(cut, int(cut.stat().st_size * 0.81))
    with pytest.raises(InputError, match=r"reference a\."):
        read_reference(whole, None)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"ADM3_PCODE": "NP01 NP02 NP03", "ADM3_EN": "Banepa Banepa Panauti"}, "ADM3_EN"),
        ({"id": "a1 a2 a3 a4", "ward": "Hill Hill Dale Moor"}, "ward"),
        ({"NAME_1": "East East West West", "NAME_2": "Hill Hill Dale Moor"}, "NAME_2"),
        ({"code": "W1 W2", "setting": "urban rural"}, "code"),
        ({"district": "aachen_11", "setting": "rural"}, "district"),
        ({"kind": "big big big big"}, ""),
    ],
)
def test_names_come_from_a_name_field_even_where_two_are_alike(values, expected):
    assert fields.name_field({field: text.split() for field, text in values.items()}) == expected


def test_fields_of_groups_and_classes_are_guessed_only_when_clear():
    assert fields.group_field({"a": ["x", "y"], "b": ["URBANO", "RURAL"]}) == "b"
    assert fields.group_field({"suburb": ["x", "y"]}) == ""
    assert fields.class_field(["map_class", "cover_2020"]) == "cover_2020"
    assert fields.class_field(["cover_2010", "cover_2020"]) == ""


@pytest.mark.parametrize(
    ("crs", "place"),
    [
        (scenes.CRS, Affine(10, 0, scenes.WEST, 0, -10, scenes.NORTH)),
        ("EPSG:4326", Affine(2e-4, 0, 10, 0, -1e-4, 60)),
        ("EPSG:3857", Affine(20, 0, 0, 0, -20, 84e5)),
        ("EPSG:2264", Affine(30, 0, 2e6, 0, -30, 7e5)),
    ],
)
def test_a_grids_squares_are_metres_on_the_ground(town, tmp_path, crs, place):
    path = scenes.raster(tmp_path / "a.tif", town.mapped, crs=crs, transform=place)
    squares = read_districts("grid:500", over=path)
    assert squares.names[:2] == ["A1", "B1"]
    assert ground_area(squares.layer.shapes, squares.layer.crs)[0] == pytest.approx(25e4, rel=0.005)


def test_a_grid_stands_in_for_districts_in_every_command(audit, town, photo, tmp_path):
    table = scenes.rows(audit(districts="grid", group_field=None))
    assert 16 <= len(table) <= 80 and table["n_ref"].sum() == town.truth.size
    assert engine.inspect(photo, districts="grid:20")["problems"] == {}
    engine.segment(photo, districts="grid", out=tmp_path / "map")
    drawn = engine.sample(town.map, "grid:600", out=tmp_path / "field", points=20)
    assert len(gpd.read_file(drawn.folder / "field.gpkg", layer="points")) == 20


def test_a_grid_follows_the_edge_of_the_data_but_keeps_its_gaps(town, tmp_path):
    values = town.mapped.copy()
    values[:, 150:] = values[20:40, 20:40] = 0
    squares = read_districts("grid:600", over=scenes.raster(tmp_path / "a.tif", values))
    assert shapely.area(squares.layer.shapes).tolist() == pytest.approx([36e4, 36e4, 18e4] * 2)


@pytest.mark.parametrize(
    ("size", "message"), [("0", "too small"), ("5", "too small"), ("big", "no size")]
)
def test_a_grid_of_no_use_is_refused(town, size, message):
    with pytest.raises(InputError, match=message):
        read_districts(f"grid:{size}", over=town.map)


@pytest.mark.parametrize(
    ("name", "cause"), [("a.gpkg", "cut short"), ("a.xlsx", "not a whole workbook")]
)
def test_a_cut_file_is_refused_in_plain_words(tmp_path, name, cause):
    path = tmp_path / name
    pyogrio.write_dataframe(pd.DataFrame({"label": LABELS}), path)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(InputError, match=cause):
        read_reference(path, None)
