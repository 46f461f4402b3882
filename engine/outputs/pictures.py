"""The report's pictures: its maps, and chips of the worst errors."""

import base64
import io
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from PIL import Image
from rasterio import warp
from rasterio.windows import Window

from ..auditing.assess import Assessment
from ..auditing.comparison import Comparison
from ..inputs.districts import Districts
from ..inputs.grid import Grid, burn
from ..inputs.imagery import Imagery
from ..inputs.landcover import LandCover
from ..inputs.legend import SEVERAL, colours_for
from .district_map import MOST_OUTLINES, DistrictMap, district_map
from .errors import mistake_name
from .styles import Shade, shading

CHIPS = 6
NO_DATA = "#ffffff"
SHARPNESS = 2  # pixels of the land cover to one of the page, for print
SLOW_PIXELS = 2e8  # too many to read for a picture, without overviews


@dataclass(frozen=True)
class Chip:
    """One kind of mistake where it is worst, as data URIs by title."""

    district: str
    mistake: str
    pictures: dict[str, str]
    is_point: bool


@dataclass(frozen=True)
class Pictures:
    """All that the report draws.

    Attributes:
        districts: Their outlines and names on the page.
        shades: Their legend.
        shade_of: Each one's entry in it.
        shaded: A picture in those colours, where they are too many to draw one by one.
        landcover: A picture of the map on the same page, where one can be made quickly.
        colours: By class, both the map's and the audit's.
        chips: The commonest mistakes.
    """

    districts: DistrictMap
    shades: list[Shade]
    shade_of: NDArray[np.intp]
    shaded: str | None
    landcover: str | None
    colours: dict[str, str]
    chips: list[Chip]


def draw(
    assessment: Assessment,
    ranked: pd.DataFrame,
    districts: Districts,
    landcover: LandCover,
    comparison: Comparison | None,
    imagery: Imagery | None,
) -> Pictures:
    """Make the report's pictures.

    Args:
        assessment: The audit.
        ranked: Its districts, worst first.
        districts: Their shapes.
        landcover: The map.
        comparison: The map beside its reference, if it has one.
        imagery: To show beside the mistakes, if there is any.

    Returns:
        The pictures.
    """
    page = district_map(districts, ranked, assessment.pass_mark)
    shades = shading(assessment.districts, assessment.pass_mark)
    shade_of = np.array([shade.rows for shade in shades]).argmax(axis=0)
    shaded = None
    if len(page.rows) > MOST_OUTLINES:
        numbers = burn(page.shapes, shade_of[page.rows] + 1, Window(0, 0, *page.size))
        shaded = _paletted_png(numbers, [shade.colour for shade in shades])
    own = {name: c for name, c in zip(landcover.names, landcover.colours, strict=True) if name}
    classes = [*assessment.class_names, *assessment.map_classes]
    colours = {
        name: own.get(name) or own.get(name.split(SEVERAL)[0], spare)
        for name, spare in zip(classes, colours_for(classes), strict=True)
    }
    chips = _chips(assessment, comparison, districts.names, colours, imagery) if comparison else []
    return Pictures(page, shades, shade_of, shaded, _landcover(landcover, page), colours, chips)


def _landcover(landcover: LandCover, page: DistrictMap) -> str | None:
    """Read the map coarsely, and warp it onto the page, within the districts."""
    if not page.grid:
        return None
    grid = landcover.grid
    target = page.grid.scaled(1 / SHARPNESS, 1 / SHARPNESS)
    outline = grid.to_pixels(
        shapely.segmentize([target.outline], target.outline.length / 64), target.crs
    )
    left, top, right, bottom = (
        np.nan_to_num(shapely.bounds(outline[0]))
        .clip(0, [grid.width, grid.height] * 2)
        .round()
        .astype(int)
        .tolist()
    )
    window = Window(left, top, right - left, bottom - top)
    size = window.width * window.height
    if not size or (size > SLOW_PIXELS and not landcover.dataset.overviews(1)):
        return None
    step = max(target.transform.a / max(grid.pixel_metres()), 1)
    coarse = grid.part(window).scaled(
        window.width / np.ceil(window.width / step), window.height / np.ceil(window.height / step)
    )
    with landcover.pixels() as source:
        values = source.read(1, window=window, out_shape=coarse.shape, masked=True)
    labels, _ = warp.reproject(
        landcover.number(values.data, ~np.ma.getmaskarray(values)),
        np.zeros(target.shape, np.uint8),
        src_transform=coarse.transform,
        src_crs=coarse.crs,
        dst_transform=target.transform,
        dst_crs=target.crs,
    )
    if len(page.rows) <= MOST_OUTLINES:
        shapes = shapely.transform(page.shapes, lambda xy: xy * SHARPNESS)
        labels *= burn(
            shapes, np.ones(len(shapes), np.uint8), Window(0, 0, target.width, target.height)
        )
    colours = [
        c if name else NO_DATA for name, c in zip(landcover.names, landcover.colours, strict=True)
    ]
    return _paletted_png(labels, colours)


def _chips(
    assessment: Assessment,
    comparison: Comparison,
    names: list[str],
    colours: dict[str, str],
    imagery: Imagery | None,
) -> list[Chip]:
    """The commonest mistakes, each where it is at its worst, in different districts where possible."""
    spec = comparison.spec
    classes = assessment.class_names
    palette = [colours[name] for name in classes]
    rows = assessment.counts.rows
    rows = rows.assign(reference=spec.as_classes(rows["reference"].to_numpy()))
    wrong = rows[rows["reference"] != rows["map"]]
    chips = []
    shown = set[int]()
    side = round(np.clip(90 / max(comparison.grid.pixel_metres()), 40, 400))
    for real, mapped in wrong.groupby(["reference", "map"])["n"].sum().nlargest(CHIPS).index:
        these = wrong[(wrong["reference"] == real) & (wrong["map"] == mapped)]
        spots = these.assign(col=these["x"] // (side // 2), row=these["y"] // (side // 2))
        weight = spots.groupby(["district", "col", "row"])["n"].transform("sum")
        weight = weight * np.where(spots["district"].isin(shown), 0.5, 1)
        worst = spots.loc[spots["n"][weight == weight.max()].idxmax()]
        shown.add(worst["district"])
        window = Window(int(worst["x"]) - side // 2, int(worst["y"]) - side // 2, side, side)
        reference, landcover, *_ = comparison.read(window)
        pictures = {"Imagery": _photo(imagery, comparison.grid.part(window))} if imagery else {}
        pictures["Map"] = _paletted_png(landcover, palette)
        if not spec.is_points:
            pictures["Reference"] = _paletted_png(spec.as_classes(reference), palette)
        mistake = mistake_name(real, mapped, classes, bool(spec.one_class))
        chips.append(Chip(names[worst["district"]], mistake, pictures, spec.is_points))
    return chips


def _photo(imagery: Imagery, grid: Grid) -> str:
    finer = max(grid.pixel_metres()) / max(imagery.grid.pixel_metres())
    zoom = np.clip(finer, 1, max(1, 200 / grid.width))
    return _data_uri(Image.fromarray(imagery.picture(grid.scaled(1 / zoom, 1 / zoom))), "jpeg")


def _paletted_png(labels: NDArray[np.integer], colours: list[str]) -> str:
    image = Image.fromarray(np.where(labels <= len(colours), labels, 0).astype(np.uint8))
    image.putpalette(bytes.fromhex("".join(colour[1:] for colour in [NO_DATA, *colours])))
    return _data_uri(image, "png")


def _data_uri(image: Image.Image, kind: str) -> str:
    packed = io.BytesIO()
    image.save(packed, kind, quality=85)
    return f"data:image/{kind};base64,{base64.b64encode(packed.getvalue()).decode()}"
