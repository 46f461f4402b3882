"""Features and heads, on models that need no download."""

from unittest import mock

import numpy as np
import pytest
import scenes
import torch
from hypothesis import given
from hypothesis import strategies as st
from rasterio.windows import Window
from scipy.special import softmax

from evenground import engine
from evenground.engine import InputError
from evenground.engine.catalogue import find_model
from evenground.engine.inputs.imagery import Imagery
from evenground.engine.models.card import Calibration, Card, numbered_classes
from evenground.engine.models.head import Features, Head, decide
from evenground.engine.models.model import Model
from evenground.engine.models.preprocess import Preprocessor
from evenground.engine.progress import Progress
from evenground.engine.runtimes import devices, feature_store, torch_runtime
from evenground.engine.runtimes.mosaic import Tiling


def random_head(rng, tokens, detail, classes):
    shapes = (tokens, classes), (detail, classes), (classes,)
    return Head(*(rng.normal(size=shape).astype("float32") for shape in shapes))


@given(st.integers(0, 99), st.sampled_from([0, 16, 64]), st.sampled_from([4, 32]))
def test_a_head_gives_single_pixels_the_logits_that_it_gives_their_window(seed, margin, cell):
    rng = np.random.default_rng(seed)
    tokens = rng.normal(size=((64 + 2 * margin) // cell, (96 + 2 * margin) // cell, 5))
    features = Features(tokens.astype("float16"), rng.normal(size=(3, 64, 96)), margin)
    head = random_head(rng, 5, 3, 4)
    rows, cols = np.indices((64, 96)).reshape(2, -1)
    expected = head.on(features.at(rows, cols))
    np.testing.assert_allclose(head.at(features, rows, cols), expected, atol=1e-3)
    with mock.patch("evenground.engine.models.head.STRIP", 96 * (1 + seed % 50)):
        classes, confidence = head.classify(features, Calibration())
    assert (expected[np.arange(len(rows)), classes.ravel()] > expected.max(1) - 1e-3).all()
    assert np.abs(confidence.ravel() - 100 * softmax(expected, axis=1).max(1)).max() < 0.6


@given(st.integers(0, 99), st.floats(0.5, 3), st.booleans())
def test_numpy_and_torch_pick_the_same_class_with_the_same_confidence(seed, temperature, shifted):
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, 3, (7, 20, 20)).astype("float32")
    shift = rng.normal(size=7).tolist() if shifted else None
    calibration = Calibration(temperature=temperature, shift=shift)
    card = find_model("starter").card.model_copy(update={"calibration": calibration})
    classes, confidence = decide(logits, calibration)
    expected = torch_runtime.decide(torch.from_numpy(logits[None]), card)
    assert (classes == expected[0].numpy()).all()
    assert np.abs(confidence.astype(int) - expected[1].numpy()).max() <= 1


@given(st.integers(1, 300), st.integers(16, 40), st.integers(0, 8))
def test_tiles_cover_an_axis_with_their_overlap_and_weights_that_add_to_one(length, most, overlap):
    tiling = Tiling(length, most, overlap)
    assert tiling.size <= most
    assert (tiling.starts[0], tiling.starts[-1] + tiling.size) == (0, length)
    assert (np.diff(tiling.starts) <= tiling.size - overlap).all()
    positions = np.arange(-2, length + 2)
    total = np.zeros(len(positions))
    for start, held, inside, weights in tiling.weights(positions):
        assert (start + inside == positions[held].clip(0, length - 1)).all()
        total[held] += weights
    assert total == pytest.approx(1)


def test_any_network_with_the_head_that_it_implies_maps_as_it_did(photo, tmp_path):
    starter = find_model("starter")
    same = starter.with_head(devices.open_extractor(starter).head, starter.card, tmp_path / "same")
    plain, headed = (
        engine.segment(photo, out=tmp_path / name, model=model, device="cpu").folder
        for name, model in (("plain", "starter"), ("headed", same.folder))
    )
    for name in ("landcover.tif", "confidence.tif"):
        assert (scenes.read(plain / name) == scenes.read(headed / name)).mean() > 0.999


def test_a_model_with_other_classes_maps_what_its_head_makes_of_the_features(photo, tmp_path):
    starter = find_model("starter")
    extractor = devices.open_extractor(starter)
    view = Preprocessor(Imagery(photo), starter.card)
    features = extractor.features(view, Window(0, 0, 192, 160))
    head = random_head(np.random.default_rng(1), features.tokens.shape[2], len(features.detail), 3)
    card = Card(**dict(starter.card) | {"classes": numbered_classes(["rice", "tin", "rest"])})
    card = card.model_copy(update={"calibration": Calibration()})
    saved = starter.with_head(head, card, tmp_path / "model")
    result = engine.segment(photo, out=tmp_path / "out", model=saved.folder)
    mapped = scenes.read(result.folder / "landcover.tif")
    assert (mapped == head.classify(features)[0] + 1).mean() > 0.999
    (saved.folder / "head.safetensors").unlink()
    with pytest.raises(InputError, match=r"head\.safetensors cannot be loaded"):
        find_model(saved.folder)


def test_a_head_on_the_bands_alone_needs_no_network(town, tmp_path):
    imagery = Imagery(town.imagery)
    card = Card(
        format=2, features="bands", name="bands", classes=numbered_classes([None] * 3),
        bands=list(imagery.bands), mean=[120] * 4, std=[50] * 4, margin=32,
    )  # fmt: skip
    extractor = devices.open_extractor(Model(tmp_path, card, None))
    features = extractor.features(Preprocessor(imagery, card), Window(0, 0, 240, 120))
    rows = features.at(*np.indices(town.truth.shape).reshape(2, -1))
    weights = np.linalg.lstsq(rows, np.eye(3)[town.truth.ravel() - 1])[0]
    saved = Model(tmp_path, card, None).with_head(
        Head.of(weights, np.zeros(3), 0), card, tmp_path / "model"
    )
    result = engine.segment(town.imagery, out=tmp_path / "out", model=saved.folder, window=64)
    assert (scenes.read(result.folder / "landcover.tif") == town.truth).mean() > 0.95


@pytest.mark.skipif(torch.cuda.is_available(), reason="this GPU works")
def test_a_gpu_that_is_reported_but_cannot_compute_is_passed_over_and_named(monkeypatch):
    monkeypatch.setattr(devices, "_likely_gpu", lambda: "cuda")
    monkeypatch.setattr(devices, "_gpu_fault", devices._gpu_fault.__wrapped__)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    progress = Progress()
    assert devices.choose_device("auto", progress) == "cpu"
    assert progress.notes[0].startswith("The CPU was used, because the GPU cannot be: ")
    with pytest.raises(InputError, match="No CUDA device"):
        devices.choose_device("cuda")


def test_cached_tokens_follow_the_pixels_survive_damage_and_stay_within_their_room(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("EVENGROUND_CACHE", str(tmp_path))
    images = np.random.default_rng(0).normal(size=(9, 3, 32, 32)).astype("float32")
    encoded = []
    cached = feature_store.FeatureStore(
        lambda image: encoded.append(1) or 3 * image, "settings", feature_store.TOKENS
    )
    for index in (0, 1, 0, 1):
        assert (cached(images[index]) == np.float16(3 * images[index])).all()
    assert len(encoded) == 2
    for path, size in zip(list((tmp_path / "tokens").iterdir()), (0, 100), strict=True):
        path.write_bytes(path.read_bytes()[:size])
    for index in (0, 1):
        assert (cached(images[index]) == np.float16(3 * images[index])).all()
    monkeypatch.setattr(feature_store, "MOST_BYTES", 3 * images[0].nbytes / 2)
    cached = feature_store.FeatureStore(lambda image: 3 * image, "settings", feature_store.TOKENS)
    for image in images:
        cached(image)
    assert len(list((tmp_path / "tokens").iterdir())) == 4


def test_a_map_that_outgrows_the_cache_keeps_its_first_windows(tmp_path, monkeypatch):
    monkeypatch.setenv("EVENGROUND_CACHE", str(tmp_path))
    images = np.random.default_rng(0).normal(size=(9, 3, 32, 32)).astype("float32")
    monkeypatch.setattr(feature_store, "MOST_BYTES", 3 * images[0].nbytes / 2)
    for expected in (9, 6, 6):
        compute = mock.Mock(side_effect=lambda image: 3 * image)
        cached = feature_store.FeatureStore(compute, "settings", feature_store.EDGES)
        for image in images:
            cached(image)
        assert compute.call_count == expected
