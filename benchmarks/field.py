"""Do a field sample's intervals cover, and how many points does its design save?

Answers are simulated from full labels. The maps are the default model's of places, and one of Raleigh
that is held out from its labels.
"""

from functools import cache
from pathlib import Path
from types import SimpleNamespace

import click
import numpy as np
import pandas as pd
import rasterio
from common import show
from field_sites import FieldSite, field_site

from evenground.engine.auditing.counts import Counts
from evenground.engine.auditing.figures import Rules, Scope
from evenground.engine.auditing.metrics import class_iou, mean_over, tally
from evenground.engine.auditing.samples import SampleEvidence
from evenground.engine.field import allocation, drawing
from evenground.engine.field.frame import KINDS, Frame
from evenground.engine.inputs.field_file import CHECK, Scheme
from evenground.engine.inputs.strata import Design, field_design
from evenground.engine.options import SampleOptions
from evenground.engine.progress import Progress
from evenground.engine.stages.sampling_frame import read_sampling_area

POINTS = 600
PER_SITE = 6
POSITION_ERROR = 5.0  # metres
UNREACHED = 0.2
MEMBERS = np.eye(2, dtype=bool)


class Simulation:
    """The product's own frame, design and estimator, over rasters that are held in memory."""

    def __init__(self, site: FieldSite) -> None:
        ground = read_sampling_area(
            SampleOptions(
                raster=site.landcover,
                districts=site.districts,
                group_field=site.group_field,
                out="",
            ),
            None,
            Progress(),
        )
        whole = ground.frame.cells(rasterio.windows.Window(0, 0, *ground.frame.grid.shape[::-1]))
        self.frame = type("Held", (Frame,), {"cells": lambda _, w: whole[w.toslices()]})(
            **vars(ground.frame)
        )
        self.site = site
        self.blocks = ground.blocks
        self.metres = ground.frame.grid.pixel_metres()[0]
        self.groups = whole // KINDS
        self.truth = site.truth
        self.mapped = site.mapped
        self.strata = allocation.stratify(self.frame.sizes(2), POINTS)
        self.count = max(self.truth.max(), self.mapped.max()).item()
        cells = (self.truth.astype(int) - 1) * self.count + self.mapped - 1
        self.known = (self.truth > 0) & (whole >= 0)
        self.full = [
            class_iou(
                tally(cells[self.known & (self.groups == g)], self.count**2).reshape(self.count, -1)
            )
            for g in (0, 1)
        ]
        self.pixels = np.flatnonzero(whole >= 0)
        self.drawn = cache(self._drawn)

    def _drawn(self, design: str, seed: int) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        if design == "clustered":
            return drawing.clustered(
                self.frame,
                self.strata,
                POINTS,
                PER_SITE,
                round(self.site.site_metres / self.metres),
                rng,
            )
        if design == "plain":
            return drawing.scattered(
                self.frame, self.strata, POINTS, seed, np.zeros(len(self.strata), int)
            )
        rows, cols = np.divmod(rng.choice(self.pixels, POINTS), self.truth.shape[1])
        return pd.DataFrame({"row": rows, "col": cols})

    def trial(self, design: str, trouble: str, seed: int) -> dict[str, float]:
        points = self.drawn(design, seed).reset_index(drop=True)
        rng = np.random.default_rng([seed, 1])
        rows, cols = at = points["row"].to_numpy(), points["col"].to_numpy()
        if trouble == "5 m position errors":
            off = np.round(
                rng.normal(0, POSITION_ERROR / 2**0.5 / self.metres, (2, len(rows)))
            ).astype(int)
            at = tuple(
                (v + d).clip(0, n - 1) for v, d, n in zip(at, off, self.truth.shape, strict=True)
            )
        answers = self.truth[at]
        groups = self.groups[rows, cols]
        mapped = self.mapped[rows, cols]
        rural = np.flatnonzero(groups == self.blocks.index("rural"))
        if trouble == "a fifth of rural unreached, at random":
            answers[rng.permutation(rural)[: round(UNREACHED * len(rural))]] = 0
        if trouble == "a fifth of rural unreached, the remotest":
            answers[
                rural[
                    np.argsort(-self.site.remoteness[rows, cols][rural])[
                        : round(UNREACHED * len(rural))
                    ]
                ]
            ] = 0
        kept = np.flatnonzero(answers)
        columns = {"district": groups, "reference": answers, "map": mapped}
        table = (
            pd.DataFrame(columns)
            .iloc[kept]
            .astype(int)
            .assign(shared=0, n=1, point=range(len(kept)))
        )
        evidence = SampleEvidence(
            Counts(table, np.zeros((0, 1), np.int32)),
            ["map"],
            self.count,
            self._design(design, points, kept),
            2,
        )
        scopes = [Scope(evidence.between(own, ~own), Rules(points=True)) for own in MEMBERS]
        true = [mean_over(self.full[g], scopes[g].scored[0, 0, 0]) for g in (0, 1)]
        estimates = {name: (scopes[g].own()["miou"], true[g]) for g, name in enumerate(self.blocks)}
        estimates["gap"] = scopes[0].gaps()["raw"], true[0] - true[1]
        found = {
            name: 100.0 * (e.bounds()[0][0] <= t <= e.bounds()[1][0])
            for name, (e, t) in estimates.items()
        }
        return found | {"gap's width": 100 * np.ptp(estimates["gap"][0].bounds())}

    def _design(self, design: str, points: pd.DataFrame, kept: np.ndarray) -> Design:
        if design == "simple random":
            return Design.stratified(np.zeros(len(kept), np.intp), np.ones(1))
        scheme = Scheme(
            tag="", seed=0, classes=[], blocks=self.blocks, strata=self.strata, ruled_out=[0, 0],
            per_site=PER_SITE if design == "clustered" else None,
        )  # fmt: skip
        field = SimpleNamespace(
            scheme=scheme,
            points=points.assign(purpose=CHECK),
            turns=lambda: np.zeros(len(points), int),
        )
        return field_design(SimpleNamespace(rows=kept, name=""), field, Progress())


@click.command()
@click.option("--work", type=Path, default="build/study", show_default=True)
@click.option("--samples", default=500)
def main(work: Path, samples: int) -> None:
    cases = [("simple random", "none"), ("plain", "none"), ("clustered", "none")]
    troubles = (
        "5 m position errors",
        *(f"a fifth of rural unreached, {how}" for how in ("at random", "the remotest")),
    )
    cases += [("plain", trouble) for trouble in troubles]
    for name in ("raleigh", "places"):
        simulation = Simulation(field_site(name, work))
        rows = {
            case: pd.DataFrame(simulation.trial(*case, seed) for seed in range(samples)).mean()
            for case in cases
        }
        table = pd.DataFrame(rows).T
        show(f"{name}: per cent of {samples} samples whose interval covers", table)
        widths = table["gap's width"]
        click.echo(
            f"It matches a simple random sample with {(widths.iloc[1] / widths.iloc[0]) ** 2:.0%} of the points."
        )


if __name__ == "__main__":
    main()
