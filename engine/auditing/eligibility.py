"""Which of the counts may be scored, and what kind of evidence they are for each district."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..inputs.strata import Design
from ..progress import Progress
from .accounting import BIN, Ledger
from .comparison import MAPS, Comparison
from .counts import Counts, confusions
from .figures import Rules
from .metrics import Floats, Mask, ratio
from .one_class import LONE

CENSUS = "census"
SAMPLE = "sample"
PATCHES = "patches"
AGREEMENT = "agreement"
CENSUS_COVER = 0.9  # of the mapped land


@dataclass(frozen=True)
class EligibleCounts:
    """The counts in the `scored` bin.

    Attributes:
        counts: Their rows.
        classes: The classes' names.
        evidence: The kind of evidence that each district has, were it to have labels.
        rules: What kind of reference they come from.
        design: The design of a probability sample.
        learnt: The reference pixels or points that were set aside, because the model learnt them.
        known: Each district's land that the reference speaks for.
    """

    counts: Counts
    classes: list[str]
    evidence: NDArray[np.object_]
    rules: Rules
    design: Design | None = None
    learnt: int = 0
    known: Floats | None = None

    def is_census(self, inside: Mask, mapped: Floats) -> bool:
        """Whether labels cover the districts `inside` as a whole, given each one's `mapped` land."""
        if self.known is None:
            return False
        return bool(ratio(self.known @ inside, mapped @ inside) >= CENSUS_COVER - 1e-9)


def eligible_counts(ledger: Ledger, progress: Progress) -> EligibleCounts:
    """Take the counts that may be scored.

    Args:
        ledger: All the counts, in their bins.
        progress: Takes notes.

    Raises:
        InputError: No label lies on mapped land, or the two sides' codes mean different things.
    """
    counts = ledger.counts
    comparison = ledger.comparison
    if comparison is None:
        return EligibleCounts(
            counts, ledger.areas.classes, np.full(ledger.count, "none", object), Rules()
        )
    spec = comparison.spec
    if np.isin(ledger.bins, [BIN[name] for name in ("scored", "left_out", "learnt")]).sum() == 0:
        raise InputError(
            f"None of the labels in {spec.reference.name} lie on mapped land in a district.",
            "Check that the map, the districts and the reference show the same place.",
        )
    learnt = counts.by_district(ledger.count, ledger.bins == BIN["learnt"])
    if learnt.any():
        progress.note(
            f"The model learnt from land in {np.count_nonzero(learnt):,} of the districts. That land is not scored."
        )
    kept = counts.where(ledger.bins == BIN["scored"])
    for which, by_code in zip(MAPS, comparison.matching.by_code, strict=False):
        if by_code and len((both := kept.where(kept.rows[which] > 0)).rows):
            _refuse_scrambled(both, which, comparison)
            progress.note(f"The {which}'s codes were taken to mean the same as the reference's.")

    kind = {"labels": PATCHES, "sample": SAMPLE, "map": AGREEMENT}[spec.kind]
    evidence = np.full(ledger.count, kind, object)
    known = ledger.land[:, BIN["scored"]]
    if spec.one_class:  # the rim round a shape is known, and land outside the complete area is not
        lone = counts.by_class(ledger.count, counts.rows["reference"] == LONE, 2, ledger.amounts)[
            :, 1
        ]
        known = known + ledger.land[:, BIN["left_out"]] - lone
    if kind == PATCHES:
        evidence[ratio(known, ledger.mapped) >= CENSUS_COVER - 1e-9] = CENSUS
    rules = Rules(spec.is_points, bool(spec.one_class))
    return EligibleCounts(
        kept, comparison.matching.classes, evidence, rules, spec.design, int(learnt.sum()), known
    )


def _refuse_scrambled(counts: Counts, which: str, comparison: Comparison) -> None:
    """Equal numbers need not mean equal classes. Where another pairing fits far better, they do not."""
    rows = counts.rows
    classes = comparison.matching.classes
    matrix = confusions(rows, [which], len(classes))[0, 0]
    shares = matrix / matrix.sum()
    chance = shares.sum(axis=0) @ shares.sum(axis=1)
    if matrix.sum() < 100 or shares.trace() > 0.5:
        return
    from scipy.optimize import linear_sum_assignment

    best = shares[linear_sum_assignment(shares, maximize=True)].sum()
    largest = min(shares.sum(axis=0).max(), shares.sum(axis=1).max())
    if best > shares.trace() + 0.25 and best > max(chance, largest) + 0.1:
        raise InputError(
            f"The codes of {comparison.spec.reference.name} do not seem to mean the same as the {which}'s: they agree "
            f"on {shares.trace():.0%} of the land, and would on {best:.0%} if they were renumbered.",
            f"Say what each code means with --classes or --{which}-classes: a CSV of code,name,class, "
            f"where class is one of {', '.join(classes)}.",
        )
