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
# Idle threads sleep: on a laptop that is doing something else, spinning ones starve the rest.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
if sys.platform == "win32":  # where msvc-runtime puts the Visual C++ libraries, with no installer
    import ctypes

    os.add_dll_directory(sys.prefix)
    ctypes.WinDLL("msvcp140.dll")  # OpenVINO's model readers look only among loaded libraries

from .errors import InputError
from .progress import Event

if TYPE_CHECKING:
    from .api import (
        adapt,
        audit,
        brush,
        change,
        demo,
        export,
        fetch,
        inspect,
        merge,
        polygons,
        run,
        sample,
        segment,
        train,
    )
    from .diagnostics import doctor

__all__ = [
    "Event",
    "InputError",
    "adapt",
    "audit",
    "brush",
    "change",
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
    # doctor must answer even where the libraries behind the other commands cannot be imported.
    module = ".diagnostics" if name == "doctor" else ".api"
    return getattr(importlib.import_module(module, __name__), name)
