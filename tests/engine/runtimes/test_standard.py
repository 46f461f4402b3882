"""The standard model, on its real encoder."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scenes
from fetched import fetched  # noqa: F401
from rasterio.windows import Window

from evenground import engine
from evenground.engine import InputError
from evenground.engine.catalogue import find_model
from evenground.engine.inputs.imagery import Imagery
from evenground.engine.models.foundation import SMALL
from evenground.engine.models.preprocess import Preprocessor
from evenground.engine.runtimes.cpu_backbone import CpuBackbone
from evenground.engine.runtimes.devices import open_extractor, open_runtime
from evenground.engine.runtimes.mosaic import TokenMosaic
from evenground.engine.runtimes.network import Network
from evenground.engine.runtimes.runtime import Source
from evenground.engine.runtimes.torch_backbone import TorchBackbone

with_encoder = pytest.mark.usefixtures("fetched")


def landcover(result):
    return scenes.read(result.folder / "landcover.tif")


def test_until_it_is_fetched_the_starter_maps_and_one_line_says_how_to_get_it(photo, tmp_path):
    summary = engine.segment(photo, out=tmp_path / "default").summary
    assert summary["model"]["name"] == "starter"
    assert [note for note in summary["notes"] if "evenground fetch" in note] == summary["notes"][:1]
    assert not engine.segment(photo, out=tmp_path / "named", model="starter").summary["notes"]
    with pytest.raises(InputError, match=r"has not been downloaded.*evenground fetch"):
        engine.segment(photo, out=tmp_path / "standard", model="standard")
    assert not SMALL.file.exists()


def test_a_damaged_encoder_is_named(photo, tmp_path, monkeypatch):
    monkeypatch.setenv("EVENGROUND_CACHE", str(tmp_path))
    SMALL.file.write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"is damaged.*evenground fetch"):
        engine.segment(photo, out=tmp_path / "out")


@with_encoder
def test_once_fetched_it_is_the_default_and_maps_and_adapts_without_torch(photo, tmp_path):
    code = (
        "import sys; from evenground import engine;"
        "made = engine.segment(sys.argv[1], out=sys.argv[2], device='cpu', adapt='auto');"
        "assert made.summary['model']['name'].startswith('standard');"
        "assert 'fetch' not in str(made.summary['notes']);"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, photo, tmp_path], check=True)
    assert len(np.unique(scenes.read(tmp_path / "landcover.tif"))) > 1


@with_encoder
def test_openvino_and_torch_give_the_same_tokens_and_detail():
    model = find_model("standard")
    image = np.float32(scenes.photo((96, 160)) / 64 - 2)
    quick = open_extractor(model, "cpu").backbone
    plain = TorchBackbone(model, "cpu")
    np.testing.assert_allclose(quick.tokens(image), plain.tokens(image), atol=2e-3)
    np.testing.assert_allclose(quick.outputs(image)[0], plain.outputs(image)[0], atol=2e-3)


@with_encoder
def test_windows_do_not_change_the_map_and_neither_does_the_cache(tmp_path, monkeypatch):
    imagery = scenes.raster(tmp_path / "wide.tif", scenes.photo((96, 1200)), pixel=0.4)
    first, tiled = (
        landcover(engine.segment(imagery, out=tmp_path / str(window), window=window))
        for window in (1536, 640)
    )
    for slow in ((Network, "first"), (CpuBackbone, "tokens")):
        monkeypatch.setattr(*slow, lambda *_: pytest.fail("It was not cached."))
    again = landcover(engine.segment(imagery, out=tmp_path / "again", window=1536))
    assert (first == again).all()
    assert (first == tiled).mean() > 0.995


def test_tiles_that_disagree_are_blended_with_no_step(tmp_path):
    imagery = scenes.raster(tmp_path / "wide.tif", scenes.photo((32, 3000)), pixel=0.4)
    card = find_model("standard").card
    levels = {}

    def encode(image):
        level = levels.setdefault(image.tobytes(), len(levels))
        return np.full((1, image.shape[2] // 32, 1), level, np.float16)

    mosaic = TokenMosaic(Preprocessor(Imagery(imagery), card), card.encoder, encode, 1)
    for left in range(0, 3000, 320):  # so that the tiles are numbered from the left
        mosaic.read(Window(left, 0, 32, 32))
    tokens = mosaic.read(Window(-64, 0, 3136, 32))[0, :, 0]
    assert (tokens[0], tokens[-1]) == (0, len(levels) - 1)
    assert tokens[-1] >= 2
    assert np.abs(np.diff(tokens)).max() <= 1 / (card.encoder.overlap + 1) + 1e-6


@with_encoder
def test_a_runtime_that_is_sent_to_a_worker_maps_alike(photo):
    model = find_model("standard")
    source = Source(Preprocessor(Imagery(photo), model.card), Window(-64, -64, 256, 256))
    runtime = open_runtime(model, "cpu", "full", remote=True)
    job = [source.view.read(source.window)[0]], 64, [source]
    (here,) = runtime.predict(*job)
    (there,) = pickle.loads(pickle.dumps(runtime)).predict(*job)
    assert (here.classes == there.classes).all()


@with_encoder
def test_train_fits_its_head_to_the_users_own_classes(photo, tmp_path):
    truth = scenes.landscape((160, 192), 5, 0, 14)
    labels = scenes.raster(tmp_path / "labels.tif", truth, pixel=0.4)
    model = engine.train(photo, reference=labels, out=tmp_path / "model", steps=60).folder
    assert find_model(model).card.encoder == find_model("standard").card.encoder
    assert (
        landcover(engine.segment(photo, out=tmp_path / "out", model=model)) == truth
    ).mean() > 0.6


@with_encoder
def test_its_export_is_one_graph_that_gives_the_same_logits(tmp_path):
    import onnxruntime

    model = find_model("standard")
    session = onnxruntime.InferenceSession(engine.export("standard", out=tmp_path / "one.onnx"))
    side = session.get_inputs()[0].shape[-1]
    image = scenes.photo((side, side)) / np.float32(255)
    exported = session.run(None, {"image": image[None]})[0][0].argmax(0)
    mean, std = (np.float32(values)[:, None, None] for values in (model.card.mean, model.card.std))
    (ours,) = open_runtime(model, "cpu", "full").predict([(image - mean) / std])
    assert (exported == ours.classes).mean() > 0.997  # each file rounds its weights to float16
    card = find_model(tmp_path / "one.onnx").card
    assert (card.has_head, card.encoder, card.tile) == (False, None, side)


@with_encoder
def test_a_stored_folder_with_an_encoder_gives_the_map_that_it_gave(tmp_path):
    """Never make this example again."""
    stored = Path(__file__).parents[2] / "stored/standard-1"
    result = engine.segment(stored / "imagery.tif", out=tmp_path, model=stored / "model")
    assert (landcover(result) == scenes.read(stored / "landcover.tif")).mean() > 0.999
    TorchBackbone(find_model(stored / "model"), "cpu")  # its weights still load in torch
