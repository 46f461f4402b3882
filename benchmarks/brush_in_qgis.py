"""Time the brush in real QGIS, from letting go of the mouse to the redrawn view.

    .venv-qgis/bin/python recipes/driving.py benchmarks/brush_in_qgis.py

The image is `places`, repeated to 1 Gpx. A simulated user visits 25 views that were never seen
before, and paints 20 true strokes in each. Then 30 more strokes are timed.
"""

import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

from osgeo import gdal
from qgis.core import QgsPointXY, QgsProject, QgsRasterLayer, QgsRectangle
from qgis.PyQt.QtCore import QTimer
from qgis.utils import iface

from evenground.recipes.driving import drag, press, shown_dock, until

PLACES = Path(os.environ["EVENGROUND_DATA"], "places")
VIEWS = int(os.environ.get("BRUSH_VIEWS", "25"))
STROKES_A_VIEW = 20
TIMED_STROKES = 30
ACROSS = 5
DOWN = 11
CLASSES = ["bare", "grass", "paved", "paved", "tree", "water", "crop", "building"]  # by label


def repeated(name: str, folder: Path) -> QgsRasterLayer:
    """Return a mosaic of copies of one of the rasters of `places`."""
    source = gdal.Open(str(PLACES / f"{name}.tif"))
    west, pixel, _, north, *_ = source.GetGeoTransform()
    width = source.RasterXSize * pixel
    height = source.RasterYSize * pixel
    copies = []
    for number in range(ACROSS * DOWN):
        left = west + number % ACROSS * width
        top = north - number // ACROSS * height
        copies.append(str(folder / f"{name}-{number}.vrt"))
        gdal.Translate(copies[-1], source, outputBounds=[left, top, left + width, top - height])
    gdal.BuildVRT(str(folder / f"{name}.vrt"), copies)
    return QgsRasterLayer(str(folder / f"{name}.vrt"), name)


def report(title: str, seconds: list[float]) -> None:
    line = f"{title}: median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s"
    print(f"{line} (of {len(seconds)})", file=sys.__stdout__)


def walk() -> Iterator[None]:
    folder = Path(tempfile.mkdtemp())
    os.environ["EVENGROUND_CACHE"] = os.environ.get("EVENGROUND_CACHE", str(folder / "cache"))
    imagery = QgsProject.instance().addMapLayer(repeated("imagery", folder))
    labels = repeated("labels", folder)
    iface.mainWindow().resize(1366, 768)  # a common laptop
    dock = yield from shown_dock()
    dock.inputs.folder.setFilePath(str(folder))
    canvas = iface.mapCanvas()
    rng = random.Random(0)
    whole = imagery.extent()

    def visit() -> None:
        """Go somewhere new, at one pixel of the imagery to one of the screen."""
        x = whole.xMinimum() + rng.uniform(0.03, 0.97) * whole.width()
        y = whole.yMinimum() + rng.uniform(0.03, 0.97) * whole.height()
        size = canvas.size() * imagery.rasterUnitsPerPixelX()
        canvas.setExtent(
            QgsRectangle.fromCenterAndSize(QgsPointXY(x, y), size.width(), size.height())
        )
        canvas.refresh()

    def stroke() -> bool:
        view = canvas.extent()
        for _ in range(200):
            x = view.xMinimum() + rng.uniform(0.05, 0.9) * view.width()
            y = view.yMinimum() + rng.uniform(0.05, 0.9) * view.height()
            points = [QgsPointXY(x + 3 * step, y) for step in range(4)]
            codes = {labels.dataProvider().sample(point, 1)[0] for point in points}
            if len(codes) == 1 and (code := codes.pop()) >= 1:
                painter.classes.list.setCurrentRow(
                    list(painter.classes.legend).index(CLASSES[int(code) - 1])
                )
                drag(canvas, points)
                return True
        return False

    def timed(action: Callable[[], object], seconds: list[float]) -> Iterator[None]:
        drawn.clear()
        began = time.perf_counter()
        action()
        yield from until(lambda: drawn and not painter.live.session.is_busy())
        canvas.viewport().repaint()
        seconds.append(time.perf_counter() - began)

    yield from until(lambda: canvas.mapSettings().destinationCrs().isValid())
    yield from range(100)
    visit()
    yield from press(dock.improving.paint)
    painter = dock.page
    drawn: list[bool] = []
    painter.live.redrawn.connect(lambda: drawn.append(True))
    first: list[float] = []
    yield from timed(lambda: None, first)
    ticks = [time.perf_counter()]
    heartbeat = QTimer()
    heartbeat.timeout.connect(lambda: ticks.append(time.perf_counter()))
    heartbeat.start(10)
    new_views: list[float] = []
    while painter.corrections.count() < VIEWS * STROKES_A_VIEW:
        yield from timed(visit, new_views)
        for _ in range(STROKES_A_VIEW):
            is_labelled = stroke()
            yield
        if is_labelled:
            yield from timed(stroke, [])
    strokes: list[float] = []
    count = painter.corrections.count()
    for _ in range(TIMED_STROKES):
        yield from timed(stroke, strokes)
    size = f"{imagery.width() * imagery.height() / 1e9:.2f} Gpx"
    print(f"{size}, seen at {canvas.width()} x {canvas.height()}", file=sys.__stdout__)
    report("Starting the engine, to the first view", first)
    report("A view that is not yet encoded", new_views)
    report(f"A stroke, after {count} others", strokes)
    report(
        "Between turns of QGIS's event loop",
        [b - a for a, b in pairwise(ticks)],
    )
    painter.finish()
