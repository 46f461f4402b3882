"""Time whole commands beside what people use today, in one run.

The peers are a plain ONNX Runtime loop (512 px tiles, 15% overlap, as
Deepness works), geoai-py, and exactextract's counting alone.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine

from evenground import engine
from evenground.engine.paths import cache_folder
from evenground.engine.runtimes.feature_store import EDGES, TOKENS

PLACE = {
    "crs": "EPSG:32631",
    "transform": Affine(0.4, 0, 5e5, 0, -0.4, 1e6),
    "tiled": True,
    "compress": "deflate",
    "zlevel": 1,
}
SCENES = {  # each one's file, and by how much it is shrunk
    "Hérault": ("herault/imagery/Z4_UU.tif", 2),
    "Banepa": ("banepa/imagery.tif", 3),
    "Dubai": ("dubai/imagery/scene7.jpg", 1),
    "Zanzibar": ("openearthmap/train/imagery/zanzibar_125.tif", 1),
}
PLAIN_LOOP = """
import sys, numpy as np, onnxruntime, rasterio
session, tile, rim = onnxruntime.InferenceSession(sys.argv[1]), 512, 38
source = rasterio.open(sys.argv[2])
with rasterio.open(sys.argv[3], "w", **source.profile | {"count": 1}) as target:
    classes = np.zeros([side + tile for side in source.shape], "uint8")
    for top in range(0, source.height, tile - 2 * rim):
        for left in range(0, source.width, tile - 2 * rim):
            image = source.read(window=rasterio.windows.Window(left, top, tile, tile).crop(*source.shape))
            image = np.pad(image, [(0, 0), *((0, tile - side) for side in image.shape[1:])]) / np.float32(255)
            found = session.run(None, {"image": image[None]})[0][0].argmax(0) + 1
            down, across = rim * (top > 0), rim * (left > 0)
            classes[top + down : top + tile, left + across : left + tile] = found[down:, across:]
    target.write(classes[: source.height, : source.width], 1)
"""
OTHER_MODEL = """
import sys, torch, segmentation_models_pytorch as smp
network = smp.Unet("tu-resnet18", 4, None, decoder_channels=(128, 64, 32, 16), classes=7, activation="softmax2d")
torch.onnx.export(network.eval(), (torch.zeros(1, 3, 512, 512),), sys.argv[1], input_names=["image"], dynamo=False)
"""
TINY_MODEL = """
import sys, torch
torch.manual_seed(0)
network = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 5, padding=2), torch.nn.Softmax(1))
torch.onnx.export(network, (torch.zeros(1, 3, 512, 512),), sys.argv[1], dynamo=False)
"""
GEOAI = """
import sys, torch, geoai.train, segmentation_models_pytorch as smp
weights = sys.argv[2] + ".pth"
torch.save(smp.Unet("resnet34", encoder_weights=None, classes=7).state_dict(), weights)
geoai.train.semantic_segmentation(*sys.argv[1:], weights, "unet", "resnet34", num_classes=7, quiet=True)
"""
# A child's peak memory would count this process's too, so it is started from a small one.
MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
OURS = ("-m", "evenground.engine")
EXACTEXTRACT = """
import sys, geopandas, exactextract
exactextract.exact_extract(sys.argv[1], geopandas.read_file(sys.argv[2]), ["unique", "frac", "count"])
"""


def finish(title: str, *arguments: object) -> str:
    """Run a program, and give what it printed."""
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, check=False)
    if done.returncode:
        raise click.ClickException(f"{title} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def timed(title: str, *arguments: object, python: Path | str = sys.executable) -> float:
    began = time.perf_counter()
    kilobytes = int(finish(title, sys.executable, "-c", MEASURED, python, *arguments))
    seconds = time.perf_counter() - began
    click.echo(f"{title:<58}{seconds:7.1f} s{kilobytes * 1024 / 1e9:7.2f} GB")
    return seconds


def forget_features() -> None:
    """Empty the cache, or imagery that was mapped before would be nearly free."""
    for kept in (TOKENS, EDGES):
        shutil.rmtree(cache_folder(kept.name))


def beside(peer: float, ours: float) -> None:
    click.echo(f"  {peer / ours:.2f} times the peer's speed")


def repeated(path: Path, values: np.ndarray, megapixels: float) -> Path:
    """A square raster of `values`, side by side as often as it takes.

    Imagery gets a faint speck here and there, or its copies would be found in the cache.
    """
    rng = np.random.default_rng(0)
    side = round((megapixels * 1e6) ** 0.5)
    with rasterio.open(
        path,
        "w",
        "GTiff",
        side,
        side,
        len(values),
        dtype="uint8",
        nodata=0,
        bigtiff="if_safer",
        num_threads="all_cpus",
        **PLACE,
    ) as file:
        wide = values.take(range(side), 2, mode="wrap")
        for top in range(0, side, 256):
            rows = range(top, min(top + 256, side))
            strip = wide.take(rows, 1, mode="wrap")
            if len(values) > 1:
                strip[0, 0] |= rng.integers(0, 2, side, np.uint8)
            file.write(strip, window=((top, rows.stop), (0, side)))
    return path


def districts(path: Path, raster: Path, count: int) -> Path:
    with rasterio.open(raster) as file:
        area = shapely.box(*file.bounds)
        corners = np.reshape(file.bounds, (2, 2))
    seeds = shapely.multipoints(np.random.default_rng(0).uniform(*corners, (count, 2)))
    shapes = shapely.intersection(
        shapely.get_parts(shapely.voronoi_polygons(seeds, extend_to=area)), area
    )
    gpd.GeoDataFrame({"kind": np.resize(["a", "b"], count)}, geometry=shapes, crs=32631).to_file(
        path
    )
    return path


def strokes(path: Path) -> Path:
    lines = shapely.linestrings([[(100, 100), (160, 120)], [(400, 300), (420, 380)]])
    placed = gpd.GeoSeries(lines, crs=PLACE["crs"]).affine_transform(
        PLACE["transform"].to_shapely()
    )
    gpd.GeoDataFrame({"class": ["tree", "building"]}, geometry=placed).to_file(path)
    return path


def zone(kind: str) -> np.ndarray:
    with rasterio.open(Path(os.environ["EVENGROUND_DATA"], "herault", kind, "Z4_UU.tif")) as file:
        return file.read(out_shape=(file.count, file.height // 2, file.width // 2))


def scene(name: str) -> np.ndarray:
    """One scene's red, green and blue, at about 0.4 m."""
    path, shrink = SCENES[name]
    with rasterio.open(Path(os.environ["EVENGROUND_DATA"], path)) as file:
        shape = (3, file.height // shrink, file.width // shrink)
        return file.read([1, 2, 3], out_shape=shape).clip(min=1)


def segmenting(folder: Path, megapixels: float, names: list[str], released: Path | None) -> None:
    """Time each model on each scene, and report each one's slowest."""
    graphs = {"the starter's weights": "starter"}
    if released:
        graphs = {"the released starter's weights": released} | graphs
    for index, model in enumerate(graphs.values()):
        finish("export", sys.executable, *OURS, "export", model, "--out", folder / f"{index}.onnx")
    ratios = defaultdict(dict)
    for name in names:
        imagery = repeated(folder / "imagery.tif", scene(name), megapixels)
        loop = (imagery, folder / "plain.tif")
        peers = {
            weights: timed(
                f"{name}: plain loop, {weights}", "-c", PLAIN_LOOP, folder / f"{index}.onnx", *loop
            )
            for index, weights in enumerate(graphs)
        }
        for model in ("starter", "standard"):
            forget_features()
            ours = timed(f"{name}: {model}", *command(folder, "segment", imagery, "--model", model))
            summary = json.loads((folder / "out/summary.json").read_bytes())
            click.echo(f"  {summary['device']}. {' '.join(summary['notes'])}")
            for weights, peer in peers.items():
                ratios[f"{model}, against the plain loop on {weights}"][name] = peer / ours
        corrected = ("--model", model, "--corrections", strokes(folder / "strokes.gpkg"))
        again = timed(f"{name}: corrected", *command(folder, "segment", imagery, *corrected))
        ratios["drawn again after a correction, against the first mapping"][name] = ours / again
    for title, by_scene in ratios.items():
        slowest = min(by_scene, key=by_scene.get)
        click.echo(
            f"{title}: {by_scene[slowest]:.2f} times its speed on the slowest scene, {slowest}"
        )


def other_peers(folder: Path, megapixels: float, geoai: Path | None) -> None:
    imagery = repeated(folder / "imagery.tif", zone("imagery"), megapixels)
    ours = command(folder, "segment", imagery, "--model")
    loop = (imagery, folder / "plain.tif")
    timed("making someone else's model", "-c", OTHER_MODEL, other := folder / "other.onnx")
    peer = timed("plain loop, with that model", "-c", PLAIN_LOOP, other, *loop)
    beside(peer, timed("segment, with that model", *ours, other, "--precision", "full"))
    if geoai:
        peer = timed("geoai-py", "-c", GEOAI, *loop, python=geoai)
        beside(peer, timed("segment, with its model", *ours, folder / "plain.tif.pth"))


def auditing(folder: Path, megapixels: float, counts: list[int], *, peers: bool = True) -> None:
    truth = zone("labels").clip(1, 12)
    mapped = np.roll(truth, (3, 5), (1, 2))
    mapped[:, : mapped.shape[1] // 4] = truth[
        :, -(truth.shape[1] // 4) :
    ]  # wrong even when aligned
    landcover, labels = (
        repeated(folder / f"{name}.tif", v, megapixels)
        for name, v in (("map", mapped), ("labels", truth))
    )
    pairs = peers and repeated(folder / "pairs.tif", truth * 13 + mapped, megapixels)
    for count in counts:
        zones = districts(folder / f"{count}.gpkg", labels, count)
        arguments = command(
            folder, "audit", landcover, zones, "--reference", labels, "--group-field", "kind"
        )
        ours = timed(f"audit, {megapixels:g} Mpx, {count:,} districts", *arguments)
        if pairs and count == counts[0]:
            beside(timed("exactextract", "-c", EXACTEXTRACT, pairs, zones), ours)


def command(folder: Path, *arguments: object) -> tuple[object, ...]:
    return *OURS, *arguments, "--out", folder / "out", "--overwrite"


@click.command()
@click.option("--segment", "to_map", default=100.0, help="Megapixels to map; 0 skips it.")
@click.option("--audit", "to_audit", default=420.0, help="Megapixels to audit; 0 skips it.")
@click.option("--districts", "counts", default=[200, 50_000], multiple=True)
@click.option("--scene", "names", type=click.Choice(SCENES), multiple=True, default=list(SCENES))
@click.option(
    "--released", type=Path, help="resources/starter of the first release, for the plain loop."
)
@click.option("--other", is_flag=True, help="Also time someone else's model.")
@click.option("--geoai", type=Path, help="A Python that has geoai-py, to time that too.")
@click.option(
    "--scale",
    type=click.Choice(["segment", "audit"]),
    multiple=True,
    help="Run it on 0.1 and 1 Gpx.",
)
@click.option("--scale-model", help="For that. The default is one layer, so that all else shows.")
def main(
    to_map: float,
    to_audit: float,
    counts: list[int],
    names: list[str],
    released: Path | None,
    other: bool,
    geoai: Path | None,
    scale: list[str],
    scale_model: str | None,
) -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if to_map:
            engine.fetch()
            segmenting(folder, to_map, names, released)
        if other or geoai:
            other_peers(folder, to_map or 100, geoai)
        if to_audit:
            auditing(folder, to_audit, counts)
        for megapixels in (100, 1000) if "audit" in scale else ():
            auditing(folder, megapixels, counts[:1], peers=False)
        for megapixels in (100, 1000) if "segment" in scale else ():
            timed("making a tiny model", "-c", TINY_MODEL, tiny := folder / "tiny.onnx")
            imagery = repeated(folder / "imagery.tif", zone("imagery"), megapixels)
            timed(
                f"segment, {megapixels} Mpx",
                *command(folder, "segment", imagery, "--model", scale_model or tiny),
            )


if __name__ == "__main__":
    main()
