"""The quick ways of working must give what the plain way gives."""

import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import scenes
import torch
from affine import Affine
from distributed import LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st

from evenground import engine
from evenground.engine import InputError
from evenground.engine.catalogue import find_model
from evenground.engine.inputs.bands import RGB
from evenground.engine.models.card import IMAGENET, Card, numbered_classes
from evenground.engine.models.model import Model
from evenground.engine.networks import store
from evenground.engine.runtimes import cpu_runtime
from evenground.engine.runtimes.cpu_runtime import CpuRuntime
from evenground.engine.runtimes.torch_runtime import TorchRuntime
from evenground.engine.segmentation import mapping
from evenground.engine.stages import predict

NETWORKS = {
    "unet": {"encoder_name": "resnet18", "encoder_depth": 3, "decoder_channels": (16, 8, 8)},
    "unetplusplus": {
        "encoder_name": "tu-convnext_atto",
        "encoder_depth": 4,
        "decoder_channels": (16, 8, 8, 8),
    },
    "linknet": {"encoder_name": "resnet18", "encoder_depth": 3},
    "manet": {"encoder_name": "resnet18", "encoder_depth": 3, "decoder_channels": (32, 16, 16)},
    "fpn": {"encoder_name": "mobilenet_v2"},
}


@pytest.mark.parametrize("architecture", NETWORKS)
def test_a_rewritten_and_trimmed_graph_answers_as_torch_does(tmp_path, architecture):
    torch.manual_seed(0)
    network = store.build(architecture, classes=4, **NETWORKS[architecture]).eval()
    tile = 192 if architecture in ("manet", "fpn") else None
    card = Card(
        name="x", classes=numbered_classes([None] * 4), bands=list(RGB), tile=tile, **IMAGENET
    )
    store.save_network(network, card, tmp_path)
    quick, plain = CpuRuntime(Model.read(tmp_path)), TorchRuntime(network, card, "cpu")
    for shape, margin in (
        ((192, 192), 0),
        ((192, tile or 256), 48),
        ((tile or 160, 192), 48),
        ((192, 192), 7),
    ):
        image = np.random.default_rng(0).normal(0, 3, (3, *shape)).astype("float32")
        (one,), (other,) = quick.predict([image], margin), plain.predict([image], margin)
        assert one.classes.shape == (shape[0] - 2 * margin, shape[1] - 2 * margin)
        assert (one.classes == other.classes).mean() > 0.999
        assert np.abs(one.confidence.astype(int) - other.confidence).max() <= 1
        np.testing.assert_allclose(one.features, other.features, atol=1e-3, rtol=1e-3)


def test_the_starter_is_trimmed_and_answers_as_torch_does():
    model = find_model("starter")
    quick, plain = CpuRuntime(model), TorchRuntime(store.load(model.folder), model.card, "cpu")
    assert quick._network.sizes == "local"
    for shape, margin in (((384, 384), 160), ((224, 288), 64), ((256, 224), 64), ((96, 96), 7)):
        image = np.float32(scenes.photo(shape) / 64 - 2)
        (one,), (other,) = quick.predict([image], margin), plain.predict([image], margin)
        assert (one.classes == other.classes).mean() > 0.995  # its graph has float16 weights
        assert np.abs(one.confidence.astype(int) - other.confidence).max() <= 1


@pytest.mark.parametrize(("least", "used"), [(0.97, True), (1.0, False)])
def test_int8_is_used_only_where_it_agrees_on_the_users_own_imagery(
    tmp_path, monkeypatch, least, used
):
    imagery = scenes.raster(tmp_path / "photo.tif", scenes.photo((512, 1024)), pixel=0.4)
    torch.manual_seed(0)
    network = store.build("unet", classes=2, **NETWORKS["unet"])
    colours = torch.tensor(scenes.photo()[None] / 64 - 2, dtype=torch.float32)
    with torch.no_grad():  # statistics and a bias under which both classes are mapped
        for _ in range(30):
            network(colours)
        network.segmentation_head[0].bias -= network.eval()(colours).mean((0, 2, 3))
    card = Card(
        name="x", classes=numbered_classes([None] * 2), bands=list(RGB), photo=True, **IMAGENET
    )
    store.save_network(network, card, model := tmp_path / "model")
    monkeypatch.setattr(predict, "LONG", 1)
    monkeypatch.setattr(cpu_runtime, "LEAST_AGREEMENT", least)
    monkeypatch.setattr(cpu_runtime, "LEAST_IOU", 0.9)
    quick, full = (
        engine.segment(imagery, model=model, out=tmp_path / name, precision=name)
        for name in ("auto", "full")
    )
    assert ("int8" in quick.summary["device"], "int8" in full.summary["device"]) == (used, False)
    same = (
        scenes.read(quick.folder / "landcover.tif") == scenes.read(full.folder / "landcover.tif")
    ).mean()
    assert 0.97 < same < 1 if used else same == 1


@settings(max_examples=6)
@given(st.integers(32, 200))
def test_no_window_size_changes_a_map(learnt, town, tmp_path_factory, window):
    out = tmp_path_factory.mktemp("window")
    engine.segment(town.imagery, out=out, model=learnt.folder / "model", window=window)
    assert (
        scenes.read(out / "landcover.tif") == scenes.read(learnt.folder / "landcover.tif")
    ).all()


def test_a_long_job_goes_on_after_a_kill_or_a_power_cut_with_the_same_result(
    learnt, town, tmp_path, monkeypatch
):
    imagery = scenes.raster(tmp_path / "wide.tif", np.tile(scenes.spectra(town.truth), (4, 4)))
    options, mapped = {"model": learnt.folder / "model", "window": 64, "precision": "full"}, []
    expected = engine.segment(imagery, out=tmp_path / "whole", **options).folder
    code = "import evenground.engine.cli as c, evenground.engine.stages.predict as m; m.LONG = 1; c.main()"
    arguments = [f"--{name}={value}" for name, value in options.items()]
    with subprocess.Popen(
        [sys.executable, "-c", code, "segment", imagery, "--out", tmp_path / "out", *arguments]
    ) as run:
        while len(kept := list(tmp_path.glob("out/.evenground-unfinished/*/*"))) < 10:
            assert run.poll() is None
            time.sleep(0.002)
        run.kill()
    kept[0].write_bytes(kept[0].read_bytes()[:20])
    assert not (tmp_path / "out/summary.json").exists()
    monkeypatch.setattr(predict, "LONG", 1)
    work = mapping.Mapper._map
    monkeypatch.setattr(
        mapping.Mapper, "_map", lambda *given, **how: mapped.append(1) or work(*given, **how)
    )
    engine.segment(imagery, out=tmp_path / "out", **options)
    assert 1 <= len(mapped) <= 8 * 15 - 8
    for name in ("landcover.tif", "confidence.tif", "signals.tif"):
        assert (scenes.read(tmp_path / "out" / name) == scenes.read(expected / name)).all()
    assert not list(tmp_path.glob("out/.*"))


def test_a_cluster_gives_the_same_map_and_table_though_a_worker_is_killed(learnt, town, tmp_path):
    far, truth = (
        Affine(10, 0, scenes.WEST + 9000, 0, -10, scenes.NORTH),
        np.tile(town.truth, (9, 5)),
    )
    imagery = scenes.raster(
        tmp_path / "imagery.tif", scenes.spectra(truth, noise=30), transform=far
    )
    labels = scenes.raster(tmp_path / "labels.tif", truth, transform=far)
    wards = scenes.layer(
        tmp_path / "wards.gpkg", [scenes.box(900, y, 2100, y + 360) for y in (0, 360, 720)]
    )
    options = {
        "model": learnt.folder / "model",
        "reference": labels,
        "classes": town.classes,
        "window": 64,
    }
    alone, killed = engine.run(imagery, wards, out=tmp_path / "alone", **options).folder, []
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:

        def kill_one(event):
            if event.text == "Mapping land cover" and event.fraction > 0.3 and not killed:
                killed.append(event.fraction)
                psutil.Process(cluster.workers[0].pid).kill()

        shared = engine.run(
            imagery,
            wards,
            out=tmp_path / "shared",
            scheduler=cluster.scheduler_address,
            on_event=kill_one,
            **options,
        ).folder
        held = [file.path for one in psutil.Process().children() for file in one.open_files()]
    assert not [path for path in held if path.startswith(str(shared))]
    assert killed[0] < 0.8
    for name in ("landcover.tif", "confidence.tif", "errors.tif"):
        assert (scenes.read(shared / name) == scenes.read(alone / name)).all()
    assert (shared / "districts.csv").read_bytes() == (alone / "districts.csv").read_bytes()


def test_an_address_that_is_no_scheduler_is_a_message(photo, tmp_path):
    with pytest.raises(InputError, match="No Dask scheduler"):
        engine.segment(photo, out=tmp_path, scheduler="nonsense://here")
