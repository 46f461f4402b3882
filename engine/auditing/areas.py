"""Hectares of each class in each district: as the map has them, and as the reference corrects them."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window

from ..inputs.change_map import change_record
from ..inputs.districts import Districts
from ..inputs.grid import ground_area
from ..inputs.landcover import LandCover
from ..inputs.legend import SEVERAL
from ..inputs.matching import Matching, field_names
from ..progress import Progress
from .counts import Counts, Labels, count_pixels
from .metrics import Floats, Mask, ratio
from .tables import BOUNDS
from .zones import Zones, area_within

AREA_TOLERANCE = 0.15  # beyond this error, a class's hectares should not be quoted
BUILT = re.compile(
    r"\b(buildings?|built(up)?|roof(top)?s?|hous(es?|ing)|paved|pavements?|roads?|streets?|impervious|developed"
    r"|urban|settlements?|slums?|artificial|residential|industrial|commercial)\b",
    re.IGNORECASE,
)
NOT_BUILT = re.compile(
    r"\b(non?|not|green|forests?|trees?|grass(land)?|parks?|vegetat(ed|ion)|water|lakes?|farm(ing|land)|agriculture)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class MapAreas:
    """The map's hectares, on the ellipsoid.

    Attributes:
        counts: Rows of the map's own labels, as `code`.
        classes: The map's own classes.
        numbers: Each label's place in `classes`, from 1; 0 for no class.
        total: Each district's hectares, mapped or not.
        built: The classes to total as built land. A map of change has none.
    """

    counts: Counts
    classes: list[str]
    numbers: NDArray[np.uint8]
    total: Floats
    built: Mask

    @classmethod
    def read(
        cls,
        landcover: LandCover,
        districts: Districts,
        matching: Matching,
        progress: Progress,
        counts: Counts | None = None,
    ) -> "MapAreas":
        """Measure a map.

        Args:
            landcover: The map.
            districts: What to measure it by.
            matching: Names its classes.
            progress: Where to report.
            counts: Counts of its labels on its own grid, where a pass has already made them.
        """
        grid = landcover.grid
        shapes = districts.on(landcover)

        def read(window: Window) -> Labels:
            return [landcover.labels(grid.part(window))]

        counts = counts or count_pixels(
            grid,
            Zones(shapes),
            landcover.coverage(),
            ["code"],
            read,
            progress,
            title="Reading the map",
        )
        counts = counts.totals(["shared", "code"])
        pixels = counts.by_district(len(shapes))
        total = counts.by_class(len(shapes), 0, 1, counts.rows["hectares"])[:, 0]
        # Pixels are exact for a district that the raster holds; its outline takes in what lies off it.
        area = shapely.area(shapes)
        held = (area_within(shapes, grid) >= area * (1 - 1e-6)) & (
            pixels >= area - shapely.length(shapes)
        )
        partly = ~held | (pixels == 0)
        outlines = ground_area(districts.layer.shapes[partly], districts.layer.crs) / 1e4
        total[partly] = np.fmax(outlines, total[partly])
        built = is_built(matching.classes) & (change_record(landcover) is None)
        return cls(counts, matching.classes, matching.maps[0], total, built)

    def hectares(
        self, members: list[Mask] | None = None, matching: Matching | None = None
    ) -> Floats:
        """Sum the area of each class.

        Args:
            members: Sets of districts to sum by; by default, each district alone.
            matching: Gives other classes than the map's own.

        Returns:
            Hectares by district or set, and class.
        """
        rows = self.counts.rows
        labels = (matching.maps[0] if matching else self.numbers)[rows["code"]]
        size = len(matching.classes if matching else self.classes) + 1
        if members is None:
            return self.counts.by_class(len(self.total), labels, size, rows["hectares"])[:, 1:]
        return self.counts.by_group(members, labels, size, rows["hectares"])[:, 1:]

    def owned(self, inside: Mask) -> Floats:
        """Return the share of each district that counts towards those `inside`: shared land counts once."""
        sums = self.counts.by_class(
            len(inside), self.counts.once_in(inside), 2, self.counts.rows["hectares"]
        )
        return np.where(sums.any(axis=1), ratio(sums[:, 1], sums.sum(axis=1)), inside)

    def table(self, members: list[Mask] | None = None) -> pd.DataFrame:
        """Lay out hectares and per cent.

        Args:
            members: Sets of districts to sum by; by default, each district alone.

        Returns:
            A row for each district or set.
        """
        hectares = self.hectares(members)
        mapped = hectares.sum(axis=1)
        total = self.total if members is None else [self.total @ self.owned(m) for m in members]
        columns = {"total_ha": np.maximum(total, mapped), "mapped_ha": mapped}
        if self.built.any():
            columns["built_ha"] = hectares[:, self.built].sum(axis=1)
            columns["built_pct"] = 100 * ratio(columns["built_ha"], mapped)
        by_class = dict(zip(field_names(self.classes), hectares.T, strict=True))
        columns |= {f"ha_{name}": values for name, values in by_class.items()}
        columns |= {f"pct_{name}": 100 * ratio(values, mapped) for name, values in by_class.items()}
        return pd.DataFrame(columns)


def is_built(classes: list[str]) -> Mask:
    """Say which `classes` are built land, by the whole words of their names."""

    def built(name: str) -> bool:
        words = re.sub(r"[_\d]|(?<=[a-z])(?=[A-Z])", " ", name)
        words = words.rpartition(" to ")[2]  # a class of change is what it became
        return bool(BUILT.search(words) and not NOT_BUILT.search(words))

    return np.array([all(map(built, name.split(SEVERAL))) for name in classes], bool)


def judged_areas(mapped: Floats, area: Floats, low: Floats, high: Floats) -> tuple[Mask, Mask]:
    """Say which `mapped` areas are surely right, and which wrong, by a corrected `area` from `low` to `high`."""
    allowed = AREA_TOLERANCE * area
    right = (mapped - low <= allowed) & (high - mapped <= allowed)
    wrong = (np.abs(mapped - area) > allowed) & ((mapped < low) | (mapped > high))
    return right, wrong


def with_corrected_areas(
    classes: pd.DataFrame, mapped: Floats, labelled: Floats, exact: Mask, well_mapped: Mask
) -> pd.DataFrame:
    """Add each class's area by the reference, and say whether the map's own can be quoted.

    Args:
        classes: A row for each class in each district or group.
        mapped: The map's hectares for each of those rows.
        labelled: The hectares that the reference speaks for in each district or group; NaN where
            it does not speak for all of it.
        exact: The districts or groups that are fully labelled.
        well_mapped: Those that are 90% mapped. In the others, a class may have more than is shown.

    Returns:
        The table, with areas in place of the map's `excess` share.
    """
    row = classes["row"].to_numpy()
    land = labelled[row]
    areas = {f"area_ha{end}": classes[f"share{end}"].to_numpy() * land for end in BOUNDS}
    area, low, high = (np.where(exact[row], areas["area_ha"], end) for end in areas.values())
    right, wrong = judged_areas(mapped, area, low, high)
    right &= well_mapped[row]
    # A class with too few points for an area can still be seen to be mapped far too much.
    wrong |= np.isnan(area) & (classes["excess_lo"].to_numpy() * land > AREA_TOLERANCE * mapped)
    return classes.drop(columns=[f"excess{end}" for end in BOUNDS]).assign(
        **areas,
        map_area_ha=mapped,
        area_error=ratio(mapped, area) - 1,
        area_quotable=pd.Series(right, classes.index, "boolean").where(right | wrong),
    )
