"""What a runtime does, and the choice of one for this machine."""

import importlib.util
import platform
import shutil
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .model import Model

Device = Literal["auto", "cpu", "cuda", "mps"]
Precision = Literal["auto", "full"]
CHIP = 256  # the side of the samples of imagery on which int8 is tried


class Prediction(NamedTuple):
    classes: NDArray[np.uint8]  # places in the card's list, from 0
    confidence: NDArray[np.uint8]  # per cent
    features: NDArray[np.float32] | None  # rows, columns, channels


class Runtime(Protocol):
    batch: int  # windows that it likes to be given at once
    callers: int  # threads that keep it busy

    @property
    def name(self) -> str: ...

    def predict(self, images: list[NDArray[np.float32]], margin: int = 0) -> list[Prediction]:
        """Classes and confidence leave out `margin` on every side; features cover it too."""


def choose_device(wanted: Device) -> str:
    """The device to use. torch is slow to import, so it is asked only where a GPU is likely."""
    likely = shutil.which("nvidia-smi") or (platform.system(), platform.machine()) == (
        "Darwin",
        "arm64",
    )
    if wanted == "cpu" or (wanted == "auto" and not likely):
        return "cpu"
    found = []
    if importlib.util.find_spec("torch"):
        import torch

        found = [
            name
            for name, api in (("cuda", torch.cuda), ("mps", torch.backends.mps))
            if api.is_available()
        ]
    if wanted == "auto":
        return next(iter(found), "cpu")
    if wanted not in found:
        raise InputError(
            f"No {wanted.upper()} device is available to the engine.", "Use --device auto."
        )
    return wanted


def open_runtime(
    model: Model, device: Device, precision: Precision, *, remote: bool = False
) -> Runtime:
    """A `remote` one runs on other machines, so `device` is not looked for on this one."""
    if not model.has_weights and device in ("cuda", "mps"):
        raise InputError(
            f"{model.card.name} is an ONNX model, which runs only on the CPU.", "Use --device auto."
        )
    if model.has_weights and (chosen := device if remote else choose_device(device)) != "cpu":
        from .networks import load
        from .torch_runtime import TorchRuntime

        return TorchRuntime(load(model.folder), model.card, chosen, precision)
    from .cpu_runtime import CpuRuntime

    return CpuRuntime(model)
