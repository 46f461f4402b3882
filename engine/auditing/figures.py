"""Every figure that one set of replicates gives, each with its uncertainty."""

from dataclasses import dataclass, replace

import numpy as np

from . import metrics
from .metrics import LEAST_CLASS_PIXELS, LEAST_CLASS_POINTS, Floats, Mask
from .replicates import LEAST_POINTS, SAMPLE_DESIGN, Estimate, Replicates, independent

LEAST_CLASS_UNITS = 2
LEAST_COMPARED = 0.5  # of a side's reference, that must lie in the classes that are compared
BOTH = (0, 1)
Figures = dict[str, Estimate]


@dataclass(frozen=True)
class Rules:
    """With `one_class`, the first class alone is judged, and the second is only its background."""

    points: bool = False
    one_class: bool = False

    @property
    def least(self) -> int:
        """The fewest points or pixels of a class that give it an interval."""
        return LEAST_CLASS_POINTS if self.points else LEAST_CLASS_PIXELS


class Scope:
    """Figures for the first side of some replicates, and for its gap to the second.

    Which classes count is fixed by the observed counts, and is the same in every replicate.

    Args:
        replicates: Of one district or group, or of several at once.
        rules: What kind of reference they come from.
    """

    def __init__(self, replicates: Replicates, rules: Rules) -> None:
        self.replicates = replicates
        self.rules = rules
        self.observed = replicates.counts[:, :1, :, 0]
        self._counts = replicates.counts
        if replicates.basis != SAMPLE_DESIGN:  # the class mix is known, and only the errors vary
            mix = metrics.in_reference(self._counts)
            self._counts = self._counts * np.nan_to_num(metrics.ratio(mix[:, :1], mix))[..., None]
        self._share = np.nan_to_num(metrics.class_share(self.observed))
        self._ample = replicates.tallies >= rules.least
        self._seen = self._ample & (replicates.presence >= LEAST_CLASS_UNITS)
        self._rare = ~self._ample & rules.points  # by scope, side and class: too few for a figure
        self._few = (replicates.tallies.sum(axis=-1) < LEAST_POINTS) & rules.points
        first = np.arange(self._share.shape[-1]) == 0
        self.judged = (self._share > 0) & (first | (not rules.one_class))
        common = (self._share >= metrics.SCORED_SHARE - 1e-12) | rules.one_class
        self.scored = self.judged & common & ~(self._rare | self._few[..., None])[:, None]

    def own(self, *, spread: bool = False) -> Figures:
        """Estimate the first side's scores; with `spread`, also how IoU varies between classes."""
        counts = self._side(0)
        estimate = self.replicates.estimate
        iou = metrics.class_iou(counts)
        share = metrics.class_share(self.replicates.counts[:, :, 0, 0])
        scored = self.scored[:, :, 0]
        worst = np.where(scored, iou[:, :1], np.inf).argmin(axis=-1)[..., None]
        few = self._few[:, 0]
        overall = {
            "miou": estimate(metrics.mean_over(iou, scored)),
            "miou_all": estimate(metrics.mean_over(iou, self.judged[:, :, 0])),
            "accuracy": estimate(metrics.accuracy(counts), normal=True),
            "worst_iou": estimate(
                metrics.mean_over(iou, scored & (np.arange(iou.shape[-1]) == worst))
            ),
        }
        if spread:
            overall |= {name: estimate(v) for name, v in metrics.class_spread(iou, scored).items()}
        by_class = {
            "iou": estimate(iou).unless(~self._seen[:, 0]),
            "precision": estimate(metrics.precision(counts), normal=True).unless(~self._seen[:, 0]),
            "recall": estimate(metrics.recall(counts), normal=True).unless(~self._seen[:, 0]),
            "share": estimate(share, normal=True).unless(self.replicates.tallies[:, 0] == 0),
        }
        excess = estimate(metrics.class_share(counts.swapaxes(-1, -2)) - share, signed=True)
        if (unseen := self.replicates.unseen) is not None:
            real = by_class["share"].value
            by_class["share"] = by_class["share"].reaching(real + unseen)
            excess = excess.reaching(excess.value - unseen)
            found = real * by_class["recall"].value
            for name in ("iou", "recall"):
                whole = metrics.ratio(found, by_class[name].value)
                by_class[name] = by_class[name].reaching(metrics.ratio(found, whole + unseen))
        return (
            {name: figure.blank(few) for name, figure in overall.items()}
            | {
                name: figure.blank(few[:, None] | self._rare[:, 0])
                for name, figure in by_class.items()
            }
            | {"excess": excess.blank(few[:, None])}
        )

    def gaps(self, *, by_class: bool = False) -> Figures:
        """Subtract the second side's mean IoU from the first's: `raw`, and like for like.

        Args:
            by_class: Whether to give each class's gap too.
        """
        gaps = {"raw": self._raw_gap(0), "adjusted": self._adjusted_gap(0)}
        figures = {name: self.replicates.estimate(gap, sides=BOTH) for name, gap in gaps.items()}
        if by_class:
            one = self._side(0)
            other = self._side(1)
            mix = metrics.pooled_mix(one[:, :1], other[:, :1], self._share.min(axis=2) > 0)
            figures["iou_gap"] = self._class_gap(metrics.class_iou(one) - metrics.class_iou(other))
            usual = metrics.mixed_iou(one[:, 0] + other[:, 0], mix[:, 0])
            figures["iou_gap_adj"] = self._class_gap(metrics.like_for_like(one, other, mix), usual)
            figures["recall_gap"] = self._class_gap(metrics.recall(one) - metrics.recall(other))
        return figures

    def against_typical(self) -> Figures:
        """Subtract from the first side's IoU what the second's error rates would give its classes.

        A class that the second side hardly has keeps the first side's own rates.
        """
        own = self._side(0)
        known = self._ample[:, None, 1]
        rates = np.where(known[..., None], self._side(1), own)
        expected = metrics.mixed_iou(rates, metrics.in_reference(own))
        gaps = metrics.class_iou(own) - expected
        scored = self.scored[:, :, 0]
        comparable = (self.known_share()[:, None] >= LEAST_COMPARED) & (scored & known).any(axis=-1)
        gap = np.where(comparable, metrics.mean_over(gaps, scored), np.nan)
        recall = np.where(known, metrics.recall(own) - metrics.recall(rates), np.nan)
        return {
            "adjusted": self.replicates.estimate(gap, sides=BOTH),
            "iou_gap_adj": self._class_gap(np.where(known, gaps, np.nan), expected[:, 0]),
            "recall_gap": self._class_gap(recall),
        }

    def changes(self) -> Figures:
        """Subtract the baseline's IoU from the map's, on the first side."""
        iou = metrics.class_iou(self._counts[:, :, 0])
        miou = metrics.mean_over(iou, self.scored[:, :, :1])
        estimate = self.replicates.estimate
        by_class = estimate(iou[:, :, 0] - iou[:, :, 1], signed=True).unless(~self._seen[:, 0])
        return {
            "miou_baseline": estimate(miou[:, :, 1]),
            "miou_change": estimate(miou[:, :, 0] - miou[:, :, 1], signed=True),
            "iou_change": by_class.blank(self._few[:, :1] | self._rare[:, 0]),
        }

    def widening(self) -> Figures:
        """Estimate the baseline's gaps, and how much their absolute size has grown since."""
        figures = {}
        for name, gap in (("raw", self._raw_gap), ("adjusted", self._adjusted_gap)):
            growth = np.abs(gap(0)) - np.abs(gap(1))
            figures[f"{name}_baseline"] = self.replicates.estimate(gap(1), sides=BOTH)
            figures[f"{name}_growth"] = self.replicates.estimate(growth, sides=BOTH)
        return figures

    def covered(self) -> Floats:
        """Return, by side, the share of the reference in the classes compared like for like."""
        return (self._share * self._kept()[:, :, None]).sum(axis=-1)[:, 0]

    def known_share(self) -> Floats:
        """Return the share of the first side's reference in classes that the second has too."""
        return (self._share[:, 0, 0] * self._ample[:, 1]).sum(axis=-1)

    def _side(self, side: int, which: int = 0) -> Floats:
        return self._counts[:, :, side, which]

    def _class_gap(self, values: Floats, usual: Floats | float = 0.0) -> Estimate:
        """A class in a few clumps can be all right or all wrong by chance, which blocks cannot show."""
        gap = self.replicates.estimate(values, sides=BOTH).unless(~self._seen.all(axis=1))
        clumps = independent(self.replicates.tallies, self.replicates.clump).min(axis=1)
        chance = np.sqrt(np.clip(usual * (1 - usual), 0, None) / clumps)
        gap = replace(gap, error=np.maximum(gap.error, chance))
        return gap.blank((self._rare | self._few[..., None]).any(axis=1))

    def _raw_gap(self, which: int) -> Floats:
        iou = metrics.class_iou(self._counts[:, :, :, which])
        miou = metrics.mean_over(iou, self.scored)
        return miou[:, :, 0] - miou[:, :, 1]

    def _kept(self) -> Mask:
        kept = self._share > 0 if self.rules.one_class else self.scored
        return kept[:, :, 0] & kept[:, :, 1]

    def _adjusted_gap(self, which: int) -> Floats:
        kept = self._kept()
        one = self._side(0, which)
        other = self._side(1, which)
        mix = metrics.pooled_mix(one[:, :1], other[:, :1], kept)
        gap = metrics.mean_over(metrics.like_for_like(one, other, mix), self.scored.all(axis=2))
        covered = self.covered().min(axis=1, keepdims=True) >= LEAST_COMPARED
        return np.where(((kept.sum(axis=-1) >= 2) & covered) | self.rules.one_class, gap, np.nan)
