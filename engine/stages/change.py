"""Compare two dates: a map of what stayed and what changed, and hectares from and to each class."""

import os
import uuid
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from ..auditing.counts import Labels, count_pixels
from ..auditing.zones import Zones
from ..errors import InputError
from ..inputs import change_map
from ..inputs.coded import relabel
from ..inputs.districts import Districts, distinct
from ..inputs.field_file import FieldClass
from ..inputs.landcover import TAG, LandCover, Provenance
from ..inputs.legend import MOST_CLASSES, SEVERAL, LandClass, colours_for
from ..inputs.matching import match
from ..inputs.raster import Raster, close_rasters
from ..inputs.source import Source, file_of
from ..inputs.squares import is_grid
from ..job import Job
from ..options import ChangeOptions, Mapping
from ..outputs.change import (
    ChangeSummary,
    change_fields,
    corrected_headline,
    transition_colour,
    write_change_report,
)
from ..outputs.names import CHANGE, CORRECTED_CHANGE, LANDCOVER, TRANSITIONS
from ..outputs.rasters import write_classes
from ..outputs.summary import ModelSummary
from ..outputs.tables import write_csv
from ..outputs.wording import listed
from ..progress import Progress
from ..workers import in_threads
from . import load, model
from .predict import Map, predict
from .sampling_frame import as_map
from .score import Audit

OTHER = "other change"  # the rarest transitions, where there are more than a byte can number
SIMILAR_PIXELS = 1.5  # the ratio of the two maps' pixel sizes, beyond which the user is warned


@dataclass(frozen=True)
class Dates:
    """The maps of two dates, and how the later was made, if it was made here."""

    before: LandCover
    after: LandCover
    made: Map | None = None
    images: tuple[Source, Source] | None = None


def two_maps(options: ChangeOptions, districts: Districts, job: Job, progress: Progress) -> Dates:
    """Open the two maps, or make them from two images with one model.

    Args:
        options: The `change` command's.
        districts: Where to compare them.
        job: Takes `before.tif` and `after.tif`, where they are made.
        progress: This stage's part of the bar.

    Raises:
        InputError: If one is a map and the other an image, or the model cannot read them.
    """
    if is_grid(options.districts):
        _require_overlap(Raster(options.before, "raster"), districts, options.after)
    sources = {"before": options.before, "after": options.after}
    table = load.class_table(options.map_classes, options.encoding)
    earlier_table = load.class_table(options.before_classes, options.encoding) or table
    before = as_map(options.before, districts, earlier_table, options.mask)
    after = as_map(options.after, districts, table, options.mask)
    if before and after:
        options.refuse("bands", *Mapping.model_fields, because="on two maps")
        return Dates(before, after)
    images = [
        load.Place(load.imagery(source, options), districts)
        for source, is_map in zip(sources.values(), (before, after), strict=True)
        if not is_map
    ]
    for place in images:
        districts.on(place.imagery)
    if found := before or after:
        raise InputError(
            f"{found.name} is a map, and {images[0].imagery.name} is imagery.",
            "Give two images, or two maps. `evenground segment` makes a map of an image.",
        )
    given = load.model(options.model)
    fits = [model.checked(place, given) for place in images]
    kept = set(job.folder.iterdir())
    for step, (name, place, fitted) in enumerate(zip(sources, images, fits, strict=True)):
        job.draft.claim(f"{name}.tif", f"{name}.qml")
        made = predict(place, fitted, options, job.draft, progress.part(step / 2, (step + 1) / 2))
        close_rasters(job.folder)
        for suffix in (".tif", ".qml"):
            path = (job.folder / LANDCOVER).with_suffix(suffix)
            kept.add(path.rename(path.with_stem(name)))
        for path in set(job.folder.iterdir()) - kept:
            path.unlink()
    before, after = (LandCover(job.folder / f"{name}.tif", districts) for name in sources)
    return Dates(before, after, made, (options.before, options.after))


def write_change(dates: Dates, districts: Districts, job: Job, progress: Progress) -> ChangeSummary:
    """Count and map the transitions, on the later map's grid, and write the results.

    Args:
        dates: The two maps.
        districts: What to count by.
        job: Where to write.
        progress: This stage's part of the bar.

    Returns:
        The summary.

    Raises:
        InputError: If the maps share no class, or no land.
    """
    pair = _Pair(dates.before, dates.after, progress)
    zones = Zones(districts.on(dates.after))
    counts = count_pixels(
        pair.grid, zones, dates.after.coverage(), ["from", "to"], pair.read, progress.part(0, 0.5),
        title="Comparing the two dates",
    )  # fmt: skip
    rows = counts.rows.assign(once=counts.once_in(np.ones(len(districts), bool)))
    compared = rows[(rows["from"] > 0) & (rows["to"] > 0)]
    if compared.empty:
        raise InputError(
            f"No land in the districts is on both {dates.before.name} and {dates.after.name}.",
            "Check that they show the same place, and that their coordinate systems are set correctly.",
        )
    names = np.array([None, *pair.classes])
    table = compared.groupby(["district", "from", "to"], as_index=False)["hectares"].sum()
    places = np.array(distinct(districts.names))
    if not_compared := np.delete(places, table["district"].unique()).tolist():
        progress.note(
            f"These districts have no land that is on both maps, and are left out: {listed(not_compared, 8)}."
        )
    table = table.assign(district=places[table["district"]])
    table = table.assign(**{end: names[table[end]] for end in ("from", "to")})
    write_csv(table.round({"hectares": 6}), job.folder / TRANSITIONS)

    overall = np.zeros((len(names), len(names)))
    np.add.at(overall, (compared["from"], compared["to"]), compared["hectares"] * compared["once"])
    with progress.part(0.5, 1).stage("Writing the map of change"):
        _write_map(pair, zones, overall, dates, job)
    on_one_date = rows[(rows["from"] > 0) != (rows["to"] > 0)]
    summary = ChangeSummary(
        **job.header(),
        **change_fields(
            pair.classes, overall[1:, 1:], table, on_one_date.eval("hectares * once").sum()
        ),
        not_compared=not_compared,
        device=dates.made.device if dates.made else "cpu",
        model=ModelSummary.of(dates.made.model.card) if dates.made else None,
    )
    write_change_report(job.folder, summary, dict(zip(pair.classes, pair.colours, strict=True)))
    return summary


def write_corrected_change(audit: Audit, job: Job) -> list[str]:
    """Write the corrected hectares of change, if the audited map is one of change.

    Args:
        audit: What was found.
        job: Where to write.

    Returns:
        The sentences to open the headline with; none for any other map.
    """
    if audit.change is None:
        return []
    write_csv(audit.change.round(6), job.folder / CORRECTED_CHANGE)
    return corrected_headline(audit.change)


class _Pair:
    """Two maps on one list of classes, matched by name; or by code, where a map has no names."""

    def __init__(self, before: LandCover, after: LandCover, progress: Progress) -> None:
        self.grid = after.grid
        self._maps = (before, after)
        named = [m.legend.is_named for m in self._maps]
        legends = [
            {(e.class_name or "").casefold() for e in (*m.legend.entries, *m.legend.unused)} - {""}
            for m in self._maps
        ]
        try:
            matching = match([], None, [after.legend, before.legend], "")
            classes = matching.classes
            self._numbers = matching.maps[::-1]
        except InputError as error:
            # Bare maps of a small place may each be all of one class, and so truly share none.
            varied = min(map(len, legends)) > 1
            if (any(named) or varied) and not legends[0] & legends[1]:
                raise InputError(
                    f"{before.name} and {after.name} have no class in common.",
                    "Give --map-classes and --before-classes tables of code,name that use the same names.",
                ) from error
            classes = list(dict.fromkeys(filter(None, [*before.names, *after.names])))
            places = {name: place for place, name in enumerate(classes, 1)}
            self._numbers = [
                np.array([0, *(places.get(n or "", 0) for n in m.names)], np.uint8)
                for m in self._maps
            ]
        self.classes = [name.replace(SEVERAL, " or ") for name in classes]
        own = {n: c for m in self._maps for n, c in zip(m.names, m.colours, strict=True)}
        self.colours = [own.get(n, c) for n, c in zip(classes, colours_for(classes), strict=True)]
        if not all(named):
            progress.note("A map has no class names, so equal codes were taken to be one class.")
        elif alone := [
            name
            for name in classes
            if name.casefold() in legends[0] ^ legends[1] and SEVERAL not in name
        ]:
            progress.note(
                f"Only one of the maps' legends has {listed(alone, 8)}. Change to or from such a class "
                "may be real, or only another name for the same land: if so, match the legends with "
                "--map-classes and --before-classes."
            )
        sides = sorted(max(m.grid.pixel_metres()) for m in self._maps)
        if sides[1] > SIMILAR_PIXELS * sides[0]:
            progress.note(
                f"The maps' pixels are {sides[0]:.3g} m and {sides[1]:.3g} m. Detail that only the finer one "
                "can show will look like change."
            )

    def read(self, window: Window) -> Labels:
        part = self.grid.part(window)
        return [relabel(m.labels(part), n) for m, n in zip(self._maps, self._numbers, strict=True)]


def _require_overlap(before: Raster, squares: Districts, after: Source) -> None:
    """A grid is laid over the later date, so an earlier one that misses it is of another place."""
    try:
        squares.on(before)
    except InputError as error:
        raise InputError(
            f"{before.name} and {Path(file_of(after)).name} do not overlap.", error.fix
        ) from error


def _transitions(classes: list[str], hectares: NDArray[np.float64]) -> dict[tuple[int, int], int]:
    """Each pair of classes' code: 21 is from the second to the first, while one digit will do."""
    places = range(1, len(classes) + 1)
    pairs = list(product(places, places))
    if len(classes) <= 9:
        return {(before, after): 10 * before + after for before, after in pairs}
    ranked = sorted(pairs, key=lambda pair: (pair[0] != pair[1], -hectares[pair]))
    return {pair: code for code, pair in enumerate(sorted(ranked[: MOST_CLASSES - 1]), 1)}


def _write_map(
    pair: _Pair, zones: Zones, hectares: NDArray[np.float64], dates: Dates, job: Job
) -> None:
    codes = _transitions(pair.classes, hectares)
    lookup = np.zeros(hectares.shape, np.uint8)
    lookup[1:, 1:] = MOST_CLASSES
    transitions = []
    classes = []
    for (one, other), code in codes.items():
        lookup[one, other] = code
        before, after = (pair.classes[place - 1] for place in (one, other))
        name = f"stayed {after}" if one == other else f"{before} to {after}"
        colour = transition_colour(pair.colours[other - 1], one != other)
        transitions.append(FieldClass(code=code, name=name, before=before, after=after))
        classes.append(LandClass(code=code, name=name, colour=colour))
    if len(codes) < len(pair.classes) ** 2:
        transitions.append(FieldClass(code=MOST_CLASSES, name=OTHER))
        classes.append(LandClass(code=MOST_CLASSES, name=OTHER, colour="#000000"))
    provenance = Provenance(
        id=uuid.uuid4().hex,
        model="unverified change",
        imagery=f"{dates.before.name} and {dates.after.name}",
        classes=classes,
        trained_on=[],
    )
    images = [_from(job.draft.out, image) for image in dates.images] if dates.images else None
    record = change_map.ChangeRecord(transitions=transitions, images=images)
    tags = {TAG: provenance.model_dump_json(), change_map.TAG: record.model_dump_json()}

    def changes(window: Window) -> NDArray[np.uint8]:
        before, after = pair.read(window)
        return lookup[before, after] * zones.mask(window)

    windows = pair.grid.windows((1024, 1024), zones.shapes, dates.after.coverage())
    with write_classes(job.folder / CHANGE, pair.grid, classes, tags) as write:
        for window, values in zip(windows, in_threads(changes, windows), strict=True):
            write(window, values)


def _from(folder: Path, source: Source) -> str:
    """A file's path from `folder`, which holds when both are moved; its whole path on another drive."""
    path = Path(file_of(source)).resolve()
    with suppress(ValueError):
        path = Path(os.path.relpath(path, folder.resolve()))
    return path.as_posix()
