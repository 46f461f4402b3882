"""Select pixels from a sampling frame, in an order of which any first part is a sample too."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rasterio.windows import Window

from ..inputs.field_file import Stratum
from ..inputs.runs import find_runs
from ..workers import in_threads
from .allocation import allocate, by_block, neyman_shares
from .frame import KINDS, Frame

COLUMNS = ["stratum", "row", "col"]


def scattered(
    frame: Frame, strata: list[Stratum], points: int, seed: int, drawn: NDArray[np.intp]
) -> pd.DataFrame:
    """Draw a stratified random sample, or add to one without repeating a pixel.

    Args:
        frame: The sampling frame.
        strata: The design's strata.
        points: How many points to add.
        seed: The design's seed, which is the same in every round.
        drawn: How many points each stratum already has.

    Returns:
        Each new point's `stratum`, `row` and `col`, and an empty `site`.
    """
    counts = allocate(strata, points, drawn)
    rng = np.random.default_rng([seed, int(drawn.sum())])
    ranks = [
        _ranks(stratum.size, old + new, np.random.default_rng([seed, number, 1]))[old:]
        for number, (stratum, old, new) in enumerate(zip(strata, drawn, counts, strict=True))
    ]
    numbers = np.arange(len(strata)).repeat(counts)
    located = _locate(frame, strata, numbers, np.concatenate(ranks))
    return located.iloc[_interleaved(numbers, rng)].assign(site=pd.NA)


def clustered(
    frame: Frame,
    strata: list[Stratum],
    points: int,
    per_site: int,
    side: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Draw a two-stage cluster sample with the inclusion probabilities of a scattered one.

    A site is the square of a lattice that holds one point of such a sample, so it is drawn in
    proportion to its pixels' probabilities. Its points are then drawn in proportion to their own.

    Args:
        frame: The sampling frame.
        strata: The design's strata.
        points: About how many points to draw.
        per_site: The points at each site.
        side: A site's side, in pixels.
        rng: The source of randomness.

    Returns:
        Each point's `stratum`, `row`, `col` and `site`.
    """
    shares = neyman_shares(strata)
    lookup = _lookup(strata)
    sizes, blocks = np.array([(stratum.size, stratum.block) for stratum in strata]).T
    members = by_block(strata)
    in_turn = np.arange(max(round(points / per_site), len(members))) % len(members)
    numbers = np.array(
        [rng.choice(members[b], p=shares[members[b]] / shares[members[b]].sum()) for b in in_turn]
    )
    anchors = _locate(frame, strata, numbers, rng.integers(sizes[numbers]))
    pixel_shares = shares / sizes
    sites = []
    for number, row, col in anchors.to_numpy():
        window = Window(col // side * side, row // side * side, side, side).crop(*frame.grid.shape)
        found = lookup(frame.cells(window).ravel())
        pixels = np.flatnonzero((found >= 0) & (blocks[found] == blocks[number]))
        pixels = rng.permutation(pixels)  # or a square of one class would give a line of points
        pixels = pixels[np.argsort(found[pixels], kind="stable")]
        chances = np.cumsum(pixel_shares[found[pixels]])
        steps = (np.arange(per_site) + rng.random()) / per_site
        picked = pixels[np.searchsorted(chances, steps * chances[-1])]
        rows, cols = np.divmod(picked, window.width)
        drawn = np.column_stack([found[picked], rows + window.row_off, cols + window.col_off])
        sites.append(drawn[rng.permutation(per_site)])
    table = pd.DataFrame(np.concatenate(sites), columns=COLUMNS)
    return table.assign(site=table.index // per_site)


def with_replacement(
    frame: Frame, strata: list[Stratum], points: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Draw pixels with the probabilities of a scattered sample, but with replacement.

    Args:
        frame: The sampling frame.
        strata: The design's strata.
        points: How many pixels to draw.
        rng: The source of randomness.

    Returns:
        Each pixel's `stratum`, `row` and `col`.
    """
    numbers = rng.choice(len(strata), points, p=neyman_shares(strata))
    return _locate(frame, strata, numbers, rng.integers([strata[n].size for n in numbers]))


def _locate(
    frame: Frame, strata: list[Stratum], numbers: NDArray[np.intp], ranks: NDArray[np.int64]
) -> pd.DataFrame:
    """Find the pixels that come at `ranks` in their strata, counting window by window."""
    lookup = _lookup(strata)
    held = frame.census.assign(stratum=lookup(frame.census["cell"].to_numpy()))
    held = held.query("stratum >= 0").groupby(["stratum", "window"], as_index=False)["n"].sum()
    ends = held["n"].cumsum().to_numpy()
    overall = np.cumsum([0, *(stratum.size for stratum in strata)])[numbers] + ranks
    part = np.searchsorted(ends, overall, "right")
    within = overall - (ends - held["n"].to_numpy())[part]
    windows = held["window"].to_numpy()[part]
    places = np.zeros((len(numbers), 2), np.int64)

    def find(task: tuple[int, NDArray[np.intp]]) -> None:
        index, here = task
        window = frame.windows[index]
        cells = frame.cells(window)
        starts, lengths = find_runs([cells])
        owners = lookup(cells.take(starts))
        order = np.argsort(owners, kind="stable")
        before = np.cumsum(lengths[order]) - lengths[order]  # pixels, stratum by stratum
        wanted = before[np.searchsorted(owners[order], numbers[here])] + within[here]
        run = np.searchsorted(before, wanted, "right") - 1
        rows, cols = np.divmod(starts[order[run]] + wanted - before[run], window.width)
        places[here] = np.column_stack([rows + window.row_off, cols + window.col_off])

    list(in_threads(find, pd.Series(windows).groupby(windows).indices.items()))
    return pd.DataFrame(np.column_stack([numbers, places]), columns=COLUMNS)


def assign_people(places: NDArray[np.float64], people: list[str]) -> NDArray[np.object_]:
    """Give each person an equal and compact share of places, by recursive bisection.

    Args:
        places: One row of x and y for each point or site.
        people: Their names.

    Returns:
        The name of the person who visits each place.
    """
    names = np.full(len(places), people[0], object)
    if len(people) > 1 and len(places):
        order = np.argsort(places[:, np.ptp(places, axis=0).argmax()])
        half = len(people) // 2
        first, second = np.split(order, [round(len(places) * half / len(people))])
        names[first] = assign_people(places[first], people[:half])
        names[second] = assign_people(places[second], people[half:])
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
