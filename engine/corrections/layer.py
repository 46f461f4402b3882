"""The user's corrections: shapes with a class, and the classes that they add, rename or recolour."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyogrio
import shapely
from numpy.typing import NDArray
from rasterio.crs import CRS
from rasterio.windows import Window

from ..errors import InputError
from ..inputs.footprint import Footprint
from ..inputs.grid import WGS84, Grid, Shapes, burn
from ..inputs.legend import LandClass, colours_for, in_order, legend_for, refuse_many
from ..inputs.source import LAYER, Source
from ..inputs.tables import is_number, plain
from ..inputs.vectors import Limit, is_vector, read_layer

STROKES = "corrections"  # the layer that the brush writes
STYLES = "classes"  # its table of name, colour and was
REACH = 0.72  # pixels either side of a line: it then holds the centre of each that it touches
LIMIT = Limit(100_000, "corrections", "Keep fewer, or give so many labels as --reference.")


@dataclass(frozen=True)
class ClassStyle:
    """A class as the user wants it shown. `was` is the model's name for it, where that differs."""

    name: str
    colour: str
    was: str


@dataclass(frozen=True)
class Corrections:
    """Points, lines and polygons, each with its class's name or code. Later ones lie on top."""

    name: str
    shapes: Shapes
    crs: CRS
    labels: list[str]
    styles: list[ClassStyle]

    def restyled(self, classes: list[LandClass]) -> list[LandClass]:
        """Return a model's `classes` under the names and colours that the user gave them."""
        styles = {style.name.casefold(): style for style in self.styles}
        styles |= {style.was.casefold(): style for style in self.styles if style.was}
        changed = []
        for land in classes:
            style = styles.get(land.name.casefold(), ClassStyle(land.name, "", ""))
            changed.append(
                LandClass(code=land.code, name=style.name, colour=style.colour or land.colour)
            )
        return changed

    def legend(self, known: list[LandClass]) -> tuple[list[LandClass], NDArray[np.uint8]]:
        """Work out which class each shape is.

        Args:
            known: The model's classes; none where there is no model yet.

        Returns:
            Those classes followed by any new ones, and each shape's place among them, from 1.

        Raises:
            InputError: A code is none of the model's.
        """
        classes = self.restyled(known)
        places = {str(land.code): place for place, land in enumerate(classes, 1)}
        for names in (known, classes):
            places |= {land.name.casefold(): place for place, land in enumerate(names, 1)}
        spellings = {label.casefold(): label for label in reversed(self.labels)}
        new = in_order({label for key, label in spellings.items() if key not in places})
        if known and (codes := [label for label in new if is_number(label)]):
            raise InputError(
                f"{self.name} has the class {codes[0]}, which is not one of the model's codes.",
                f"Use {', '.join(f'{c.code} ({c.name})' for c in classes)}, or a name for a new class.",
            )
        refuse_many(len(classes) + len(new), f"The class field of {self.name}")
        places |= {label.casefold(): place for place, label in enumerate(new, len(classes) + 1)}
        added = _added(classes, new) if known else legend_for({label: label for label in new})
        numbers = np.array([places[label.casefold()] for label in self.labels], np.uint8)
        return classes + self.restyled(added), numbers

    def on(self, grid: Grid) -> Shapes:
        """Return the shapes as polygons in the pixels of `grid`, each holding a pixel's centre."""
        shapes = grid.to_pixels(self.shapes, self.crs)
        thin = shapely.area(shapes) < 0.5 * shapely.length(shapes) + 1
        centres = shapely.transform(
            shapely.point_on_surface(shapes[thin]), lambda xy: xy // 1 + 0.5
        )
        lines = np.where(shapely.get_dimensions(shapes[thin]) == 1, REACH, 0)
        wide = shapely.buffer(shapes[thin], lines, quad_segs=2)
        dots = shapely.get_dimensions(shapes[thin]) == 0  # of several points, each has its pixel
        centres[dots] = shapely.transform(shapes[thin][dots], lambda xy: xy // 1 + 0.5)
        shapes = shapes.copy()
        shapes[thin] = shapely.union(wide, shapely.buffer(centres, 0.5, cap_style="square"))
        return shapes


class Paint:
    """Corrections as they lie on a map.

    Args:
        corrections: The shapes.
        numbers: Each one's class, from 1.
        grid: The map's grid.
    """

    def __init__(self, corrections: Corrections, numbers: NDArray[np.uint8], grid: Grid) -> None:
        self.name = corrections.name
        self.numbers = numbers
        self.grid = grid
        self.shapes = grid.to_ground(corrections.on(grid))
        self._tree = shapely.STRtree(self.shapes)

    def __call__(self, part: Grid) -> NDArray[np.uint8]:
        """Return the painted class of each pixel of `part`, from 1, and 0 where there is none."""
        near = np.sort(self._tree.query(part.outline))
        shapes = part.to_pixels(self.shapes[near], self.grid.crs)
        return burn(shapes, self.numbers[near], Window(0, 0, part.width, part.height))

    def footprint(self) -> Footprint:
        """Return the painted land, which a model's card keeps out of its scores."""
        merged = shapely.disjoint_subset_union_all(self.shapes)
        return Footprint.of(self.name, shapely.get_parts(merged), self.grid.crs, painted=True)


def read_corrections(source: Source, encoding: str | None = None) -> Corrections:
    """Read a layer of corrections, or the GeoPackage that the brush keeps, which may be empty.

    Args:
        source: Points, lines or polygons, with a `class` field.
        encoding: That of its text, where the file does not state it.

    Raises:
        InputError: It cannot be read or is too large, or a shape has no class.
    """
    styles = []
    path = Path(source)
    if path.suffix.casefold() == ".gpkg" and is_vector(source):
        tables = pyogrio.list_layers(path)[:, 0] if path.is_file() else []
        if STYLES in tables:
            styles = _styles(path)
        if STROKES in tables:
            source = f"{path}{LAYER}{STROKES}"
            if not pyogrio.read_info(path, layer=STROKES)["features"]:
                return Corrections(path.name, np.array([], object), WGS84, [], styles)
    layer = read_layer(source, "corrections layer", encoding, limit=LIMIT)
    if not (fields := layer.find_fields("class")):
        raise InputError(
            f"{layer.name} has no field called 'class'.",
            "Add one that holds each shape's class, as a name or a code.",
        )
    labels = np.array([plain(value) for value in layer.frame[fields[0]].astype(object)], object)
    drawn = ~shapely.is_empty(layer.shapes)
    if len(blank := np.flatnonzero(drawn & (labels == ""))):
        raise InputError(
            f"In {layer.name}, {len(blank):,} of the shapes have no class: the first is in row {blank[0] + 1}.",
            "Give each one a class, or delete it.",
        )
    return Corrections(layer.name, layer.shapes[drawn], layer.crs, list(labels[drawn]), styles)


def _styles(path: Path) -> list[ClassStyle]:
    table = pyogrio.read_dataframe(path, layer=STYLES, read_geometry=False)
    rows = table.reindex(columns=["name", "colour", "was"]).astype(object).to_numpy()
    texts = ([plain(value) for value in row] for row in rows)
    return [
        ClassStyle(name, colour if re.fullmatch("#[0-9a-fA-F]{6}", colour) else "", was)
        for name, colour, was in texts
        if name
    ]


def _added(known: list[LandClass], names: list[str]) -> list[LandClass]:
    """New classes take the free codes, above the model's if there is room."""
    used = {land.code for land in known}
    free = sorted(set(range(1, 255)) - used, key=lambda code: (code < max(used), code))
    colours = colours_for([*(land.name for land in known), *names])[len(known) :]
    rows = zip(free, names, colours, strict=False)
    return [LandClass(code=code, name=name, colour=colour) for code, name, colour in rows]
