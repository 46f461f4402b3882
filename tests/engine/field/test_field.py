import shutil
import sqlite3
import zipfile
from contextlib import closing

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import scenes
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from evenground import engine
from evenground.engine import InputError
from evenground.engine.field import allocation, drawing, frame
from evenground.engine.inputs.field_file import read_field_file


@pytest.fixture
def sample(town, tmp_path):
    def run(source=town.map, out=tmp_path / "field", **options):
        options = {"points": 400, "group_field": "setting"} | options
        return engine.sample(source, town.districts, out=out, **options)

    return run


def points_of(path):
    return gpd.read_file(path, layer="points")


def test_a_sample_recovers_the_full_label_figures_with_no_other_option(sample, audit, town):
    drawn = sample(points=1200)
    assert "Estimate" in drawn.summary["headline"][0]
    exact, found = (
        audit().summary,
        audit(reference=scenes.answer(drawn.folder / "field.gpkg", town.truth)).summary,
    )
    assert found["overall"]["evidence"] == "sample"
    for name, group in found["groups"].items():
        assert group["miou_lo"] < exact["groups"][name]["miou"] < group["miou_hi"]
    reach = (found["gap"]["raw_hi"] - found["gap"]["raw_lo"]) / 2
    assert 0.6 < reach / drawn.summary["forecast"]["gap_reach"] < 1.3


def test_stopping_early_leaves_every_stratum_in_the_sample(sample, audit, town):
    path = sample().folder / "field.gpkg"
    points = points_of(path)
    early, whole = (part["stratum"].value_counts(normalize=True) for part in (points[:120], points))
    assert (early - whole).abs().max() < 0.02
    found = audit(reference=scenes.answer(path, town.truth, "number <= 120")).summary
    assert sum(row["not_yet_visited"] for row in found["field"]["groups"].values()) == 280
    assert sum(row["unanswered"]["points"] for row in found["field"]["groups"].values()) == 0


def test_a_person_who_stops_sooner_does_not_tilt_the_result(sample, audit, town, tmp_path):
    landcover = scenes.raster(
        tmp_path / "map.tif", scenes.spoilt(town.truth, np.repeat([0.0, 0.6], 120))
    )
    path = (
        sample(landcover, points=600, people=["west", "east"], imagery=town.imagery).folder
        / "field.gpkg"
    )
    scenes.answer(path, town.truth, "person = 'west'")
    found = audit(landcover, reference=path).summary["field"]["groups"]
    assert sum(row["unanswered"]["points"] for row in found.values()) == 300
    scenes.answer(path, town.truth, "number <= 200")
    assert audit(landcover, reference=path).summary["overall"]["accuracy"] == pytest.approx(
        0.7, abs=0.06
    )


def test_a_rare_class_gets_far_more_than_its_share_and_the_file_does_not_show_the_map(
    sample, tmp_path
):
    mapped = np.ones((120, 240), "uint8")
    mapped[::25] = 2
    points = points_of(sample(scenes.raster(tmp_path / "rare.tif", mapped)).folder / "field.gpkg")
    assert (mapped[scenes.pixels(points)] == 2).mean() > 0.15
    assert points["observed"].isna().all()
    assert not points.geometry.duplicated().any()


def test_a_top_up_keeps_answers_never_repeats_a_point_and_needs_the_same_map(
    sample, town, tmp_path
):
    path = scenes.answer(sample(points=3000).folder / "field.gpkg", town.truth)
    first = points_of(path)
    with pytest.raises(InputError, match="never replaced"):
        sample(overwrite=True)
    with pytest.raises(InputError, match="other ground"):
        sample(town.reference, top_up=True)
    assert sample(points=3000, top_up=True).summary["forecast"]["points"] == 6000
    both = points_of(path)
    pd.testing.assert_frame_equal(both[:3000], first, check_dtype=False)
    assert both["number"].tolist() == list(range(1, 6001))
    assert not both.geometry.duplicated().any()


def test_by_district_says_who_will_get_no_verdict_and_an_interval_sets_the_size(sample, tmp_path):
    assert len(sample(points=160, by="district").summary["forecast"]["no_verdict"]) == 8
    enough = sample(points=320, by="district", out=tmp_path / "enough").summary["forecast"]
    assert enough["no_verdict"] == []
    wanted = sample(points=None, interval=0.06, out=tmp_path / "wanted").summary["forecast"]
    assert wanted["gap_reach"] == pytest.approx(0.06, abs=0.003)


def test_focus_finds_the_villages_that_a_map_misses(sample, audit, town, tmp_path):
    truth = np.full((120, 240), 3, "uint8")
    truth[:20], truth[100:104, 10:40] = 1, 1
    mapped = truth.copy()
    mapped[100:104, 10:34] = 3
    landcover = scenes.raster(tmp_path / "map.tif", mapped)
    villages = scenes.layer(tmp_path / "villages.gpkg", [scenes.box(8, 99, 42, 105)])
    drawn = sample(landcover, map_classes=town.classes, focus="Building", focus_source=villages)
    found = audit(landcover, reference=scenes.answer(drawn.folder / "field.gpkg", truth)).summary
    assert found["field"]["focus"]["groups"]["rural"]["missed"] == pytest.approx(0.8, abs=0.08)
    assert found["headline"][0].startswith("Of the land that is really building, the map misses")


def test_sites_are_compact_assign_people_whole_and_widen_the_interval(
    sample, audit, town, tmp_path
):
    patchy = scenes.spoilt(town.truth, 0.9 * (scenes.landscape((120, 240), 3, 5, 10) == 1))
    landcover, reaches = scenes.raster(tmp_path / "patchy.tif", patchy), []
    for name, options in {"plain": {}, "sites": {"per_site": 10, "site_size": 120}}.items():
        people = {"people": ["Ana", "Ben"], "imagery": town.imagery}
        path = sample(landcover, out=tmp_path / name, **people, **options).folder / "field.gpkg"
        overall = audit(landcover, reference=scenes.answer(path, town.truth)).summary["overall"]
        reaches.append(overall["miou_hi"] - overall["miou_lo"])
    sites = points_of(path).dissolve("site", {"person": "nunique"})
    assert (len(sites), sites["person"].max()) == (40, 1)
    assert sites.envelope.area.max() <= 120**2
    assert reaches[1] > 1.5 * reaches[0]


def test_ground_that_was_ruled_out_is_reported_as_not_covered(sample, audit, town, tmp_path):
    near = scenes.layer(tmp_path / "near.gpkg", [scenes.box(0, 0, 240, 90)])
    drawn = sample(reachable=near)
    assert "reachable land alone" in " ".join(drawn.summary["headline"])
    path = drawn.folder / "field.gpkg"
    assert scenes.pixels(points_of(path))[0].max() < 90
    found = audit(reference=scenes.answer(path, town.truth))
    assert found.summary["field"]["not_covered"] == {"rural": 0.5}
    assert "does not cover 50% of rural" in " ".join(found.summary["headline"])
    assert scenes.rows(found, "classes")["area_ha"].isna().all()
    assert "the corrected areas" not in (found.folder / "report.html").read_text("utf-8")


def test_a_class_that_nobody_could_answer_is_named(sample, audit, town, tmp_path):
    path = scenes.answer(sample(map_classes=town.classes).folder / "field.gpkg", town.truth)
    painted = town.mapped.copy()
    painted[:30] = 9
    legend = scenes.table(tmp_path / "more.csv", town.classes.read_text() + "9,road\n")
    found = audit(scenes.raster(tmp_path / "new.tif", painted), reference=path, map_classes=legend)
    assert found.summary["field"]["not_offered"] == ["road"]
    assert "People could not answer road" in (said := " ".join(found.summary["headline"]))
    assert "the reference has none" not in said


def test_with_no_map_the_answers_train_the_first_model(sample, town, tmp_path):
    with pytest.raises(InputError, match="classes to label are not known"):
        sample(town.imagery)
    path = scenes.answer(
        sample(town.imagery, classes=town.classes, points=150).folder / "field.gpkg", town.truth
    )
    found = engine.run(
        town.imagery, town.districts, out=tmp_path / "run", reference=path, steps=40
    ).summary
    assert (found["classes"], found["overall"]["evidence"]) == (
        ["building", "tree", "crop"],
        "sample",
    )
    assert found["held_out"]
    assert found["overall"]["miou"] > 0.8


def test_extra_points_are_unsure_ones_and_are_never_scored(sample, audit, learnt, town, tmp_path):
    model = learnt.folder / "model"
    other = scenes.raster(tmp_path / "other.tif", scenes.spectra(town.truth, noise=40))
    landcover = engine.segment(other, out=tmp_path / "map", model=model).folder / "landcover.tif"
    points = points_of(path := sample(landcover, points=100, extra=50).folder / "field.gpkg")
    sure = pd.Series(
        scenes.read(landcover.with_name("confidence.tif"))[scenes.pixels(points)]
    ).groupby(points["purpose"])
    assert sure.mean()["train"] < sure.mean()["check"] - 10
    named = {"map_classes": town.classes, "reference": scenes.answer(path, town.truth)}
    assert audit(**named).summary["overall"]["n_ref"] == 100


def test_doubtful_points_are_counted_by_group_with_bounds_that_hold_the_full_figure(
    sample, audit, town
):
    path = scenes.answer(sample().folder / "field.gpkg", town.truth)
    full = audit(reference=path).summary["groups"]["rural"]["miou"]
    rural = tuple(points_of(path).cx[:, : scenes.NORTH - 600]["number"])
    scenes.execute(
        path, f"UPDATE points SET observed = NULL, unreached = 1 WHERE number IN {rural[:30]}"
    )
    gaps = audit(reference=path).summary["field"]["groups"]
    assert (gaps["rural"]["unanswered"]["points"], gaps["urban"]["unanswered"]["points"]) == (30, 0)
    assert gaps["rural"]["unanswered"]["miou_lo"] < full < gaps["rural"]["unanswered"]["miou_hi"]
    scenes.execute(path, f"UPDATE points SET changed = 1 WHERE number IN {rural[30:35]}")
    scenes.execute(path, f"UPDATE points SET edge = 1 WHERE number IN {rural[35:42]}")
    found = audit(reference=path)
    assert [
        found.summary["field"]["groups"]["rural"][k]["points"] for k in ("changed", "edge")
    ] == [5, 7]
    assert found.summary["overall"]["n_ref"] == 365
    assert 'id="nonresponse"' in (found.folder / "report.html").read_text("utf-8")


def test_a_zero_is_a_class_only_where_a_legend_names_it_and_a_blank_never_is(
    sample, audit, town, tmp_path
):
    zeroed = scenes.raster(tmp_path / "zero.tif", town.truth - 1, nodata=None)
    assert "code 0 was taken for no data" in sample(zeroed, tmp_path / "bare").summary["notes"][0]
    named = scenes.table(tmp_path / "zero.csv", "code,name\n0,water\n1,tree\n2,crop\n")
    drawn = sample(zeroed, map_classes=named)
    path = scenes.answer(drawn.folder / "field.gpkg", town.truth - 1, "number <= 300")
    found = audit(zeroed, reference=path, map_classes=named).summary["overall"]
    assert (found["n_ref"], found["accuracy"], found["iou_water"]) == (300, 1, 1)
    path = scenes.answer(sample(out=tmp_path / "other").folder / "field.gpkg", town.truth - 1)
    with pytest.raises(InputError, match="has the answer 0, which is no class"):
        audit(reference=path)


@given(
    st.lists(
        st.dictionaries(st.integers(1, 9), st.integers(300, 10**7), min_size=1),
        min_size=1,
        max_size=4,
    ),
    st.integers(16, 300),
)
def test_strata_divide_the_ground_and_each_gets_enough_points(sizes, points):
    strata = allocation.stratify(sizes, points)
    counts = allocation.allocate(strata, points, np.zeros(len(strata), int))
    assert sum(stratum.size for stratum in strata) == sum(sum(kinds.values()) for kinds in sizes)
    assert counts.sum() == points
    assert counts.min() >= allocation.MIN_POINTS


def test_a_sample_of_every_pixel_finds_each_once_in_its_own_stratum(tmp_path, monkeypatch):
    monkeypatch.setattr(frame, "WINDOW", 16)
    truth = scenes.landscape((40, 60))
    inputs = scenes.raster(tmp_path / "map.tif", truth), scenes.wards(tmp_path / "w.gpkg", 20, 3, 2)
    folder = engine.sample(*inputs, out=tmp_path / "out", points=truth.size, by="district").folder
    drawn = read_field_file(folder / "field.gpkg")
    rows, cols = scenes.pixels(drawn.points)
    assert len(set(zip(rows, cols, strict=True))) == truth.size
    for row, col, number in zip(rows, cols, drawn.points["stratum"], strict=True):
        stratum = drawn.scheme.strata[number]
        assert stratum.block == row // 20 * 3 + col // 20
        assert truth[row, col] in stratum.kinds


def test_too_many_points_are_refused_before_the_map_is_read(sample, tmp_path):
    with pytest.raises(InputError, match="50,001 points; the limit is 50,000"):
        sample(scenes.table(tmp_path / "map.tif", "no raster"), points=50_001)


@given(st.integers(1, 7), st.integers(0, 100))
def test_people_get_equal_shares(people, places):
    names = drawing.assign_people(
        np.random.default_rng(0).random((places, 2)), list("abcdefg"[:people])
    )
    shares = [np.count_nonzero(names == name) for name in "abcdefg"[:people]]
    assert max(shares) - min(shares) <= 2


class TestMerging:
    @pytest.fixture
    def team(self, sample, town, tmp_path):
        """The field file, and each person's project as it lies on their phone."""
        drawn = sample(
            points=40, map_classes=town.classes, people=["Ana", "Bén <x>"], imagery=town.imagery
        )
        for number, name in enumerate(drawn.summary["packs"]):
            shutil.unpack_archive(drawn.folder / name, tmp_path / f"phone{number}")
        return drawn.folder / "field.gpkg", tmp_path / "phone0", tmp_path / "phone1"

    def test_a_pack_has_its_own_points_a_chip_each_and_no_trace_of_the_map(self, team):
        field, ana, ben = team
        mine, theirs = (points_of(phone / "points.gpkg") for phone in (ana, ben))
        assert sorted([*mine["uuid"], *theirs["uuid"]]) == sorted(points_of(field)["uuid"])
        assert "stratum" not in mine
        assert all(Image.open(ana / chip).size == (512, 512) for chip in mine["chip"])
        waypoints = gpd.read_file(ana / "paper.gpx", layer="waypoints").to_crs(mine.crs)
        assert shapely.distance(waypoints.geometry, mine.geometry).max() < 0.05
        assert "Bén &lt;x&gt;" in (ben / "guide.html").read_text("utf-8")

    def test_zips_with_photos_merge_any_number_of_times_in_any_order(self, team, town, tmp_path):
        field, *phones = team
        zips = []
        for number, phone in enumerate(phones):
            (phone / "DCIM").mkdir()
            (phone / "DCIM" / "IMG_1.jpg").write_bytes(b"photo %d" % number)
            for when, truth in (("09", town.truth * 0 + 1), ("10", town.truth)):
                scenes.answer(phone / "points.gpkg", truth)
                scenes.execute(
                    phone / "points.gpkg",
                    f"UPDATE points SET photo = '/DCIM/IMG_1.jpg', answered_at = '2026-01-01 {when}:00:00'",
                )
                zips.append(
                    shutil.make_archive(tmp_path / f"{number}-{when}", "zip", tmp_path, phone.name)
                )
        assert engine.merge(field, zips[::-1]).summary["added"] == 80
        merged = points_of(field)
        assert engine.merge(field, zips).summary["added"] == 0
        pd.testing.assert_frame_equal(points_of(field), merged)
        assert (merged["observed"] == town.truth[scenes.pixels(merged)]).all()
        assert {(field.parent / name).read_bytes() for name in merged["photo"]} == {
            b"photo 0",
            b"photo 1",
        }

    def test_a_file_that_was_copied_while_open_gives_up_its_latest_answers(self, team, tmp_path):
        field, ana, _ = team
        with closing(sqlite3.connect(ana / "points.gpkg")) as phone:
            phone.executescript("PRAGMA journal_mode = WAL; UPDATE points SET observed = 2")
            sent = shutil.make_archive(tmp_path / "open", "zip", ana)
            alone = shutil.copy(ana / "points.gpkg", tmp_path)
        assert "without its -wal" in engine.merge(field, [alone]).summary["notes"][0]
        assert engine.merge(field, [sent]).summary["answered"] == 20

    def test_a_tie_stays_blank_until_it_is_settled_and_nothing_is_lost(self, team, tmp_path):
        field = team[0]
        one, two, three = points_of(field)["point"][:3]
        scenes.execute(field, "UPDATE points SET observed = 1, who = 'Office' WHERE number <= 3")
        paper = scenes.table(
            tmp_path / "paper.csv",
            f"Point;Observed;Who\n{one.lower()};Tree;Cy\n{two};1;Cy\n{three};;Cy\n",
        )
        found = engine.merge(field, [paper]).summary
        assert found["agreement"] == [{"people": ["Cy", "Office"], "points": 2, "agreed": 1}]
        assert points_of(field)["observed"][:3].fillna(-1).tolist() == [-1, 1, 1]
        assert pd.read_csv(field.with_name("disagreements.csv"))["said"].tolist() == [
            "building",
            "tree",
        ]
        scenes.execute(field, "UPDATE points SET observed = 2, who = 'Office' WHERE number = 1")
        assert engine.merge(field, [paper]).summary["disagreements"] == 0
        assert points_of(field)["observed"][0] == 2
        assert len(gpd.read_file(field, layer="answers")) == 6

    @pytest.mark.parametrize(
        ("row", "message"),
        [
            ("{point},0", "'0', which is no class"),
            ("ZZZZ-1,1", "None of the points"),
            ("{point},1,maybe", "under edge"),
        ],
    )
    def test_a_bad_table_is_refused_whole(self, team, town, tmp_path, row, message):
        field, ana, _ = team
        scenes.answer(ana / "points.gpkg", town.truth)
        bad = scenes.table(
            tmp_path / "bad.csv",
            "point,observed,edge\n" + row.format(point=points_of(field)["point"][0]),
        )
        with pytest.raises(InputError, match=message):
            engine.merge(field, [ana, bad])
        assert points_of(field)["observed"].isna().all()

    def test_a_photo_is_never_taken_from_outside_what_was_sent(self, team, tmp_path):
        field, ana, _ = team
        (tmp_path / "private.jpg").write_bytes(b"private")
        scenes.execute(
            ana / "points.gpkg", "UPDATE points SET observed = 1, photo = '../private.jpg'"
        )
        assert "did not come with it" in engine.merge(field, [ana]).summary["notes"][0]
        assert not (field.parent / "photos").exists()

    def test_a_cut_zip_is_refused(self, team, tmp_path):
        with zipfile.ZipFile(sent := tmp_path / "cut.zip", "w") as packed:
            packed.write(team[1] / "points.gpkg", "points.gpkg")
        sent.write_bytes(sent.read_bytes()[:5000])
        with pytest.raises(InputError, match="not a whole zip"):
            engine.merge(team[0], [sent])
