"""The dock: it runs what its steps ask for, and passes each result on to the next step."""

from __future__ import annotations

import json
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingFeatureSourceDefinition, QgsProject, QgsReferencedRectangle
from qgis.gui import QgisInterface, QgsDockWidget
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtWidgets import QScrollArea, QStackedWidget, QTabWidget, QWidget

from ..common.files import CHECKPOINTS, DRAFT, LOCK
from .algorithms.parameters import effective
from .brush.corrections import Corrections, CorrectionsError, create_file
from .desk import Desk, DeskError
from .layers import bring_into_view, find, load_results, main_layer, set_shown
from .panels import widgets as w
from .panels.checking import CheckStep
from .panels.demo import load_demo_inputs
from .panels.engine import EnginePanel
from .panels.exploring import Explorer
from .panels.improving import ImproveStep
from .panels.labelling import Labeller
from .panels.mapping import MapStep
from .panels.painting import Painter
from .panels.rows import stored
from .panels.status import Status
from .resources import tr
from .runner import Runner
from .setup.interpreter import engine_python
from .turns import Turns, Work, in_background

MOST_NOTES = 6


class Dock(QgsDockWidget):
    """The panel, in the window of `iface`, round its first steps: `mapping` and `checking`."""

    def __init__(self, iface: QgisInterface, mapping: MapStep, checking: CheckStep) -> None:
        super().__init__("EvenGround", iface.mainWindow())
        self.setObjectName("EvenGroundDock")
        self.canvas = iface.mapCanvas()
        self.runner = Runner(self)
        self.turns = Turns(self)
        self.engine = EnginePanel()
        self.status = Status(self.runner)
        self.mapping = mapping
        self.inputs = self.mapping.inputs
        self.checking = checking
        self.improving = ImproveStep(self.checking)
        self.explorer = Explorer(iface)
        self.steps = self.mapping, self.checking, self.improving
        self.forms = self.inputs, self.checking.sample, self.checking.answers
        self.page: Labeller | Painter | None = None  # shown in place of the tabs
        self._job: tuple[str, dict[str, Any]] | None = None  # None once its project is closed
        self._lay_out()
        for step in self.steps:
            step.asked.connect(self.start)
            step.blocked.connect(self._reveal)
        self.explorer.asked.connect(self.start)
        self.checking.labelling.connect(lambda path: self.turns.start(self._label(path)))
        self.improving.painting.connect(lambda: self.turns.start(self._paint()))
        self.explorer.paint.clicked.connect(self.improving.paint.click)
        self.mapping.paint.clicked.connect(self.improving.paint.click)
        self.runner.succeeded.connect(self._succeeded)
        self.turns.ended.connect(self._enable)
        for ended in (self.runner.failed, self.runner.cancelled, self.engine.changed):
            ended.connect(self._enable)
        self.engine.changed.connect(self.mapping.preview.restart)
        self.inputs.changed.connect(self._offer_map)
        QgsProject.instance().readProject.connect(self._restore)
        QgsProject.instance().writeProject.connect(self._save)
        QgsProject.instance().cleared.connect(self._forget_project)
        self._enable()

    def is_busy(self) -> bool:
        """Say whether a job is running, or its results or a page are still being put on show."""
        return self.runner.task is not None or self.turns.is_busy()

    def start(self, command: str, values: dict[str, Any]) -> None:
        """Run an algorithm in the background, unless one is running.

        Args:
            command: The algorithm's name.
            values: Its parameters. With no `OUT`, it writes to a new folder.
        """
        if self.is_busy():
            return
        self._remember()
        self._job = command, dict(values)
        values.setdefault("OUT", str(free_folder(Path(self.inputs.folder.filePath()), command)))
        self.mapping.preview.pause()
        self.status.start(command, self._parameters(command, values))
        self._enable()

    def stop(self) -> None:
        """End everything that is going on, before the plugin is unloaded."""
        self.mapping.preview.pause()
        for runner in (self.runner, self.engine.runner, self.mapping.preview.runner):
            runner.stop()
        self._finish_page()

    def _lay_out(self) -> None:
        self.tabs = QTabWidget()
        titles = tr("&1 Map"), tr("&2 Check"), tr("&3 Improve"), tr("&4 Results")
        for title, step in zip(titles, (*self.steps, self.explorer)):
            self.tabs.addTab(step, title)
        self.pages = QStackedWidget()
        self.pages.addWidget(self.tabs)
        body = QWidget()
        column = w.stack(body, self.engine, self.pages, self.status, growing=self.pages)
        column.addWidget(self.engine.menu_button, 0, Qt.AlignmentFlag.AlignRight)
        body.setMinimumWidth(410)
        self.setWidget(body)

    def _parameters(self, command: str, values: dict[str, Any]) -> dict[str, Any]:
        found = effective(command, values)
        districts = found.get("DISTRICTS")
        if not isinstance(districts, str):
            return found
        if find(districts) is None:  # a grid: of a service, fetch what is in view
            crs = self.canvas.mapSettings().destinationCrs()
            found["EXTENT"] = QgsReferencedRectangle(self.canvas.extent(), crs)
        elif self.inputs.value("selected"):
            found["DISTRICTS"] = QgsProcessingFeatureSourceDefinition(districts, True)
        return found

    def _enable(self, *_: object) -> None:
        for step in self.steps:
            step.setEnabled(not self.is_busy() and engine_python() is not None)

    def _reveal(self, problem: QWidget) -> None:
        step = next(step for step in self.steps if step.isAncestorOf(problem))
        self.tabs.setCurrentWidget(step)
        QTimer.singleShot(0, lambda: step.findChild(QScrollArea).ensureWidgetVisible(problem))

    def _succeeded(self, results: dict[str, Any]) -> None:
        if self._job is not None:
            self.turns.start(self._show(*self._job, results))
            return
        words = tr("That run belongs to the project that you closed. It is saved in {}.")
        self.status.say(words.format(results["OUT"]) if "OUT" in results else "")
        self._enable()

    def _show(self, command: str, values: dict[str, Any], results: dict[str, Any]) -> Work[None]:
        warnings = self.runner.warnings()
        lines = filter(None, [*warnings, _message(command, results)])
        self.status.say("\n".join(lines), problem=bool(warnings))
        if command == "demo":
            values = yield from load_demo_inputs(self.inputs, results)
        about = values.get("MAP") or values.get("RASTER")
        layers = {} if command == "polygons" else (yield from load_results(results, about))
        sample = self.checking.sample
        if command == "sample":
            self.checking.file.setFilePath(results["FIELD_FILE"])
        elif command == "polygons":
            self.explorer.load_polygons(results["OUT"])
        elif command == "change":
            has_images = "BEFORE_MAP" in layers
            dates = {"earlier": values["BEFORE"], "later": values["AFTER"]} if has_images else {}
            sample.fill({"map": layers["CHANGE"].id(), **dates})
        elif command in ("run", "demo"):
            self.improving.note_run(values, results)
            sample.map.setLayer(layers["LANDCOVER"])
        self._remember()
        if (main := main_layer(layers)) is not None:
            bring_into_view(self.canvas, main)
            yield
            self.explorer.show_results(layers, values)
            self.tabs.setCurrentWidget(self.explorer)

    def _label(self, path: str) -> Work[None]:
        try:
            desk = Desk(path)
        except DeskError as error:
            self.checking.answers.show_problems({"file": str(error)})
            return
        dates = self.checking.dates(desk) if desk.covers else {}
        if desk.covers and not dates:
            desk.close()
            return
        self._remember()
        yield from desk.read()
        sample = self.checking.sample
        rows = [
            "REFERENCE",
            "DISTRICTS",
            "MASK",
            "BASELINE",
            *(("raster", "AFTER") if dates else ()),
        ]
        maps = {*map(sample.value, ("map", "FOCUS_SOURCE")), *map(self.inputs.value, rows)}
        maps -= {sample.value("earlier"), sample.value("later")}
        canvases = [self.canvas, *self.explorer.show_panes(dates)]
        yield from self._open_page(Labeller(desk, canvases, maps))

    def _paint(self) -> Work[None]:
        inputs = self.inputs
        imagery = inputs.raster.currentLayer()
        path = inputs.value("CORRECTIONS") or str(inputs.own_corrections())
        is_new = not Path(path).exists()
        try:
            if is_new:
                yield from in_background(partial(create_file, path, imagery.crs()))
            corrections = Corrections(path, is_new=is_new)
        except CorrectionsError as error:
            self.status.say(str(error), problem=True)
            return
        inputs.corrections.setFilePath(path)
        inputs.remember()
        self.mapping.preview.pause()
        self.explorer.close_panes()
        set_shown(imagery, True)
        bring_into_view(self.canvas, imagery)
        values = self._parameters("brush", self.improving.brush_request())
        painter = Painter(self.canvas, corrections, values)
        painter.live.worst_group = self.explorer.worst_group()
        painter.finished.connect(self._painted)
        painter.applied.connect(self.improving.apply)
        yield from self._open_page(painter)

    def _painted(self) -> None:
        if not Path(self.inputs.corrections.filePath()).is_file():  # nothing was painted
            self.inputs.corrections.setFilePath("")

    def _open_page(self, panel: Labeller | Painter) -> Work[None]:
        """Show a panel in place of the tabs, until it has finished."""
        self.page = panel
        panel.finished.connect(self._close_page)
        self.pages.addWidget(w.scrolled(panel))
        yield
        self.pages.setCurrentIndex(1)
        self.status.say("")
        panel.setFocus()

    def _close_page(self) -> None:
        self.turns.stop()  # the page may not be on show yet
        page = self.pages.widget(1)
        self.pages.removeWidget(page)
        page.deleteLater()
        self.page = None
        self.explorer.close_panes()

    def _finish_page(self) -> None:
        self.turns.stop()
        self.explorer.printing.stop()
        if self.page is not None:
            self.page.finish()
        self.explorer.close_panes()

    def _offer_map(self) -> None:
        if self.inputs.is_job("audit"):
            self.checking.sample.map.setLayer(self.inputs.raster.currentLayer())

    def _remember(self) -> None:
        for form in self.forms:
            form.remember()

    def _save(self, *_: object) -> None:
        if stored(self.inputs.key):  # a project in which the dock was never used stays untouched
            self._remember()

    def _forget_project(self) -> None:
        """A job goes on, since it may have run for hours, but is kept out of the next project."""
        self._job = None
        self._finish_page()
        if self.runner.task is None:
            self.status.say("")
        for form in self.forms:
            form.reset()
        self._restore()

    def _restore(self, *_: object) -> None:
        for form in self.forms:
            form.restore()
        self.explorer.restore()


def build_dock(iface: QgisInterface) -> Work[Dock]:
    """Make the dock for the QGIS interface `iface`, each large form in a turn of its own."""
    mapping = MapStep(iface.mapCanvas())
    yield
    checking = CheckStep(mapping.inputs)
    yield
    dock = Dock(iface, mapping, checking)
    yield
    dock.explorer.restore()
    return dock


def _message(command: str, results: dict[str, Any]) -> str:
    """Word the result of a command that has no place in the Results tab."""
    if command not in ("sample", "merge"):
        return ""
    notes = json.loads(results["RESULT"])["summary"].get("notes", []) * (command == "merge")
    more = [tr("And {} more.").format(len(notes) - MOST_NOTES)] * (len(notes) > MOST_NOTES)
    return "\n".join([results["HEADLINE"].replace("\n", " "), *notes[:MOST_NOTES], *more])


def free_folder(parent: Path, name: str) -> Path:
    """Choose a folder for a run, so that the dock never replaces results.

    Args:
        parent: The folder that holds all runs.
        name: The start of its name, to which a number is added.

    Returns:
        The first that holds no results: a new one, or a stopped run's, which can then go on from
        its checkpoints.
    """
    working = (CHECKPOINTS, DRAFT, LOCK)
    folders = (parent / f"{name}-{number}" for number in count(1))
    return next(f for f in folders if all(path.name in working for path in f.glob("*")))
