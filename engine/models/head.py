"""Features of a window of imagery, and the linear head that turns them into classes."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from .card import HEAD, Calibration

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]
STRIP = 2**15  # pixels that are classified at once, whose logits stay in the processor's cache


@dataclass(frozen=True)
class Features:
    """What a head sees of one window.

    Attributes:
        tokens: Coarse features by row, column and channel, over the window and its margin.
        detail: Fine features by channel, row and column, one for each pixel of the window.
        margin: Pixels on every side of the window that the tokens also cover.
    """

    tokens: NDArray[np.floating]
    detail: NDArray[np.floating]
    margin: int = 0

    def at(self, rows: NDArray[np.integer], cols: NDArray[np.integer]) -> Floats:
        """Gather the features of single pixels.

        Args:
            rows: The pixels' rows in the window.
            cols: Their columns.

        Returns:
            One row for each pixel: its bilinearly interpolated token, then its detail.
        """
        tokens = np.zeros((len(rows), self.tokens.shape[2]), np.float32)
        for row, row_weight in self._neighbours(rows, 0):
            for col, col_weight in self._neighbours(cols, 1):
                tokens += self.tokens[row, col] * (row_weight * col_weight)[:, None]
        return np.hstack([tokens, self.detail[:, rows, cols].T], dtype=np.float32)

    def upsampled(self, values: Floats) -> Iterator[tuple[slice, Floats]]:
        """Interpolate values bilinearly from the tokens to the pixels, a strip at a time.

        Args:
            values: By the tokens' row and column, and by channel.

        Yields:
            Some rows of the window, and their values by channel, row and column.
        """
        height, width = self.detail.shape[1:]
        planes = values.transpose(2, 0, 1)
        (left, near), (right, far) = self._neighbours(np.arange(width), 1)
        wide = planes.take(left, 2) * near + planes.take(right, 2) * far
        weights = np.zeros((height, len(values)), np.float32)
        rows = self._neighbours(np.arange(height), 0)
        for tokens, weight in rows:
            weights[np.arange(height), tokens] += weight
        step = max(1, STRIP // width)
        for top in range(0, height, step):
            strip = slice(top, top + step)
            used = slice(rows[0][0][top], rows[1][0][strip][-1] + 1)
            yield strip, weights[strip, used] @ wide[:, used]

    def _cell(self, axis: int) -> float:
        return (self.detail.shape[axis + 1] + 2 * self.margin) / self.tokens.shape[axis]

    def _neighbours(
        self, pixels: NDArray[np.integer], axis: int
    ) -> list[tuple[NDArray[np.intp], Floats]]:
        last = self.tokens.shape[axis] - 1
        position = ((pixels + self.margin + 0.5) / self._cell(axis) - 0.5).clip(0, last)
        before = position.astype(np.intp)
        weight = (position - before).astype(np.float32)
        return [(before, 1 - weight), (np.minimum(before + 1, last), weight)]


@dataclass(frozen=True)
class Head:
    """A linear classifier on `Features`.

    Attributes:
        tokens: Weights by token channel and class.
        detail: Weights by detail channel and class.
        bias: One value for each class.
    """

    tokens: Floats
    detail: Floats
    bias: Floats

    @classmethod
    def of(cls, weights: Floats, bias: Floats, token_channels: int) -> "Head":
        """Make a head from weights on the rows that `Features.at` gives.

        Args:
            weights: By feature and class.
            bias: By class.
            token_channels: How many of the first features are tokens.
        """
        return cls(weights[:token_channels], weights[token_channels:], bias)

    @property
    def weights(self) -> Floats:
        """The weights on the rows that `Features.at` gives."""
        return np.vstack([self.tokens, self.detail])

    def on(self, rows: Floats) -> Floats:
        """Compute logits, by row and class, for the rows that `Features.at` gives."""
        return rows @ self.weights + self.bias

    def at(
        self, features: Features, rows: NDArray[np.integer], cols: NDArray[np.integer]
    ) -> Floats:
        """Compute logits, by pixel and class, at some `rows` and `cols` of a window's `features`."""
        coarse = Features(self._coarse(features), features.detail, features.margin).at(rows, cols)
        return coarse[:, : len(self.bias)] + coarse[:, len(self.bias) :] @ self.detail

    def classify(
        self, features: Features, calibration: Calibration | None = None
    ) -> tuple[Bytes, Bytes]:
        """Classify a whole window.

        Args:
            features: The window's.
            calibration: That of the model's card. Without it, the confidence is not worked out.

        Returns:
            What `decide` gives, by row and column.
        """
        classes, confidence = np.zeros((2, *features.detail.shape[1:]), np.uint8)
        by_row = features.detail.transpose(1, 0, 2)  # so that a cropped array is never copied
        weights = np.ascontiguousarray(self.detail.T)
        for strip, logits in features.upsampled(self._coarse(features)):
            logits += (weights @ by_row[strip]).transpose(1, 0, 2)
            classes[strip], confidence[strip] = decide(logits, calibration)
        return classes, confidence

    def _coarse(self, features: Features) -> Floats:
        return (features.tokens.astype(np.float32, copy=False) @ self.tokens + self.bias).astype(
            np.float32, copy=False
        )

    @classmethod
    def read(cls, folder: Path) -> "Head":
        """Read the head of a model folder."""
        return cls(**load((folder / HEAD).read_bytes()))

    def save(self, folder: Path) -> None:
        """Write the head into a model folder."""
        arrays = {name: np.ascontiguousarray(v, np.float32) for name, v in asdict(self).items()}
        (folder / HEAD).write_bytes(save(arrays))


def decide(logits: Floats, calibration: Calibration | None) -> tuple[Bytes, Bytes]:
    """Pick each pixel's class.

    Args:
        logits: By class, under any further axes.
        calibration: That of the model's card. Without it, the confidence is given as 0.

    Returns:
        The class with the highest logit, from 0, and the confidence in it as a percentage.
    """
    count = len(logits)
    behind = logits - logits.max(axis=0)
    # Far quicker than argmax across planes. As there, the first of equals wins.
    ranks = np.arange(count, 0, -1, dtype=np.uint8).reshape(-1, *[1] * (logits.ndim - 1))
    classes = count - ((behind == 0) * ranks).max(axis=0).clip(min=1)
    if calibration is None:
        return classes, np.zeros_like(classes)
    behind *= np.float32(1 / calibration.temperature)
    odds = np.exp(behind, out=behind)
    if not any(calibration.shift or ()):
        return classes, (100 / odds.sum(axis=0) + 0.5).astype(np.uint8)
    priors = np.exp(np.array(calibration.shift, np.float32))
    total = np.tensordot(priors, odds, 1)
    return classes, (100 * priors.take(classes) / total + 0.5).astype(np.uint8)
