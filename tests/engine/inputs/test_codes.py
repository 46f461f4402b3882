"""One rule for codes, and class names that are stored with a raster."""

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import scenes
from hypothesis import given
from hypothesis import strategies as st
from rasterio.enums import Resampling
from rasterio.windows import Window

from evenground import engine
from evenground.engine import InputError
from evenground.engine.inputs import coded
from evenground.engine.inputs.districts import read_districts
from evenground.engine.inputs.landcover import LandCover
from evenground.engine.inputs.legend import Legend, colours_for, read_classes
from evenground.engine.inputs.matching import match
from evenground.engine.inputs.raster import Raster
from evenground.engine.inputs.reference import read_reference

ROWS, COLUMNS = np.mgrid[3:120:8, 3:240:8].reshape(2, -1)
NAMES = ["building", "tree", "crop"]


@pytest.fixture
def raster(tmp_path):
    return lambda name, values, nodata=None: scenes.raster(tmp_path / name, values, nodata=nodata)


@pytest.fixture
def points(tmp_path):
    def write(labels):
        spots = scenes.centres(ROWS, COLUMNS)
        return scenes.layer(tmp_path / "points.gpkg", spots, label=labels[ROWS, COLUMNS])

    return write


def accuracy(result):
    return result.summary["overall"]["accuracy"]


def filled(values, where, filler):
    values = values.astype("int16")
    values[where] = filler
    return values


@pytest.mark.parametrize("filler", [0, 255, -9999])
@pytest.mark.parametrize("side", ["map", "raster", "points"])
def test_a_filler_that_the_other_side_lacks_is_no_data(audit, town, raster, points, side, filler):
    right = town.mapped == town.truth
    gap = np.s_[:, 200:]
    if side == "map":
        result = audit(raster("map.tif", filled(town.mapped, gap, filler)))
    elif side == "raster":
        result = audit(reference=raster("ref.tif", filled(town.truth, gap, filler)))
    else:
        result = audit(reference=points(filled(town.truth, gap, filler)))
    kept = right[ROWS, COLUMNS][COLUMNS < 200] if side == "points" else right[:, :200]
    assert accuracy(result) == pytest.approx(kept.mean())


@given(st.sets(st.integers(1, 60), min_size=2), st.sets(st.sampled_from([0, 255, -1, -9999])))
def test_every_reference_code_is_a_class_or_no_data(classes, fillers):
    codes = [str(code) for code in sorted(classes | fillers)]
    matching = match(codes, None, [Legend.bare("map", [str(min(classes))])], "reference")
    assert [int(code) in fillers for code in codes] == matching.no_data[1:].tolist()
    assert (matching.no_data == (matching.reference == 0)).all()


@pytest.mark.parametrize("gaps", [(np.s_[:20], np.s_[:, :90]), (np.s_[:20], np.s_[:20])])
@pytest.mark.parametrize("filler", [0, 255])
def test_gaps_on_both_sides_are_never_scored_as_a_class(audit, town, raster, gaps, filler):
    mapped = raster("map.tif", filled(town.mapped, gaps[0], filler))
    labels = raster("ref.tif", filled(town.truth, gaps[1], filler))
    with pytest.raises(InputError, match=f"both use the code {filler}"):
        audit(mapped, reference=labels)
    seen = np.ones(town.truth.shape, bool)
    seen[gaps[0]] = seen[gaps[1]] = False
    result = audit(mapped, reference=labels, classes=town.classes)
    assert accuracy(result) == pytest.approx((town.mapped == town.truth)[seen].mean())


@pytest.mark.parametrize("side", ["map", "reference"])
def test_a_class_that_is_declared_as_no_data_is_refused(audit, town, raster, side):
    files = {
        name: raster(f"{name}.tif", values - 1, 0 if name == side else None)
        for name, values in (("map", town.mapped), ("reference", town.truth))
    }
    with pytest.raises(InputError, match=rf"{side}.tif\|nodata=none"):
        audit(files["map"], reference=files["reference"])
    files[side] = f"{files[side]}|nodata=none"
    assert accuracy(audit(files["map"], reference=files["reference"])) == accuracy(audit())


def test_the_background_of_a_mask_is_a_miss(audit, town, raster, tmp_path):
    mask = (town.mapped == 1).astype("uint8")
    legend = scenes.table(tmp_path / "one.csv", "code,name\n1,tree\n")
    options = {
        "reference": raster("ref.tif", (town.truth == 1).astype("uint8"), 0),
        "map_classes": legend,
    }
    result = audit(raster("mask.tif", mask), **options)
    assert result.summary["overall"]["recall"] == pytest.approx(mask[town.truth == 1].mean())
    with pytest.raises(InputError, match="may stand for all other land"):
        audit(raster("masked.tif", mask, 0), **options)


@pytest.mark.parametrize("side", ["landcover", "reference"])
def test_a_code_that_is_often_no_data_is_refused_by_name(audit, town, raster, tmp_path, side):
    odd = {side: raster("odd.tif", filled(town.truth, np.s_[:9], 999))}
    with pytest.raises(InputError, match="999"):
        audit(**odd)
    legend = scenes.table(tmp_path / "c.csv", "code,name\n1,a\n2,b\n3,c\n999,No data\n")
    assert "iou_no_data" not in audit(**odd, classes=legend, map_classes=legend).summary["overall"]


def test_a_word_among_numbers_is_refused_by_name(audit, town, points):
    labels = town.truth.astype(str).astype(object)
    labels[:9] = "unsure"
    with pytest.raises(InputError, match="The codes unsure"):
        audit(reference=points(labels))


@pytest.mark.parametrize("resampling", [Resampling.bilinear, Resampling.cubic])
def test_codes_blended_by_resampling_are_refused(audit, town, raster, resampling):
    with rasterio.open(raster("coarse.tif", town.truth[::3, ::3] * 10)) as file:
        blended = file.read(1, out_shape=town.truth.shape, resampling=resampling)
    with pytest.raises(InputError, match="blended by resampling"):
        audit(reference=raster("blended.tif", blended))


@pytest.mark.parametrize("rate", [0.1, 0.5, 1])
def test_many_speckled_classes_are_not_taken_for_blends(town, raster, rate):
    values = scenes.spoilt(town.truth * 10, rate)
    assert len(read_reference(raster("speckled.tif", values), None).codes) >= 29


def test_a_class_that_the_map_never_found_scores_nothing(audit, town, raster, points):
    mapped = raster("map.tif", town.mapped.clip(max=2))
    labels = points(np.array(["", *NAMES])[town.truth])
    assert (
        audit(mapped, reference=labels, map_classes=town.classes).summary["overall"]["iou_crop"]
        == 0
    )


def test_a_code_painted_into_our_own_map_is_a_class(audit, town, photo, tmp_path):
    path = engine.segment(photo, out=tmp_path / "out").folder / "landcover.tif"
    with rasterio.open(path, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as file:
        values = file.read(1)
        labels = scenes.raster(tmp_path / "ref.tif", values, transform=file.transform)
        values[:40] = 42
        file.write(values, 1)
    assert accuracy(audit(path, reference=labels)) == pytest.approx(0.75)


def attribute_table(path):
    fields = [("VALUE", 0, 5), ("COUNT", 1, 1), ("Colour", 2, 0), ("ClassName", 2, 2)]
    head = "".join(
        f'<FieldDefn index="{i}"><Name>{n}</Name><Type>{t}</Type><Usage>{u}</Usage></FieldDefn>'
        for i, (n, t, u) in enumerate(fields)
    )
    rows = "".join(
        f'<Row index="{i}"><F>{code}</F><F>9</F><F>#00ff0{code}</F><F>{NAMES[code - 1]}</F></Row>'
        for i, code in enumerate((3, 1, 2))
    )
    sidecar(path, f"<GDALRasterAttributeTable>{head}{rows}</GDALRasterAttributeTable>")


def categories(path):
    names = "".join(f"<Category>{name}</Category>" for name in ["Unclassified", *NAMES])
    sidecar(path, f"<CategoryNames>{names}</CategoryNames>")


def sidecar(path, xml):
    text = f'<PAMDataset><PAMRasterBand band="1">{xml}</PAMRasterBand></PAMDataset>'
    scenes.table(f"{path}.aux.xml", text)


def dbase(path):
    table = pd.DataFrame({"Value": [2, 1, 3], "Red": 9, "LABEL": ["tree", "building", "crop"]})
    pyogrio.write_dataframe(table, f"{path}.vat.dbf", driver="ESRI Shapefile")


@pytest.mark.parametrize("store", [attribute_table, categories, dbase])
def test_names_that_are_stored_with_a_raster(audit, town, raster, tmp_path, store):
    store(path := raster("named.tif", town.truth))
    assert LandCover(path, read_districts(town.districts)).names == NAMES
    other = scenes.table(tmp_path / "c.csv", "code,name\n3,building\n2,tree\n1,crop\n")
    result = audit(raster("map.tif", 4 - town.mapped), reference=path, map_classes=other)
    assert accuracy(result) == accuracy(audit())


@pytest.mark.parametrize("band", ["4", "cover_2021", "2021"])
def test_one_year_of_a_stack(audit, town, tmp_path, band):
    years = [f"cover_{year}" for year in range(2018, 2022)]
    path = scenes.raster(
        tmp_path / "a.tif", np.stack([town.truth] * 3 + [town.mapped]), names=years
    )
    assert accuracy(audit(f"{path}|band={band}")) == accuracy(audit())
    with pytest.raises(InputError, match=r"\|band=1"):
        audit(path)
    with pytest.raises(InputError, match=r"one of: 1 \(cover_2018\)"):
        audit(f"{path}|band=5")


def test_corines_unclassified_codes_are_left_out():
    codes = ["111", "990", "995", "49", "50", "255"]
    matching = match(codes, read_classes("corine"), [read_classes("starter")], "CORINE")
    assert np.flatnonzero(matching.reference).tolist() == [1]


def test_classes_get_colours_that_suit_them():
    forest, wood, road = colours_for(["Broadleaf forest", "Pine wood", "road"])
    assert (forest, road) == (*colours_for(["tree", "paved"]),)
    assert wood != forest and int(wood[3:5], 16) > int(wood[1:3], 16)


@pytest.mark.parametrize(("kind", "nodata"), [("uint8", None), ("uint8", 2), ("float32", np.nan)])
def test_a_scanned_raster_is_not_decoded_again(town, raster, monkeypatch, kind, nodata):
    monkeypatch.setattr(coded, "SCAN_SIDE", 32)
    valid = (town.mapped != 2) | (nodata is None)
    values = np.where(valid, town.mapped, nodata or 0).astype(kind)
    scanned = read_reference(raster("a.tif", values, nodata), read_districts(town.districts))
    expected = np.pad(scanned.number(values, valid), 70)
    monkeypatch.delattr(Raster, "read_on")
    corners = np.random.default_rng(0).integers(-20, values.shape, (200, 2)).tolist()
    for top, left in corners:
        found = scanned.labels(scanned.grid.part(Window(left, top, 70, 21)))
        assert (found == expected[top + 70 :, left + 70 :][:21, :70]).all()


def test_what_the_scan_has_no_room_for_is_read_again(town, raster, monkeypatch):
    monkeypatch.setattr(coded, "SCAN_SIDE", 32)
    monkeypatch.setattr(coded, "KEPT_BYTES", 5000)
    scanned = read_reference(raster("a.tif", town.mapped), read_districts(town.districts))
    assert (scanned.labels(scanned.grid) == scanned.number(town.mapped, town.mapped > 0)).all()
