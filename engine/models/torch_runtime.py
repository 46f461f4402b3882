"""Run a network in torch: on a GPU, or on the CPU straight after training."""

import threading
from itertools import groupby

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from ..errors import InputError
from ..workers import CORES
from .card import Card
from .networks import WithFeatures, placed
from .runtime import Precision, Prediction

_TURN = threading.Lock()


class TorchRuntime:
    def __init__(
        self, network: nn.Module, card: Card, device: str, precision: Precision = "auto"
    ) -> None:
        self._device, self._card = torch.device(device), card
        self._half = device == "cuda" and precision == "auto"
        self._network, self._placed = WithFeatures(network).eval(), False
        self.name = f"{device} (torch, float{16 if self._half else 32})"
        self.batch = 8 if card.tile and device == "cuda" else 1
        self.callers = min(max(CORES - 2, 2), 12) if device == "cuda" else 2

    def predict(self, images: list[NDArray[np.float32]], margin: int = 0) -> list[Prediction]:
        found: list[Prediction] = []
        for _, alike in groupby(images, key=np.shape):
            waiting = list(alike)
            while waiting:
                taken = waiting[: self.batch]
                try:
                    found += self._predict(taken, margin)
                    del waiting[: len(taken)]
                except torch.OutOfMemoryError as error:
                    if len(taken) == 1:
                        raise InputError(
                            "The GPU ran out of memory on a single window.",
                            "Use --window 512, or --device cpu.",
                        ) from error
                    self.batch = len(taken) // 2
        return found

    def _predict(self, images: list[NDArray[np.float32]], margin: int) -> list[Prediction]:
        batch = torch.empty(len(images), *images[0].shape, pin_memory=self._device.type == "cuda")
        np.stack(images, out=batch.numpy())
        with _TURN, torch.no_grad():
            if not self._placed:  # only now, since this may be another machine
                self._network, self._placed = placed(self._network, self._device), True
                torch.backends.cudnn.allow_tf32 = self._half
            batch = batch.to(self._device, non_blocking=True).to(memory_format=torch.channels_last)
            with torch.autocast("cuda", enabled=self._half):
                logits, features = self._network(batch)
            logits = logits[..., margin : -margin or None, margin : -margin or None]
            results = (*decide(logits.float(), self._card), features.float().permute(0, 2, 3, 1))
            return [
                Prediction(*parts)
                for parts in zip(*(r.cpu().numpy() for r in results), strict=True)
            ]


def class_logits(logits: torch.Tensor, card: Card) -> torch.Tensor:
    """One channel for each class on the card."""
    if logits.shape[1] == 1:
        logits = torch.cat([torch.zeros_like(logits), logits], 1)
    return logits[:, card.outputs] if card.outputs else logits


def decide(logits: torch.Tensor, card: Card) -> tuple[torch.Tensor, torch.Tensor]:
    logits = class_logits(logits, card)
    classes = logits.argmax(1, keepdim=True)
    shift = logits.new_tensor(card.calibration.shift or [0.0])[:, None, None]
    probability = (logits / card.calibration.temperature + shift).softmax(1).gather(1, classes)
    return classes[:, 0].byte(), (100 * probability[:, 0] + 0.5).byte()
