"""`errors.tif`, where the map is wrong, and `mistakes.tif`, what was mistaken for what there."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import zstandard
from numpy.typing import NDArray
from rasterio.windows import Window

from ..auditing.comparison import LEFT_OUT, Comparison
from ..auditing.counts import Labels, Seen
from ..auditing.one_class import PRESENT
from ..inputs.legend import LandClass
from .names import ERRORS, MISTAKES
from .rasters import write_classes
from .wording import class_name

# Colours that imagery seldom has, from the commonest mistake down; the last is for all the others.
MISTAKE_COLOURS = ["#ff00c8", "#00e5ff", "#ffe600", "#ff6a00", "#3d4dff", "#7dff4d", "#ffffff"]
AGREES = LandClass(code=1, name="agrees", colour="#e8e8e8")
DISAGREES = LandClass(code=2, name="disagrees", colour=MISTAKE_COLOURS[0])


def mistake_name(reference: int, mapped: int, classes: list[str], one_class: bool = False) -> str:
    """Say what was mistaken for what.

    Args:
        reference: The reference's class, counted from 1 in `classes`.
        mapped: The map's class.
        classes: The audit's classes.
        one_class: Whether the reference shows only the first of them.

    Returns:
        A phrase such as "crop mapped as grass".
    """
    if one_class:
        return f"{classes[0]} missed" if reference == PRESENT else f"wrongly mapped as {classes[0]}"
    return f"{class_name(classes[reference - 1])} mapped as {class_name(classes[mapped - 1])}"


@contextmanager
def write_errors(folder: Path, comparison: Comparison) -> Iterator[Seen]:
    """Write both rasters from the windows that the audit counts, with styles to lay over imagery.

    Mistakes are numbered from the commonest, so their windows wait on disk until all are counted.

    Args:
        folder: Where to write them.
        comparison: The map and the reference.

    Yields:
        A function to be shown each window, as runs of the reference's classes and the map's.
    """
    classes = comparison.matching.classes
    side = len(classes) + 1
    totals = np.zeros(side * side)
    spooled: list[tuple[Window, int]] = []
    with tempfile.TemporaryFile(dir=folder) as spool:
        with write_classes(
            folder / ERRORS, comparison.grid, [AGREES, DISAGREES], overlay=[DISAGREES]
        ) as write:

            def seen(window: Window, labels: Labels, lengths: NDArray[np.intp]) -> None:
                reference = comparison.spec.as_classes(labels[0])
                mapped = labels[1]
                scored = (reference > 0) & (reference < LEFT_OUT) & (mapped > 0)
                wrong = scored & (reference != mapped)
                write(window, _pixels(scored.view(np.uint8) + wrong, lengths, window))
                if wrong.any():
                    pairs = (reference.astype(np.uint16) * side + mapped) * wrong
                    totals[1:] += np.bincount(pairs, lengths, len(totals))[1:]
                    runs = np.stack([pairs, lengths.astype(np.uint16)])
                    spooled.append((window, spool.write(zstandard.compress(runs.tobytes(), -1))))

            yield seen

        ranked = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
        codes = np.zeros(len(totals), np.uint8)
        codes[ranked] = np.arange(1, len(ranked) + 1).clip(max=len(MISTAKE_COLOURS))
        one_class = bool(comparison.spec.one_class)
        names = [mistake_name(p // side, p % side, classes, one_class) for p in ranked.tolist()]
        if len(names) > len(MISTAKE_COLOURS):
            names[len(MISTAKE_COLOURS) - 1 :] = ["other mistakes"]
        legend = [
            LandClass(code=code, name=name, colour=MISTAKE_COLOURS[code - 1])
            for code, name in enumerate(names, 1)
        ]
        spool.seek(0)
        with write_classes(folder / MISTAKES, comparison.grid, legend, overlay=legend) as write:
            for window, size in spooled:
                runs = np.frombuffer(zstandard.decompress(spool.read(size)), np.uint16)
                pairs, lengths = runs.reshape(2, -1)
                write(window, _pixels(codes.take(pairs), lengths, window))


def _pixels(
    values: NDArray[np.uint8], lengths: NDArray[np.integer], window: Window
) -> NDArray[np.uint8]:
    return values.repeat(lengths).reshape(window.height, window.width)
