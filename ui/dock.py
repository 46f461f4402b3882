"""The dock: it runs what its steps ask for, and passes each result on to the next step."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsMapLayer, QgsProcessingFeatureSourceDefinition, QgsProject, QgsVectorLayer
from qgis.gui import QgisInterface, QgsDockWidget
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtWidgets import (
    QScrollArea,
    QStackedWidget,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from .desk import Desk, DeskError
from .panels.engine import EnginePanel
from .panels.exploring import Explorer
from .panels.labelling import Labeller
from .panels.status import Status
from .panels.steps import CheckStep, ImproveStep, MapStep
from .panels.widgets import scrolled
from .resources import tr
from .results import OURS, free_folder, load_results
from .runner import Runner
from .setup.interpreter import engine_python

SEEN_METRES, SEEN_PIXELS = 80, 50  # round the first point that is labelled


class Dock(QgsDockWidget):
    def __init__(self, iface: QgisInterface) -> None:
        super().__init__("EvenGround", iface.mainWindow())
        self.setObjectName("EvenGroundDock")
        self.iface, self.runner, self.engine = iface, Runner(self), EnginePanel()
        self.status, self.mapping = Status(self.runner), MapStep(iface.mapCanvas())
        self.inputs = self.mapping.inputs
        self.checking = CheckStep(self.inputs)
        self.improving, self.explorer = (
            ImproveStep(self.checking),
            Explorer(iface, self._as_polygons),
        )
        self.forms = self.inputs, self.checking.sample, self.checking.answers
        self.labeller: Labeller | None = None
        self._lay_out()
        for step in (self.mapping, self.checking, self.improving):
            step.asked.connect(self.start)
            step.blocked.connect(self._reveal)
        self.checking.labelling.connect(self._label)
        self.runner.succeeded.connect(self._succeeded)
        for ended in (self.runner.failed, self.runner.cancelled, self.engine.changed):
            ended.connect(self._enable)
        self.engine.changed.connect(self.mapping.preview.restart)
        self.inputs.changed.connect(self._offer_map)
        QgsProject.instance().readProject.connect(self._restore)
        self._enable()

    def start(self, command: str, values: dict[str, Any]) -> None:
        for form in self.forms:
            form.remember()
        if self.inputs.value("selected") and isinstance(values.get("DISTRICTS"), str):
            values["DISTRICTS"] = QgsProcessingFeatureSourceDefinition(values["DISTRICTS"], True)
        if command != "merge":
            values.setdefault("OUT", str(free_folder(Path(self.inputs.folder.filePath()), command)))
        self._job = command, values
        self.mapping.preview.pause()
        self.status.start(command, values)
        self._enable()

    def stop(self) -> None:
        """End everything that is going on, before the plugin is unloaded."""
        self.mapping.preview.pause()
        for runner in (self.runner, self.engine.runner, self.mapping.preview.runner):
            runner.stop()
        if self.labeller:
            self.labeller.finish()

    def _lay_out(self) -> None:
        self.tabs, self.pages, body = QTabWidget(), QStackedWidget(), QWidget()
        titles = tr("&1 Map"), tr("&2 Check"), tr("&3 Improve"), tr("&4 Results")
        for title, step in zip(
            titles, (self.mapping, self.checking, self.improving, self.explorer)
        ):
            self.tabs.addTab(step, title)
        self.pages.addWidget(self.tabs)
        column = QVBoxLayout(body)
        for widget in (self.engine, self.pages, self.status):
            column.addWidget(widget, widget is self.pages)
        column.addWidget(self.engine.menu_button, 0, Qt.AlignmentFlag.AlignRight)
        body.setMinimumWidth(410)
        self.setWidget(body)

    def _enable(self, *_: object) -> None:
        idle = self.runner.task is None
        for step in (self.mapping, self.checking, self.improving):
            step.setEnabled(idle and engine_python() is not None)

    def _turn_to(self, part: QWidget) -> None:
        self.tabs.setCurrentIndex(
            next(n for n in range(self.tabs.count()) if self.tabs.widget(n).isAncestorOf(part))
        )

    def _reveal(self, problem: QWidget) -> None:
        self._turn_to(problem)
        scroll = self.tabs.currentWidget().findChild(QScrollArea)
        QTimer.singleShot(0, lambda: scroll.ensureWidgetVisible(problem))

    def _succeeded(self, results: dict[str, Any]) -> None:
        (command, values), layers = self._job, load_results(results)
        self.status.say(
            results["HEADLINE"].replace("\n", " ") if command in ("sample", "merge") else ""
        )
        if command == "sample":
            self.checking.file.setFilePath(results["FIELD_FILE"])
            self.checking.answers.remember()
        elif command == "polygons":
            self._load_polygons(results["OUT"])
        elif "DISTRICT_RESULTS" in layers:
            if command == "run":
                self.checking.sample.map.setLayer(layers["LANDCOVER"])
            audited = QgsProject.instance().mapLayer(values.get("MAP", ""))
            self.explorer.show_results(
                results, {**layers, **({} if audited is None else {"LANDCOVER": audited})}
            )
            self._turn_to(self.explorer)
            canvas, districts = self.iface.mapCanvas(), layers["DISTRICT_RESULTS"]
            if not canvas.extent().intersects(
                extent := canvas.mapSettings().layerExtentToOutputExtent(
                    districts, districts.extent()
                )
            ):
                canvas.zoomToFeatureExtent(extent)
        self._enable()

    def _as_polygons(self, landcover: QgsMapLayer, folder: Path) -> None:
        if (path := folder / "landcover.gpkg").exists():
            self._load_polygons(str(path))
        elif self.runner.task is None:
            self.start("polygons", {"MAP": landcover.id(), "OUT": str(path)})

    def _load_polygons(self, path: str) -> None:
        layer = QgsVectorLayer(f"{path}|layername=landcover", tr("Land cover as polygons"))
        layer.setCustomProperty(OURS, "POLYGONS")
        QgsProject.instance().addMapLayer(layer)

    def _label(self, path: str) -> None:
        try:
            desk = Desk(path)
        except DeskError as error:
            self.checking.answers.show_problems({"file": str(error)})
            return
        metres = max(SEEN_METRES, SEEN_PIXELS * self.mapping.preview.found.get("metres", 0))
        self.labeller = Labeller(
            desk,
            self.iface.mapCanvas(),
            metres,
            [self.checking.sample.value("map"), self.inputs.value("REFERENCE")],
        )
        self.labeller.finished.connect(self._labelled)
        self.pages.setCurrentIndex(self.pages.addWidget(scrolled(self.labeller)))
        self.status.say("")
        self.labeller.setFocus()

    def _labelled(self) -> None:
        self.pages.removeWidget(page := self.pages.currentWidget())
        page.deleteLater()
        self.labeller = None

    def _offer_map(self) -> None:
        if not self.inputs.is_mapping():
            self.checking.sample.map.setLayer(self.inputs.raster.currentLayer())

    def _restore(self, *_: object) -> None:
        for form in self.forms:
            form.restore()
