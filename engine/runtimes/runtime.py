"""The interface of a runtime, which turns windows of imagery into classes."""

from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from ..models.head import Features
from ..models.preprocess import Preprocessor
from ..workers import CORES

Device = Literal["auto", "cpu", "cuda", "mps"]
Precision = Literal["auto", "full"]
# Windows that a CPU runs at once. Threads that share one spin while they wait for each other.
STREAMS = 2
STREAM_CORES = max(1, CORES // STREAMS)
CALLERS = STREAMS + (CORES > STREAMS)  # with cores to spare, one more reads ahead
CHIP = 256  # the side of the samples of imagery on which int8 is tried


class Source(NamedTuple):
    """Where an image was read, for an encoder that looks further than its margin."""

    view: Preprocessor
    window: Window


class Prediction(NamedTuple):
    """What a runtime makes of one window."""

    classes: NDArray[np.uint8]  # indices into the card's list
    confidence: NDArray[np.uint8]  # per cent
    features: NDArray[np.floating] | None  # the encoder's, by row, column and channel
    head_input: Features | None = None  # where the model has a head


class Runtime(Protocol):
    """A model that is ready to map, on one device."""

    batch: int  # windows that it likes to be given at once
    callers: int  # threads that keep it busy

    @property
    def name(self) -> str:
        """The device, library and precision, for the summary."""

    def predict(
        self,
        images: list[NDArray[np.float32]],
        margin: int = 0,
        sources: list[Source] | None = None,
    ) -> list[Prediction]:
        """Map windows.

        Args:
            images: As `Preprocessor.read` gives them.
            margin: Pixels on every side that are only context.
            sources: Where each was read. Without them, each is mapped as if it were all there is.

        Returns:
            For each image, classes and confidence without the margin, and features with it.
        """
