"""Run-length coding. Land cover comes in patches, so a row has far fewer runs than pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window


def find_runs(
    rasters: Sequence[NDArray[Any]], breaks: slice = slice(0)
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Find the runs of pixels along which no raster changes. Each row starts a new one.

    Args:
        rasters: Of one shape.
        breaks: Further columns at which a run starts.

    Returns:
        Each run's first pixel, counted row after row, and its length.
    """
    starts = np.zeros(rasters[0].size, bool)
    for values in {id(values): values.ravel() for values in rasters}.values():
        starts[1:] |= values[1:] != values[:-1]
    by_row = starts.reshape(rasters[0].shape)
    by_row[:, 0] = True
    by_row[:, breaks] = True
    at = np.flatnonzero(starts)
    return at, np.diff(at, append=starts.size)


@dataclass(frozen=True)
class Runs:
    """A window of a raster, under 65,536 pixels wide, as runs.

    Attributes:
        values: Each run's.
        valid: Whether each has data.
        lengths: In pixels.
        firsts: The first run of each row, and then the number of runs.
        width: Of the window.
    """

    values: NDArray[Any]
    valid: NDArray[np.bool_]
    lengths: NDArray[np.uint16]
    firsts: NDArray[np.intp]
    width: int

    @classmethod
    def of(cls, values: NDArray[Any], valid: NDArray[np.bool_]) -> "Runs":
        """Code a window's `values`, and where they are `valid`."""
        if values.dtype.kind == "f":  # NaN differs from itself
            values = np.where(valid, values, 0)
        at, lengths = find_runs([values, valid])
        height, width = values.shape
        firsts = np.searchsorted(at, np.arange(height + 1) * width)
        return cls(values.take(at), valid.take(at), lengths.astype(np.uint16), firsts, width)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self.values, self.valid, self.lengths, self.firsts))

    def within(self, window: Window) -> tuple[NDArray[Any], NDArray[np.bool_], NDArray[Any]]:
        """Return the values, the validity and the lengths of the runs in a `window` of this one."""
        (top, bottom), (left, right) = window.toranges()
        rows = slice(self.firsts[top], self.firsts[bottom])
        values, valid, lengths = self.values[rows], self.valid[rows], self.lengths[rows]
        if right - left == self.width:
            return values, valid, lengths
        steps = lengths.astype(np.int32)
        steps[self.firsts[top + 1 : bottom] - rows.start] -= self.width
        ends = steps.cumsum(dtype=np.int32)
        inside = np.minimum(ends, right) - np.maximum(ends - lengths, left)
        kept = np.flatnonzero(inside > 0)
        return values.take(kept), valid.take(kept), inside.take(kept)
