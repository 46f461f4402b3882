"""Every pixel and point ends in one bin, and hectares are those of the ellipsoid."""

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import scenes
import shapely
from affine import Affine
from rasterio import features

from evenground import engine
from evenground.engine.auditing.accounting import BINS
from evenground.engine.inputs.footprint import Footprint
from evenground.engine.inputs.landcover import TAG, Provenance
from evenground.engine.inputs.legend import LandClass

PIXEL_HA = 0.01 / 0.9996**2  # UTM shrinks the land on its meridian
KINDS = [
    "none",
    "raster",
    "finer",
    "coarser",
    "map",
    "polygons",
    "one class",
    "points",
    "sample",
    "field",
]
LEGEND = "code,name,class\n1,building,building\n2,tree,tree\n3,crop,crop\n4,cloud,\n"


def our_map(path, values, *footprints):
    names = enumerate(["building", "tree", "crop"], 1)
    classes = [LandClass(code=code, name=name, colour="#000000") for code, name in names]
    record = Provenance(id="", model="", imagery="", classes=classes, trained_on=list(footprints))
    with scenes.rasterio.open(scenes.raster(path, values), "r+") as file:
        file.update_tags(**{TAG: record.model_dump_json()})
    return path


def footprint(shapes, **more):
    return Footprint.of(
        "labels", np.array(shapes), scenes.rasterio.CRS.from_string(scenes.CRS), **more
    )


def patches(rng, share):
    return (rng.random((20, 40)) < share).repeat(6, 0).repeat(6, 1)


def reference_of(kind, labels, rng, folder):
    if kind in ("raster", "map"):
        return {"reference": labels, "reference_kind": "map" if kind == "map" else None}
    if kind == "finer":
        return {
            "reference": scenes.raster(folder / "r.tif", labels.repeat(2, 0).repeat(2, 1), pixel=5)
        }
    if kind == "coarser":
        return {"reference": scenes.raster(folder / "r.tif", labels[::6, ::6], pixel=60)}
    if kind in ("polygons", "one class"):
        place = Affine(10, 0, scenes.WEST, 0, -10, scenes.NORTH)
        traced = features.shapes(
            labels, labels == 1 if kind == "one class" else labels > 0, transform=place
        )
        rows = [{"geometry": shape, "properties": {"label": code}} for shape, code in traced]
        layer = gpd.GeoDataFrame.from_features(rows, scenes.CRS)
        if kind == "polygons":
            return {"reference": layer}
        complete = scenes.layer(folder / "complete.gpkg", [scenes.box(0, 0, 150, 120)])
        return {"reference": layer, "only_class": "building", "complete": complete, "overhang": 10}
    rows, columns = rng.integers(0, (120, 240), (300, 2)).T
    codes = np.where(labels[rows, columns] > 0, labels[rows, columns].astype(str), None)
    layer = gpd.GeoDataFrame(
        {"label": codes}, geometry=scenes.centres(rows, columns), crs=scenes.CRS
    )
    return {"reference": layer, "reference_kind": "sample" if kind == "sample" else None}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", KINDS)
def test_the_bins_add_up_for_every_kind_of_reference(assess, tmp_path, kind, seed):
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    truth = scenes.landscape((20, 40), seed=seed, clump=1).repeat(6, 0).repeat(6, 1)
    mapped = scenes.spoilt(truth, 0.1) * ~patches(rng, 0.15)
    labels = np.where(patches(rng, 0.1), 4, truth * ~patches(rng, 0.2)).astype("uint8")
    landcover = our_map(tmp_path / "map.tif", mapped, footprint([scenes.box(0, 0, 30, 60)]))
    # They overlap, and the last runs off the map.
    corners = np.vstack([[0, 0], 6 * rng.integers(0, (25, 10), (4, 2)), [210, 0]])
    boxes = [scenes.box(x, y, x + 60, y + 60) for x, y in corners]
    districts = scenes.layer(tmp_path / "wards.gpkg", boxes, setting=[*"aabbab"])
    options = {"reference": None}
    if kind == "field":
        folder = engine.sample(
            landcover, districts, out=tmp_path / "s", points=200, group_field="setting"
        ).folder
        field = scenes.answer(folder / "field.gpkg", truth, "number % 5 > 1")
        scenes.execute(
            field,
            "UPDATE points SET unreached = number % 5, cant_tell = 1 - number % 5 WHERE number % 5 < 2",
        )
        options = {"reference": field}
    elif kind != "none":
        options = reference_of(kind, labels, rng, tmp_path)
        if kind != "one class":
            options["classes"] = scenes.table(tmp_path / "legend.csv", LEGEND)
    found = assess(landcover, districts=districts, **options)
    bins = found.accounting

    inside = np.zeros((6, 120, 300), bool)
    for mask, (x, y) in zip(inside, corners, strict=True):
        mask[y : y + 60, x : x + 60] = True
    scopes = np.array([*inside, inside[[0, 1, 4]].any(0), inside[[2, 3, 5]].any(0), inside.any(0)])
    mapped, labels = (np.pad(values, ((0, 0), (0, 60))) for values in (mapped, labels))
    learnt = (np.arange(120) < 60)[:, None] & (np.arange(300) < 30)
    cases = {
        "unmapped": mapped == 0,
        "unlabelled": labels == 0,
        "learnt": learnt,
        "left_out": labels == 4,
    }
    recount = np.select(list(cases.values()), [BINS.index(name) for name in cases])
    expected = (
        np.array([np.bincount(recount[scope], minlength=len(BINS)) for scope in scopes]) * PIXEL_HA
    )
    land = np.vstack([bins.land, bins.group_land])
    assert (land >= 0).all()
    assert land.sum(axis=1) == pytest.approx(
        [*found.districts["total_ha"], *found.groups["total_ha"]]
    )
    assert land[:6].sum(axis=1) == pytest.approx(expected[:6].sum(axis=1), rel=1e-4)
    assert land[6:].sum(axis=1) == pytest.approx(expected[6:].sum(axis=1), rel=1e-4)
    assert land[:, 1] == pytest.approx(expected[:, 1], rel=1e-4)
    if kind in ("raster", "finer", "coarser", "map", "polygons"):
        assert land == pytest.approx(expected, rel=1e-4, abs=1e-6)
    if kind in ("points", "sample", "field"):
        layer = gpd.read_file(field, layer="points") if kind == "field" else options["reference"]
        held = scopes[(slice(None), *scenes.pixels(layer))].sum(axis=1)
        points = np.vstack([bins.points, bins.group_points])
        assert list(points.sum(axis=1)) == list(held)
        assert list(points[:, 0]) == [*found.districts["n_ref"], *found.groups["n_ref"]]
        assert bins.outside == len(layer) - held[-1]
    if kind == "field":
        assert bins.group_land[["unanswered", "unreached", "learnt"]].iloc[-1].all()


def test_land_that_the_legend_leaves_out_is_not_labelled_land(assess, town, tmp_path):
    labels = np.where(np.arange(240) % 3 == 0, 4, town.truth).astype("uint8")
    found = assess(
        reference=labels, map_classes=town.classes, classes=scenes.table(tmp_path / "c.csv", LEGEND)
    )
    assert set(found.districts["evidence"]) == {"patches"}
    assert found.classes["area_ha"].isna().all()
    assert found.accounting.notable()[0][:3] == ("left_out", "land", pytest.approx(1 / 3))


@pytest.mark.parametrize("on_the_points", [False, True])
def test_a_sample_scores_painted_land_unless_it_was_painted_at_its_points(
    assess, town, tmp_path, on_the_points
):
    rows, columns = np.random.default_rng(0).integers(0, (120, 240), (300, 2)).T
    spots = scenes.centres(rows, columns)
    points = scenes.layer(tmp_path / "points.gpkg", spots, label=town.truth[rows, columns])
    strokes = shapely.buffer(spots[:30], 10) if on_the_points else [scenes.box(0, 0, 60, 60)]
    landcover = our_map(tmp_path / "map.tif", town.mapped, footprint(strokes, painted=True))
    assert assess(landcover, points, reference_kind="sample").learnt == 300 * on_the_points
    assert 20 < assess(landcover, points).learnt < 60


def test_a_sample_is_set_aside_where_strokes_lie_just_beside_its_points(assess, town, tmp_path):
    rows, columns = np.random.default_rng(0).integers(0, (120, 240), (300, 2)).T
    spots = scenes.centres(rows, columns)
    points = scenes.layer(tmp_path / "points.gpkg", spots, label=town.truth[rows, columns])
    strokes = shapely.buffer(shapely.transform(spots[:30], lambda xy: xy + 1.5), 1)
    landcover = our_map(tmp_path / "map.tif", town.mapped, footprint(strokes, painted=True))
    assert assess(landcover, points, reference_kind="sample").learnt == 300


@pytest.mark.parametrize(
    ("crs", "place"),
    [
        ("EPSG:4326", Affine(0.1, 0, 10, 0, -0.25, 70)),
        ("EPSG:4326", Affine(1e-5, 0, 85, 0, -1e-5, 27)),
        ("EPSG:3857", Affine(20_000, 0, 1e6, 0, -40_000, 9e6)),
        ("EPSG:3857", Affine(0.5, 0, 1e6, 0, -0.5, 8e6)),
        ("EPSG:2264", Affine(100, 0, 2.1e6, 0, -100, 7.4e5)),
    ],
)
@pytest.mark.parametrize("labelled", [False, True])
def test_hectares_equal_a_recount_on_the_ellipsoid(assess, town, tmp_path, crs, place, labelled):
    mapped = np.uint8(1 + (np.arange(40)[:, None] + town.truth[:40, :60] * 3) // 17)
    mapped[:5, :9] = 0
    halves = [shapely.box(*place @ (x, 40), *place @ (x + 30, 0)) for x in (0, 30)]
    landcover = scenes.raster(tmp_path / "map.tif", mapped, crs=crs, transform=place)
    found = assess(
        landcover,
        landcover if labelled else None,
        gpd.GeoDataFrame({"setting": ["a", "b"]}, geometry=halves, crs=crs),
        map_classes=town.classes,
    )
    to_equal_area = pyproj.Transformer.from_crs(crs, "EPSG:6933", always_xy=True).transform
    y, x = np.indices(mapped.shape)
    pixels = shapely.box(*place @ (x, y + 1), *place @ (x + 1, y))
    hectares = shapely.area(shapely.transform(pixels, to_equal_area, interleaved=False)) / 1e4
    for row, part in enumerate([x < 30, x >= 30, x >= 0]):
        expected = np.bincount(mapped[part], hectares[part])[1:]
        for table in [found.groups] + [found.districts] * (row < 2):
            assert list(table.loc[row, ["ha_building", "ha_tree", "ha_crop"]]) == pytest.approx(
                expected, rel=1e-4
            )
            assert table["built_pct"][row] == pytest.approx(
                100 * expected[0] / expected.sum(), rel=1e-4
            )


def test_hectares_are_of_the_maps_own_classes_and_those_far_out_are_named(assess, town, tmp_path):
    mapped = np.where((town.truth == 1) & (np.arange(240) % 4 == 0), 2, town.truth).astype("uint8")
    legend = scenes.table(
        tmp_path / "c.csv", "code,name,class\n1,built,building\n2,green,tree+crop\n"
    )
    found = assess(mapped, town.truth.clip(max=2), classes=legend, map_classes=town.classes)
    assert found.groups["ha_crop"].iloc[-1] == pytest.approx((mapped == 3).sum() * PIXEL_HA)
    assert found.unquotable == {"building": pytest.approx(-0.25, abs=0.01)}


def test_one_thinly_labelled_district_does_not_make_patches_of_the_whole(assess, town):
    labels = town.truth.copy()
    labels[:15, :60] = 0
    found = assess(reference=labels)
    assert found.districts["evidence"].tolist() == ["patches", *["census"] * 7]
    assert set(found.groups["evidence"]) == {"census"}
    assert found.classes.query("level == 'overall'")["area_ha"].notna().all()
    labels[:50, :60] = 0
    assert assess(reference=labels).groups["evidence"].iloc[-1] == "patches"


def test_no_area_can_be_quoted_for_a_district_that_is_partly_unmapped(assess, town):
    mapped = town.truth.copy()
    mapped[:15, :60] = 0
    rows = assess(mapped).classes.query("level == 'district' and n_ref > 0")
    assert rows.query("row == 1")["area_quotable"].isna().all()
    assert rows.query("row > 1")["area_quotable"].fillna(False).all()
