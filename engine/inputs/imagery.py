"""Imagery: its bands, where it has data, and its values at any pixel size."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import MaskFlags, Resampling
from rasterio.io import DatasetReader
from rasterio.windows import Window

from ..errors import InputError
from .bands import QUALITY, RGB, band_names, plain_name
from .clouds import Clouds, is_unseen
from .collar import Collar
from .grid import Grid
from .raster import Raster, has_data
from .source import Source

SAMPLE_WINDOWS = 48
MOST_REFLECTANCE = 2  # a model whose bands average more learnt stored values
FULL_SCALES = (1, 255, 1023, 2047, 4095, 10000, 16383, 65535)


class Imagery(Raster):
    """An image to map.

    Args:
        path: As for `Raster`.
        bands: The name of each band, in place of the file's.
        mask: Cloud and shadow, as for `Clouds`.
        placed: As for `Raster`.
        as_stored: As for `Raster`.

    Attributes:
        bands: Each band's number by name, less those of alpha and quality.
        pixel_metres: The ground size of a pixel, across and down, if it is georeferenced.
    """

    def __init__(
        self,
        path: Source,
        bands: Sequence[str] | None = None,
        *,
        mask: Source | None = None,
        placed: bool = True,
        as_stored: bool = False,
    ) -> None:
        super().__init__(path, "imagery", placed=placed, as_stored=as_stored)
        reopen = partial(Imagery, path, bands, mask=mask, placed=placed, as_stored=True)
        self._reopen = None if as_stored else reopen
        self._views: dict[tuple[str, ...], Imagery] = {}
        names = band_names(self.dataset, bands, self.name)
        self._alpha = names.index("alpha") + 1 if "alpha" in names else None
        if self._alpha and not bands and not self._is_transparency(self._alpha):
            names[self._alpha - 1] = "nir"
            self._alpha = None
        indexes = {name: index for index, name in enumerate(names, 1) if name != "alpha"}
        self.bands = {name: index for name, index in indexes.items() if name not in QUALITY}
        self._quality = {name: index for name, index in indexes.items() if name in QUALITY}
        if not self.bands:
            raise InputError(f"{self.name} holds only a mask.", "Give the image's own bands.")
        self._clouds = Clouds(mask, self) if mask else None
        self.pixel_metres = self.grid.pixel_metres() if self.grid.crs else None
        flags = self.dataset.mask_flag_enums[0]
        self._masked = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags
        declared = self._alpha or (self._masked and not self.is_folder)
        with self.reading():
            declared = declared or self.dataset.nodata is not None
            self._collar = None if declared else Collar.find(self.dataset)

    def for_model(self, bands: Sequence[str], means: Sequence[float]) -> "Imagery":
        """Return the imagery in the form that a model learnt.

        A model that learnt a product's stored values, or its files under other names, gets those.

        Args:
            bands: The model's bands.
            means: The mean of each in its training data.

        Returns:
            That form, or this imagery where it already fits or nothing does.
        """
        if self._reopen is None:
            return self
        rescaled = self.is_folder and self.dataset.scales[0] < 1
        if set(bands) <= set(self.bands) and not (rescaled and np.median(means) > MOST_REFLECTANCE):
            return self
        if tuple(bands) not in self._views:
            self._views[tuple(bands)] = _as_stored(self._reopen, bands) or self
        return self._views[tuple(bands)]

    def read(
        self, bands: Sequence[str], window: Window, shape: tuple[int, int]
    ) -> NDArray[np.float32]:
        """Read values, with their scale and offset applied.

        Args:
            bands: The bands' names.
            window: The pixels to read.
            shape: The rows and columns to resample them to.

        Returns:
            Values by band, row and column; NaN where there is no data.
        """
        indexes = [self.bands[name] for name in bands]
        least, most = sorted((window.height / shape[0], window.width / shape[1]))
        shrunk = least >= 1 and most >= 1.9
        resampling = Resampling.average if shrunk else Resampling.bilinear
        with self.pixels() as source:
            stored = source.read(
                indexes, window=window, out_shape=(len(bands), *shape), resampling=resampling
            )
            valid = has_data(stored, source.nodata) & self._unmasked(source, window, shape)
        values = self._scaled(stored, bands)
        if not valid.all():
            values[:, ~valid] = np.nan
        return values

    def valid(self, window: Window, shape: tuple[int, int]) -> NDArray[np.bool_]:
        """Find where there is data, judged at each pixel's centre with no blending.

        Args:
            window: The pixels to read.
            shape: The rows and columns to resample them to.

        Returns:
            False on no data and cloud.
        """
        indexes = list(self.bands.values())
        with self.pixels() as source:
            valid = self._unmasked(source, window, shape)
            if source.nodata is not None or np.dtype(source.dtypes[0]).kind == "f":
                valid &= has_data(
                    source.read(indexes, window=window, out_shape=(len(indexes), *shape)),
                    source.nodata,
                )
        return valid

    def sample(self, bands: Sequence[str]) -> NDArray[np.float32]:
        """Return valid pixels from all over the imagery, with a row for each of `bands`."""
        return self._sample[[list(self.bands).index(name) for name in bands]]

    def white(self, bands: Sequence[str]) -> float:
        """Return the value that shows as white when `bands` are viewed as a photograph."""
        source = self.dataset
        if source.dtypes[0] == "uint8" and source.scales[0] == 1:
            return 255.0
        values = self.sample(bands)
        bright = np.percentile(values, 99.5)
        top = values.max()
        full = next((scale for scale in FULL_SCALES if top <= scale * 1.001), math.inf)
        return float(full if bright > 0.45 * full else max(float(bright), 1e-6) / 0.9)

    def picture(self, grid: Grid) -> NDArray[np.uint8]:
        """Return rows, columns and colours to look at on `grid`, with one stretch for the whole imagery."""
        bands = list(RGB) if set(RGB) <= set(self.bands) else (list(self.bands) * 3)[2::-1]
        stored, valid = self.read_on(grid, [self.bands[name] for name in bands])
        low, high = self._stretch[:, [list(self.bands).index(name) for name in bands]]
        if max(self.grid.pixel_metres()) < 2:  # a photograph keeps its own colours
            low = 0
            high = high.max()
        shown = (self._scaled(stored, bands).transpose(1, 2, 0) - low) / np.maximum(
            high - low, 1e-9
        )
        return np.where(valid[..., None], shown * 255, 255).clip(0, 255).astype(np.uint8)

    def _scaled(self, stored: NDArray[Any], bands: Sequence[str]) -> NDArray[np.float32]:
        values = stored.astype(np.float32)
        source = self.dataset
        for band, name in zip(values, bands, strict=True):
            scale = source.scales[self.bands[name] - 1]
            offset = source.offsets[self.bands[name] - 1]
            if (scale, offset) != (1, 0):
                band[:] = band * scale + offset
        return values

    @cached_property
    def _stretch(self) -> NDArray[np.float32]:
        return np.percentile(self._sample, [0.5, 99.5], axis=1).astype(np.float32)

    @cached_property
    def _sample(self) -> NDArray[np.float32]:
        found = []
        for window in self._random_windows():
            values = self.read(list(self.bands), window, (window.height, window.width))[:, ::2, ::2]
            if (valid := ~np.isnan(values[0])).any():
                found.append(values[:, valid])
            if len(found) == SAMPLE_WINDOWS:
                break
        if not found:
            raise no_data_error(self)
        return np.concatenate(found, axis=1)

    def _random_windows(self) -> Iterator[Window]:
        return self.grid.shuffled(256, np.random.default_rng(0), self.coverage())

    def _is_transparency(self, index: int) -> bool:
        """Infrared is often tagged as alpha; true alpha is nearly all clear or opaque."""
        with self.reading():
            parts = [
                self.dataset.read(index, window=w).ravel()
                for w in islice(self._random_windows(), 8)
            ]
        values = np.concatenate(parts)
        return bool(((values == 0) | (values == values.max())).mean() > 0.8)

    def _unmasked(
        self, source: DatasetReader, window: Window, shape: tuple[int, int]
    ) -> NDArray[np.bool_]:
        seen = np.ones(shape, bool)
        if self._alpha:
            seen = source.read(self._alpha, window=window, out_shape=shape) > 0
        elif self._masked:
            seen = source.read_masks(1, window=window, out_shape=shape) > 0
        if self._collar:
            seen &= ~self._collar.covers(source, window, shape)
        for kind, index in self._quality.items():
            seen &= ~is_unseen(kind, source.read(index, window=window, out_shape=shape))
        if self._clouds:
            part = self.grid.part(window).scaled(window.width / shape[1], window.height / shape[0])
            seen &= ~self._clouds.over(part)
        return seen

    def fingerprint(self) -> str:
        """Return text that changes when its files, bands or mask do."""
        return repr(
            (super().fingerprint(), self.bands, self._clouds and self._clouds.fingerprint())
        )


def _as_stored(reopen: Callable[[], Imagery], bands: Sequence[str]) -> Imagery | None:
    """Open imagery unscaled, under a model's names for its bands, if they can be its names."""
    try:
        stored = reopen()
    except InputError:
        return None
    if set(bands) <= set(stored.bands):
        return stored
    layers = stored.bands | {name: i for name, i in stored._quality.items() if name in bands}
    in_order = sorted(layers.items(), key=lambda layer: layer[1])
    if len(bands) != len(layers) or not all(
        plain_name(wanted) in (name, f"band{index}")
        for wanted, (name, index) in zip(bands, in_order, strict=True)
    ):
        return None
    stored.bands = dict(zip(bands, sorted(layers.values()), strict=True))
    return stored


def no_data_error(imagery: Imagery) -> InputError:
    """Make the error for `imagery` that has nothing to map."""
    return InputError(
        f"Every pixel of {imagery.name} that would be mapped is marked as no data, or as cloud.",
        "Check the imagery's no-data value and any mask, and that the districts lie on it.",
    )
