"""Urban and rural, for districts that come with no groups of their own."""

import re
from dataclasses import dataclass

import numpy as np
import shapely

from ..inputs.districts import Districts
from ..inputs.grid import ground_area, pixels_of, window_box
from ..inputs.landcover import LandCover
from ..inputs.matching import match
from ..inputs.raster import Raster, Source
from ..progress import Progress
from .metrics import Floats, Mask, ratio
from .survey import Survey
from .zones import Zones

BUILT = re.compile(
    r"building|built|paved|road|impervious|developed|urban|settlement|artificial|residential", re.I
)
BUILT_SHARE = 0.25
PEOPLE_PER_KM2 = 300
SETTLEMENT_MODEL = {0, 10, 11, 12, 13, 21, 22, 23, 30}  # GHS-SMOD; from 21 up is urban


@dataclass(frozen=True)
class Grouping:
    groups: list[str | None]
    rule: str

    @property
    def names(self) -> list[str]:
        return sorted({group for group in self.groups if group})

    def members(self) -> list[Mask]:
        groups = np.array(self.groups, object)
        return [groups == name for name in self.names]


def stated_groups(
    districts: Districts, population: Source | None, settlement: Source | None
) -> Grouping | None:
    """Groups from a field, or else from a population or settlement raster, if any is given."""
    if districts.groups:
        return Grouping(
            districts.groups, f"Groups are the values of the field '{districts.group_field}'."
        )
    if population:
        raster = Raster(population, "population raster")
        shapes = districts.on(raster)
        km2 = (
            ratio(ground_area(districts.layer.shapes, districts.layer.crs), shapely.area(shapes))
            / 1e6
        )
        density = ratio(_means(raster, districts)[0], km2)
        rule = f"has at least {PEOPLE_PER_KM2} people a square kilometre in {raster.name}, read as people a pixel"
        return _split(density, PEOPLE_PER_KM2, rule)
    if settlement:
        raster = Raster(settlement, "settlement raster")
        _, settled, urban, values = _means(raster, districts)
        if values <= SETTLEMENT_MODEL and max(values, default=0) >= 10:
            return _split(
                urban, 0.5, f"is at least half in an urban class (21 to 30) of {raster.name}"
            )
        return _split(
            settled,
            BUILT_SHARE,
            f"is at least {BUILT_SHARE:.0%} settled (above 0) in {raster.name}",
        )
    return None


def groups_on_map(landcover: LandCover, districts: Districts, progress: Progress) -> Grouping:
    """Groups from the built share of a map alone."""
    survey = Survey.take(landcover, districts, match([], None, [landcover.legend], ""), progress)
    return built_groups(survey.classes, survey.hectares(), None, np.zeros(len(districts), bool))


def built_groups(
    classes: list[str], mapped: Floats, labelled: Floats | None, census: Mask
) -> Grouping:
    """Groups from the built share: the reference's where it covers a district, else the map's."""
    built = np.array([BUILT.search(name) is not None for name in classes])
    if not built.any():
        return Grouping(
            ["all"] * len(mapped), "No class is known to be built-up, so the area is one group."
        )
    areas, source = mapped, "the map"
    if labelled is not None and census.any():
        areas, source = (
            np.where(census[:, None], labelled, mapped),
            "the reference where that covers it, else the map",
        )
    names = ", ".join(name for name, is_built in zip(classes, built, strict=True) if is_built)
    share = ratio(areas[:, built].sum(axis=1), areas.sum(axis=1))
    return _split(share, BUILT_SHARE, f"is at least {BUILT_SHARE:.0%} built ({names}) in {source}")


def _split(values: Floats, threshold: float, rule: str) -> Grouping:
    groups = [
        None if np.isnan(value) else "urban" if value >= threshold else "rural" for value in values
    ]
    return Grouping(groups, f"A district is urban if it {rule}, and otherwise rural.")


def _means(raster: Raster, districts: Districts) -> tuple[Floats, Floats, Floats, set[float]]:
    """By district: the mean, the share above 0 and the share from 21 up. Then some of the values.

    No data counts as 0, as such rasters mean it. A district that holds no pixel's centre takes
    the pixel that it lies in.
    """
    zones, count = Zones(districts.on(raster)), len(districts) + 1
    inner = shapely.point_on_surface(zones.shapes)
    spots, found = shapely.STRtree(inner), set[float]()
    sums, at_spot = np.zeros((4, count)), np.zeros((4, count))
    for window in raster.grid.windows((1024, 1024), zones.shapes):
        read, valid = raster.read_on(raster.grid.part(window), [1])
        values = np.where(valid, read[0], 0).clip(min=0).astype(np.float64)
        found.update(np.unique(values)[:50].tolist())
        measures = np.stack([np.ones_like(values), values, values > 0, values >= 21])
        for layer in zones.layers(window):
            sums += [np.bincount(layer.ravel(), measure.ravel(), count) for measure in measures]
        here = spots.query(window_box(window))
        at_spot[:, here + 1] = measures[(slice(None), *pixels_of(inner[here], window))]
    pixels, *totals = np.where(sums[0] > 0, sums, at_spot)[:, 1:]
    mean, settled, urban = (ratio(total, pixels) for total in totals)
    return mean, settled, urban, found
