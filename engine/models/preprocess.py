"""Imagery as a model sees it: its bands, at its pixel size, on its scale."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from ..errors import InputError
from ..inputs.grid import Shapes
from ..inputs.imagery import Imagery
from .card import STEP, Card

NEAR_ENOUGH = 0.1  # pixel sizes that differ by less are not worth the blur of resampling


class Preprocessor:
    """Reads imagery as one model takes it.

    The map is on `grid`: the imagery's, coarsened by whole pixels. The network works on `work`.
    `STEP` pixels of `work` are a whole number of `grid`'s, so windows meet exactly on both.

    Args:
        imagery: What is to be mapped.
        card: The model's.

    Raises:
        InputError: The card rules this imagery out.
    """

    def __init__(self, imagery: Imagery, card: Card) -> None:
        self.imagery = imagery = imagery.for_model(card.bands, card.mean)
        self.card = card
        self.bands = usable_bands(imagery, card)
        ratios = [1.0, 1.0]
        if card.metres_per_pixel and imagery.pixel_metres:
            ratios = [card.metres_per_pixel / metres for metres in imagery.pixel_metres]
        self.whole = [max(1, math.floor(ratio + NEAR_ENOUGH)) for ratio in ratios]
        left = [ratio / whole for ratio, whole in zip(ratios, self.whole, strict=True)]
        self.steps = [STEP if abs(r - 1) < NEAR_ENOUGH else round(STEP * r) for r in left]
        self.grid = imagery.grid.scaled(*self.whole)
        self.work = self.grid.scaled(self.steps[0] / STEP, self.steps[1] / STEP)
        white = imagery.white(self.bands) if card.photo else 1.0
        self._mean, self._std = (
            np.array(v, np.float32)[:, None, None] * np.float32(white)
            for v in (card.mean, card.std)
        )
        self._blank = np.array(card.blank or [0], np.float32)[:, None, None]

    def coverage(self) -> Shapes:
        """Give the shapes in which there may be data, in pixels of `work`."""
        return self.work.to_pixels(
            self.imagery.grid.to_ground(self.imagery.coverage()), self.work.crs
        )

    def read(self, window: Window) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """Read the network's input.

        Args:
            window: Any of `work`. It may reach beyond the imagery.

        Returns:
            The standardised bands, and which pixels have data.
        """
        scales = [whole * step / STEP for whole, step in zip(self.whole, self.steps, strict=True)]
        inside = window.crop(*self.work.shape)
        read = partial(self.imagery.read, self.bands)
        if inside == window:
            values = self._resampled(read, window, scales)
        else:
            values = np.full((len(self.bands), window.height, window.width), np.nan, np.float32)
            top = inside.row_off - window.row_off
            left = inside.col_off - window.col_off
            if inside.width and inside.height:
                at = np.s_[:, top : top + inside.height, left : left + inside.width]
                values[at] = self._resampled(read, inside, scales)
        missing = np.isnan(values[0])
        values -= self._mean
        values /= self._std
        if missing.any():
            np.copyto(values, self._blank, where=missing)
        return values, ~missing

    def scattered(self, side: int, rng: np.random.Generator, *within: Shapes) -> Iterator[Window]:
        """Yield squares of `work` that may hold data, in a random order.

        Args:
            side: Of each square.
            rng: Draws the order.
            within: Sets of shapes, in pixels of `work`. A square must touch each set.
        """
        for window in self.work.shuffled(side, rng, self.coverage(), *within):
            yield Window(window.col_off, window.row_off, side, side)

    def mapped(self, window: Window) -> Window:
        """Give the part of `grid` under a `window` of `work` that starts on a multiple of `STEP`."""
        across, down = (step / STEP for step in self.steps)
        size = math.ceil(window.width * across), math.ceil(window.height * down)
        return Window(round(window.col_off * across), round(window.row_off * down), *size).crop(
            *self.grid.shape
        )

    def valid(self, window: Window) -> NDArray[np.bool_]:
        """Say where the imagery has data in a `window` of `grid`."""
        return self._resampled(self.imagery.valid, window, self.whole)

    def to_map(self, values: NDArray[np.uint8], window: Window) -> NDArray[np.uint8]:
        """Resample the `values` that the network gave onto their `window` of `grid`."""
        rows, cols = self.from_map(np.arange(window.height), np.arange(window.width))
        if self.steps != [STEP, STEP]:
            values = values.take(cols, 1, mode="clip").take(rows, 0, mode="clip")
        return values[: window.height, : window.width]

    def from_map(
        self, rows: NDArray[np.intp], cols: NDArray[np.intp]
    ) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Find the pixels of `work` under some `rows` and `cols` of `grid`, from a window's corner."""
        across, down = self.steps
        return (2 * rows + 1) * STEP // (2 * down), (2 * cols + 1) * STEP // (2 * across)

    def _resampled(
        self,
        read: Callable[[Window, tuple[int, int]], NDArray[Any]],
        window: Window,
        scales: Sequence[float],
    ) -> NDArray[Any]:
        """Read a window of pixels that are `scales` times the imagery's.

        A last pixel that hangs over the edge repeats its neighbour: to squeeze it in would shift
        the whole window, by an amount that depends on the window's size.
        """
        spans = []
        counts = []
        wanted = (window.height, window.width)
        for (start, stop), scale, full in zip(
            window.toranges(), scales[::-1], self.imagery.grid.shape, strict=True
        ):
            end = max(start + 1, min(stop, math.floor(full / scale + 1e-6)))
            spans.append((start * scale, min(end * scale, full)))
            counts.append(end - start)
        (top, bottom), (left, right) = spans
        values = read(Window(left, top, right - left, bottom - top), (counts[0], counts[1]))
        if values.shape[-2:] == wanted:
            return values
        short = [(0, want - count) for want, count in zip(wanted, counts, strict=True)]
        return np.pad(values, [(0, 0)] * (values.ndim - 2) + short, "edge")


def with_margin(core: Window, margin: int, tile: int | None) -> Window:
    """Give the window that a network must see to map another.

    Args:
        core: The window to map.
        margin: Pixels of context on every side.
        tile: The network's only input size, if it has one.
    """
    size = (
        tile or math.ceil((side + 2 * margin) / STEP) * STEP for side in (core.width, core.height)
    )
    return Window(core.col_off - margin, core.row_off - margin, *size)


def usable_bands(imagery: Imagery, card: Card) -> list[str]:
    """Find the bands that a model takes.

    Args:
        imagery: What is to be mapped.
        card: The model's.

    Returns:
        The imagery's name for each.

    Raises:
        InputError: The imagery is too coarse, lacks a band, or is on another scale.
    """
    imagery = imagery.for_model(card.bands, card.mean)
    fix = "Paint --corrections to make a model, learn one from a reference, or give a --model made for this imagery."
    metres = max(imagery.pixel_metres or [0])
    if card.coarsest_metres and metres > card.coarsest_metres:
        raise InputError(
            f"{imagery.name} has pixels of {metres:.3g} m, and the model '{card.name}' "
            f"needs {card.coarsest_metres:.3g} m or finer.",
            fix,
        )
    bands = card.bands
    if not set(bands) <= set(imagery.bands):
        if bands != [f"band{index}" for index in imagery.bands.values()]:
            raise InputError(
                f"The model '{card.name}' needs the bands {', '.join(bands)}; "
                f"{imagery.name} has {', '.join(imagery.bands)}.",
                f"If it does have them, give their order, as in --bands {','.join(bands)}. {fix}",
            )
        bands = list(imagery.bands)  # the model's own imagery did not name its bands
    if not card.photo:
        apart = np.abs(np.median(imagery.sample(bands), axis=1) - card.mean) / card.std
        spread = np.ptp(imagery.sample(bands), axis=1) / card.std
        if np.median(apart) > 8 or (np.median(apart) > 1 and np.median(spread) < 0.05):
            raise InputError(
                f"The values in {imagery.name} are on another scale than those that '{card.name}' learnt.",
                fix,
            )
    return bands


def is_usable(imagery: Imagery, card: Card) -> bool:
    """Say whether the model with this `card` can map the `imagery`."""
    try:
        usable_bands(imagery, card)
    except InputError:
        return False
    return True
