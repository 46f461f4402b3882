"""EvenGround's engine. Each command of the command line is a function here.

Nothing heavy is imported until one of them is asked for.
"""

import importlib
import os
import sys
from typing import TYPE_CHECKING

os.environ.update(
    ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1", HF_HUB_DISABLE_TELEMETRY="1"
)
if sys.platform == "win32":  # where msvc-runtime puts the Visual C++ libraries, with no installer
    os.add_dll_directory(sys.prefix)

from .errors import InputError
from .progress import Event

if TYPE_CHECKING:
    from .commands.adapt import adapt
    from .commands.audit import audit
    from .commands.demo import demo
    from .commands.doctor import doctor
    from .commands.export import export
    from .commands.fetch import fetch
    from .commands.inspect import inspect
    from .commands.merge import merge
    from .commands.polygons import polygons
    from .commands.run import run
    from .commands.sample import sample
    from .commands.segment import segment
    from .commands.train import train

__all__ = [
    "Event",
    "InputError",
    "adapt",
    "audit",
    "demo",
    "doctor",
    "export",
    "fetch",
    "inspect",
    "merge",
    "polygons",
    "run",
    "sample",
    "segment",
    "train",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".commands.{name}", __name__), name)
