"""A sample's standard errors, against the estimator written out point by point."""

import numpy as np
import pandas as pd
import pytest

from evenground.engine.auditing.counts import Counts
from evenground.engine.auditing.figures import Rules, Scope
from evenground.engine.auditing.samples import SampleEvidence
from evenground.engine.inputs.strata import Design


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("per_site", [1, 4])
def test_a_districts_error_counts_the_points_outside_it(seed, per_site):
    rng = np.random.default_rng(seed)
    site = np.arange(600) // per_site
    strata = rng.integers(0, 5, 600)
    district = rng.integers(0, 3, site.max() + 1)[site]
    reference = rng.integers(1, 4, 600)
    mapped = np.where(rng.random(600) < 0.1 + 0.15 * strata, reference % 3 + 1, reference)
    weights = Design.stratified(strata, rng.uniform(1, 20, 5)).weights
    design = Design(strata, weights, site, 0 * site) if per_site > 1 else Design(strata, weights)
    columns = {"district": district, "reference": reference, "map": mapped, "point": range(600)}
    counts = Counts(pd.DataFrame(columns).assign(shared=0, n=1), np.zeros((0, 1), np.int32))

    batches = list(SampleEvidence(counts, ["map"], 3, design, 3).districts(None))
    assert len(batches) == 3
    for (index,), replicates in batches:
        inside = weights * (district == index)
        accuracy = inside @ (reference == mapped) / inside.sum()
        residuals = pd.Series(inside * ((reference == mapped) - accuracy) / inside.sum())
        size = np.bincount(strata)[strata]
        centred = (residuals - residuals.groupby(strata).transform("mean")) * np.sqrt(
            size / (size - 1)
        )
        by_site = np.bincount(site, centred)
        variance = np.square(by_site).sum() * (
            len(by_site) / (len(by_site) - 1) if per_site > 1 else 1
        )
        found = Scope(replicates, Rules(points=True)).own()["accuracy"]
        assert (found.value[0], found.error[0]) == pytest.approx(
            (accuracy, np.sqrt(variance)), rel=1e-4
        )


def test_a_rare_class_that_hides_in_a_large_stratum_is_within_its_intervals():
    """Half of class 2 is on the map. The other half is 0.4% of a stratum that has 200 points."""
    strata = np.repeat([0, 1], [200, 20])
    sizes = np.array([100_000.0, 400.0])
    design = Design.stratified(strata, sizes)
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(60):
        reference = 1 + (rng.random(220) < np.where(strata, 1, 0.004))
        columns = {"reference": reference, "map": strata + 1, "point": range(220)}
        rows = pd.DataFrame(columns).assign(district=0, shared=0, n=1)
        evidence = SampleEvidence(Counts(rows, np.zeros((0, 1), np.int32)), ["map"], 2, design, 1)
        found = Scope(next(evidence.districts(None))[1], Rules(points=True)).own()
        truths = {"share": 800 / sizes.sum(), "recall": 0.5, "iou": 0.5}
        ends = {name: np.array(found[name].bounds())[:, 0, 1] for name in truths}
        covered.append([ends[name][0] <= true <= ends[name][1] for name, true in truths.items()])
    assert (np.mean(covered, axis=0) >= 0.9).all()
