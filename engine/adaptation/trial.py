"""With labels: score the original and the adapted model on labels that neither has learnt."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from ..auditing.blocks import BlockEvidence
from ..auditing.counts import Counts, confusions
from ..auditing.figures import Rules, Scope
from ..auditing.metrics import class_iou
from ..auditing.samples import SampleEvidence
from ..auditing.tables import with_bounds
from ..inputs.footprint import Region
from ..inputs.grid import whole_pixels
from ..inputs.reference import Reference, VectorReference
from ..inputs.strata import Design
from ..learn.bags import RIM
from ..learn.calibration import Answers
from ..learn.examples import Patch
from ..models.preprocess import Preprocessor
from .guards import Predictor
from .outcome import Figures
from .target import WHOLE, Labelled, Target

CELL = 32
MOST_CELLS = 700  # that are scored
MOST_PIXELS = 64  # in each of them
LEAST_KAPPA = 0.1


@dataclass(frozen=True)
class Trial:
    """Two models' classes on the same held-out labels.

    Attributes:
        rows: One for each scored pixel: `x` and `y`, `district` (its group, from 1), `fold`, and
            its class from 1 in `reference`, `baseline` and `map`; also `shared` (0) and `n` (1).
        classes: The classes' names.
        design: Where the labels are a probability sample, its design. Rows then have a `point`.
        groups: The groups' names.
        points: Whether the labels are points.
    """

    rows: pd.DataFrame
    classes: list[str]
    design: Design | None
    groups: list[str]
    points: bool

    def scores(self, without: int = 0) -> dict[str, Figures]:
        """Score both models in each group and in the whole area, `without` one fold if asked."""
        rows = self.rows[self.rows["fold"] != without]
        classes = self.classes
        design = self.design
        counts = Counts(rows, np.zeros((0, 1), np.int32))
        count = len(self.groups) + 1
        maps = ["map", "baseline"]
        order = np.arange(count)
        evidence = (
            SampleEvidence(counts, maps, len(classes), design, count)
            if design
            else BlockEvidence(counts, maps, len(classes), order, points=self.points)
        )
        found = {}
        for name, members in {
            **{g: order == n for n, g in enumerate(self.groups, 1)},
            WHOLE: order >= 0,
        }.items():
            scope = Scope(evidence.between(members, ~members), Rules(self.points))
            figures = scope.changes()
            after, before = class_iou(scope.replicates.counts[0, 0, 0])
            start = figures["miou_baseline"].value[0]
            change = with_bounds("change", figures["miou_change"])
            if np.isfinite(start):
                found[name] = {"labels": int(scope.replicates.tallies[0, 0].sum()), "before": start}
                found[name] |= {"after": start + change["change"][0]} | {
                    k: v[0] for k, v in change.items()
                }
                found[name]["classes"] = dict(
                    zip(classes, zip(before, after, strict=True), strict=True)
                )
        return found

    def objection(self, without: int = 0) -> str | None:
        """Say why the adapted model should be refused, if it should, `without` one fold if asked."""
        scores = self.scores(without)
        if not scores:
            return "there are too few labels to check it on"
        if not self._beats_chance(without):
            return (
                "it matched the labels no better than chance, so they may be misplaced or mixed up"
            )
        if scores[worst := worst_of(scores)]["change"] <= 0:
            return (
                f"the {_named(worst, ' with the lowest mean IoU')} did not gain on held-out labels"
            )
        losers = [name for name, row in scores.items() if row["change_hi"] < 0]
        return f"the {_named(losers[0], '')} clearly lost on held-out labels" if losers else None

    def _beats_chance(self, without: int) -> bool:
        rows = self.rows[self.rows["fold"] != without]
        shares = confusions(rows, ["map"], len(self.classes))[0, 0] / len(rows)
        chance = min(shares.sum(axis=0) @ shares.sum(axis=1), 1 - 1e-9)
        luck = 3 * math.sqrt(chance / (1 - chance) / len(rows))
        return bool((shares.trace() - chance) / (1 - chance) > max(LEAST_KAPPA, luck))


def worst_of(scores: dict[str, Figures]) -> str:
    """Name the group that the original model `scores` worst in, which adapting cannot change."""
    groups = [name for name in scores if name != WHOLE] or [WHOLE]
    return min(groups, key=lambda name: scores[name]["before"])


def run_trial(
    target: Target, labelled: Labelled, original: Predictor, fits: Mapping[int, Predictor]
) -> tuple[Trial, Answers]:
    """Run the original and the adapted model on a sample of the labels.

    Args:
        target: What the model was adapted to.
        labelled: Its labels.
        original: The model before.
        fits: For each fold, an adapted model that never saw it.

    Returns:
        The trial; and for calibration, the adapted model's answers where a label is one class.
    """
    gathered = labelled.gathered
    parts = []
    logits = []
    for patch, spots in _cells(gathered.examples.patches):
        for fold in set(patch.folds[spots].tolist()) & fits.keys():
            rows, cols = (axis[patch.folds[spots] == fold] for axis in spots)
            before, after = (one(patch.image)[:, rows, cols].T for one in (original, fits[fold]))
            logits.append(after)
            if patch.pixels is None:
                y, x = np.add((rows, cols), np.reshape(patch.corner, (2, 1)))
            else:
                y, x = patch.pixels[:, rows, cols]
            columns = {
                "reference": patch.labels[rows, cols],
                "district": patch.groups[rows, cols],
                "baseline": labelled.as_label[before.argmax(1)],
                "map": labelled.as_label[after.argmax(1)],
            }
            parts.append(pd.DataFrame(columns, dtype=int).assign(y=y, x=x, fold=fold))
    reference = gathered.folds.reference if gathered.folds else None
    table = pd.concat(parts, ignore_index=True).assign(shared=0, n=1)
    table = scorable(table, target.view, reference, labelled.design)
    points = isinstance(reference, VectorReference) and reference.is_points
    allowed = gathered.examples.allowed[table["reference"]]
    exact = allowed.sum(axis=1) == 1
    truth = allowed.argmax(axis=1)[exact]
    answers = Answers(np.concatenate(logits)[table.index[exact]], truth, truth)
    return Trial(table, labelled.classes, labelled.design, target.groups, points), answers


def scorable(
    table: pd.DataFrame, view: Preprocessor, reference: Reference | None, design: Design | None
) -> pd.DataFrame:
    """Drop what the original model learnt, and a sample's points that are for training only.

    Args:
        table: A row for each labelled pixel, with its `x` and `y` on `view.work`.
        view: The imagery, as the original model takes it.
        reference: The labels.
        design: Where they are a probability sample, its design.

    Returns:
        The other rows, with their index; under a design, with each one's `point` too.
    """
    centres = shapely.points(table["x"] + 0.5, table["y"] + 0.5)
    table = table[~Region.of(view.card.trained_on, view.work).holds(centres)]
    if not (design and isinstance(reference, VectorReference)):
        return table
    x, y = whole_pixels(view.work.to_pixels(reference.shapes, reference.layer.crs))
    points = pd.DataFrame({"x": x, "y": y, "point": np.arange(len(x))})[design.weights > 0]
    return table.join(points.set_index(["x", "y"]), on=["x", "y"], how="inner")


def _cells(patches: list[Patch]) -> Iterator[tuple[Patch, tuple[NDArray[np.intp], ...]]]:
    """Small patches that have labels, each with the rows and columns to score in it."""
    if patches[0].pixels is not None:
        yield from ((bag, np.nonzero(bag.labels)) for bag in patches)
        return
    rng = np.random.default_rng(0)
    cells = [
        (patch, y, x)
        for patch in patches
        for y, x in np.unique(np.argwhere(patch.labels) // CELL, axis=0) * CELL
    ]
    for index in np.sort(rng.permutation(len(cells))[:MOST_CELLS]):
        patch, y, x = cells[index]
        spots = rng.permutation(np.argwhere(patch.labels[y : y + CELL, x : x + CELL]))[:MOST_PIXELS]
        crop = np.s_[..., y - RIM : y + CELL + RIM, x - RIM : x + CELL + RIM]
        layers = (patch.image[crop], patch.labels[crop], patch.folds[crop], patch.groups[crop])
        corner = (patch.corner[0] + y - RIM, patch.corner[1] + x - RIM)
        yield Patch(*layers, corner=corner), tuple((spots + RIM).T)


def _named(group: str, quality: str) -> str:
    return WHOLE if group == WHOLE else f"group{quality}, {group},"
