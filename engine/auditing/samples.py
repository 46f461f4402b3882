"""Evidence from a probability sample: Stehman's (2014) stratified estimator and its variance."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..inputs.strata import Design
from .counts import Counts, confusions
from .metrics import Floats, Mask, in_reference, ratio, total_by
from .nonresponse import Missing
from .replicates import LEAST_BLOCKS, LEAST_POINTS, SAMPLE_DESIGN, Replicates
from .typical import Peers

NUDGE = 1e-6  # so small that a replicate gives a statistic's slope, and so its linearised variance
RULE_OF_THREE = 3  # the points that may be due, at 95%, where none was seen


class SampleEvidence:
    """Replicates of a sample's weighted counts. Their cost follows the points in the scope.

    Args:
        counts: One row for each `point` in each district that holds it.
        maps: The columns that hold the map and any baseline.
        classes: The number of classes.
        design: Each point's stratum, weight and site.
        districts: The number of districts.
        missing: The points that have no answer, which widen the intervals.
    """

    def __init__(
        self,
        counts: Counts,
        maps: list[str],
        classes: int,
        design: Design,
        districts: int,
        missing: Missing | None = None,
    ) -> None:
        from scipy import sparse

        self.counts = Counts(counts.rows.sort_values("district", kind="stable"), counts.overlaps)
        self.maps = maps
        self.classes = classes
        self.design = design
        self.missing = missing
        self.sizes = counts.by_district(districts)

        # Points at one site err together, so the sites are what varies. A lone point is its own.
        size = np.bincount(design.strata)[design.strata]
        factors = size / np.maximum(size - 1, 1)
        self._sites = np.arange(len(size))
        if design.sites is not None and design.blocks is not None:
            _, first, self._sites = np.unique(design.sites, return_index=True, return_inverse=True)
            sites = total_by(design.blocks[first], design.weights[first] > 0)[design.blocks[first]]
            factors *= (sites / np.maximum(sites - 1, 1))[self._sites]
        self._scale = np.sqrt(factors)
        # A lone point cannot show its stratum's variance; not centring it errs on the safe side.
        totals = total_by(design.strata, design.weights)[design.strata]
        shares = (size > 1) * design.weights / totals.clip(min=1e-300)
        self._centring = sparse.csr_array((shares * self._scale, (self._sites, design.strata)))
        self._gram = (self._centring.T @ self._centring).tocsr()

    def districts(self, peers: Mask | None) -> Iterator[tuple[NDArray[np.intp], Replicates]]:
        """Replicate each district that has enough points for a score.

        Args:
            peers: The districts that say what is typical, or None for no second side.

        Yields:
            One district, and its replicates.
        """
        rows = self.counts.rows
        if peers is not None:
            point = rows["point"].to_numpy()
            weights = self.design.weights[point]
            others = Peers(
                self.counts,
                self.classes,
                peers,
                None,
                self._sites[point],
                points=True,
                amounts=weights,
            )
        ends = np.cumsum(self.sizes).astype(int)
        for district in np.flatnonzero(self.sizes >= LEAST_POINTS):
            size = int(self.sizes[district])
            at = slice(ends[district] - size, ends[district])
            replicates = self._linearised([rows.iloc[at]])
            if peers is not None:
                own = (slice(0, replicates.factors.shape[1]), (replicates.units[0] - 1).clip(min=1))
                replicates = replace(replicates, sources=(own,))
                replicates = replicates.beside(others.without(at, np.zeros(size, np.intp)))
            if self.missing:
                replicates = self.missing.spanned(replicates, self.maps, [district])
            yield np.array([district]), replicates.with_flips()

    def between(self, one: Mask, other: Mask) -> Replicates:
        """Replicate two sets of districts, `one` and `other`, as the sides of one scope."""
        replicates = self._linearised(
            [self.counts.rows[self.counts.once_in(s)] for s in (one, other)]
        )
        if self.missing:
            replicates = self.missing.spanned(replicates, self.maps, [one, other])
        return replicates.with_flips()

    def _linearised(self, sides: list[pd.DataFrame]) -> Replicates:
        """Points outside the sides stay in their strata as zeros, as estimation in domains asks."""
        design = self.design
        rows = pd.concat(sides) if len(sides) > 1 else sides[0]
        side = np.arange(len(sides)).repeat([len(part) for part in sides])
        point = rows["point"].to_numpy(np.intp)
        sites, site = np.unique(self._sites[point], return_inverse=True)
        strata, stratum = np.unique(design.strata[point], return_inverse=True)
        shape = (len(sides), len(self.maps), self.classes, self.classes)

        def summed(unit: NDArray[np.intp] | int, units: int, amounts: Floats | None) -> Floats:
            cells = unit * len(sides) + side
            sums = confusions(rows, self.maps, self.classes, cells, units * len(sides), amounts)
            return sums.reshape(units, np.prod(shape))

        by_stratum = summed(stratum, len(strata), design.weights[point])
        centring = self._centring[sites][:, strata]
        inside = summed(site, len(sites), (design.weights[point] * self._scale[point]))
        inside -= centring @ by_stratum

        # All the sites outside add a quadratic form in the strata's totals: its root stands for them.
        whole = self._gram[strata][:, strata]
        gram = whole - centring.T @ centring
        live = np.flatnonzero(gram.diagonal() > 1e-9 * whole.diagonal())
        if design.sites is None:
            outside = np.sqrt(gram.diagonal()[live, None]) * by_stratum[live]
        else:
            values, vectors = np.linalg.eigh(gram[live][:, live].toarray())
            outside = (vectors * np.sqrt(values.clip(min=0))).T @ by_stratum[live]

        deviations = np.concatenate([np.zeros((1, inside.shape[1])), outside, inside])
        tallies = in_reference(summed(0, 1, None).reshape(shape)[:, 0])
        units = np.array([len(np.unique(site[side == index])) for index in range(len(sides))])
        return Replicates(
            (by_stratum.sum(axis=0) + NUDGE * deviations).reshape(1, -1, *shape),
            factors=np.full((1, len(deviations) - 1), NUDGE**-2),
            tallies=tallies[None],
            units=units[None],
            presence=tallies[None],
            enough=((tallies.sum(axis=1) >= LEAST_POINTS) & (units >= LEAST_BLOCKS))[None],
            basis=SAMPLE_DESIGN,
            pooled=len(outside),
            unseen=self._unseen(sides[0]),
        )

    def _unseen(self, rows: pd.DataFrame) -> Floats:
        """The rule of three, for unequal weights, over the strata where no point is of a class.

        Such a stratum adds nothing to the variance, though a large one may hold most of the class.
        """
        point = rows["point"].to_numpy(np.intp)
        weights = self.design.weights[point]
        strata, stratum = np.unique(self.design.strata[point], return_inverse=True)
        absent = np.ones((len(strata), self.classes))
        absent[stratum, rows["reference"].to_numpy(np.intp) - 1] = 0
        squares = total_by(stratum, weights**2, len(strata)) @ absent
        return np.fmin(RULE_OF_THREE * ratio(squares, weights.sum() ** 2), 1)[None]
