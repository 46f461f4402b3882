"""Which build of torch fits a computer, and how large each part of the engine is."""

from __future__ import annotations

import re
import subprocess  # nosec B404: runs only NVIDIA's own query tool
from functools import cache
from typing import NamedTuple

from ..processes import NO_WINDOW
from .systems import CPU, CUDA_12, CUDA_13, MAPPING, System

# What the user can ask for, besides `CPU`.
FITTING = "fitting"
FROM_INDEX = "index"
NO_LEARNING = "none"

NVIDIA_QUERY = ["nvidia-smi", "--query-gpu=compute_cap,driver_version", "--format=csv,noheader"]


class NvidiaCard(NamedTuple):
    capability: float  # CUDA compute capability: 6.1 for a GTX 1060
    driver: float


class Size(NamedTuple):
    """In megabytes."""

    download: int
    disk: int


MAPPING_SIZES = {  # with uv and Python
    "Windows": Size(290, 1100),
    "Darwin": Size(220, 900),
    "Linux": Size(280, 1100),
}
LEARNING_SIZES = {
    ("Windows", CPU): Size(140, 700),
    ("Windows", CUDA_12): Size(2630, 4500),
    ("Windows", CUDA_13): Size(2020, 3500),
    ("Darwin", CPU): Size(140, 700),
    ("Linux", CPU): Size(210, 1000),
    ("Linux", CUDA_12): Size(3700, 7000),
    ("Linux", CUDA_13): Size(3030, 5600),
}


def part_size(system: System, part: str, build: str) -> Size:
    """Return about how much a `part` downloads on a `system`, and then takes on disk."""
    name = system.name if system.name in MAPPING_SIZES else "Linux"
    return MAPPING_SIZES[name] if part == MAPPING else LEARNING_SIZES[name, build]


def torch_build(system: System, choice: str) -> str:
    """Turn the user's choice into a build of torch.

    uv's own detection is not used. It takes the large XPU build wherever there are Intel
    graphics, and it goes by an NVIDIA card's driver alone, not by what the card can run.

    Args:
        system: This computer.
        choice: `FITTING`, `FROM_INDEX`, `CPU` or `NO_LEARNING`.

    Returns:
        `CPU`, `CUDA_12` or `CUDA_13`. On macOS the CPU build also uses Apple's GPU.
    """
    if choice == FROM_INDEX:
        return system.index_build
    if choice != FITTING or system.name == "Darwin" or not (card := nvidia_card()):
        return CPU
    if card.capability >= 7.5 and card.driver >= 580:
        return CUDA_13
    oldest_driver = 528.33 if system.is_windows else 525.60
    if 5 <= card.capability < 10 and card.driver >= oldest_driver:
        return CUDA_12
    return CPU


@cache
def nvidia_card() -> NvidiaCard | None:
    """Return the most capable NVIDIA card, or None if no working driver reports one."""
    try:
        listing = subprocess.run(  # nosec B603
            NVIDIA_QUERY,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=5,
            creationflags=NO_WINDOW,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    rows = re.findall(rb"^(\d+\.\d+), (\d+\.\d+)", listing, re.MULTILINE)
    return max((NvidiaCard(*map(float, row)) for row in rows), default=None)
