"""A raster of class codes, whether it is a map or a reference."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rasterio.enums import ColorInterp

from ..errors import InputError
from ..workers import in_parallel
from .districts import Districts
from .grid import Grid
from .legend import refuse_many
from .raster import Raster, Source
from .tables import plain


class CodedRaster(Raster):
    """`labels` numbers pixels from 1 by their place in `codes`. A colour mask's codes are `#rrggbb`."""

    def __init__(self, path: Source, role: str, *, placed: bool = True) -> None:
        super().__init__(path, role, placed=placed)
        bands = sum(colour != ColorInterp.alpha for colour in self.dataset.colorinterp)
        self._coloured = bands == 3 and self.dataset.dtypes[0] == "uint8"
        if bands != 1 and not self._coloured:
            raise InputError(
                f"The {role} {self.name} has {bands} bands, so it is not a raster of classes.",
                "Give a raster with one band of class codes.",
            )
        self.codes: list[str] = []

    def scan(self, districts: Districts | None = None) -> None:
        """Find the codes that are in use, in the windows that touch `districts`."""
        within = [self.coverage(), *([districts.on(self)] if districts else [])]
        found: set[float] = set()
        for values in in_parallel(
            self._distinct, map(self.grid.part, self.grid.windows((1024, 1024), *within))
        ):
            found.update(values.tolist())
            refuse_many(len(found), f"The {self.role} {self.name}")
        if not found:
            raise InputError(
                f"The {self.role} {self.name} has no data{' in any district' if districts else ''}.",
                "Check its no-data value, and that it covers the same place as the other layers.",
            )
        self.use(sorted(found))

    def use(self, values: list[float]) -> None:
        self._values = np.array(values, "int32" if self._coloured else self.dataset.dtypes[0])
        self.codes = [f"#{v:06x}" if self._coloured else plain(v) for v in self._values]

    def labels(self, grid: Grid) -> NDArray[np.uint8]:
        return self.number(*self._read(grid))

    def number(self, values: NDArray[Any], valid: NDArray[np.bool_]) -> NDArray[np.uint8]:
        if values.dtype == np.uint8:
            numbers = np.zeros(256, np.uint8)
            numbers[self._values] = np.arange(1, len(self._values) + 1)
            return relabel(values, numbers) if valid.all() else relabel(values, numbers) * valid
        index = np.searchsorted(self._values, values).clip(max=len(self._values) - 1)
        return ((index + 1) * (valid & (self._values[index] == values))).astype(np.uint8)

    def _read(self, grid: Grid) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        values, valid = self.read_on(grid, [1, 2, 3] if self._coloured else [1])
        if self._coloured:
            return np.tensordot([1 << 16, 1 << 8, 1], values.astype(np.int32), 1), valid
        return values[0], valid

    def _distinct(self, grid: Grid) -> NDArray[Any]:
        values, valid = self._read(grid)
        seen = values.ravel() if valid.all() else values[valid]
        return np.union1d(seen[:1], pd.unique(seen[1:].take(np.flatnonzero(seen[1:] != seen[:-1]))))


def relabel(labels: NDArray[np.uint8], numbers: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """`numbers[labels]`, several times quicker than indexing. It may be `labels` itself."""
    if np.array_equal(numbers, np.arange(len(numbers)) + int(numbers[0])):
        return labels + np.uint8(numbers[0]) if numbers[0] else labels
    table = numbers.astype(np.uint8).tobytes().ljust(256, b"\0")
    return np.frombuffer(
        bytearray(np.ascontiguousarray(labels)).translate(table), np.uint8
    ).reshape(labels.shape)
