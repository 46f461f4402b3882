"""Real QGIS, driving the real engine in its own interpreter."""

import importlib.util
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsNetworkAccessManager,
    QgsProject,
    QgsRasterLayer,
    QgsSettings,
    QgsVectorLayer,
)
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QCoreApplication
from qgis.PyQt.QtWidgets import QMainWindow

ROOT = Path(__file__).parents[2]
MAKE_SCENE = """
import numpy as np, scenes
truth = scenes.landscape((160, 192), 5, 0, 14)
scenes.raster("photo.tif", scenes.photo(), pixel=0.4)
scenes.raster("satellite.tif", scenes.spectra(np.tile(np.repeat([1, 2], [80, 112]), (160, 1)), 6), pixel=0.4)
scenes.raster("labels.tif", truth, pixel=0.4)
scenes.raster("map.tif", scenes.spoilt(truth, np.repeat([0.05, 0.4], 80)[:, None]), pixel=0.4)
scenes.wards("wards.gpkg", 80, 2, 2, pixel=0.4, setting=["town"] * 2 + ["country"] * 2)
scenes.raster("years.tif", np.stack([truth[::-1], truth]), pixel=0.4)
scenes.raster("worldcover.tif", truth * 10, pixel=0.4)
roofs = np.full((160, 192), 2, "uint8")
roofs[20:40, 20:40] = roofs[100:120, 20:40] = 4
scenes.raster("roofs.tif", roofs, pixel=0.4)
houses = [scenes.box(x, y, x + 20, y + 20, 0.4) for y in (20, 100) for x in (20, 100)]
scenes.layer("footprints.gpkg", houses, house=list("abcd"))
rows, cols = np.mgrid[5:160:20, 5:160:20].reshape(2, -1)
points = scenes.gpd.GeoSeries(scenes.centres(rows, cols, 0.4), crs=scenes.CRS).to_crs(4326)
table = {"longitude": points.x, "latitude": points.y, "class": truth[rows, cols]}
scenes.pd.DataFrame(table).to_csv("points.csv", index=False)
scenes.table("classes.csv", "code,name,class\\n1,a,tree\\n2,b,grass\\n3,c,paved\\n4,d,building\\n5,e,water")
"""


class Window:
    """The part of QGIS's interface that the plugin uses, on a real main window."""

    def __init__(self):
        self.window = QMainWindow()
        self.actions = []
        self.designed = []
        self.window.setCentralWidget(canvas := QgsMapCanvas())
        canvas.setDestinationCrs(QgsCoordinateReferenceSystem("EPSG:32631"))
        self.mainWindow = lambda: self.window
        self.mapCanvas = lambda: canvas
        self.openLayoutDesigner = self.designed.append
        self.addDockWidget = self.window.addDockWidget
        self.removeDockWidget = self.window.removeDockWidget
        self.addToolBarIcon = self.actions.append
        self.removeToolBarIcon = self.actions.remove
        self.addPluginToRasterMenu = self.removePluginRasterMenu = lambda *_: None


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    """So that the default model is the starter, whatever this computer has downloaded."""
    os.environ["EVENGROUND_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True, scope="session")
def own_settings(qgis_app):
    """pytest-qgis keeps them from run to run, so one that crashed would leave its proxy behind."""
    QgsSettings().clear()
    QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scène à")
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    subprocess.run(
        [os.environ["EVENGROUND_PYTHON"], "-c", MAKE_SCENE], cwd=folder, env=environment, check=True
    )
    return folder


@pytest.fixture(autouse=True)
def no_error_in_a_slot(monkeypatch):
    """QGIS shows these in its message bar. Without a hook, PyQt would abort the process."""
    errors = []
    monkeypatch.setattr(sys, "excepthook", lambda _, error, __: errors.append(error))
    yield
    if errors:
        raise errors[0]


@pytest.fixture
def plugin(qgis_app, qgis_processing):
    spec = importlib.util.spec_from_file_location("any_folder_name", ROOT / "__init__.py")
    package = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    loaded = package.classFactory(Window())
    loaded.initGui()
    yield loaded
    if loaded.provider:
        loaded.unload()
    QgsProject.instance().clear()


@pytest.fixture
def module(plugin):
    return lambda name: importlib.import_module(f"any_folder_name.{name}")


@pytest.fixture
def layers(scene):
    found = {
        name: QgsRasterLayer(str(scene / f"{name}.tif"), name)
        for name in ("photo", "labels", "map")
    }
    found["wards"] = QgsVectorLayer(str(scene / "wards.gpkg"), "wards")
    QgsProject.instance().addMapLayers(list(found.values()))
    return found


@pytest.fixture
def dock(plugin, layers, tmp_path, wait):
    plugin.action.trigger()
    plugin.iface.window.show()
    wait(lambda: plugin.dock and plugin.dock.isVisible())
    plugin.dock.inputs.folder.setFilePath(str(tmp_path))
    return plugin.dock


@pytest.fixture
def wait():
    def until(condition, seconds=300):
        """Keep the window alive until `condition` holds."""
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline
            QCoreApplication.processEvents()
            time.sleep(0.01)

    return until


@pytest.fixture
def press(dock, wait):
    def click(button):
        """Press a button or a menu's entry, wait for its job, and return what the status line then says."""
        (getattr(button, "click", None) or button.trigger)()
        wait(lambda: not dock.is_busy())
        return dock.status.text()

    return click
