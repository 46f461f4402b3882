"""A map beside its reference: read both on one grid, and count."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window
from scipy.special import pdtrc

from ..inputs.coded import relabel
from ..inputs.districts import Districts
from ..inputs.footprint import Region
from ..inputs.grid import Grid, Shapes, whole_pixels, window_box
from ..inputs.landcover import LandCover
from ..inputs.matching import Matching
from ..inputs.reference import Reference, VectorReference
from ..inputs.runs import find_runs
from ..inputs.strata import Design, DrawnPoints, drawn_points
from ..progress import Progress
from .alignment import Classes, Shift, commonest, find_shift, moved, votes_for
from .counts import Counts, Labels, Seen, count_pixels, joined, spread
from .metrics import Mask
from .one_class import LONE, PRESENT, OneClass
from .zones import Zones, area_within

Kind = Literal["labels", "sample", "map"]
# The reference's values that are no class. 0 is unlabelled.
UNREACHED = 252
UNANSWERED = 253
LEFT_OUT = 254
LEARNT = 255
MAPS = ["map", "baseline"]
BY_CHANCE = 0.001  # under this probability, corrections were painted where the sample's points lie
BESIDE_METRES = 3.0  # a stroke so near a point teaches the model that point's answer


@dataclass(frozen=True)
class ReferenceSpec:
    """The reference, and how it is to be read.

    Attributes:
        reference: The raster or the shapes.
        kind: What it is.
        design: Its sampling design, where it is a probability sample.
        one_class: The class that it shows, where it shows only one.
        unnarrowed: The matching from before all other classes became that one's background.
    """

    reference: Reference
    kind: Kind = "labels"
    design: Design | None = None
    one_class: OneClass | None = None
    unnarrowed: Matching | None = None

    @property
    def is_points(self) -> bool:
        """Whether the reference is a layer of points."""
        return isinstance(self.reference, VectorReference) and self.reference.is_points

    def as_classes(self, labels: Classes) -> Classes:
        """Return `labels` as the map would have them, where a layer of one class is incomplete too."""
        return np.where(labels == LONE, PRESENT, labels) if self.one_class else labels


class Comparison:
    """Reads a map and its reference on one grid: a raster reference's own, or else the map's.

    Args:
        maps: The map, then any baseline.
        spec: The reference.
        matching: The classes that they share.
        districts: What to count by.

    Attributes:
        shift: Where the reference lies from the map, if it is read aligned to it.
        coarser: The reference's pixel in metres, if the map is read as its commonest class in each.
        features: For points, each one's row in its layer. Those with no class come last.
        drawn: For a sample, what each feature was drawn to stand for.
    """

    def __init__(
        self, maps: list[LandCover], spec: ReferenceSpec, matching: Matching, districts: Districts
    ) -> None:
        self.maps = maps
        self.spec = spec
        self.matching = matching
        reference = spec.reference
        self.grid = maps[0].grid
        if not isinstance(reference, VectorReference) and not reference.grid.offset_in(self.grid):
            self.grid = reference.grid
        self.zones = Zones(self.grid.to_pixels(districts.layer.shapes, districts.layer.crs))
        self.names = ["reference", *MAPS[: len(maps)]]
        self._numbers = np.where(matching.reference == 0, LEFT_OUT, matching.reference).astype(
            np.uint8
        )
        self._numbers[matching.no_data[: len(self._numbers)]] = 0
        self._coverage = [self._coverage_of(landcover) for landcover in maps]
        self._votes = [
            self._votes_of(landcover, shapes)
            for landcover, shapes in zip(maps, self._coverage, strict=True)
        ]
        self._learnt = [Region.of(landcover.trained_on, self.grid) for landcover in maps]
        self._complete = spec.one_class.region(self.grid) if spec.one_class else False
        self._metres = self.grid.part(self._window_of_map()).pixel_metres()
        self.coarser = max(self._metres) if self._votes[0] > 1 else None
        self._shifts = [None if spec.is_points else self._shift_of(i) for i in range(len(maps))]
        self.shift = self._shifts[0]
        self.features = np.zeros(0, np.intp)
        self.drawn: DrawnPoints | None = None
        if isinstance(reference, VectorReference) and reference.is_points:
            blank = np.setdiff1d(np.arange(len(reference.layer.shapes)), reference.rows)
            self.features = np.concatenate([reference.rows, blank])
            self.drawn = drawn_points(reference, spec.design) if spec.design else None

    @property
    def is_on_map(self) -> bool:
        """Whether the count reads every pixel of the map, and so has its own codes, as `code`."""
        return self.grid is self.maps[0].grid and not self.spec.is_points

    def count(self, progress: Progress, seen: Seen | None = None) -> Counts:
        """Count the reference against each map, by district.

        Args:
            progress: Where to report.
            seen: Is shown each window, as runs of the reference's classes and the map's.

        Returns:
            Rows of every pixel or point in a district, whether or not it can be scored.
        """
        if isinstance(self.spec.reference, VectorReference) and self.spec.is_points:
            return self._count_points(self.spec.reference, seen, progress)
        return count_pixels(
            self.grid,
            self.zones,
            self._coverage[0],
            self.names + ["code"] * self.is_on_map,
            partial(self.read, codes=self.is_on_map),
            progress,
            title="Comparing the map with the reference",
            cells=True,
            seen=seen,
        )

    def read(self, window: Window, *, codes: bool = False) -> Labels:
        """Read the reference's classes in a `window`, aligned to the map, and then each map's.

        Args:
            window: A window of `grid`.
            codes: Whether to add the map's own labels, before they were matched.
        """
        there = moved(window, self.shift)
        own = [self.maps[0].labels(self.grid.part(window))] if codes else []
        labels = [
            self._reference(there),
            relabel(own[0], self.matching.maps[0]) if own else self._map(0, window),
        ]
        places = [window]
        if len(self.maps) > 1:  # the baseline has its own shift from the reference
            places.append(moved(there, self._shifts[1], -1))
            labels.append(self._map(1, places[1]))
        for index, (learnt, place) in enumerate(zip(self._learnt, places, strict=True)):
            for part in {place, there}:
                if len(learnt.near(part)):
                    _withhold(labels, index, learnt.mask(part))
        return labels + own

    def _reference(self, window: Window) -> Classes:
        def read(part: Window) -> Classes:
            return relabel(self.spec.reference.labels(self.grid.part(part)), self._numbers)

        one_class = self.spec.one_class
        return (
            one_class.labels(read, window, self._complete, self._metres)
            if one_class
            else read(window)
        )

    def _map(self, index: int, window: Window) -> Classes:
        def read(grid: Grid) -> Classes:
            return relabel(self.maps[index].labels(grid), self.matching.maps[index])

        if self._votes[index] == 1:
            return read(self.grid.part(window))
        within = shapely.transform(
            self._coverage[index], lambda xy: xy - (window.col_off, window.row_off)
        )
        return commonest(read, self.grid.part(window), self._votes[index], within)

    def _coverage_of(self, landcover: LandCover) -> Shapes:
        if landcover.grid is self.grid:
            return landcover.coverage()
        outlines = shapely.segmentize(landcover.coverage(), max(landcover.grid.shape) / 16)
        return self.grid.to_pixels(landcover.grid.to_ground(outlines), landcover.grid.crs)

    def _votes_of(self, landcover: LandCover, coverage: Shapes) -> int:
        if isinstance(self.spec.reference, VectorReference):
            return 1
        return votes_for(
            np.sqrt(
                shapely.area(landcover.coverage()).sum() / max(shapely.area(coverage).sum(), 1e-9)
            )
        )

    def _window_of_map(self) -> Window:
        """A pixel near the map's centre: a world map's own centre may be far from it."""
        left, top, right, bottom = np.nan_to_num(shapely.total_bounds(self._coverage[0]))
        return Window(int((left + right) / 2), int((top + bottom) / 2), 1, 1)

    def _shift_of(self, index: int) -> Shift | None:
        def classes(window: Window) -> Classes:
            labels = self.spec.as_classes(self._reference(window))
            return labels * (labels < LEFT_OUT)

        reference = self.spec.reference
        within = [self.zones.shapes, self._coverage[index]]
        if isinstance(reference, VectorReference):
            within.append(self.grid.to_pixels(reference.shapes, reference.layer.crs))
        return find_shift(self.grid, within, classes, partial(self._map, index), self._votes[index])

    def _count_points(
        self, reference: VectorReference, seen: Seen | None, progress: Progress
    ) -> Counts:
        blank = shapely.centroid(reference.layer.shapes[self.features[len(reference.rows) :]])
        points = self.grid.to_pixels(np.concatenate([reference.shapes, blank]), reference.layer.crs)
        labels = [self._point_labels(reference), *np.zeros((len(self.maps), len(points)), np.uint8)]
        learnt = [self._learnt_points(landcover, points, progress) for landcover in self.maps]
        _withhold(labels, 0, learnt[0])
        if self.drawn:
            unknown = np.where(self.drawn.unreached, UNREACHED, UNANSWERED) * (
                self.drawn.weights > 0
            )
            labels[0] = np.where(labels[0] > 0, labels[0], unknown[self.features]).astype(np.uint8)
            labels[0][(self.drawn.weights[self.features] == 0) & (labels[0] > 0)] = LEFT_OUT
        x, y = whole_pixels(points)
        layers = self.zones.of_points(points)
        shown = labels[0] * (layers[0] > 0) * (labels[0] < UNREACHED)
        tree = shapely.STRtree(shapely.points(x + 0.5, y + 0.5))
        for window in self.grid.windows((512, 512), tree.geometries):
            here = tree.query(window_box(window))
            at = y[here] - window.row_off, x[here] - window.col_off
            rasters = [self._map(index, window) for index in range(len(self.maps))]
            for column, raster in zip(labels[1:], rasters, strict=True):
                column[here] = raster[at]
            if seen:
                marks = np.zeros_like(rasters[0])
                marks[at] = shown[here]
                starts, lengths = find_runs([marks, rasters[0]])
                seen(window, [marks.take(starts), rasters[0].take(starts)], lengths)
        if len(self.maps) > 1:
            _withhold(labels, 1, learnt[1])
        columns = {
            "x": x.clip(min=0),
            "y": y.clip(min=0),
            "n": np.ones_like(x),
            "point": np.arange(len(x)),
        }
        return joined([spread(layers, columns | dict(zip(self.names, labels, strict=True)))])

    def _point_labels(self, reference: VectorReference) -> Classes:
        labels = self._numbers[reference.numbers]
        if self.spec.one_class:
            labels = np.where(labels == PRESENT, LONE, labels)
        return np.pad(labels, (0, len(self.features) - len(labels)))

    def _learnt_points(self, landcover: LandCover, points: Shapes, progress: Progress) -> Mask:
        """A sample's points score painted land too, unless it was painted where they lie."""
        design = self.spec.design
        footprints = landcover.trained_on
        if not design:
            return Region.of(footprints, self.grid).holds(points)
        painted = Region.of([part for part in footprints if part.painted], self.grid)
        area = area_within(self.zones.shapes, self.grid).sum()
        for reach in (0, BESIDE_METRES / min(self._metres)):
            near = Region(shapely.buffer(painted.shapes, reach, quad_segs=2)) if reach else painted
            under = near.holds(points[: len(design.weights)]) & (design.weights > 0)
            count = len(
                np.flatnonzero(under) if design.sites is None else np.unique(design.sites[under])
            )
            share = shapely.area(near.shapes).sum() / area
            expected = share * design.weights.sum() / design.weights[design.weights > 0].min()
            if count and pdtrc(count - 1, expected) < BY_CHANCE:
                progress.note(
                    f"Corrections to {landcover.name} lie on or beside {np.count_nonzero(under):,} of the sample's "
                    "points, far more than chance would give. That sample would flatter it, so none of it is scored: "
                    "draw a new one."
                )
                return np.ones(len(points), bool)
        return Region.of([part for part in footprints if not part.painted], self.grid).holds(points)


def _withhold(labels: Labels, which: int, learnt: NDArray[np.bool_]) -> None:
    """Land that the map learnt is not scored at all; land that the baseline learnt is not compared."""
    if which == 0:
        labels[0][learnt & (labels[0] > 0)] = LEARNT
    else:
        labels[which + 1][learnt] = 0
