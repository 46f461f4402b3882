"""Time each command from Python, from the command line and from QGIS, on a small and a large input.

The command line is also timed while another program keeps one core busy.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import pandas as pd
from common import data, show
from speed import OURS, finish, forget_features

from evenground import engine
from evenground.engine.paths import SAMPLE

Call = tuple[str, dict[str, object], dict[str, object]]  # a command, its arguments and its options
STEPS = 20  # so that the fits do not hide all else


def calls(folder: Path, source: Path, *names: str) -> list[Call]:
    """Each writes into the folder of its own name. Those that need another's results come after it."""
    imagery, districts, labels = (source / name for name in names)
    named = {"reference": labels, "classes": source / "classes.csv"}
    model, landcover = folder / "train", folder / "segment/landcover.tif"
    later = folder / "run/landcover.tif"
    seen = {"imagery": imagery}
    writing: list[Call] = [
        ("train", seen, {**named, "steps": STEPS}),
        ("adapt", seen, {"model": model, "steps": STEPS}),
        ("segment", seen, {"model": model}),
        ("run", {**seen, "districts": districts}, {"model": model}),
        ("audit", {"map": labels, "districts": districts}, {"reference": labels}),
        ("sample", {"raster": landcover, "districts": districts}, {"points": 600}),
        ("change", {"before": landcover, "after": later, "districts": districts}, {}),
        ("demo", {}, {}),
    ]
    returned = {"field_file": folder / "sample/field.gpkg", "returned": folder / "answers.csv"}
    return [
        *((name, given, options | {"out": folder / name}) for name, given, options in writing),
        ("merge", returned, {}),
        ("polygons", {"map": landcover}, {"out": folder / "polygons.gpkg"}),
        ("export", {"model": model}, {"out": folder / "model.onnx"}),
        ("inspect", {"raster": imagery}, {"districts": districts, **named}),
    ]


def from_python(name: str, given: dict, options: dict) -> None:
    getattr(engine, name)(*([v] if key == "returned" else v for key, v in given.items()), **options)


def from_terminal(name: str, given: dict, options: dict) -> None:
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    finish(name, sys.executable, *OURS, name, *given.values(), *flags)


def beside_a_busy_core(name: str, given: dict, options: dict) -> None:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            from_terminal(name, given, options)
        finally:
            other.kill()


def from_qgis(program: str, name: str, given: dict, options: dict) -> None:
    values = [f"{key.upper()}={value}" for key, value in (given | options).items()]
    finish(name, program, "run", f"evenground:{name}", "--", *values)


def seconds(work: Callable, *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def answer(folder: Path) -> None:
    with closing(sqlite3.connect(folder / "sample/field.gpkg")) as database:
        points = pd.read_sql("SELECT uuid FROM points", database)
    points.assign(observed=1).to_csv(folder / "answers.csv", index=False)


def enable_plugin(program: str, profile: Path) -> None:
    (profile / "evenground").symlink_to(Path(engine.__file__).parents[1])
    os.environ.update(
        QGIS_PLUGINPATH=str(profile),
        QGIS_CUSTOM_CONFIG_PATH=str(profile),
        QT_QPA_PLATFORM="offscreen",
        EVENGROUND_PYTHON=sys.executable,
        PATH=f"{Path(program).parent}{os.pathsep}{os.environ['PATH']}",
    )
    finish("QGIS", program, "plugins", "enable", "evenground")


@click.command()
@click.option("--qgis", default=shutil.which("qgis_process.bin") or shutil.which("qgis_process"))
def main(qgis: str) -> None:
    inputs = {
        "sample": (SAMPLE, "landsat.tif", "made_up_wards.gpkg", "landcover_1996.tif"),
        "places": (data() / "places", "imagery.tif", "districts.gpkg", "labels.tif"),
    }
    ways = {"Python": from_python, "terminal": from_terminal, "QGIS": partial(from_qgis, qgis)}
    ways["busy"] = beside_a_busy_core
    found: dict[tuple[str, str], dict[str, float]] = {}
    with TemporaryDirectory() as scratch:
        enable_plugin(qgis, Path(scratch))
        click.echo(f"QGIS itself starts in {seconds(finish, 'QGIS', qgis, 'plugins'):.1f} s")
        for size, files in inputs.items():
            for way, work in ways.items():
                folder, times = Path(scratch, size, way), found.setdefault((size, way), {})
                forget_features()
                for name, given, options in calls(folder, *files):
                    if name == "merge":
                        answer(folder)
                    times[name] = seconds(work, name, given, options)
    show("Seconds", pd.DataFrame(found))


if __name__ == "__main__":
    main()
