"""One streaming pass over the rasters, giving counts by district and small cell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike, NDArray
from rasterio.windows import Window

from ..inputs.grid import Grid, Shapes
from ..inputs.runs import find_runs
from ..progress import Progress
from ..workers import in_parallel, in_threads
from .metrics import Floats, Mask, total_by
from .pixel_areas import PixelAreas
from .zones import Zones

WINDOW = 2048
CELLS = 1024  # about the most in one district
ALL_CELLS = 1_000_000
ROWS_AT_ONCE = 100_000
MERGED = 16  # windows whose rows are joined early, since many small arrays fragment memory
AMOUNTS = ("n", "hectares")
Labels = list[NDArray[np.uint8]]
Columns = dict[str, NDArray[Any]]
Seen = Callable[[Window, Labels, NDArray[np.intp]], None]  # runs: their labels and lengths
Part = tuple[Columns, NDArray[np.int32]]  # rows, and the overlaps that they refer to


@dataclass(frozen=True)
class Counts:
    """Pixels or points, counted by district, cell and class.

    Attributes:
        rows: `district` from 0, a cell's corner `x` and `y`, one column for each raster, and `n`.
            Pixels also have `hectares`, and points their index, `point`. Land in several districts
            has a row in each, where `shared` counts from 1 in `overlaps`.
        overlaps: The districts that share each piece of land, from 1 and padded with 0.
    """

    rows: pd.DataFrame
    overlaps: NDArray[np.int32]

    @classmethod
    def empty(cls, names: Sequence[str]) -> "Counts":
        """Return counts with no rows, and a column for each of `names`."""
        columns = ["district", "shared", *names, "x", "y", *AMOUNTS]
        return cls(pd.DataFrame(columns=columns, dtype=np.int64), np.zeros((0, 1), np.int32))

    def where(self, keep: pd.Series | Mask, **changes: object) -> "Counts":
        """Return the rows to `keep`, with `changes` assigned to their columns."""
        return Counts(self.rows.assign(**changes)[keep], self.overlaps)

    def totals(
        self, keys: list[str], **derived: Callable[[pd.DataFrame], NDArray[np.int64]]
    ) -> "Counts":
        """Sum the rows, a few districts at a time to spare memory.

        Args:
            keys: The columns to keep apart, besides `district`.
            **derived: Functions that give further keys from the rows of whole districts.

        Returns:
            The sums, sorted by district.
        """
        districts = self.rows["district"].to_numpy()
        order = np.argsort(districts, kind="stable")
        in_order = districts[order]
        starts = np.unique(np.searchsorted(in_order, in_order[::ROWS_AT_ONCE]))
        amounts = [name for name in AMOUNTS if name in self.rows]

        def summed(some: NDArray[np.intp]) -> pd.DataFrame:
            rows = self.rows.take(some).assign(**derived)
            return rows.groupby(["district", *derived, *keys], as_index=False)[amounts].sum()

        parts = in_threads(summed, np.split(order, starts[1:]), 2)
        return Counts(pd.concat(parts, ignore_index=True), self.overlaps)

    def owners(self, districts: Mask, order: NDArray[np.intp] | None = None) -> NDArray[np.intp]:
        """Give shared land to the smallest of the districts that hold it.

        Args:
            districts: The districts that may own land.
            order: A rank for each district, which breaks ties.

        Returns:
            Each row's owner, from 0; -1 where none of `districts` holds its land.
        """
        own = self.rows["district"].to_numpy(np.intp)
        if not len(self.overlaps):
            return np.where(districts[own], own, -1)
        sizes = self.by_district(len(districts))
        ranked = np.lexsort((np.arange(len(sizes)) if order is None else order, sizes))
        ranks = np.where(districts & (sizes > 0), np.argsort(ranked), len(sizes))
        first = np.append(len(sizes), ranks)[self.overlaps].min(axis=1)
        shared = self.rows["shared"].to_numpy()
        return np.append(ranked, -1)[np.where(shared > 0, first[shared - 1], ranks[own])]

    def once_in(self, districts: Mask, order: NDArray[np.intp] | None = None) -> Mask:
        """Pick rows such that land in any of `districts` counts once. See `owners`."""
        return self.owners(districts, order) == self.rows["district"].to_numpy()

    def distinct(self, districts: Mask, order: NDArray[np.intp] | None = None) -> Mask:
        """Pick those of `districts` that own most of their land. The others are no new evidence."""
        owned = self.by_district(len(districts), self.once_in(districts, order))
        return owned > self.by_district(len(districts)) / 2

    def by_district(self, count: int, keep: pd.Series | Mask | bool = True) -> Floats:
        """Sum `n` over the rows to `keep`, for each of `count` districts."""
        return total_by(self.rows["district"], self.rows["n"] * keep, count)

    def by_class(self, count: int, labels: ArrayLike, size: int, amounts: ArrayLike) -> Floats:
        """Sum each row's `amounts`, for each of `count` districts and `size` `labels` from 0."""
        cells = self.rows["district"].to_numpy(np.int64) * size + np.asarray(labels)
        return total_by(cells, amounts, count * size).reshape(count, size)

    def by_group(
        self, members: list[Mask], labels: ArrayLike, size: int, amounts: ArrayLike
    ) -> Floats:
        """Sum as `by_class` does, for each set of `members`, counting shared land once."""
        sums = [total_by(labels, np.asarray(amounts) * self.once_in(m), size) for m in members]
        return np.reshape(sums, (len(members), size))


def confusions(
    rows: pd.DataFrame,
    maps: list[str],
    classes: int,
    unit: ArrayLike = 0,
    units: int = 1,
    amounts: ArrayLike | None = None,
) -> Floats:
    """Build confusion matrices from rows of counts.

    Args:
        rows: Rows whose `reference` and `maps` columns are classes from 1.
        maps: The columns that hold maps.
        classes: The number of classes.
        unit: The matrix that each row goes to.
        units: The number of matrices for each map.
        amounts: Each row's weight; by default its `n`.

    Returns:
        Counts by unit, map, reference class and map class.
    """
    amounts = rows["n"] if amounts is None else amounts
    first = (
        np.asarray(unit, np.int64) * classes + rows["reference"].to_numpy(np.int64) - 1
    ) * classes
    flat = [
        total_by(first + rows[m].to_numpy(np.int64) - 1, amounts, units * classes**2) for m in maps
    ]
    return np.stack([values.reshape(units, classes, classes) for values in flat], axis=1)


def count_pixels(
    grid: Grid,
    zones: Zones,
    within: Shapes,
    names: Sequence[str],
    read: Callable[[Window], Labels],
    progress: Progress,
    *,
    title: str,
    cells: bool = False,
    seen: Seen | None = None,
    size: int = WINDOW,
) -> Counts:
    """Count pixels and hectares by district and class, in one pass over some rasters.

    Args:
        grid: The grid to count on.
        zones: The districts, in its pixels.
        within: Shapes, in its pixels, outside which there is no data.
        names: A column name for each raster.
        read: Gives each raster's labels in a window.
        progress: Where to report.
        title: What to call this stage.
        cells: Whether to keep small cells apart, from which spatial blocks are made.
        seen: Is shown each window in order, as runs of its first two rasters.
        size: The side of a window.

    Returns:
        The counts.
    """
    windows = grid.windows((size, size), zones.shapes, within)
    levels = _cell_levels(zones.shapes, grid) if cells else np.full(len(zones.shapes), 30, np.int32)
    areas = PixelAreas(grid)
    shown = seen is not None  # `seen` itself cannot be sent to a cluster

    def count(window: Window) -> tuple[tuple[Labels, NDArray[np.intp]] | None, Part]:
        labels = read(window)
        numbers, layers = zones.local_layers(window)
        cell = 1 << int(levels[zones.near(window)].min(initial=30))
        at, lengths = find_runs([*labels, *layers], np.s_[-window.col_off % cell :: cell])
        labels = [values.take(at) for values in labels]
        layers = [layer.take(at) for layer in layers]
        y = (at // window.width).astype(np.int32)
        x = at.astype(np.int32) - y * window.width
        columns: Columns = dict(zip(names, labels, strict=True))
        columns |= {"x": x + window.col_off, "y": y + window.row_off, "n": lengths}
        area = areas.within(window)
        if isinstance(area, tuple):
            across = np.append(0, area[1].cumsum())
            columns["hectares"] = area[0][y] * (across[x + lengths] - across[x])
        rows, overlaps = spread([numbers.take(layer) for layer in layers], columns)
        level = levels.take(rows["district"])
        rows = _summed(rows | {axis: rows[axis] >> level for axis in "xy"})
        rows |= {axis: rows[axis] << levels[rows["district"]] for axis in "xy"}
        if not isinstance(area, tuple):
            rows["hectares"] = rows["n"] * area
        if not shown:
            return None, (rows, overlaps)
        inside = np.logical_or.reduce([layer > 0 for layer in layers])
        return ([labels[0] * inside, labels[1]], lengths), (rows, overlaps)

    parts = []
    with progress.stage(title) as advance:
        for done, (runs, part) in enumerate(in_parallel(count, windows), 1):
            parts.append(part)
            if done % MERGED == 0:
                parts[-MERGED:] = [_merged(parts[-MERGED:])]
            if seen and runs:
                seen(windows[done - 1], *runs)
            advance(done / len(windows))
    return joined(parts) if parts else Counts.empty(names)


def spread(layers: list[NDArray[np.int32]], columns: Columns) -> Part:
    """Give each row to every district that holds it.

    Args:
        layers: Each row's district, from 1, in as many layers as districts overlap.
        columns: The rows' other values.

    Returns:
        The rows, and the sets of districts that share any.
    """
    stack = np.stack(layers, axis=1)
    shared = np.zeros(len(stack), np.int64)
    overlaps = stack[:0]
    if len(layers) > 1:
        several = np.count_nonzero(stack, axis=1) > 1
        overlaps, which = np.unique(stack[several], axis=0, return_inverse=True)
        shared[several] = which.ravel() + 1
    elif stack.all():
        return {"district": layers[0] - 1, "shared": shared, **columns}, overlaps
    at = np.flatnonzero(stack)
    row = at // len(layers)
    rows: Columns = {"district": stack.take(at) - 1, "shared": shared.take(row)}
    return rows | {name: values.take(row) for name, values in columns.items()}, overlaps


def joined(parts: list[Part]) -> Counts:
    """Join `parts`, as `spread` gives them, into one table."""
    columns, overlaps = _merged(parts)
    return Counts(pd.DataFrame(columns, copy=False), overlaps)


def _merged(parts: list[Part]) -> Part:
    depth = max(overlaps.shape[1] for _, overlaps in parts)
    before = 0
    for rows, overlaps in parts:
        rows["shared"] += (rows["shared"] > 0) * before
        before += len(overlaps)
    columns = {
        name: np.concatenate([rows.pop(name) for rows, _ in parts]) for name in list(parts[0][0])
    }
    padded = [np.pad(overlaps, ((0, 0), (0, depth - overlaps.shape[1]))) for _, overlaps in parts]
    return columns, np.concatenate(padded)


def _summed(rows: Columns) -> Columns:
    if not len(rows["n"]):
        return rows
    amounts = {name: rows.pop(name) for name in AMOUNTS if name in rows}
    key = np.zeros(len(amounts["n"]), np.int64)
    room = 1
    for values in rows.values():
        low = values.min()
        span = int(values.max()) - int(low) + 1
        if room * span >= 2**62:
            key = pd.factorize(key)[0]
            room = len(key)
        if span > 1:
            key *= span
            key += values - low
            room *= span
    group, distinct = pd.factorize(key)
    example = np.empty(len(distinct), np.intp)
    example[group] = np.arange(len(group))
    kept = {
        name: values[example].astype(np.int32 if values.itemsize > 1 else np.uint8)
        for name, values in rows.items()
    }
    return kept | {name: np.bincount(group, v).astype(v.dtype) for name, v in amounts.items()}


def _cell_levels(shapes: Shapes, grid: Grid) -> NDArray[np.int32]:
    """For each district, the power of two that is the side of its cells."""
    left, top, right, bottom = (
        np.nan_to_num(shapely.bounds(shapes)).clip(0, [grid.width, grid.height] * 2).T
    )
    area = np.minimum(shapely.area(shapes), (right - left) * (bottom - top))
    cells = np.clip(ALL_CELLS / len(shapes), 64, CELLS)
    return np.ceil(np.log2(np.maximum(area / cells, 1)) / 2).astype(np.int32)
