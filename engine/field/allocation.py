"""How many points each stratum gets, and what interval they are likely to buy.

Both rest on a guess at the map's errors: it is right at `ACCURACY`, and the classes that it misses
are those that it has, with the rarer ones counting for more.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..auditing.metrics import SCORED_SHARE, Floats
from ..errors import InputError
from ..inputs.field_file import Stratum
from .frame import FOUND, MISSED, RULED_OUT

ACCURACY = 0.65
LEAST = 4  # points in a stratum, so that it shows its own variance
THIN = 0.003  # of a block: a class that is rarer shares a stratum
FOCUS_SHARES = {
    FOUND: 0.12,
    MISSED: 0.25,
}  # the least that each gets, against a block's other points
RARE = 0.4  # of an equal share: the least that any stratum gets, so that rare classes are seen
SITE_LIKENESS = 0.08  # the correlation that is assumed between errors at one site
MOST_POINTS = 50_000


def stratified(sizes: list[dict[int, int]], points: int) -> list[Stratum]:
    """One stratum for each kind in each block, with the smallest merged while they are too thin."""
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
    if points < LEAST * len(blocks):
        raise InputError(
            f"{points:,} points are too few for {len(blocks):,} groups or districts.",
            f"Ask for at least {LEAST * len(blocks):,}, or sample by group.",
        )
    most, strata = max(1, points // len(blocks) // (2 * LEAST)), []
    for block, kinds in blocks.items():
        parts, total = [([kind], size) for kind, size in kinds.items()], sum(kinds.values())
        while len(parts) > 1:
            parts.sort(key=lambda part: (max(part[0]) >= FOUND, part[1]))
            if len(parts) <= most and (parts[0][1] >= THIN * total or max(parts[1][0]) >= FOUND):
                break
            parts[:2] = [(parts[0][0] + parts[1][0], parts[0][1] + parts[1][1])]
        strata += [Stratum(block=block, kinds=sorted(kinds), size=size) for kinds, size in parts]
    return strata


def shares(strata: list[Stratum]) -> Floats:
    """Neyman's allocation for mean IoU within each block. Blocks get equal shares."""
    found = np.zeros(len(strata))
    for rows in _by_block(strata):
        own = _pull(strata, rows)
        least = [FOCUS_SHARES.get(max(strata[row].kinds), RARE / len(rows)) for row in rows]
        own = np.maximum(own / own.sum(), least)
        found[rows] = own / own.sum()
    return found / found.sum()


def allocate(strata: list[Stratum], points: int, have: NDArray[np.intp]) -> NDArray[np.intp]:
    """Further points for each stratum, each going to the one that is furthest behind its share."""
    wanted, counts = shares(strata), have.copy()
    sizes = np.array([stratum.size for stratum in strata])
    if points > (room := int((sizes - have).sum())):
        raise InputError(f"Only {room:,} pixels are left to sample.", "Ask for fewer points.")
    for _ in range(points):
        behind = np.where(counts < LEAST, counts - LEAST, (counts + 0.5) / wanted)
        counts[np.where(counts < sizes, behind, np.inf).argmin()] += 1
    return counts - have


def reach(strata: list[Stratum], counts: Floats, per_site: int | None) -> dict[int, float]:
    """For each block, the likely half-width of the 95% interval of its mean IoU."""
    clustering = 1 + SITE_LIKENESS * ((per_site or 1) - 1)
    return {
        strata[rows[0]].block: 2.0
        * math.sqrt(clustering * (_pull(strata, rows) ** 2 / counts[rows].clip(min=0.5)).sum())
        for rows in _by_block(strata)
    }


def gap_reach(reaches: dict[int, float]) -> float:
    """Of the gap between the two least certain blocks, or of the only block."""
    return math.hypot(*sorted(reaches.values())[-2:])


def points_for(sizes: list[dict[int, int]], wanted: float, per_site: int | None) -> int:
    points = 100 * len(sizes)
    for _ in range(3):  # strata merge differently as the number changes
        strata = stratified(sizes, points)
        now = gap_reach(reach(strata, shares(strata) * points, per_site))
        points = max(math.ceil(points * (now / wanted) ** 2 / 10) * 10, 2 * LEAST * len(sizes))
    return points


def _by_block(strata: list[Stratum]) -> list[NDArray[np.intp]]:
    blocks = np.array([stratum.block for stratum in strata])
    order = np.argsort(blocks, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1)


def _pull(strata: list[Stratum], rows: NDArray[np.intp]) -> Floats:
    """Each stratum's share of its block, times the spread of one point's effect on mean IoU."""
    mapped = np.array([strata[row].size for row in rows], float)
    if len(rows) == 1:
        return np.array([0.6])  # about what several classes give, sampled at random
    mapped /= mapped.sum()
    eye = np.eye(len(rows))
    wrong = np.sqrt(mapped) * (1 - eye)
    chances = ACCURACY * eye + (1 - ACCURACY) * wrong / wrong.sum(axis=1, keepdims=True)
    true = mapped @ chances
    union = true + mapped * (1 - ACCURACY)
    iou, scored = mapped * ACCURACY / union, true >= min(SCORED_SHARE, true.max())
    loss, gain = scored * iou / union, scored * (1 - iou) / union
    effects = np.where(eye, gain, -loss - loss[:, None]) / scored.sum()
    means = (chances * effects).sum(axis=1)
    return mapped * np.sqrt((chances * effects**2).sum(axis=1) - means**2)
