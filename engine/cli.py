"""The command line: arguments in, events out."""

import atexit
import gc
import os
import signal
import sys
import traceback
from collections.abc import Callable
from typing import Any

import click

from .. import __version__, engine
from .console import Console, JsonLines
from .declare import Options, flag
from .errors import InputError
from .options import COMMANDS

LEARNING = ("torch", "torchvision", "timm", "segmentation_models_pytorch")
PLACEHOLDERS = {
    "folder_out": "DIR",
    "district_field": "FIELD",
    "text": "TEXT",
    "names": "NAMES",
    "integer": "N",
    "number": "NUMBER",
    "flag": "",
}
_DECLARED = {declared.command: declared for declared in COMMANDS}


class _Commands(click.Group):
    """Builds a command only when it is asked for, since each schema takes some milliseconds."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_DECLARED)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _command(_DECLARED[cmd_name]) if cmd_name in _DECLARED else None


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="evenground")
def cli() -> None:
    """Map land cover, and measure how evenly the map serves each district."""


def placeholder(option: dict[str, Any]) -> str:
    """Return what stands for the value of an `option`, given as its JSON schema, in help."""
    return "|".join(option.get("enum", [])) or PLACEHOLDERS.get(option["kind"], "FILE")


def _command(declared: type[Options]) -> click.Command:
    """click only splits the words: the declaration checks their values, as it does Python's."""

    def call(json: bool, **values: Any) -> None:
        with JsonLines() if json else Console() as screen:
            if "on_event" in declared.model_fields:
                values["on_event"] = screen.event
            status = _report(lambda: getattr(engine, declared.command)(**values), screen)
        sys.exit(status)

    schema = declared.describe()
    parameters = [_parameter(name, schema) for name in schema["properties"]]
    lines = click.Option(
        ["--json"], is_flag=True, help="Print progress and the result as JSON lines."
    )
    return click.Command(
        declared.command,
        callback=call,
        params=[*parameters, lines],
        help=schema["description"],
        short_help=f"{declared.title}.",
    )


def _parameter(name: str, schema: dict[str, Any]) -> click.Parameter:
    option = schema["properties"][name]
    if name in schema["positional"]:
        return click.Argument([name], nargs=-1 if option["kind"] == "files" else 1, required=True)
    if option["kind"] == "flag":
        return click.Option([flag(name)], is_flag=True, default=None, help=option["description"])
    default = option.get("default")
    return click.Option(
        [flag(name)],
        metavar=placeholder(option),
        required=name in schema.get("required", []),
        help=option["description"] + ("" if default is None else f"  [default: {default}]"),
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


def main() -> None:
    """Run the command line, and exit with its status."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # so that it tidies up
    # No command does large linear algebra, and idle threads spinning in BLAS slow the rest.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000)  # imports make many objects, and no garbage
    atexit.register(gc.freeze)  # nor is there any need to look for it on the way out
    # On Windows, click would take tile[1].tif for a pattern and %NAME% for a variable.
    cli(prog_name="evenground", windows_expand_args=False)
