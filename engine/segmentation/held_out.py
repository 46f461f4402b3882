"""The held-out map: each labelled pixel's class from the fit that never saw it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..inputs.grid import Grid
from ..models.card import STEP
from ..models.head import Head
from ..models.preprocess import Preprocessor
from ..runtimes.runtime import Prediction, Runtime
from .plan import MapWindow

RIM = 64  # of context round a cell that is mapped by itself


@dataclass(frozen=True)
class HeldOut:
    """Cross-fitted models, with which a map can be scored on the labels that it learnt.

    Attributes:
        fits: For each fold, a fit that never saw it: a head, where the model has one.
        folds: Gives each pixel's fold on a part of the map's grid; 0 where nothing was learnt.
    """

    fits: Mapping[int, Runtime | Head]
    folds: Callable[[Grid], NDArray[np.uint8]]

    def classes(
        self, view: Preprocessor, job: MapWindow, image: NDArray[np.float32], mapped: Prediction
    ) -> NDArray[np.uint8]:
        """Map a window again, with each fold's pixels from the fit that never saw them.

        Args:
            view: The imagery.
            job: The window.
            image: Its context, as the model takes it.
            mapped: What the model itself made of it.

        Returns:
            Indices into the card's classes, over the job's target.
        """
        folds = self.folds(view.grid.part(job.target))
        unseen = view.to_map(job.crop(mapped.classes), job.target).copy()
        for fold, fit in self.fits.items():
            if not (here := folds == fold).any():
                continue
            if not isinstance(fit, Head):
                unseen[here] = view.to_map(_predict(fit, view, job, image, here), job.target)[here]
            elif mapped.head_input:
                rows, cols = view.from_map(*np.nonzero(here))
                unseen[here] = fit.at(mapped.head_input, rows, cols).argmax(axis=1)
            else:
                raise TypeError("Heads can stand in only for a model that has one.")
        return unseen


def _predict(
    runtime: Runtime,
    view: Preprocessor,
    job: MapWindow,
    image: NDArray[np.float32],
    wanted: NDArray[np.bool_],
) -> NDArray[np.uint8]:
    """Over the job's core. For a few points, only the cells that hold them are mapped."""
    margin = job.core.row_off - job.context.row_off
    rim = min(margin // 16 * 16, RIM)
    rows, cols = np.nonzero(wanted)
    cells = np.argwhere(np.bincount(
        rows // view.steps[1] * (across := job.core.width // STEP) + cols // view.steps[0],
        minlength=job.core.height // STEP * across,
    ).reshape(-1, across)) * STEP  # fmt: skip
    if view.card.tile or 2 * len(cells) * (STEP + 2 * rim) ** 2 > image[0].size:
        return job.crop(runtime.predict([image], margin)[0].classes)
    classes = np.zeros((job.core.height, job.core.width), np.uint8)
    side = STEP + 2 * rim
    crops = [image[:, y : y + side, x : x + side] for y, x in cells + margin - rim]
    for (y, x), found in zip(cells, runtime.predict(crops, rim), strict=True):
        classes[y : y + STEP, x : x + STEP] = found.classes
    return classes
