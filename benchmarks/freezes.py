"""Time the longest freeze of QGIS's window during each ordinary action of the plugin.

    .venv-qgis/bin/python recipes/driving.py benchmarks/freezes.py

A freeze is the time between two turns of the event loop, so it includes QGIS's own drawing. The
main thread's CPU time is given too, since other programs add little to it. The data is the sample,
cut into each number of districts in FREEZES_DISTRICTS.
"""

import math
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from qgis import processing
from qgis.core import QgsApplication, QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QWidget
from qgis.utils import iface, plugins

from evenground.recipes.driving import drag, longest_freeze

DISTRICTS = [int(n) for n in os.environ.get("FREEZES_DISTRICTS", "5000,50000").split(",") if n]
POINTS = 5000
QUIET_TURNS = 40  # with nothing going on, that end an action
FOLDER = Path(tempfile.mkdtemp())


def settled(is_done: Callable[[], object]) -> Iterator[None]:
    """Yield until `is_done`, and QGIS has no task or drawing left."""
    quiet = 0
    while quiet < QUIET_TURNS:
        yield
        dock = plugins["evenground"].dock
        is_busy = (
            iface.mapCanvas().isDrawing()
            or QgsApplication.taskManager().countActiveTasks()
            or dock is None
            or dock.is_busy()
            or dock.explorer.printing.is_busy()
        )
        quiet = quiet + 1 if is_done() and not is_busy else 0


def timed(
    title: str, *actions: Callable[[], object], until: Callable[[], object] = lambda: True
) -> Iterator[None]:
    """Do each of the `actions` and let QGIS settle, then print the longest freeze."""

    def steps() -> Iterator[None]:
        for action in actions:
            action()
            yield from settled(until)

    wall, cpu = yield from longest_freeze(steps())
    print(f"{title:<50}{wall:>8.0f}{cpu:>8.0f}", file=sys.__stdout__, flush=True)


def run(title: str, dock: QWidget, button: QWidget) -> Iterator[None]:
    """Time a job that ends in a new table."""
    before = dock.explorer.results

    def is_shown() -> bool:
        assert not dock.status.words.styleSheet(), dock.status.text()
        return dock.explorer.results is not before and bool(dock.explorer.table.rows)

    yield from timed(title, button.click, until=is_shown)


def explore(dock: QWidget) -> Iterator[None]:
    explorer = dock.explorer
    table = explorer.table
    views = range(table.question.count())
    yield from timed(
        "  each view", *(partial(table.question.setCurrentIndex, n) for n in reversed(views))
    )
    orders = Qt.SortOrder.AscendingOrder, Qt.SortOrder.DescendingOrder
    sorts = [partial(table.view.sortByColumn, n, order) for n in (0, 1) for order in orders]
    yield from timed("  sorting", *sorts)
    yield from timed("  picking a row", partial(table.view.selectRow, 3))
    yield from timed("  picking every row", table.view.selectAll, table.view.clearSelection)
    yield from timed("  Zoom to the worst", explorer.worst.click, explorer.compare.click)
    iface.mapCanvas().zoomToFullExtent()
    yield from settled(lambda: True)
    yield from timed("  Print layout", explorer.layout_button.click)
    for designer in iface.openLayoutDesigners():
        designer.close()
    yield from settled(lambda: True)


def squares(over: QgsRasterLayer, count: int) -> QgsVectorLayer:
    """Add a layer of a little under `count` districts to the project."""
    side = 1.01 * math.sqrt(over.extent().area() / count)
    values = {"TYPE": 2, "EXTENT": over, "HSPACING": side, "VSPACING": side, "CRS": over.crs()}
    path = str(FOLDER / f"squares-{count}.gpkg")
    processing.run("native:creategrid", {**values, "OUTPUT": path})
    return QgsProject.instance().addMapLayer(QgsVectorLayer(path, "squares"))


def paint(dock: QWidget) -> Iterator[None]:
    def is_drawn() -> bool:
        live = dock.page and dock.page.live
        return bool(live) and not (live.picture.image.isNull() or live.session.is_busy())

    canvas = iface.mapCanvas()
    yield from timed("Opening the brush", dock.explorer.paint.click, until=is_drawn)
    stroke = [canvas.center().project(100 * step, 90) for step in range(4)]
    yield from timed("  a stroke", partial(drag, canvas, stroke), until=is_drawn)
    yield from timed("  closing it", dock.page.finish)


def label(dock: QWidget) -> Iterator[None]:
    check = dock.checking
    dock.tabs.setCurrentWidget(check)
    check.sample.points.setValue(POINTS)
    yield from timed(f"Drawing {POINTS:,} points", check.draw.click, until=check.file.filePath)
    yield from timed("  opening the labeller", check.label.click, until=lambda: dock.page)
    yield from timed("  an answer", *[partial(QTest.keyClick, dock.page, "1")] * 3)
    yield from timed("  closing it", dock.page.finish)


def walk() -> Iterator[None]:
    plugin = plugins["evenground"]
    iface.mainWindow().resize(1366, 768)  # a common laptop
    yield from range(200)
    print(f"{'Longest freeze, ms':<50}{'wall':>8}{'CPU':>8}", file=sys.__stdout__)
    yield from timed("Opening the dock", plugin.action.trigger)
    dock = plugin.dock
    inputs = dock.inputs
    inputs.folder.setFilePath(str(FOLDER))
    yield from run("Try the sample", dock, dock.mapping.demo)
    yield from explore(dock)
    yield from paint(dock)
    yield from label(dock)
    landcover = dock.explorer.layer("LANDCOVER")
    for count in DISTRICTS:
        districts = squares(landcover, count)
        dock.tabs.setCurrentWidget(dock.mapping)
        yield from settled(lambda: True)
        picks = {"job": "audit", "raster": landcover.id(), "DISTRICTS": districts.id()}
        yield from timed(
            f"Picking layers and checking them, {districts.featureCount():,} districts",
            partial(inputs.fill, picks),
            until=dock.mapping.estimate.text,
        )
        yield from run("  an audit, to its table", dock, dock.mapping.run)
        yield from explore(dock)
