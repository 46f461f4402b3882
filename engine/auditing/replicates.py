"""Estimates, intervals and tests from replicates of the confusion counts."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr, stdtrit

from .metrics import Floats, Mask, hits, in_reference, ratio

LEVEL = 0.95
BLOCKS_BASIS = "blocks"
DISTRICTS_BASIS = "districts"
SAMPLE_DESIGN = "sample design"
LEAST_POINTS = 30
LEAST_BLOCKS = 10
LEAST_DISTRICTS = 3
CLUMPS_PER_BLOCK = 3  # a block that is smaller is not independent of its neighbours
SPILL = 1.0  # variance that neighbouring blocks hide, per square root of a clump's share of one
STEP = 0.9  # of a unit that is left out: all of it could take a scored class with it


@dataclass(frozen=True)
class Estimate:
    """Values with their uncertainty.

    Attributes:
        value: The point estimates.
        error: Standard errors; NaN where there is too little evidence for an interval.
        freedom: Degrees of freedom.
        below: How much lower each value could be, whatever the unanswered points are.
        above: How much higher.
        signed: Whether these are differences, from -1 to 1, and not scores from 0 to 1.
    """

    value: Floats
    error: Floats
    freedom: Floats
    below: Floats | float = 0.0
    above: Floats | float = 0.0
    signed: bool = False

    def __neg__(self) -> "Estimate":
        return replace(self, value=-self.value, below=self.above, above=self.below)

    def arrays(self) -> tuple[Floats, ...]:
        """Return `value`, `error`, `freedom`, `below` and `above`, all in one shape."""
        return np.broadcast_arrays(self.value, self.error, self.freedom, self.below, self.above)

    def apply(self, change: Callable[[Floats], Floats]) -> "Estimate":
        """Return the estimate with `change` applied to each of its arrays."""
        value, error, freedom, below, above = map(change, self.arrays())
        return Estimate(value, error, freedom, below, above, self.signed)

    def bounds(self, comparisons: int = 1) -> tuple[Floats, Floats]:
        """Return the 95% interval, widened to hold for so many `comparisons` at once."""
        reach = stdtrit(self.freedom, 1 - (1 - LEVEL) / 2 / comparisons) * self.error
        return self.value - self.below - reach, self.value + self.above + reach

    def reaching(self, extreme: Floats) -> "Estimate":
        """Return the estimate with its interval stretched, where need be, to hold an `extreme`."""
        low, high = self.bounds()
        below = self.below + np.fmax(low - extreme, 0)
        return replace(self, below=below, above=self.above + np.fmax(extreme - high, 0))

    def p_value(self) -> Floats:
        """Return the two-sided p-value of a true value of zero."""
        distance = np.maximum(self.value - self.below, -self.value - self.above).clip(min=0)
        return 2 * stdtr(self.freedom, -distance / np.maximum(self.error, 1e-12))

    def unless(self, weak: Mask | np.bool_) -> "Estimate":
        """Return the estimate with no interval where the evidence is `weak`."""
        return replace(self, error=np.where(weak, np.nan, self.error))

    def blank(self, weak: Mask | np.bool_) -> "Estimate":
        """Return the estimate with neither value nor interval where the evidence is `weak`."""
        return replace(self.unless(weak), value=np.where(weak, np.nan, self.value))


@dataclass(frozen=True)
class Replicates:
    """Counts as observed (replicate 0), and with each sampling unit perturbed in turn.

    Any statistic of them has the variance sum(factor * (replicate - observed) ** 2). A scope is a
    district or a group, and its sides are itself and what it is compared with. Two maps share the
    same replicates, so that their difference is paired.
    """

    counts: Floats  # scope, replicate, side, map, reference class, map class
    factors: Floats  # scope, replicate - 1
    tallies: Floats  # scope, side, class: reference pixels or points, unweighted
    units: Floats  # scope, side: independent blocks, districts or points
    presence: Floats  # scope, side, class: the units that have it
    enough: Mask  # scope, side
    basis: str
    clump: float = 1.0  # pixels or points that err together
    # Independent runs of replicates, each with its own degrees of freedom.
    sources: tuple[tuple[slice, Floats], ...] = ()
    pooled: int = 0  # leading replicates that each stand for many units
    scenarios: tuple[slice, ...] = ()  # by side: extremes of what unanswered points might be
    # By scope and class: the share of the first side that a sample may have missed.
    unseen: Floats | None = None

    def estimate(
        self,
        values: Floats,
        *,
        sides: tuple[int, ...] = (0,),
        normal: bool = False,
        signed: bool = False,
    ) -> Estimate:
        """Estimate a statistic with its standard error.

        Degrees of freedom fall where a few units carry the variance.

        Args:
            values: The statistic, by scope, replicate and perhaps class.
            sides: The sides that it depends on.
            normal: Give a sample the normal interval, as the literature on map accuracy does.
            signed: Whether it is a difference. One between two sides always is.

        Returns:
            The estimate, by scope and perhaps class.
        """
        extra = (...,) + (None,) * (values.ndim - 2)
        deviations = np.nan_to_num(values[:, 1:] - values[:, :1])
        parts = np.square(deviations) * self.factors[extra]
        variance = parts.sum(axis=1)
        units = self.units[:, sides].sum(axis=1)[extra]
        evenly = np.square(variance) / np.maximum(units, 1)
        unevenness = np.square(parts[:, self.pooled :]).sum(axis=1) - evenly
        freedom = np.nan_to_num(ratio(2 * np.square(variance), unevenness), nan=np.inf)
        freedom = np.minimum(freedom, units - len(sides)).clip(min=1)
        if self.sources:  # Welch's rule
            terms = [np.square(parts[:, run].sum(axis=1)) / df[extra] for run, df in self.sources]
            freedom = np.fmin(freedom, ratio(np.square(variance), np.sum(terms, 0))).clip(min=1)
        if normal and self.basis == SAMPLE_DESIGN:
            freedom = np.full_like(freedom, 1e9)
        estimate = Estimate(
            values[:, 0],
            np.where(np.isnan(values[:, 0]), np.nan, np.sqrt(variance)),
            freedom,
            below=-sum(deviations[:, run].min(axis=1, initial=0) for run in self.scenarios),
            above=sum(deviations[:, run].max(axis=1, initial=0) for run in self.scenarios),
            signed=signed or len(sides) > 1,
        )
        return estimate.unless(np.asarray(~self.enough[:, sides].all(axis=1))[extra])

    def beside(self, other: "Replicates") -> "Replicates":
        """Join these one-sided replicates to an independent `other`, as its first side."""
        own = self.factors.shape[1]
        first = self.counts[:, np.r_[: own + 1, [0] * other.factors.shape[1]].astype(int)]
        second = other.counts[:, np.r_[[0] * own, : other.counts.shape[1]].astype(int)]
        moved = [(slice(run.start + own, run.stop + own), df) for run, df in other.sources]
        return replace(
            self,
            counts=np.concatenate([first, second], axis=2),
            factors=np.hstack([self.factors, other.factors]),
            tallies=np.hstack([self.tallies, other.tallies]),
            units=np.hstack([self.units, other.units]),
            presence=np.hstack([self.presence, other.presence]),
            enough=np.hstack([self.enough, other.enough]),
            sources=(*self.sources, *moved),
        )

    def extended(self, counts: Floats, factor: float) -> "Replicates":
        """Append `counts` as further replicates, each with the variance `factor`."""
        factors = np.pad(self.factors, ((0, 0), (0, counts.shape[1])), constant_values=factor)
        return replace(self, counts=np.concatenate([self.counts, counts], axis=1), factors=factors)

    def with_flips(self) -> "Replicates":
        """Add replicates that flip one point of any class whose points are all right, or all wrong.

        Without them, a few points that happen to agree would give an interval of no width.
        """
        observed = self.counts[:, 0]
        classes = observed.shape[-1]
        point = np.nan_to_num(ratio(in_reference(observed), self.tallies[:, :, None]))
        right = hits(observed) >= in_reference(observed) * (1 - 1e-9)
        uniform = (right | (hits(observed) == 0)) & (point > 0)
        places = np.argwhere(uniform.any(axis=0) & (classes > 1))
        flipped = np.repeat(observed[:, None], len(places), axis=1)
        for index, (side, which, land) in enumerate(places):
            row = flipped[:, index, side, which, land]
            moved = (point * uniform)[:, side, which, land]
            target = np.where(right[:, side, which, land], (land + 1) % classes, land)
            row *= 1 - np.nan_to_num(ratio(moved, row.sum(axis=-1)))[:, None]
            row[np.arange(len(row)), target] += moved
        return self.extended(flipped, 1)


def independent(tallies: Floats, clump: float) -> Floats:
    """Count the independent trials in so many pixels, allowing for clumps larger than the usual `clump`."""
    return (tallies / (1 + CLUMPS_PER_BLOCK * (clump - 1))).clip(min=1)


def jackknife(units: Floats, basis: str, clump: float, tallies: Floats | None = None) -> Replicates:
    """Leave out most of each unit in turn.

    Args:
        units: Confusion counts by scope, unit, map, reference class and map class.
        basis: Whether the units are `blocks`, between which errors spill, or `districts`.
        clump: How many pixels or points err together.
        tallies: Pixels or points by scope and class, where `units` are weighted.

    Returns:
        Replicates of one side.
    """
    total = units.sum(axis=1, keepdims=True)
    held = in_reference(units[:, :, 0])
    tallies = held.sum(axis=1) if tallies is None else tallies
    count = np.count_nonzero(held.sum(axis=-1), axis=1)
    size = tallies.sum(axis=1)
    blocks = basis == BLOCKS_BASIS
    inflation = 1 + blocks * SPILL * np.sqrt((clump - 1) * count / np.maximum(size, 1))
    factor = inflation * (count - 1).clip(min=0) / np.maximum(count, 1) / STEP**2
    ample = size >= max(LEAST_POINTS, LEAST_BLOCKS * CLUMPS_PER_BLOCK * clump)
    return Replicates(
        np.concatenate([total, total - STEP * units], axis=1)[:, :, None],
        factors=np.repeat(factor[:, None], units.shape[1], axis=1),
        tallies=tallies[:, None],
        units=count[:, None],
        presence=np.count_nonzero(held, axis=1)[:, None],
        enough=(ample & (count >= (LEAST_BLOCKS if blocks else LEAST_DISTRICTS)))[:, None],
        basis=basis,
        clump=clump,
        sources=((slice(0, units.shape[1]), (count - 1).clip(min=1) / inflation**2),),
    )
