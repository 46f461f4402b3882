"""The command line: arguments in, events out."""

import os
import signal
import sys
import traceback
from collections.abc import Callable
from typing import Any

import click

from .. import __version__, engine
from . import arguments as group
from .console import Console, JsonLines
from .errors import InputError

LEARNING = ("torch", "torchvision", "timm", "segmentation_models_pytorch")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="evenground")
def cli() -> None:
    """Map land cover, and measure how evenly the map serves each district."""


def command(name: str, description: str, *parameters: click.Parameter) -> None:
    def call(json: bool, **values: Any) -> None:
        positional = [
            values.pop(p.name) for p in parameters if isinstance(p, click.Argument) and p.name
        ]
        options = {
            key: value for key, value in values.items() if value is not None and value is not False
        }
        with JsonLines() if json else Console() as screen:
            if name not in ("doctor", "export", "fetch", "inspect", "polygons"):
                options["on_event"] = screen.event
            status = _report(lambda: getattr(engine, name)(*positional, **options), screen)
        sys.exit(status)

    cli.add_command(
        click.Command(name, callback=call, params=[*parameters, group.JSON], help=description)
    )


def _report(work: Callable[[], Any], screen: Console | JsonLines) -> int:
    try:
        result = work()
    except InputError as error:
        screen.error(error.cause, error.fix)
        return 2
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name in LEARNING:
            screen.error(
                "This needs the engine's learning part, which is not installed yet.",
                "In the EvenGround panel, press Set up and let it finish.",
            )
            return 2
        traceback.print_exc()
        screen.error(
            f"EvenGround failed: {type(error).__name__}: {error}",
            "This is a fault of ours. Please report it, with the output of `evenground doctor`.",
        )
        return 1
    screen.result(result)
    return int(isinstance(result, dict) and not result["ok"])


imagery, districts = click.Argument(["imagery"]), click.Argument(["districts"])
command(
    "run",
    "Map IMAGERY and audit the map by DISTRICTS.",
    *(
        imagery,
        districts,
        group.OUT,
        *group.AUDIT,
        *group.MAP,
        group.LEARN,
        *group.TRAINING,
        *group.COMMON,
    ),
)
command(
    "segment",
    "Map the land cover of IMAGERY.",
    imagery,
    group.OUT,
    group.DISTRICTS,
    *group.named("group_field", "scheduler"),
    *group.MAP,
    *group.COMMON,
)
command(
    "audit",
    "Score anyone's MAP by DISTRICTS.",
    *(click.Argument(["map"]), districts, group.OUT, *group.AUDIT, group.IMAGERY, *group.COMMON),
)
command(
    "train",
    "Learn a model from IMAGERY and labels, or from folders of images and masks.",
    *(
        imagery,
        group.LABELS,
        group.OUT,
        group.DISTRICTS,
        *group.FIELDS,
        *group.MODEL,
        *group.TRAINING,
        *group.PACE,
    ),
    *(group.PIXEL_SIZE, *group.COMMON),
)
command(
    "adapt",
    "Adapt a model to IMAGERY, with or without labels. The folder becomes the model.",
    *(imagery, group.OUT, group.DISTRICTS),
    *group.named("reference", "group_field", "class_field", "classes"),
    *group.METHOD,
    *group.COMMON,
)
command(
    "sample",
    "Draw points to check, from a map or from imagery alone.",
    *(click.Argument(["map_or_imagery"]), districts, group.OUT, *group.SAMPLE),
    *group.named("group_field", "name_field", "map_classes", "population", "settlement"),
    *(group.COMMON),
)
command(
    "merge",
    "Add the answers in RETURNED zips, folders, GeoPackages and CSVs to FIELD_FILE.",
    *(
        click.Argument(["field_file"]),
        click.Argument(["returned"], nargs=-1, required=True),
        group.ENCODING,
    ),
)
command(
    "export",
    "Write MODEL as an ONNX file for Deepness.",
    click.Argument(["model"]),
    group.OUT_FILE,
    group.OVERWRITE,
)
command(
    "polygons",
    "Write MAP as polygons, in a GeoPackage.",
    *(click.Argument(["map"]), group.OUT_FILE, group.OVERWRITE),
)
command(
    "inspect",
    "Say what a run would make of RASTER and its other inputs, and about how long it would take.",
    *(click.Argument(["raster"]), group.IS_MAP, group.DISTRICTS),
    *group.named(
        "group_field",
        "reference",
        "class_field",
        "classes",
        "map_classes",
        "model",
        "bands",
        "mask",
        "encoding",
    ),
)
command("demo", "Run the main job on the bundled sample.", group.DEMO_OUT, group.OVERWRITE)
command("fetch", "Download the tutor (88 MB, once), with which adaptation gains far more.")
command("doctor", "Test the installation, and print what a bug report needs.")


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # so that it tidies up
    # No command does large linear algebra, and idle threads spinning in BLAS slow the rest.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    cli(prog_name="evenground")
