"""Take the manual's pictures: `qgis --code recipes/screenshot.py`, with the plugin enabled."""

import os
import shutil
import tempfile
import traceback
from pathlib import Path

from qgis.core import QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtWidgets import QDockWidget, QToolBar
from qgis.utils import iface, plugins

from evenground.ui.resources import ROOT

WINDOW, PICTURES = iface.mainWindow(), ROOT / "docs" / "pictures"
SAMPLE = shutil.copytree(ROOT / "resources" / "sample", Path(tempfile.mkdtemp(), "sample"))


def until(condition):
    while not condition():
        yield
    yield from range(40)


def shoot(name, widget=WINDOW):
    iface.messageBar().clearWidgets()
    yield from until(lambda: not iface.mapCanvas().isDrawing())
    paths = {box: box.filePath() for box in WINDOW.findChildren(QgsFileWidget) if box.isVisible()}
    for shortened in (True, False):  # the pictures leave out the scratch folder
        for box, path in paths.items():
            box.blockSignals(True)
            box.setFilePath(path.replace(f"{SAMPLE.parent}{os.sep}", "") if shortened else path)
            box.blockSignals(False)
        if shortened:
            widget.grab().save(str(PICTURES / f"{name}.png"))


def walk():
    WINDOW.resize(1280, 860)
    for bar in WINDOW.findChildren(QToolBar):
        bar.setVisible(bar.objectName() in ("mFileToolBar", "mMapNavToolBar", "mPluginToolBar", ""))
    WINDOW.findChild(QDockWidget, "Browser").hide()
    reference = QgsRasterLayer(str(SAMPLE / "landcover_1996.tif"), "Land cover, 1996")
    imagery = QgsRasterLayer(str(SAMPLE / "landsat.tif"), "Landsat, 2000")
    wards = QgsVectorLayer(str(SAMPLE / "made_up_wards.gpkg"), "Made-up wards")
    QgsProject.instance().addMapLayers([reference, imagery, wards])
    for node in QgsProject.instance().layerTreeRoot().findLayers():
        node.setExpanded(False)
        node.setItemVisibilityChecked(node.layer() is imagery)
    plugins["evenground"].show_dock()
    dock = plugins["evenground"].dock
    WINDOW.resizeDocks([dock], [430], Qt.Orientation.Horizontal)
    inputs, check = dock.inputs, dock.checking
    inputs.folder.setFilePath(str(SAMPLE.with_name("results")))
    inputs.raster.setLayer(imagery)
    yield from until(inputs.rows["raster"].problem.isVisible)
    yield from shoot("problem", dock)

    inputs.reference.setLayer(reference)
    inputs.kind.setCurrentIndex(inputs.kind.findData("labels"))
    yield from until(inputs.matching.isVisible)
    names = dict(line.split(",") for line in (SAMPLE / "classes.csv").read_text().splitlines())
    for row, code in enumerate(inputs.matching.codes):
        inputs.matching.cellWidget(row, 0).setEditText(names[code])
    yield from until(dock.mapping.estimate.text)
    yield from shoot("map", dock)
    dock.mapping.run.click()
    yield from until(lambda: dock.status.bar.value() > 20)
    yield from shoot("running", dock)
    yield from until(lambda: dock.explorer.model.rows)
    iface.mapCanvas().zoomToFullExtent()
    yield from shoot("result")

    dock.tabs.setCurrentIndex(1)
    check.sample.people.setText("north team, south team")
    check.draw.click()
    yield from until(lambda: dock.runner.task is None)
    yield from shoot("check", dock)
    check.label.click()
    yield from shoot("label")


def step(steps):
    try:
        next(steps)
    except StopIteration:
        os._exit(0)
    except Exception:
        traceback.print_exc()
        os._exit(1)
    QTimer.singleShot(25, lambda: step(steps))


QTimer.singleShot(2000, lambda: step(walk()))
