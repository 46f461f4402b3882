"""The sampling frame: every pixel that can be drawn, by block and kind.

A block is a group or district. A kind is a map class, or a spectral cluster where there is no map.
A cell is one kind in one block, and a stratum is one or more cells.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rasterio.windows import Window

from ..inputs.footprint import Region
from ..inputs.grid import Grid, Shapes, burn
from ..inputs.runs import find_runs
from ..workers import in_threads

WINDOW = 1024
KINDS = 256
RULED_OUT = 0  # the kind of pixels outside the reachable area
FOCUS_MAPPED = 254  # the focus class, on the map
FOCUS_MISSED = 255  # the focus class, in the second source only


@dataclass(frozen=True)
class Focus:
    """Where a second source suggests the focus class, and which of the map's kinds are that class."""

    suggests: Callable[[Grid], NDArray[np.bool_]]
    kinds: list[int]


@dataclass(frozen=True)
class Frame:
    """A sampling frame, read window by window. Its shapes are in the grid's pixels."""

    grid: Grid
    coverage: Shapes
    kinds: Callable[[Window], NDArray[np.uint8]]  # from 1; 0 is no data
    districts: Region
    blocks: NDArray[np.intp]  # each district's group or its own number, from 0
    reachable: Region | None = None
    focus: Focus | None = None

    def cells(self, window: Window) -> NDArray[np.int32]:
        """Return each pixel's block times `KINDS`, plus its kind; -1 outside the frame.

        Args:
            window: The part of the grid to read.
        """
        kinds = self.kinds(window)
        near = self.districts.near(window)
        near = near[np.argsort(self.blocks[near], kind="stable")]
        blocks = burn(self.districts.shapes[near], self.blocks[near] + 1, window) - 1
        outside = (blocks < 0) | (kinds == 0)
        if self.focus:
            mapped = np.isin(kinds, self.focus.kinds)
            suggested = self.focus.suggests(self.grid.part(window))
            kinds = np.where(mapped, FOCUS_MAPPED, np.where(suggested, FOCUS_MISSED, kinds))
        if self.reachable:
            kinds = kinds * self.reachable.mask(window)
        return np.where(outside, -1, blocks * KINDS + kinds)

    @cached_property
    def windows(self) -> list[Window]:
        return self.grid.windows((WINDOW, WINDOW), self.coverage, self.districts.shapes)

    @cached_property
    def census(self) -> pd.DataFrame:
        """How many pixels, `n`, each `window` has of each `cell`."""

        def count(index: int) -> pd.DataFrame:
            cells = self.cells(self.windows[index])
            starts, lengths = find_runs([cells])
            found = pd.Series(lengths).groupby(cells.take(starts)).sum()
            return pd.DataFrame({"window": index, "cell": found.index, "n": found.to_numpy()})

        return pd.concat(in_threads(count, range(len(self.windows)))).query("cell >= 0")

    def sizes(self, blocks: int) -> list[dict[int, int]]:
        """Return, for each block, its number of pixels of each kind.

        Args:
            blocks: How many blocks there are, counting any with no pixels.
        """
        found: list[dict[int, int]] = [{} for _ in range(blocks)]
        for cell, size in self.census.groupby("cell")["n"].sum().items():
            found[cell // KINDS][cell % KINDS] = int(size)
        return found
