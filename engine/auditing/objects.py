"""Count a one-class reference as things: which footprints or points the map found, and what else."""

import math
from dataclasses import dataclass
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio import features
from rasterio.crs import CRS
from rasterio.windows import Window

from ..inputs.districts import Districts
from ..inputs.grid import Shapes, ground_area, whole_pixels, window_box
from ..inputs.reference import VectorReference
from ..inputs.rings import from_geojson
from ..progress import Progress
from ..workers import in_threads
from .comparison import LEARNT, Comparison
from .grouping import Grouping
from .one_class import LONE, PRESENT
from .zones import Zones

WINDOW = 1024
FOUND_SHARE = 0.5  # of a footprint, which the map must give its class
SMALL_M2 = 50
CANDIDATE_M2 = 12  # the least area of a shape that is offered as missing from the reference
CANDIDATE_WIDTH = 2.5  # metres; anything narrower is a fringe or a speck
CANDIDATE_GAP = 1.0  # metres round each footprint, where a roof may overhang it


@dataclass(frozen=True)
class Objects:
    """The reference's shapes of one class, and how many of them the map found.

    Attributes:
        name: The class.
        shapes: Each shape. `found` is NULL where it is in no district, unmapped, or was learnt from.
        fields: Their own fields in the reference layer.
        districts: The counts in each district.
        groups: The counts in each group, and last in the whole area.
        candidates: What the map gives that class and the reference lacks; None for points.
    """

    name: str
    shapes: gpd.GeoDataFrame
    fields: pd.DataFrame
    districts: pd.DataFrame
    groups: pd.DataFrame
    candidates: gpd.GeoDataFrame | None


def count_objects(
    comparison: Comparison, districts: Districts, grouping: Grouping, progress: Progress
) -> Objects | None:
    """Check each shape of a one-class vector reference against the map, a window at a time.

    A footprint is found where the map gives half of its pixels that class. A point, or a footprint
    that holds no pixel's centre, is judged by the pixel under it. A shape belongs to the districts
    that hold a point on its surface.

    Args:
        comparison: The map and the reference.
        districts: The districts to count in.
        grouping: Their groups.
        progress: Told how far the pass has got.

    Returns:
        The shapes and their counts; None for any other kind of reference.
    """
    reference = comparison.spec.reference
    one_class = comparison.spec.one_class
    if not one_class or not isinstance(reference, VectorReference):
        return None
    wanted = comparison.matching.reference[reference.numbers] == PRESENT
    shapes = reference.shapes[wanted]
    outlines = comparison.grid.to_pixels(shapes, reference.layer.crs)
    holders = _districts_of(outlines, comparison.zones)
    if shift := comparison.shift:
        outlines = shapely.transform(outlines, lambda xy: xy - (shift.columns, shift.rows))
    share, pieces = _scan(comparison, outlines, progress)
    share[holders[0] < 0] = np.nan
    table = _located(shapes, holders[0], districts, grouping, reference.layer.crs)
    table["share_found"] = share
    checked = ~np.isnan(share)
    found = share >= FOUND_SHARE
    table["found"] = pd.arrays.BooleanArray(found, mask=~checked)

    flags = pd.DataFrame({"objects": checked, "objects_found": found})
    candidates = None
    if reference.is_points:
        table = table.drop(columns=["area_m2", "share_found"])
    else:
        small = table["area_m2"].to_numpy() < SMALL_M2
        table["size"] = np.where(small, "small", "large")
        flags = flags.assign(objects_small=checked & small, objects_small_found=found & small)
        candidates = _candidates(pieces, comparison, districts, grouping)
    by_district = pd.concat(flags.assign(row=rows) for rows in holders).groupby("row").sum()
    members = [*grouping.members(), np.ones(len(districts), bool)]
    by_group = [flags[np.append(inside, False)[holders].any(axis=0)].sum() for inside in members]
    return Objects(
        one_class.name,
        table,
        reference.layer.frame[reference.layer.fields]
        .iloc[reference.rows[wanted]]
        .reset_index(drop=True),
        by_district.reindex(range(len(districts)), fill_value=0).rename_axis(None),
        pd.DataFrame(by_group),
        candidates,
    )


def _districts_of(outlines: Shapes, zones: Zones) -> NDArray[np.int32]:
    """Return rows of district numbers by shape, padded with -1. One on the outer edge is inside."""
    anchors = shapely.point_on_surface(outlines)
    outside = np.flatnonzero(zones.of_points(anchors)[0] == 0)
    which, district = zones.tree.query(outlines[outside], "overlaps")
    inner_parts = shapely.intersection(outlines[outside[which]], zones.shapes[district])
    anchors[outside[which]] = shapely.point_on_surface(inner_parts)
    return np.stack(zones.of_points(anchors)) - 1


def _scan(
    comparison: Comparison, outlines: Shapes, progress: Progress
) -> tuple[NDArray[np.float64], Shapes]:
    """Return each shape's share that the map found, and the pieces of candidates, in pixels."""
    grid = comparison.grid
    x, y = whole_pixels(shapely.point_on_surface(outlines))
    anchors = shapely.STRtree(shapely.points(x + 0.5, y + 0.5))
    footprints = None if comparison.spec.is_points else Zones(outlines)
    within = comparison.maps[0].coverage() if footprints else anchors.geometries
    windows = grid.windows((WINDOW, WINDOW), comparison.zones.shapes, within)
    # By shape, the pixels that cannot be scored, that are missed, and that are found.
    tallies = np.zeros((len(outlines), 3), np.int64)
    at_anchor = np.zeros(len(outlines), np.intp)
    pieces = []
    read = partial(_read_window, comparison, footprints)
    with progress.stage("Counting the shapes that the map found") as advance:
        for done, (window, states, cells, found) in enumerate(in_threads(read, windows), 1):
            np.add.at(tallies.reshape(-1), *cells)
            here = anchors.query(window_box(window))
            at_anchor[here] = states[y[here] - window.row_off, x[here] - window.col_off]
            pieces += found
            advance(done / len(windows))
    tiny = ~tallies.any(axis=1)
    tallies[tiny, at_anchor[tiny]] = 1
    scored = tallies[:, 1:].sum(axis=1)
    share = np.where(scored >= tallies[:, 0], tallies[:, 2] / scored.clip(min=1), np.nan)
    return share, np.array(pieces, object)


def _read_window(
    comparison: Comparison, footprints: Zones | None, window: Window
) -> tuple[Window, NDArray[np.uint8], tuple[NDArray, NDArray], list[shapely.Polygon]]:
    """Return each pixel's column of the tallies, what to add to which cells, and any candidates."""
    from scipy import ndimage

    metres = np.array(comparison.grid.pixel_metres()[::-1])
    gap, width = (
        2 * np.round(reach / metres).astype(int) + 1
        for reach in (CANDIDATE_GAP, CANDIDATE_WIDTH / 2)
    )
    halo = int((gap + width).max())
    left = window.col_off - halo
    top = window.row_off - halo
    padded = Window(left, top, window.width + 2 * halo, window.height + 2 * halo)
    inner = np.s_[halo:-halo, halo:-halo]
    reference, mapped, *_ = comparison.read(padded)
    states = ((mapped > 0) & (reference != LEARNT)) * (1 + (mapped == PRESENT).view(np.uint8))
    states = states[inner]
    if not footprints:
        return window, states, (np.zeros(0, int), np.zeros(0, int)), []

    layers = footprints.layers(window)
    cells = np.concatenate([(layer[layer > 0] - 1) * 3 + states[layer > 0] for layer in layers])
    known = ndimage.maximum_filter(np.isin(reference, (PRESENT, LONE, LEARNT)), gap)
    extra = ndimage.minimum_filter((mapped == PRESENT) & ~known, width)
    extra = ndimage.maximum_filter(extra, width)[inner]
    corner = Affine.translation(window.col_off, window.row_off)
    traced = features.shapes(extra.astype(np.uint8), extra, transform=corner) if extra.any() else []
    pieces = list(from_geojson([outline for outline, _ in traced]))
    return window, states, np.unique(cells, return_counts=True), pieces


def _candidates(
    pieces: Shapes, comparison: Comparison, districts: Districts, grouping: Grouping
) -> gpd.GeoDataFrame:
    """Join the pieces that windows cut apart, and keep the large ones in a district, largest first."""
    cut = (shapely.bounds(pieces) % WINDOW == 0).any(axis=1)
    joined = shapely.get_parts(shapely.disjoint_subset_union_all(pieces[cut]))
    outlines = np.concatenate([pieces[~cut], joined])
    least = CANDIDATE_M2 / math.prod(comparison.grid.pixel_metres())
    outlines = shapely.simplify(outlines[shapely.area(outlines) >= least], 0.9)
    rows = comparison.zones.of_points(shapely.point_on_surface(outlines))[0] - 1
    shapes = comparison.grid.to_ground(outlines[rows >= 0])
    table = _located(shapes, rows[rows >= 0], districts, grouping, comparison.grid.crs)
    return table.sort_values("area_m2", ascending=False, ignore_index=True)


def _located(
    shapes: Shapes, rows: NDArray[np.int32], districts: Districts, grouping: Grouping, crs: CRS
) -> gpd.GeoDataFrame:
    """A table of shapes with their district, which is row -1 for those outside them all."""
    columns = {
        "district": np.array([*districts.names, None], object)[rows],
        "audit_group": np.array([*grouping.groups, None], object)[rows],
        "area_m2": ground_area(shapes, crs),
    }
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=crs.to_wkt())
