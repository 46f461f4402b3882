"""What a director is told."""

import geopandas as gpd
import numpy as np
import pytest
import scenes

from evenground import engine
from evenground.engine.outputs.wording import percent


@pytest.fixture
def named(audit, town):
    return lambda *inputs, **options: audit(
        *inputs, classes=town.classes, map_classes=town.classes, **options
    )


def test_it_opens_with_how_much_is_right_who_fails_and_why(named, town, tmp_path):
    mapped = town.truth.copy()
    mapped[:60, 60:120][town.truth[:60, 60:120] == 3] = 2
    result = named(scenes.raster(tmp_path / "map.tif", mapped))
    right = mapped == town.truth
    assert result.summary["headline"][:3] == [
        f"The map is right on {right.mean():.0%} of the land.",
        "Of 8 districts, 1 fails the 85% pass mark; 7 pass.",
        f"The worst is ward 1 ({right[:60, 60:120].mean():.0%} right), where crop is mapped as tree.",
    ]


def test_unmapped_villages_are_a_finding(named, town, tmp_path):
    mapped = town.truth.copy()
    mapped[72:] = 0
    summary = named(scenes.raster(tmp_path / "map.tif", mapped)).summary
    assert summary["headline"][0] == "The map is right on 100% of the land that could be checked."
    assert (
        "40% of the land is not mapped: 80% in the rural districts and 0% in the urban districts."
        in summary["headline"]
    )
    assert summary["accounting"]["groups"]["rural"]["shares"]["unmapped"] == pytest.approx(0.8)


def sample(town, path, count):
    rows, cols = np.random.default_rng(0).integers(0, (120, 240), (count, 2)).T
    return scenes.layer(path, scenes.centres(rows, cols), **{"class": town.truth[rows, cols]})


def test_one_unmapped_district_is_not_the_next_step_where_all_lack_points(named, town, tmp_path):
    mapped = town.truth.copy()
    mapped[:15, :60] = 0
    points = sample(town, tmp_path / "p.gpkg", 100)
    result = named(
        scenes.raster(tmp_path / "m.tif", mapped), reference=points, reference_kind="sample"
    )
    assert result.summary["headline"][-1].startswith("Next, top the sample up")


def test_a_few_points_give_no_figure(named, town, tmp_path):
    result = named(reference=sample(town, tmp_path / "p.gpkg", 15), reference_kind="sample")
    assert result.summary["headline"][0].startswith("With only 15 points, it is too early")
    assert "worst" not in " ".join(result.summary["headline"])


def test_groups_that_cannot_be_compared_are_not_called_even(named, town, tmp_path):
    truth = np.where(np.arange(120)[:, None] < 60, town.truth.clip(max=2), 3).astype("uint8")
    mapped = scenes.raster(tmp_path / "map.tif", scenes.spoilt(truth, 0.1))
    result = named(mapped, reference=scenes.raster(tmp_path / "labels.tif", truth))
    assert "too little evidence to compare them" in " ".join(result.summary["headline"])


@pytest.mark.parametrize("points", [0, 120])
def test_every_district_that_lost_is_named_though_the_whole_gained(named, town, tmp_path, points):
    after = town.truth.copy()
    after[:60, :60] = scenes.spoilt(town.truth, 0.6)[:60, :60]
    labels = {"reference": sample(town, tmp_path / "p.gpkg", points)} if points else {}
    result = named(
        scenes.raster(tmp_path / "after.tif", after),
        baseline=town.map,
        baseline_classes=town.classes,
        **labels,
    )
    (losers,) = [s for s in result.summary["headline"] if " lost" in s]
    assert [ward for ward in range(8) if f"ward {ward} (" in losers] == [0]
    overall = result.summary["overall"]
    went = f"from {overall['miou_baseline'] * 100:.0f} to {overall['miou'] * 100:.0f} overall"
    assert went in " ".join(result.summary["headline"])


def test_an_audit_of_our_own_map_names_its_model(audit, learnt):
    summary = audit(learnt.folder / "landcover.tif", reference=None).summary
    assert summary["model"]["name"] == learnt.summary["model"]["name"]
    assert f"“{summary['model']['name']}”" in " ".join(summary["headline"])


def test_a_share_is_never_rounded_up_to_the_pass_mark_nor_to_all_or_none():
    shares = [0.8499, 0.85, 0.998, 1, 0.0001, 0, None]
    assert [percent(share, 0.85) for share in shares] == [
        *("84.9%", "85%", "99.8%", "100%", "<0.1%", "0%", "\N{EN DASH}")
    ]


def test_a_district_that_fails_on_precision_is_shown_its_precision(audit, town, tmp_path):
    result = audit(
        scenes.raster(tmp_path / "map.tif", np.full_like(town.truth, 2)),
        reference=scenes.layer(tmp_path / "wood.gpkg", [scenes.box(0, 0, 30, 30)]),
        map_classes=town.classes,
        only_class="tree",
        complete="everywhere",
    )
    assert "ward 0 (100% recall, 25% precision)" in " ".join(result.summary["headline"])
    assert result.summary["overall"]["precision"] == pytest.approx(1 / 32)
    assert "<th>Precision (%)</th>" in (result.folder / "report.html").read_text("utf-8")


def test_patches_do_not_show_a_map_to_be_fit_to_use(named, town, tmp_path):
    perfect = scenes.raster(tmp_path / "map.tif", town.truth)
    patches = scenes.raster(tmp_path / "some.tif", town.truth * (np.arange(240) % 60 < 20))
    assert named(perfect).summary["headline"][-1] == "The map is fit to use at this pass mark."
    last = named(perfect, reference=patches).summary["headline"][-1]
    assert last.startswith("Where it was checked, the map meets")


def test_a_group_with_no_map_is_not_compared_and_is_to_be_mapped(named, town, tmp_path):
    mapped = town.truth.copy()
    mapped[60:] = 0
    said = named(scenes.raster(tmp_path / "map.tif", mapped)).summary["headline"]
    assert "The groups cannot be compared, because the rural districts have no score." in said
    assert said[-1] == "Next, map the land that is missing, and audit again."


def test_villages_that_are_all_missed_are_said_to_be(named, town, tmp_path):
    mapped = town.truth.copy()
    mapped[60:][mapped[60:] == 1] = 2
    said = " ".join(named(scenes.raster(tmp_path / "map.tif", mapped)).summary["headline"])
    assert (
        "building is clearly mapped worse in the rural ones, where the map finds 0% of it" in said
    )


def test_a_repeated_district_is_named_once_among_the_worst(named, town, tmp_path):
    mapped = town.truth.copy()
    mapped[:60, :60] = mapped[:60, :60] % 3 + 1
    wards = gpd.read_file(town.districts).iloc[[0, 0, *range(8)]]
    wards.to_file(tmp_path / "wards.gpkg", index=False)
    result = named(scenes.raster(tmp_path / "map.tif", mapped), tmp_path / "wards.gpkg")
    assert result.summary["headline"][2].startswith("The worst is ward 0 (0% right), where")


def test_unreached_points_are_the_next_step_and_explain_the_interval(town, tmp_path):
    perfect = scenes.raster(tmp_path / "map.tif", town.truth)
    place = {"group_field": "setting", "map_classes": town.classes}
    drawn = engine.sample(perfect, town.districts, points=200, out=tmp_path / "field", **place)
    field = drawn.folder / "field.gpkg"
    spots = gpd.read_file(field, layer="points")
    seen = town.truth[scenes.pixels(spots)].astype(str)
    observed = np.where(np.arange(len(spots)) % 3, seen, "could not reach")
    spots[["point"]].assign(observed=observed).to_csv(tmp_path / "answers.csv", index=False)
    engine.merge(field, [tmp_path / "answers.csv"])
    result = engine.audit(perfect, town.districts, reference=field, out=tmp_path / "out", **place)
    said = result.summary["headline"]
    assert "interval" not in said[0]
    assert said[1].startswith("Allowing for the land with no answer, the 95% interval is")
    assert said[-1].startswith("Next, check the land that has no answer")
