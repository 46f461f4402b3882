"""Take the manual's pictures: `.venv-qgis/bin/python recipes/driving.py recipes/screenshot.py`."""

import os
import tempfile
from collections.abc import Generator, Iterator
from pathlib import Path

from qgis.core import QgsLayoutExporter, QgsPointXY, QgsProject
from qgis.gui import QgsFileWidget, QgsMapCanvas
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QDockWidget, QToolBar, QWidget
from qgis.utils import iface

from evenground.recipes.driving import drag, press, shown_dock, until
from evenground.ui.resources import ROOT

WINDOW = iface.mainWindow()
PICTURES = Path(os.environ.get("PICTURES", ROOT / "docs" / "pictures"))
SCRATCH = Path(tempfile.mkdtemp())
# Columns and rows of the sample's imagery.
STROKES = {
    "road": [
        [(146, 164), (165, 164), (185, 162)],
        [(240, 149), (255, 145), (270, 143)],
        [(62, 102), (78, 96), (94, 89)],
    ],
    "bare clay": [[(233, 76), (236, 75)], [(281, 201), (285, 201)]],
}


def shoot(name: str, widget: QWidget = WINDOW, *, square: bool = False) -> Iterator[None]:
    """Save a picture of `widget` under this `name`, whole or its middle `square`, once the maps are drawn."""
    iface.messageBar().clearWidgets()
    yield from range(100)
    yield from until(lambda: not any(c.isDrawing() for c in WINDOW.findChildren(QgsMapCanvas)))
    yield from range(40)
    paths = {box: box.filePath() for box in WINDOW.findChildren(QgsFileWidget) if box.isVisible()}
    for is_shortened in (True, False):  # the pictures leave out the scratch folder
        for box, path in paths.items():
            box.blockSignals(True)
            box.setFilePath(path.replace(f"{SCRATCH}{os.sep}", "") if is_shortened else path)
            box.blockSignals(False)
        if is_shortened:
            margin = (widget.height() - widget.width()) // 2 if square else 0
            widget.grab(widget.rect().adjusted(0, margin, 0, -margin)).save(
                str(PICTURES / f"{name}.png")
            )


def open_dock() -> Generator[None, None, QWidget]:
    """Tidy the window, and return the plugin's dock."""
    WINDOW.resize(1280, 860)
    for bar in WINDOW.findChildren(QToolBar):
        bar.setVisible(bar.objectName() in ("mFileToolBar", "mMapNavToolBar"))
    WINDOW.findChild(QDockWidget, "Browser").hide()
    dock = yield from shown_dock()
    WINDOW.resizeDocks([dock], [430], Qt.Orientation.Horizontal)
    dock.inputs.folder.setFilePath(str(SCRATCH / "results"))
    return dock


def print_page(dock: QWidget, name: str) -> Iterator[None]:
    """Save the print layout of the result in `dock` under this `name`."""
    dock.explorer.layout_button.click()
    yield from until(lambda: not dock.explorer.printing.is_busy())
    for designer in iface.openLayoutDesigners():
        designer.close()
    exporter = QgsLayoutExporter(QgsProject.instance().layoutManager().layouts()[-1])
    exporter.renderPageToImage(0, dpi=100).save(str(PICTURES / f"{name}.png"))


def paint(dock: QWidget) -> Iterator[None]:
    """Paint five strokes on the sample in `dock`, with a picture before and after."""
    canvas = iface.mapCanvas()
    imagery = dock.inputs.raster.currentLayer()
    corner = imagery.extent()
    pixel = imagery.rasterUnitsPerPixelX()
    canvas.setExtent(corner)
    yield from press(dock.explorer.paint)
    painter = dock.page
    painter.diameter.setValue(4)
    painter.opacity.setValue(100)
    yield from until(lambda: not painter.live.picture.image.isNull())
    yield from shoot("before", canvas, square=True)
    for name, strokes in STROKES.items():
        painter.classes.add(name)
        for stroke in strokes:
            places = [
                (corner.xMinimum() + x * pixel, corner.yMaximum() - y * pixel) for x, y in stroke
            ]
            drag(canvas, [QgsPointXY(*place) for place in places])
    yield from until(lambda: not (painter.live.session.is_busy() or painter.live.flash.isVisible()))
    assert not painter.words.styleSheet(), painter.words.text()
    yield from shoot("after", canvas, square=True)
    painter.opacity.setValue(55)
    yield from shoot("brush")
    painter.finish()


def walk() -> Iterator[None]:
    dock = yield from open_dock()
    explorer = dock.explorer
    dock.mapping.demo.click()
    yield from until(lambda: explorer.table.rows)
    iface.mapCanvas().zoomToFullExtent()
    yield from shoot("result")
    yield from print_page(dock, "page")
    explorer.table.question.setCurrentText("Hectares on the map")
    yield from shoot("hectares", dock)
    explorer.table.question.setCurrentIndex(0)
    explorer.worst.click()
    yield from shoot("worst")
    explorer.close_panes()
    explorer.layer("DISTRICT_RESULTS").removeSelection()
    yield from range(100)
    yield from paint(dock)

    dock.tabs.setCurrentWidget(dock.mapping)
    dock.inputs.corrections.setFilePath("")
    yield from until(dock.mapping.estimate.text)
    yield from shoot("map", dock)

    check = dock.checking
    dock.tabs.setCurrentWidget(check)
    check.sample.people.setText("north team, south team")
    yield from press(check.draw)
    yield from shoot("check", dock)
    yield from press(check.label)
    canvas = iface.mapCanvas()
    while not dock.inputs.raster.currentLayer().extent().contains(canvas.extent()):
        dock.page.keys.actions["X"]()  # pass over points at the imagery's edge
    yield from shoot("label")
    dock.page.finish()
