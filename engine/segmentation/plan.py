"""Which windows to map, and how much to read for each."""

import math
from dataclasses import dataclass
from itertools import islice

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window

from ..inputs.districts import Districts
from ..inputs.footprint import Region
from ..models.card import STEP
from ..models.preprocess import Preprocessor, with_margin

WINDOW = 1536
HEAD_WINDOW = 512  # smaller, since a head holds many features of every pixel


@dataclass(frozen=True)
class MapWindow:
    """`core` is mapped onto `target`, from the pixels of `context`."""

    core: Window
    context: Window
    target: Window
    wanted: NDArray[np.bool_]  # over `target`: it has data, and is in a district

    def crop(self, values: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Cut the core from `values` over the context, with or without its margin."""
        rim = (self.core.row_off - self.context.row_off) * (len(values) == self.context.height)
        return values[rim : rim + self.core.height, rim : rim + self.core.width]


class Plan:
    """The windows of one map.

    Args:
        view: The imagery.
        districts: They limit what is mapped.
        size: The side of a window, unless the model has a fixed tile.
    """

    def __init__(
        self, view: Preprocessor, districts: Districts | None, size: int | None = None
    ) -> None:
        self.view = view
        card = view.card
        usual = HEAD_WINDOW if card.has_head else WINDOW
        size = card.tile - 2 * card.margin if card.tile else size or usual
        self.size = max(STEP, size // STEP * STEP)
        # Smaller windows have more edge, so they need more margin for as few pixels to notice.
        halvings = 0 if card.tile else max(0, math.floor(math.log2(usual / self.size)))
        self.margin = card.margin + STEP * min(halvings, 3)
        within = [view.coverage()]
        self._districts = None
        if districts:
            districts.on(view.imagery)
            shapes = districts.layer.shapes
            crs = districts.layer.crs
            self._districts = Region(view.grid.to_pixels(shapes, crs))
            within.append(view.work.to_pixels(shapes, crs))
        windows = view.work.windows((self.size, self.size), *within)
        # Windows of one size come together, because a runtime prepares itself for each size.
        self.windows = sorted(windows, key=lambda window: (-window.width, -window.height))
        self._within = within[1:]

    @property
    def pixels(self) -> int:
        """The most that there can be to map."""
        area = sum(window.width * window.height for window in self.windows)
        return min(
            area, *(int(shapely.area(s).sum()) for s in [self.view.coverage(), *self._within])
        )

    def chips(self, side: int, count: int) -> list[NDArray[np.float32]]:
        """Read up to `count` squares of this `side`, at random among the land to be mapped."""
        windows = self.view.scattered(side, np.random.default_rng(0), *self._within)
        read = map(self.view.read, islice(windows, 20 * count))
        return list(islice((image for image, valid in read if valid.mean() > 0.5), count))

    def fingerprint(self) -> bytes:
        """Give bytes that change with anything that decides which pixels are read, and how."""
        shapes = shapely.to_wkb(self._districts.shapes) if self._districts else []
        return repr(
            (self.view.imagery.fingerprint(), self.view.card, self.size)
        ).encode() + b"".join(shapes)

    def job(self, window: Window) -> MapWindow | None:
        """Find the part of a `window` that has anything to map, if any has."""
        view = self.view
        card = self.view.card
        whole = view.mapped(window)
        wanted = view.valid(whole)
        if self._districts:
            # Clipped to the pixel, so that the map's edge does not follow the windows.
            wanted &= self._districts.mask(whole, touching=True)
        if not wanted.any():
            return None
        spans = []
        for axis, step in zip((0, 1), view.steps, strict=True):
            used = np.flatnonzero(wanted.any(axis=axis))
            first, last = (
                (0, self.size // STEP)
                if card.tile
                else (used[0] // step, math.ceil((used[-1] + 1) / step))
            )
            spans.append((int(first) * STEP, int(last - first) * STEP))
        (left, width), (top, height) = spans
        core = Window(window.col_off + left, window.row_off + top, width, height)
        target = view.mapped(core)
        wanted = wanted[target.row_off - whole.row_off :, target.col_off - whole.col_off :]
        context = with_margin(core, self.margin, card.tile)
        return MapWindow(core, context, target, wanted[: target.height, : target.width])
