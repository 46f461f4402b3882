"""Draw pixels from a frame: scattered, or clustered into sites. Any first part is a sample too."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rasterio.windows import Window

from ..inputs.field_file import Stratum
from ..workers import in_threads
from .allocation import allocate, shares
from .frame import KINDS, Frame

COLUMNS = ["stratum", "row", "col"]


def scattered(
    frame: Frame, strata: list[Stratum], points: int, seed: int, have: NDArray[np.intp]
) -> pd.DataFrame:
    """`stratum`, `row` and `col` of further points, where each stratum already has `have`."""
    counts, rng = allocate(strata, points, have), np.random.default_rng([seed, int(have.sum())])
    ranks = [
        _ranks(stratum.size, old + new, np.random.default_rng([seed, number, 1]))[old:]
        for number, (stratum, old, new) in enumerate(zip(strata, have, counts, strict=True))
    ]
    numbers = np.arange(len(strata)).repeat(counts)
    drawn = locate(frame, strata, numbers, np.concatenate(ranks))
    return drawn.iloc[_interleaved(numbers, rng)].assign(site=pd.NA)


def clustered(
    frame: Frame,
    strata: list[Stratum],
    points: int,
    per_site: int,
    side: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """The same, with a `site`. Every pixel has the chance that it has in a scattered sample.

    A site is the square of a lattice that holds one point of such a sample, so it is drawn in
    proportion to its pixels' chances. Its points are then drawn in proportion to their own.
    """
    wanted, lookup = shares(strata), _lookup(strata)
    sizes, blocks = np.array([(stratum.size, stratum.block) for stratum in strata]).T
    present = np.unique(blocks)
    site_blocks = np.resize(present, max(round(points / per_site), len(present)))
    own = [wanted * (blocks == block) for block in site_blocks]
    numbers = np.array([rng.choice(len(strata), p=p / p.sum()) for p in own])
    anchors, sites = locate(frame, strata, numbers, rng.integers(sizes[numbers])), []
    for site, (number, row, col) in enumerate(anchors.to_numpy()):
        window = Window(col // side * side, row // side * side, side, side).crop(*frame.grid.shape)
        found = lookup(frame.cells(window).ravel())
        pixels = np.flatnonzero((found >= 0) & (blocks[found] == blocks[number]))
        pixels = rng.permutation(pixels)  # or a square of one class would give a line of points
        pixels = pixels[np.argsort(found[pixels], kind="stable")]
        chances = np.cumsum((wanted / sizes)[found[pixels]])
        picked = pixels[
            np.searchsorted(chances, (np.arange(per_site) + rng.random()) / per_site * chances[-1])
        ]
        rows, cols = np.divmod(picked, window.width)
        columns = (found[picked], rows + window.row_off, cols + window.col_off)
        drawn = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True))).assign(site=site)
        sites.append(drawn.iloc[rng.permutation(per_site)])
    return pd.concat(sites)


def anywhere(
    frame: Frame, strata: list[Stratum], points: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Pixels drawn as a scattered sample's are, but free to repeat and in no stored order."""
    numbers = rng.choice(len(strata), points, p=shares(strata))
    return locate(frame, strata, numbers, rng.integers([strata[n].size for n in numbers]))


def locate(
    frame: Frame, strata: list[Stratum], numbers: NDArray[np.intp], ranks: NDArray[np.int64]
) -> pd.DataFrame:
    """Find the pixels that come at `ranks` in their strata, counting window by window."""
    lookup, census = _lookup(strata), frame.census
    held = census.assign(stratum=lookup(census["cell"].to_numpy())).query("stratum >= 0")
    held = held.groupby(["stratum", "window"], as_index=False)["n"].sum()
    ends = held["n"].cumsum().to_numpy()
    overall = np.cumsum([0, *(stratum.size for stratum in strata)])[numbers] + ranks
    part = np.searchsorted(ends, overall, "right")
    within, windows = overall - (ends - held["n"].to_numpy())[part], held["window"].to_numpy()[part]
    places = np.zeros((len(numbers), 2), np.int64)

    def find(index: int) -> None:
        window = frame.windows[index]
        cells = frame.cells(window).ravel()
        for number in np.unique(numbers[windows == index]):
            here, stratum = (windows == index) & (numbers == number), strata[number]
            member = np.logical_or.reduce(
                [cells == stratum.block * KINDS + k for k in stratum.kinds]
            )
            rows, cols = np.divmod(np.flatnonzero(member)[within[here]], window.width)
            places[here] = np.column_stack([rows + window.row_off, cols + window.col_off])

    list(in_threads(find, np.unique(windows)))
    return pd.DataFrame(np.column_stack([numbers, places]), columns=COLUMNS)


def shared_out(places: NDArray[np.float64], people: list[str]) -> NDArray[np.object_]:
    """Give each person an equal and compact share of places, by cutting across the longer side."""
    names = np.full(len(places), people[0], object)
    if len(people) > 1 and len(places):
        order, half = np.argsort(places[:, np.ptp(places, axis=0).argmax()]), len(people) // 2
        first, second = np.split(order, [round(len(places) * half / len(people))])
        names[first] = shared_out(places[first], people[:half])
        names[second] = shared_out(places[second], people[half:])
    return names


def _lookup(strata: list[Stratum]) -> Callable[[NDArray[np.integer]], NDArray[np.intp]]:
    """From a frame's cells to strata; -1 is in none."""
    pairs = sorted((s.block * KINDS + k, n) for n, s in enumerate(strata) for k in s.kinds)
    cells, numbers = np.array(pairs).T

    def lookup(values: NDArray[np.integer]) -> NDArray[np.intp]:
        index = np.searchsorted(cells, values).clip(max=len(cells) - 1)
        return np.where(cells[index] == values, numbers[index], -1)

    return lookup


def _ranks(size: int, count: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """The start of one shuffle of a stratum's pixels, so that a top-up never repeats a point."""
    ranks: dict[int, None] = {}
    while len(ranks) < count:
        ranks |= dict.fromkeys(rng.integers(size, size=256).tolist())
    return np.array(list(ranks)[:count], np.int64)


def _interleaved(numbers: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.intp]:
    """An order in which every stratum's points are evenly spread, each in its own drawn order."""
    place = np.arange(len(numbers)) - np.searchsorted(numbers, numbers)
    return np.argsort((place + rng.random(len(numbers))) / np.bincount(numbers)[numbers])
