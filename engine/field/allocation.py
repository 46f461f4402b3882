"""Form strata, allocate points to them, and forecast the margin of error.

A block is a group or district that gets its own estimate. Allocation and forecast both assume a
map that is right at `ASSUMED_ACCURACY`, and whose errors favour its rarer classes. A map of
change is sampled for the area that changed, which is assumed to be rare where the map shows none.
"""

import heapq
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..auditing.metrics import SCORED_SHARE, Floats
from ..errors import InputError
from ..inputs.field_file import Stratum
from .frame import FOCUS_MAPPED, FOCUS_MISSED, RULED_OUT

ASSUMED_ACCURACY = 0.65
MIN_POINTS = 4  # in a stratum, so that its variance can be estimated
MIN_STRATUM_SHARE = 0.003  # of a block's area: a rarer class shares a stratum
MIN_FOCUS_SHARES = {FOCUS_MAPPED: 0.12, FOCUS_MISSED: 0.25}  # against a block's other points
MIN_EQUAL_SHARE = 0.4  # of an equal share of points, so that rare classes are seen
SITE_CORRELATION = 0.08  # assumed between errors at one site
CHANGE_DEVIATIONS = {False: 0.5, True: 0.125}  # of real change, in changed and in stable strata
MAX_POINTS = 50_000


def stratify(
    sizes: list[dict[int, int]], points: int, stable: set[int] | None = None
) -> list[Stratum]:
    """Make one stratum for each kind in each block, and collapse those that are too small.

    Args:
        sizes: For each block, its number of pixels of each kind.
        points: The sample size, which limits the number of strata.
        stable: For a map of change, the kinds that are no change.

    Returns:
        The strata, block by block.

    Raises:
        InputError: If there is nothing to sample, or too few points for the blocks.
    """
    blocks = {
        block: kept
        for block, kinds in enumerate(sizes)
        if (kept := {kind: size for kind, size in kinds.items() if kind != RULED_OUT})
    }
    if not blocks:
        raise InputError(
            "There is no ground to sample: none has data, lies in a district and can be reached.",
            "Check that the layers show the same place.",
        )
    if points < MIN_POINTS * len(blocks):
        raise InputError(
            f"{points:,} points are too few for {len(blocks):,} groups or districts.",
            f"Ask for at least {MIN_POINTS * len(blocks):,}, or sample by group.",
        )
    most = _most_strata(points, len(blocks))
    strata = []
    for block, kinds in blocks.items():
        parts = [([kind], size) for kind, size in kinds.items()]
        min_size = MIN_STRATUM_SHARE * sum(kinds.values())
        while len(parts) > 1:
            parts.sort(key=lambda part: (max(part[0]) >= FOCUS_MAPPED, part[1]))
            if len(parts) <= most and (parts[0][1] >= min_size or max(parts[1][0]) >= FOCUS_MAPPED):
                break
            parts[:2] = [(parts[0][0] + parts[1][0], parts[0][1] + parts[1][1])]
        for members, size in parts:
            unchanged = None if stable is None else set(members) <= stable
            strata.append(Stratum(block=block, kinds=sorted(members), size=size, stable=unchanged))
    return strata


def neyman_shares(strata: list[Stratum]) -> Floats:
    """Share points equally between blocks, and by Neyman allocation for mean IoU within each.

    Args:
        strata: The design's strata.

    Returns:
        Each stratum's share of the points. The shares sum to 1.
    """
    shares = np.zeros(len(strata))
    for rows in by_block(strata):
        own = _weighted_deviations(strata, rows)
        equal = MIN_EQUAL_SHARE / len(rows)
        floor = [MIN_FOCUS_SHARES.get(max(strata[row].kinds), equal) for row in rows]
        own = np.maximum(own / own.sum(), floor)
        shares[rows] = own / own.sum()
    return shares / shares.sum()


def allocate(strata: list[Stratum], points: int, drawn: NDArray[np.intp]) -> NDArray[np.intp]:
    """Give each further point to the stratum that is furthest behind its share.

    Args:
        strata: The design's strata.
        points: How many points to add.
        drawn: How many points each stratum already has.

    Returns:
        The number of further points for each stratum.

    Raises:
        InputError: If there are fewer pixels left than `points`.
    """
    shares = neyman_shares(strata).tolist()
    counts = drawn.tolist()
    if points > (room := sum(stratum.size for stratum in strata) - sum(counts)):
        raise InputError(f"Only {room:,} pixels are left to sample.", "Ask for fewer points.")

    def place(row: int) -> tuple[float, int]:
        count = counts[row]
        if count >= strata[row].size:
            return math.inf, row
        return count - MIN_POINTS if count < MIN_POINTS else (count + 0.5) / shares[row], row

    queue = sorted(map(place, range(len(strata))))
    for _ in range(points):
        row = queue[0][1]
        counts[row] += 1
        heapq.heapreplace(queue, place(row))
    return np.array(counts) - drawn


def margins(strata: list[Stratum], counts: Floats, per_site: int | None) -> dict[int, float]:
    """Forecast the margin of error of each block's mean IoU.

    Args:
        strata: The design's strata.
        counts: The points in each stratum.
        per_site: The points at each site of a clustered sample, else None.

    Returns:
        By block, the half-width of the 95% interval.
    """
    return _margins(*_deviations(strata), counts, per_site)


def gap_margin(of_blocks: dict[int, float]) -> float:
    """Return the margin of the gap between the two least certain blocks, or of the only block.

    Args:
        of_blocks: What `margins` returned.
    """
    return math.hypot(*sorted(of_blocks.values())[-2:])


def sample_sizes(
    sizes: list[dict[int, int]],
    wanted: Sequence[float],
    per_site: int | None,
    stable: set[int] | None,
) -> list[int]:
    """Return the sample sizes that should measure the gap between blocks to within some margins.

    Args:
        sizes: For each block, its number of pixels of each kind.
        wanted: Half-widths of the 95% interval, from 0 to 1.
        per_site: The points at each site of a clustered sample, else None.
        stable: As for `stratify`.
    """
    kinds = [count for own in sizes if (count := len(own.keys() - {RULED_OUT}))]
    designs = {}

    def margin_of(points: int) -> float:
        most = min(_most_strata(points, max(len(kinds), 1)), max(kinds, default=1))
        if most not in designs:
            strata = stratify(sizes, points, stable)
            designs[most] = (*_deviations(strata), neyman_shares(strata))
        blocks, deviations, shares = designs[most]
        return gap_margin(_margins(blocks, deviations, shares * points, per_site))

    found = []
    for margin in wanted:
        points = 100 * len(sizes)
        for _ in range(3):  # strata collapse differently as the number changes
            needed = math.ceil(points * (margin_of(points) / margin) ** 2 / 10) * 10
            points = max(needed, 2 * MIN_POINTS * len(sizes))
        found.append(points)
    return found


def by_block(strata: list[Stratum]) -> list[NDArray[np.intp]]:
    """Return the places in `strata` of each block's own, for the blocks that have any, in order."""
    blocks = np.array([stratum.block for stratum in strata])
    order = np.argsort(blocks, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1)


def _most_strata(points: int, blocks: int) -> int:
    return max(1, points // blocks // (2 * MIN_POINTS))


def _deviations(strata: list[Stratum]) -> tuple[NDArray[np.intp], Floats]:
    """Each stratum's block, and its weighted deviation."""
    deviations = np.zeros(len(strata))
    for rows in by_block(strata):
        deviations[rows] = _weighted_deviations(strata, rows)
    return np.array([stratum.block for stratum in strata]), deviations


def _margins(
    blocks: NDArray[np.intp], deviations: Floats, counts: Floats, per_site: int | None
) -> dict[int, float]:
    design_effect = 1 + SITE_CORRELATION * ((per_site or 1) - 1)
    present = np.unique(blocks)
    variances = np.bincount(blocks, deviations**2 / counts.clip(min=0.5))[present]
    halves = 2 * np.sqrt(design_effect * variances)
    return dict(zip(present.tolist(), halves.tolist(), strict=True))


def _weighted_deviations(strata: list[Stratum], rows: NDArray[np.intp]) -> Floats:
    """Each stratum's area weight, times the standard deviation of a point's influence on mean IoU."""
    mapped = np.array([strata[row].size for row in rows], float)
    mapped /= mapped.sum()
    if strata[rows[0]].stable is not None:
        return mapped * [CHANGE_DEVIATIONS[bool(strata[row].stable)] for row in rows]
    if len(rows) == 1:
        return np.array([0.6])  # about what several classes give, sampled at random
    eye = np.eye(len(rows))
    wrong = np.sqrt(mapped) * (1 - eye)
    error_rate = 1 - ASSUMED_ACCURACY
    chances = ASSUMED_ACCURACY * eye + error_rate * wrong / wrong.sum(axis=1, keepdims=True)
    true = mapped @ chances
    union = true + mapped * error_rate
    iou = mapped * ASSUMED_ACCURACY / union
    scored = true >= min(SCORED_SHARE, true.max())
    loss = scored * iou / union
    influence = np.where(eye, scored * (1 - iou) / union, -loss - loss[:, None]) / scored.sum()
    means = (chances * influence).sum(axis=1)
    return mapped * np.sqrt((chances * influence**2).sum(axis=1) - means**2)
