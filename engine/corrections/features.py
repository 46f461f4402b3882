"""A model's features over one image, kept in cells so that a new head costs no network."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rasterio.windows import Window

from ..inputs.districts import Districts
from ..inputs.imagery import Imagery, no_data_error
from ..models.card import STEP
from ..models.head import Features, Floats, Head
from ..models.model import Model
from ..models.preprocess import Preprocessor
from ..runtimes.extractor import Extractor
from ..workers import in_threads
from .refit import ON_BANDS, Prior, Refitter

CELL = 256  # pixels a side
MOST_BYTES = 400 * 2**20
CHIP = 448  # pixels a side, of the survey's samples of the imagery
CHIPS = 16
ROWS_A_CHIP = 128
BAND_PATCH = 3  # pixels a side over which band features are much alike


@dataclass(frozen=True)
class Pixels:
    """Some pixels of the working grid, one a row, with their features."""

    rows: NDArray[np.intp]
    cols: NDArray[np.intp]
    features: Floats

    @classmethod
    def joined(cls, parts: list["Pixels"]) -> "Pixels":
        """Return all of the `parts`, of which there is at least one, end to end."""
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


class FeatureCache:
    """Computes features where they are asked for, and keeps the most recent ones.

    Args:
        imagery: What the model looks at.
        model: Any model.
        extractor: That model's features.
        districts: The land that the survey keeps to.
    """

    def __init__(
        self, imagery: Imagery, model: Model, extractor: Extractor, districts: Districts | None
    ) -> None:
        self.view = Preprocessor(imagery, model.card)
        self.side = min(CELL, extractor.side)
        self.on_bands = model.card.features == "bands"
        self._extractor = extractor
        self._cells: OrderedDict[tuple[int, int], tuple[Features, NDArray[np.bool_]]] = (
            OrderedDict()
        )
        self._lock = threading.Lock()
        layers = [districts.layer] if districts else []
        within = [self.view.work.to_pixels(layer.shapes, layer.crs) for layer in layers]
        chip = model.card.tile or CHIP
        self._chips = self._sampled(self.view.scattered(chip, np.random.default_rng(0), *within))

    @property
    def patch(self) -> int:
        """The side, in pixels, of the land that one example speaks for."""
        return BAND_PATCH if self.on_bands else STEP

    def cell(self, window: Window) -> tuple[Features, NDArray[np.bool_]]:
        """Return the features of a `window` of `side` on the cells' lattice, and where it has data."""
        key = (window.row_off, window.col_off)
        with self._lock:
            if key in self._cells:
                self._cells.move_to_end(key)
                return self._cells[key]
        whole = Window(window.col_off, window.row_off, self.side, self.side)
        features = self._extractor.features(self.view, whole)
        features = Features(features.tokens, features.detail.copy(), features.margin)
        found = (features, self.view.read(whole)[1])
        with self._lock:
            self._cells[key] = found
            size = features.tokens.nbytes + features.detail.nbytes
            while len(self._cells) > max(1, MOST_BYTES // size):
                self._cells.popitem(last=False)
        return found

    def at(self, rows: NDArray[np.intp], cols: NDArray[np.intp]) -> Pixels:
        """Return those of the pixels at `rows` and `cols` that have data, in the order of their cells."""
        height, width = self.view.work.shape
        inside = (rows >= 0) & (rows < height) & (cols >= 0) & (cols < width)
        places = pd.DataFrame({"row": rows[inside], "col": cols[inside]})
        parts = [Pixels(rows[:0], cols[:0], np.zeros((0, len(self.head.weights)), np.float32))]
        corners = [places[axis] // self.side * self.side for axis in places]
        for (top, left), some in places.groupby(corners):
            features, valid = self.cell(Window(int(left), int(top), self.side, self.side))
            own = some.to_numpy() - (top, left)
            own = own[valid[*own.T]]
            parts.append(Pixels(own[:, 0] + top, own[:, 1] + left, features.at(*own.T)))
        return Pixels.joined(parts)

    @cached_property
    def head(self) -> Head:
        """The model's head, scaled so that its logits are calibrated."""
        head = self._extractor.head
        scale = np.float32(1 / self.view.card.calibration.temperature)
        return Head(head.tokens * scale, head.detail * scale, head.bias * scale)

    @cached_property
    def survey(self) -> Pixels:
        """Pixels from all over the place. They are the same whatever has been looked at or painted."""
        if not (chips := self.scout(CHIPS)):
            raise no_data_error(self.view.imagery)
        return Pixels.joined(chips)

    @cached_property
    def refitter(self) -> Refitter:
        """What fits new heads for this place."""
        return Refitter(self.head, self.survey.features, ON_BANDS if self.on_bands else Prior())

    def scout(self, count: int) -> list[Pixels]:
        """Return pixels from up to `count` more chips of the place, picked at random."""
        return list(in_threads(self._from_chip, list(islice(self._chips, count)), 2))

    def _sampled(
        self, windows: Iterator[Window]
    ) -> Iterator[tuple[Window, Floats, NDArray[np.bool_]]]:
        read = ((window, *self.view.read(window)) for window in windows)
        return (chip for chip in read if chip[2].any())

    def _from_chip(self, chip: tuple[Window, Floats, NDArray[np.bool_]]) -> Pixels:
        """The encoder sees the chip alone, which costs a fraction of the tiles that lie under it."""
        window, image, valid = chip
        count = ROWS_A_CHIP * (4 if self.on_bands else 1)
        picked = np.random.default_rng(0).choice(np.flatnonzero(valid), count)
        rows, cols = np.divmod(picked, valid.shape[1])
        features = self._extractor.of_image(image).at(rows, cols)
        return Pixels(rows + window.row_off, cols + window.col_off, features)
