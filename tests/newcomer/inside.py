"""What the newcomer does inside QGIS. Times are reported, and never judged."""

import json
import os
import sys
import time
import traceback
from pathlib import Path

import pyplugin_installer
from qgis import utils
from qgis.core import Qgis, QgsProject
from qgis.PyQt.QtCore import QTimer

FOLDER = Path(os.environ["NEWCOMER_FOLDER"])
PICTURES = Path(os.environ["NEWCOMER_PICTURES"])
found = {"qgis": Qgis.version(), "seconds": {}, "longest freeze, ms": {}}


def picture(name):
    utils.iface.mainWindow().grab().save(str(PICTURES / f"{name}.png"))


def waiting(title, act, is_busy, status=None):
    """Do something, and keep the window alive until its job has ended."""
    began = last = time.monotonic()
    longest = 0.0
    shown = False
    act()
    while is_busy() or time.monotonic() - began < 1:
        yield
        longest = max(longest, time.monotonic() - last)
        if status and not shown and status.bar.value() > 20:
            shown = picture(title) or True
        last = time.monotonic()
    found["seconds"][title] = round(last - began)
    found["longest freeze, ms"][title] = round(1000 * longest)
    assert not (status and status.text()), status.text()


def newcomer():
    utils.iface.mainWindow().resize(1280, 820)
    began = time.monotonic()
    pyplugin_installer.instance().installFromZipFile(os.environ["NEWCOMER_ZIP"])
    found["seconds"]["install"] = round(time.monotonic() - began, 1)
    utils.unloadPlugin("evenground")
    began = time.monotonic()
    assert utils.loadPlugin("evenground")
    assert utils.startPlugin("evenground")
    found["added to QGIS's start, ms"] = round(1000 * (time.monotonic() - began))
    plugin = utils.plugins["evenground"]
    yield from range(50)
    yield from waiting("opening the dock", plugin.action.trigger, lambda: not plugin.dock)
    dock = plugin.dock
    yield from range(50)
    picture("empty")
    assert not dock.mapping.demo.isEnabled()
    # PyTorch's own site need not be reachable from where tests run.
    dock.engine.torch.setCurrentIndex(
        dock.engine.torch.findData(os.environ.get("NEWCOMER_TORCH", "index"))
    )
    engine = dock.engine
    yield from waiting("set-up", engine.set_up.click, lambda: engine.runner.task, engine.status)
    dock.inputs.folder.setFilePath(str(FOLDER / "results"))
    yield from waiting("sample", dock.mapping.demo.click, dock.is_busy, dock.status)
    yield from range(200)
    picture("done")
    found["engine"] = sys.modules["evenground.ui.setup.interpreter"].engine_python()
    layers = QgsProject.instance().mapLayers().values()
    outputs = {one.customProperty("evenground/output"): one for one in layers if one.isValid()}
    found["layers"] = list(outputs)
    found["districts"] = outputs["DISTRICT_RESULTS"].featureCount()
    found["headline"] = dock.explorer.headline.text()


def step(steps):
    try:
        next(steps)
        QTimer.singleShot(10, lambda: step(steps))
        return
    except StopIteration:
        pass
    except Exception:
        found["failure"] = traceback.format_exc()
    (FOLDER / "found.json").write_text(json.dumps(found))
    os._exit(0)


QTimer.singleShot(1000, lambda: step(newcomer()))
