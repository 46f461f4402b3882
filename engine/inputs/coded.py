"""A raster of class codes, whether it is a map or a reference."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rasterio.enums import ColorInterp
from rasterio.windows import Window

from ..errors import InputError
from ..workers import CLUSTER, in_parallel
from .bands import RGB, plain_name
from .class_names import stored_names
from .districts import Districts
from .grid import Grid
from .legend import Legend, is_filler, refuse_many
from .raster import Raster
from .runs import Runs
from .source import Source
from .tables import plain

SCAN_SIDE = 1024
KEPT_BYTES = 2**28  # of runs that the scan keeps, so that a raster is decoded once
LEAST_BLENDS = 3  # codes found only on slopes between others, from which a raster was resampled


class CodedRaster(Raster):
    """One band of class codes, or a colour mask, whose codes are `#rrggbb`.

    Call `scan` before `labels`.

    Args:
        path: As for `Raster`.
        role: As for `Raster`.
        placed: As for `Raster`.

    Attributes:
        codes: The values in use. A pixel's label is its place in this list, from 1.

    Raises:
        InputError: If it has several bands that are not colours.
    """

    def __init__(self, path: Source, role: str, *, placed: bool = True) -> None:
        super().__init__(path, role, placed=placed)
        source = self.dataset
        bands = sum(colour != ColorInterp.alpha for colour in source.colorinterp)
        self._coloured = bands == 3 and source.dtypes[0] == "uint8"
        if self._coloured and all(source.descriptions):
            self._coloured = set(RGB) <= set(map(plain_name, source.descriptions))
        if bands > 1 and not self._coloured:
            raise InputError(
                f"The {role} {self.name} has {source.count} bands, so it is not one raster of classes.",
                f'If each band is a map, pick one, as in "{self.name}|band=1". '
                "Otherwise give a raster of class codes.",
            )
        self.codes: list[str] = []
        self._kept: dict[tuple[int, int], Runs] = {}  # by top row and left column

    def scan(self, districts: Districts | None = None, known: list[int] | None = None) -> None:
        """Find the codes that are in use.

        Args:
            districts: Only the windows that touch these are read, and kept for the audit.
            known: Codes to list, whether or not they are found.

        Raises:
            InputError: If there are none, too many, or some that resampling has blended.
        """
        within = [self.coverage(), *([districts.on(self)] if districts else [])]
        windows = self.grid.windows((SCAN_SIDE, SCAN_SIDE), *within)
        found: set[float] = set(known or ())
        counts = []
        room = KEPT_BYTES if districts and not CLUSTER.get() else 0
        self._kept = {}
        for window, (values, runs) in zip(
            windows, in_parallel(self._scanned, windows), strict=True
        ):
            if (room := room - runs.nbytes) >= 0:
                self._kept[window.row_off, window.col_off] = runs
            found.update(values.tolist())
            counts.append(len(values))
            refuse_many(len(found), f"The {self.role} {self.name}")
        if not found:
            raise InputError(
                f"The {self.role} {self.name} has no data{' in any district' if districts else ''}.",
                "Check its no-data value, and that it covers the same place as the other layers.",
            )
        self.use(sorted(found))
        if not known and not self._coloured and max(counts) >= LEAST_BLENDS + 2:
            self._refuse_blends(self.grid.part(windows[int(np.argmax(counts))]))

    def use(self, values: list[float]) -> None:
        """Take `values`, in rising order, as the codes."""
        self.values = np.array(values, "int32" if self._coloured else self.dataset.dtypes[0])
        self.codes = [f"#{v:06x}" if self._coloured else plain(v) for v in self.values]

    def labels(self, grid: Grid) -> NDArray[np.uint8]:
        """Return the label of each pixel of `grid`; 0 where there is no data."""
        recalled = self._recalled(grid)
        return self.number(*self._read(grid)) if recalled is None else recalled

    def number(self, values: NDArray[Any], valid: NDArray[np.bool_]) -> NDArray[np.uint8]:
        """Return the labels of stored `values`; 0 where they are not `valid`, or are no code."""
        if values.dtype == np.uint8:
            numbers = np.zeros(256, np.uint8)
            numbers[self.values] = np.arange(1, len(self.values) + 1)
            return relabel(values, numbers) if valid.all() else relabel(values, numbers) * valid
        index = np.searchsorted(self.values, values).clip(max=len(self.values) - 1)
        return ((index + 1) * (valid & (self.values[index] == values))).astype(np.uint8)

    def stored_legend(self) -> Legend | None:
        """Return the class names that are stored with the raster, if they name all its codes."""
        legend = stored_names(self)
        named = [legend.find(code) is not None for code in self.codes if not is_filler(code)]
        return legend if legend.entries and all(named) else None

    def _read(self, grid: Grid) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        values, valid = self.read_on(grid, [1, 2, 3] if self._coloured else [1])
        if self._coloured:
            return np.tensordot([1 << 16, 1 << 8, 1], values.astype(np.int32), 1), valid
        return values[0], valid

    def _recalled(self, grid: Grid) -> NDArray[np.uint8] | None:
        """Piece a window's labels together from the runs that the scan kept, if it can be."""
        offset = grid.offset_in(self.grid) if self._kept else None
        if offset is None:
            return None
        left, top = offset
        (first, last), (start, end) = (
            Window(*offset, *grid.shape[::-1]).crop(*self.grid.shape).toranges()
        )
        rows = range(first - first % SCAN_SIDE, last, SCAN_SIDE)
        columns = range(start - start % SCAN_SIDE, end, SCAN_SIDE)
        if (
            first >= last
            or start >= end
            or not all(at in self._kept for at in product(rows, columns))
        ):
            return None
        labels = np.zeros(grid.shape, np.uint8)
        for row, column in product(rows, columns):
            down = max(first, row), min(last, row + SCAN_SIDE)
            across = max(start, column), min(end, column + SCAN_SIDE)
            part = Window(
                across[0] - column, down[0] - row, across[1] - across[0], down[1] - down[0]
            )
            values, valid, lengths = self._kept[row, column].within(part)
            target = labels[down[0] - top : down[1] - top, across[0] - left : across[1] - left]
            target[:] = self.number(values, valid).repeat(lengths).reshape(target.shape)
        return labels

    def _scanned(self, window: Window) -> tuple[NDArray[Any], Runs]:
        runs = Runs.of(*self._read(self.grid.part(window)))
        return pd.unique(runs.values[runs.valid]), runs

    def _refuse_blends(self, grid: Grid) -> None:
        """A blended code lies on slopes: between a lower neighbour and a higher one."""
        labels = CodedRaster.labels(self, grid)
        middle = labels[1:-1, 1:-1]
        sloping = np.zeros(middle.shape, bool)
        flat = np.ones(middle.shape, bool)
        across = (labels[1:-1, :-2], labels[1:-1, 2:])
        down = (labels[:-2, 1:-1], labels[2:, 1:-1])
        for neighbours in (across, down):
            low = np.minimum(*neighbours)
            high = np.maximum(*neighbours)
            sloping |= (low > 0) & (low < middle) & (middle < high)
            flat &= (low == middle) & (high == middle)
        if not sloping.any() or flat[middle > 0].mean() < 0.05:  # speckle is all slopes
            return
        pixels = np.bincount(middle.ravel(), minlength=256)
        on_slopes = np.bincount(middle[sloping], minlength=256)
        blends = np.flatnonzero((on_slopes > 0.75 * pixels) & (pixels >= 20))
        if len(blends) >= LEAST_BLENDS:
            listed = ", ".join(self.codes[label - 1] for label in blends[:8])
            raise InputError(
                f"The codes of the {self.role} {self.name} were blended by resampling: "
                f"{listed} lie only along the edges between other codes.",
                "Resample or reproject the original again, by nearest neighbour or mode.",
            )


def relabel(labels: NDArray[np.uint8], numbers: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Look labels up in a table, several times quicker than by indexing.

    Args:
        labels: The old labels.
        numbers: The new label for each.

    Returns:
        `numbers[labels]`. It may be `labels` itself.
    """
    if np.array_equal(numbers, np.arange(len(numbers)) + int(numbers[0])):
        return labels + np.uint8(numbers[0]) if numbers[0] else labels
    table = numbers.astype(np.uint8).tobytes().ljust(256, b"\0")
    translated = bytearray(np.ascontiguousarray(labels)).translate(table)
    return np.frombuffer(translated, np.uint8).reshape(labels.shape)
