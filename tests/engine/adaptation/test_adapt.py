from unittest import mock

import numpy as np
import pandas as pd
import pytest
import scenes
import torch
from hypothesis import given
from hypothesis import strategies as st

from evenground import engine
from evenground.engine import InputError
from evenground.engine.adaptation import baselines, guards
from evenground.engine.adaptation.trial import Trial
from evenground.engine.catalogue import find_model


@pytest.fixture(scope="module")
def abroad(town, tmp_path_factory):
    """A model learnt far away. Here, the country's crops have the colour of its trees."""
    folder, truth = tmp_path_factory.mktemp("abroad"), town.truth
    far = {"transform": scenes.Affine(10, 0, 6e5, 0, -10, 4e6)}
    home = scenes.raster(folder / "home.tif", scenes.spectra(truth), **far)
    labels = scenes.raster(folder / "labels.tif", truth, **far)
    model = engine.train(
        home, reference=labels, classes=town.classes, out=folder / "model", steps=40
    ).folder
    image = scenes.spectra(truth)
    changed = (truth == 3) & (np.arange(120) >= 60)[:, None]
    image[:, changed] = scenes.spectra(np.where(changed, 2, truth))[:, changed] + np.array(
        [[25], [0], [0], [0]], "uint8"
    )
    return {
        "model": model,
        "home": home,
        "labels": labels,
        "imagery": scenes.raster(folder / "here.tif", image),
    }


@pytest.fixture
def run(abroad, town, tmp_path):
    def adapt(out=tmp_path / "out", **options):
        options = {
            "adapt": "auto",
            "steps": 40,
            "group_field": "setting",
            "model": abroad["model"],
        } | options
        return engine.run(abroad["imagery"], town.districts, out=out, **options)

    return adapt


@pytest.fixture
def answers(town, tmp_path):
    def drawn(truth=town.truth, points=150):
        options = {"points": points, "group_field": "setting", "map_classes": town.classes}
        return scenes.answer(
            engine.sample(town.map, town.districts, out=tmp_path / "field", **options).folder
            / "field.gpkg",
            truth,
        )

    return drawn


@pytest.mark.parametrize("points", [70, 150, None])
def test_labels_lift_the_worst_group_and_the_run_reports_before_and_after(
    run, answers, abroad, town, tmp_path, points
):
    labels = (
        {"reference": answers(points=points)}
        if points
        else {"reference": town.reference, "classes": town.classes}
    )
    result = run(**labels)
    found = result.summary["adaptation"]
    assert (found["kept"], found["verified"], found["worst"], result.summary["held_out"]) == (
        True,
        True,
        "rural",
        True,
    )
    assert result.summary["groups"]["rural"]["miou_change"] > 0.2
    before, after = (
        scenes.read(result.folder / name) for name in ("unadapted.tif", "landcover.tif")
    )
    assert (before == town.truth)[60:].mean() < 0.75 < 0.9 < (after == town.truth)[60:].mean()
    changes = pd.read_csv(result.folder / "changes.csv").query(
        "level == 'group' and name == 'rural'"
    )
    assert changes["left_ha"].sum() == pytest.approx((before != after)[60:].sum() / 100, rel=0.01)
    again = engine.segment(abroad["imagery"], out=tmp_path / "again", model=result.folder / "model")
    assert (scenes.read(again.folder / "landcover.tif") == after).all()
    assert 'id="adaptation"' in (result.folder / "report.html").read_text("utf-8")


def test_labels_that_the_model_has_already_learnt_cannot_vouch_for_it(run, answers, tmp_path):
    path = answers()
    first = run(out=tmp_path / "first", reference=path)
    again = run(reference=path, model=first.folder / "model", steps=2).summary
    assert (again["adaptation"]["kept"], again["overall"]["n_ref"]) == (False, 0)


def test_shuffled_labels_leave_the_original_model(run, answers, town):
    result = run(reference=answers(np.random.default_rng(0).permuted(town.truth)))
    assert "no better than chance" in " ".join(result.summary["headline"])
    assert not {"model", "unadapted.tif", "heldout.tif"} & {
        path.name for path in result.folder.iterdir()
    }
    assert result.summary["model"]["name"] == "model"


def test_an_adapted_map_is_never_scored_on_what_it_memorised(run, answers, town):
    noise = np.random.default_rng(0).permuted(town.truth)
    result = run(reference=answers(noise, 60), adapt="fair", steps=150)
    at = scenes.pixels(
        scenes.gpd.read_file(result.folder.parent / "field/field.gpkg", layer="points")
    )
    assert (scenes.read(result.folder / "landcover.tif")[at] == noise[at]).mean() > 0.65
    assert result.summary["overall"]["accuracy"] < 0.5


def test_without_labels_the_gain_is_called_unverified_and_groups_come_from_the_first_map(
    run, abroad, town, tmp_path
):
    result = run(group_field=None, adapt="fair")
    plain = engine.run(
        abroad["imagery"], town.districts, out=tmp_path / "plain", model=abroad["model"]
    )
    assert "unverified" in " ".join(result.summary["headline"])
    assert scenes.rows(result)["audit_group"].equals(scenes.rows(plain)["audit_group"])
    assert (
        scenes.read(result.folder / "unadapted.tif") == scenes.read(plain.folder / "landcover.tif")
    ).all()
    assert scenes.rows(result)["miou"].isna().all()


@pytest.mark.parametrize(
    ("method", "source"),
    [("norm", False), ("cbst", False), ("cbst", True), ("iast", False), ("iast", True)],
)
def test_each_baseline_gives_a_changed_model_that_learnt_no_ground_here(
    abroad, tmp_path, method, source
):
    options = {"source": abroad["home"], "source_reference": abroad["labels"]} if source else {}
    steps = None if method == "norm" else 6
    result = engine.adapt(
        abroad["imagery"], out=tmp_path, model=abroad["model"], adapt=method, steps=steps, **options
    )
    assert result.summary["model"]["trained_on"] == ["labels.tif"]
    assert (tmp_path / "model.safetensors").read_bytes() != (
        abroad["model"] / "model.safetensors"
    ).read_bytes()
    assert find_model(tmp_path).card.name == "model, adapted to here.tif"


@pytest.mark.parametrize(
    ("method", "shares", "batches"), [("cbst", [0.1, 0.3, 0.5], 0), ("iast", [], 6)]
)
def test_cbst_labels_by_share_each_round_and_iast_moves_its_thresholds_each_batch(
    abroad, tmp_path, method, shares, batches
):
    with (
        mock.patch.object(baselines, "class_balanced", wraps=baselines.class_balanced) as by_share,
        mock.patch.object(
            baselines, "adapted_thresholds", wraps=baselines.adapted_thresholds
        ) as moved,
    ):
        engine.adapt(abroad["imagery"], out=tmp_path, model=abroad["model"], adapt=method, steps=6)
    assert [call.args[1] for call in by_share.call_args_list] == shares
    assert moved.call_count == batches


def test_a_refused_adapt_leaves_a_copy_of_the_original(abroad, answers, town, tmp_path):
    noise = answers(np.random.default_rng(0).permuted(town.truth))
    result = engine.adapt(
        abroad["imagery"], out=tmp_path / "out", model=abroad["model"], reference=noise, steps=10
    )
    assert not result.summary["adaptation"]["kept"]
    assert (result.folder / "model.onnx").read_bytes() == (
        abroad["model"] / "model.onnx"
    ).read_bytes()


def test_the_starter_adapts_within_its_time_budget_with_no_districts(photo, tmp_path):
    result = engine.segment(photo, out=tmp_path, adapt="fair", minutes=0.02, steps=10**6)
    assert {"unadapted.tif", "changes.csv", "report.html", "model"} <= {
        path.name for path in tmp_path.iterdir()
    }
    assert result.summary["adaptation"]["changed"][0]["name"] == "whole area"


def test_a_second_baseline_is_refused(run, town):
    with pytest.raises(InputError, match="--baseline has no effect with --adapt"):
        run(reference=town.reference, classes=town.classes, baseline=town.map)


@pytest.mark.parametrize(
    ("shares", "stability", "objection"),
    [
        ([0.45, 0.45, 0.1], 0.9, None),
        ([0.55, 0.44, 0.01], 0.9, "c fell from 10% to 1% of the rural land"),
        ([0.2, 0.7, 0.1], 0.9, "moved by 30%"),
        ([0.5, 0.4, 0.1], 0.8, "less stable"),
    ],
)
def test_each_label_free_check_can_refuse(shares, stability, objection):
    mix = [0.5, 0.4, 0.1]
    before = guards.Behaviour(np.array([mix, mix]), np.array([0.9, 0.9]), np.zeros(0))
    after = guards.Behaviour(np.array([mix, shares]), np.array([0.95, stability]), np.zeros(0))
    found = guards.objection(before, after, ["urban", "rural"], ["a", "b", "c"])
    assert found is None if objection is None else objection in found


@pytest.mark.parametrize(
    ("errors", "objection"),
    [
        ((0.1, 0.3), None),
        ((0.0, 0.6), "group with the lowest mean IoU, rural, did not gain"),
        ((0.4, 0.2), "group, urban, clearly lost"),
    ],
)
def test_the_worst_group_must_gain_and_no_other_may_clearly_lose(errors, objection):
    truth = scenes.landscape((2, 900)).ravel()
    spoilt = [
        scenes.spoilt(truth, np.repeat(rates, 900), seed)
        for seed, rates in enumerate([(0.1, 0.5), errors])
    ]
    x, y = np.divmod(np.arange(1800), 30)
    columns = {"reference": truth, "baseline": spoilt[0], "map": spoilt[1], "x": x, "y": y}
    rows = (
        pd.DataFrame(columns)
        .astype(int)
        .assign(district=np.repeat([1, 2], 900), fold=1, shared=0, n=1)
    )
    found = Trial(rows, ["a", "b", "c"], None, ["urban", "rural"], points=True).objection()
    assert found is None if objection is None else objection in found


@given(st.integers(0, 100), st.sampled_from([0.1, 0.3, 0.5]))
def test_cbst_keeps_the_same_share_of_a_hard_class_as_of_an_easy_one(seed, share):
    logits = torch.randn(4000, 3, generator=torch.Generator().manual_seed(seed)) + torch.tensor(
        [1.5, 0, 0]
    )
    labels = baselines.class_balanced(logits.softmax(1), share)
    kept = labels.bincount(minlength=4)[1:] / logits.argmax(1).bincount()
    assert (kept >= share - 0.01).all()
    assert (kept < share + 0.15).all()


def test_iast_moves_a_threshold_a_tenth_of_the_way_to_its_quantile():
    confidence = torch.linspace(0, 1, 1001)
    found = baselines.adapted_thresholds(
        torch.tensor([0.9, 0.9]), confidence, torch.zeros(1001, dtype=torch.long)
    )
    assert found.tolist() == pytest.approx([0.81 + 0.1 * (1 - 0.2 * 0.9**8), 0.9])
