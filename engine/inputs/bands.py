"""Which band is which."""

import re
from collections.abc import Sequence

from rasterio.io import DatasetReader

from ..errors import InputError

RGB = ("red", "green", "blue")
_SPELLINGS = {
    "r": "red",
    "g": "green",
    "b": "blue",
    "a": "alpha",
    "n": "nir",
    "nearinfrared": "nir",
}
SENTINEL = {
    "B01": "coastal", "B02": "blue", "B03": "green", "B04": "red", "B05": "rededge1",
    "B06": "rededge2", "B07": "rededge3", "B08": "nir", "B8A": "nir2", "B09": "vapour",
    "B10": "cirrus", "B11": "swir1", "B12": "swir2",
}  # fmt: skip
_LANDSAT = {
    "L[CO]0[89]": ("coastal", "blue", "green", "red", "nir", "swir1", "swir2"),
    "L[ET]0[457]": ("blue", "green", "red", "nir", "swir1", "thermal", "swir2"),
}


def band_names(source: DatasetReader, stated: Sequence[str] | None, file: str) -> list[str]:
    """A name for each band: the user's, else the file's, else `band1`, `band2` and so on."""
    numbered = [f"band{index}" for index in source.indexes]
    colours = [colour.name for colour in source.colorinterp]
    if stated:
        names = [_plain(name) for name in stated]
        if len(names) == source.count - 1 and colours[-1] == "alpha":
            names.append("alpha")
        if len(names) != source.count or len(set(names)) < len(names):
            raise InputError(
                f"{file} has {source.count} bands, but --bands gives {', '.join(names)}.",
                "Name each band once, in order, as in --bands blue,green,red,nir.",
            )
        return names
    described = [_plain(text or "") for text in source.descriptions]
    tagged = [colour if colour in (*RGB, "alpha", "nir") else "" for colour in colours]
    # GDAL tags any three bytes as red, green and blue, so descriptions are better evidence.
    trusted = described if {*RGB, "nir"} & set(described) or not set(RGB) <= set(tagged) else tagged
    names = [a or b or c for a, b, c in zip(trusted, tagged, numbered, strict=True)]
    if names == numbered and source.count == 3 and source.dtypes[0] == "uint8":
        return list(RGB)
    return names if len(set(names)) == len(names) else numbered


def band_in_name(file: str) -> str | None:
    """The band that a file's name says it holds. A bare B4 says nothing: sensors number them differently."""
    words = re.split(r"[\W_]+", file.upper())
    for sensor, names in _LANDSAT.items():
        if re.fullmatch(sensor, words[0]) and re.fullmatch("B[1-7]", words[-1]):
            return names[int(words[-1][1]) - 1]
    known = SENTINEL | {name.upper(): name for name in (*SENTINEL.values(), "scl")}
    return next((known[word] for word in reversed(words) if word in known), None)


def _plain(name: str) -> str:
    name = re.sub(r"[\W_]", "", name.casefold())
    return _SPELLINGS.get(name, name)
