"""Make one raster of a folder or archive: a satellite product, one file a band, or tiles."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
import rasterio
import shapely
from rasterio.crs import CRS
from rasterio.windows import from_bounds

from ..errors import InputError
from . import products
from .bands import QA_PIXEL, QUALITY, band_in_name
from .listing import Listing
from .source import Location, require_file
from .vrt import Band, File, by_system, mosaic_text, overridden, reprojected

_PREVIEW = re.compile(r"(^|[\W_])(thumb(nail)?|browse|preview|quicklook|pvi)($|[\W_])", re.I)
_ANCILLARY = re.compile(r"(^|_)(qa|tci|aot|wvp|st)(_|$)", re.I)
_PROBABILITY = re.compile(r"(^|_)(cld|snw|cldprb|snwprb)(_|$)|^(cloud|snow)$", re.I)
_COMPARED_TILES = 100
_WORDS = {"count": "number of bands", "dtype": "type of values", "nodata": "no-data value"}

Opener = Callable[[str], File]


class Mosaic(NamedTuple):
    """The text of a virtual raster, and GDAL's names for the files behind it."""

    text: str
    files: list[str]
    band: int = 1  # of those files, where one was picked
    settings: Mapping[str, str] = {}  # of GDAL's, under which to open them


def open_folder(location: Location, *, as_stored: bool = False) -> Mosaic | None:
    """Assemble what a folder, zip or tar holds.

    Args:
        location: The folder, with any options.
        as_stored: Take every band file, with no product's choice or scaling but Sentinel-2's.

    Returns:
        The raster, or None where the path is something that GDAL opens by itself.

    Raises:
        InputError: If the files are not one image.
    """
    path = Path(location.path).absolute()
    if not Listing.suits(path):
        return None
    folder = Listing(path)
    # In an archive, each search for a sidecar runs through all of its names.
    search = {} if folder.has_sidecars() else {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"}

    def opened(name: str) -> File:
        require_file(folder.gdal_name(name), "raster")
        return File.read(overridden(folder.gdal_name(name), location), name)

    product = products.sentinel_bands(folder) or (
        [] if as_stored else products.landsat_bands(folder)
    )
    if product:
        bands = [_band(opened(band.file), band.name, band.scaling) for band in product]
        files = [band.files[0] for band in bands]
        nodata: float | None = files[0].nodata or 0
    else:
        with rasterio.Env(**search):
            files = _images(folder, opened)
        if not files:
            return None
        bands = _band_files(files, folder, as_stored) or _tiles(files, path)
        nodata = bands[0].files[-1].nodata
    _refuse_systems(list(dict.fromkeys(file for band in bands for file in band.files)), path)
    if location.band:
        bands = [bands[pick_band(location, [band.description for band in bands]) - 1]]
    names = [folder.gdal_name(file.name) for file in files]
    return Mosaic(mosaic_text(bands, nodata, path), names, bands[0].number, search)


def pick_band(location: Location, descriptions: Sequence[str | None]) -> int:
    """Find the band that `|band=` names.

    Args:
        location: Names it by its description, its number, or a word of its description.
        descriptions: Those of the raster's bands.

    Returns:
        Its number, from 1.

    Raises:
        InputError: If no band fits, or several do.
    """
    wanted = location.band.strip().casefold()
    texts = {number: (text or "").casefold() for number, text in enumerate(descriptions, 1)}
    found = (
        [number for number, text in texts.items() if text == wanted]
        or [number for number in texts if str(number) == wanted]
        or [
            number for number, text in texts.items() if wanted in re.findall(r"\d{4}|[^\W_]+", text)
        ]
    )
    if len(found) != 1:
        listed = (f"{number} ({text})" if text else str(number) for number, text in texts.items())
        raise InputError(
            f"{location.name} has {'several bands' if found else 'no band'} called '{location.band}'.",
            f"Give |band= one of: {', '.join(listed)}.",
        )
    return found[0]


def _images(folder: Listing, opened: Opener) -> list[File]:
    """Open the rasters, less previews and any map of ours that was left among them."""
    names = folder.rasters()
    if not names and folder.holds_results:
        raise InputError(
            f"{folder.path.name} is a folder of results.", "Give the landcover.tif in it."
        )
    if not names and folder.path.is_file():
        raise InputError(
            f"{folder.path.name} holds no raster.",
            "If it holds a table or another archive, unpack it and give that.",
        )
    files = [opened(name) for name in [n for n in names if not _PREVIEW.search(_stem(n))] or names]
    placed = {Path(file.name).suffix for file in files if file.crs}
    files = [f for f in files if not placed or Path(f.name).suffix in placed]  # less snapshots
    return [file for file in files if not file.is_ours] or files


def _stem(name: str) -> str:
    return PurePosixPath(name).stem


def _band(file: File, name: str | None, scaling: products.Scaling | None = None) -> Band:
    """A product's scaling is for whole numbers that do not state their own."""
    own = file.scaling[0] != products.UNSCALED or file.dtype.startswith("float")
    return Band([file], 1, name, "undefined", file.scaling[0] if own or not scaling else scaling)


def _band_name(file: File) -> str | None:
    stem = _stem(file.name)
    landsat = re.search("_B[1-7]$", stem) and products.landsat_band(stem)
    return (landsat and landsat[1]) or band_in_name(stem) or file.descriptions[0]


def _band_files(files: list[File], folder: Listing, as_stored: bool) -> list[Band]:
    """Return a band for each file, if they all show the same land."""
    boxes = shapely.box(*np.array([file.bounds for file in files]).T)
    shared = shapely.area(shapely.intersection(boxes, boxes[0])) / shapely.area(
        shapely.union(boxes, boxes[0])
    )
    if len(files) < 2 or shared.min() < 0.8:
        return []
    names = {file: _band_name(file) for file in files}
    named = {band_in_name(_stem(file.name)) for file in files} - {None}
    slack = 0.75 * max(abs(file.transform.a) for file in files)
    if len(named) < 2 and np.ptp(shapely.bounds(boxes), axis=0).max() >= slack:
        return []
    kept = [file for file in files if not _ANCILLARY.search(_stem(file.name))] or files
    if not as_stored:
        kept = [file for file in kept if not _PROBABILITY.search(_stem(file.name))] or kept
    if len(named) >= 2:  # a colour composite may lie beside the bands, and a band come in two sizes
        kept = [file for file in kept if names[file] or _is_one_band(file)]
        finest = {names[f]: f.transform.a for f in sorted(kept, key=lambda f: -f.transform.a)}
        kept = [file for file in kept if not names[file] or file.transform.a == finest[names[file]]]
    counts = Counter(filter(None, map(names.get, kept)))
    if odd := [file for file in kept if not _is_one_band(file) or counts[names[file] or ""] > 1]:
        raise InputError(
            f"{folder.path.name} holds several images of the same land, such as {odd[-1].name}.",
            "Give one of them, or a folder with one file for each band.",
        )
    kept += [file for file in files if names[file] == QA_PIXEL and file not in kept][:1]
    _refuse_unlike([file for file in kept if names[file] not in QUALITY], folder.path, "nodata")
    scalings = {} if as_stored else products.catalogue_scaling(folder)
    kept.sort(key=lambda file: not as_stored and names[file] in QUALITY)
    return [_band(file, names[file], scalings.get(_stem(file.name))) for file in kept]


def _is_one_band(file: File) -> bool:
    return file.count == 1 or file.colours[1:] == ("alpha",)


def _tiles(files: list[File], folder: Path) -> list[Band]:
    """Join tiles. Those in another UTM zone are reprojected, and lie under the rest."""
    _refuse_unlike(files, folder, "count", "dtype", "nodata", "scaling", "colours")
    main, *others = zones = by_system(files)
    if not all(
        zone[0].crs and CRS.from_wkt(zone[0].crs).to_dict().get("proj") == "utm" for zone in zones
    ):
        _refuse_systems(files, folder)
    for zone in zones:
        _refuse_overlays(zone, folder)
    first = main[0]

    def bands(tiles: list[File]) -> list[Band]:
        columns = zip(first.descriptions, first.colours, first.scaling, strict=True)
        return [Band(tiles, index, *column) for index, column in enumerate(columns, 1)]

    moved = [reprojected(mosaic_text(bands(zone), first.nodata, folder), first) for zone in others]
    return bands(moved + main)


def _refuse_overlays(files: list[File], folder: Path) -> None:
    """Tiles may overlap. A file that lies mostly on others, and shows something else, is no tile."""
    boxes = shapely.box(*np.array([file.bounds for file in files]).T)
    one, other = shapely.STRtree(boxes).query(boxes)
    shared = shapely.area(shapely.intersection(boxes[one], boxes[other])) * (one != other)
    covered = np.bincount(one, shared, len(files)) / shapely.area(boxes)
    kinds = [(Path(f.name).parent, f.width, f.height, re.sub(r"\d", "", f.name)) for f in files]
    usual = Counter(kinds)
    suspects = sorted(np.flatnonzero(covered > 0.6), key=lambda index: usual[kinds[index]])
    for index in suspects[:_COMPARED_TILES]:
        neighbour = other[np.argmax(shared * (one == index))]
        if _differ(files[index], files[neighbour], shapely.bounds(boxes[index] & boxes[neighbour])):
            raise InputError(
                f"In {folder.name}, {files[index].name} and {files[neighbour].name} lie mostly on the same land "
                "and differ there, so they are not tiles of one image.",
                "Move the one that does not belong out of the folder, "
                "or join them with Raster > Miscellaneous > Merge.",
            )


def _differ(one: File, other: File, bounds: Sequence[float]) -> bool:
    patches = []
    for file in (one, other):
        with rasterio.open(file.path) as source:
            window = from_bounds(*bounds, source.transform)
            patch = source.read(1, window=window, out_shape=(128, 128), masked=True)
        patches.append(np.ma.masked_invalid(patch.astype(float)))
    apart = np.ma.abs(patches[0] - patches[1]).compressed()
    if not apart.size:
        return False
    if one.count == 1 and len(np.unique(patches[0].compressed())) < 64:  # class codes
        return bool((apart > 0).mean() > 0.01)
    return bool(apart.mean() > 0.25 * patches[0].std())  # more than JPEG would explain


def _refuse_systems(files: list[File], folder: Path) -> None:
    main, *others = by_system(files)
    if others:
        raise _unlike(others[0][0], main[0], "coordinate system", folder)


def _refuse_unlike(files: list[File], folder: Path, *keys: str) -> None:
    for key in keys:
        values = [str(getattr(file, key)) for file in files]
        if len(counts := Counter(values).most_common()) > 1:
            usual, odd = (files[values.index(value)] for value, _ in counts[:2])
            raise _unlike(odd, usual, _WORDS.get(key, "kind of bands"), folder)


def _unlike(odd: File, usual: File, what: str, folder: Path) -> InputError:
    return InputError(
        f"In {folder.name}, {odd.name} has another {what} than {usual.name}.",
        "Move it out of the folder, or convert it with Raster > Conversion or Raster > Projections.",
    )
