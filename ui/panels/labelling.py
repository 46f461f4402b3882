"""Labelling at the desk: one point at a time, one key for each class."""

from __future__ import annotations

import string
from functools import partial
from typing import Callable

from qgis.core import (
    QgsCoordinateTransform,
    QgsMapLayer,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsUnitTypes,
)
from qgis.gui import QgsMapCanvas, QgsVertexMarker
from qgis.PyQt.QtCore import QEvent, QObject, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QKeySequence
from qgis.PyQt.QtWidgets import QApplication, QCheckBox, QProgressBar, QVBoxLayout, QWidget

from ..desk import Desk, DeskError
from ..resources import tr
from ..results import OURS
from . import widgets as w

CANT_TELL, EDGE = "X", "E"
KEYS = "1234567890" + "".join(key for key in string.ascii_uppercase if key not in (CANT_TELL, EDGE))


class Labeller(QWidget):
    """The keys work over the map too, so that people can pan and zoom between answers."""

    finished = pyqtSignal()

    def __init__(self, desk: Desk, canvas: QgsMapCanvas, metres: float, swaying: list[str]) -> None:
        super().__init__()
        self.desk, self.canvas, self.keys = desk, canvas, dict[str, Callable[[], object]]()
        self.prompt, self.bar, self.edge = (
            w.heading(""),
            QProgressBar(),
            QCheckBox(tr("E   On an edge (press before the class)")),
        )
        self.problem, self.markers = (
            w.label(style=w.PROBLEM),
            [_ring(canvas, "black", 5), _ring(canvas, "yellow", 2)],
        )
        self._lay_out()
        self._hidden = [
            node.layerId()
            for node in QgsProject.instance().layerTreeRoot().findLayers()
            if node.itemVisibilityChecked() and _would_sway(node.layer(), swaying)
        ]
        self._set_shown(False)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        QApplication.instance().installEventFilter(self)
        side = metres * QgsUnitTypes.fromUnitToUnitFactor(
            QgsUnitTypes.DistanceUnit.DistanceMeters, canvas.mapUnits()
        )
        canvas.setExtent(QgsRectangle.fromCenterAndSize(canvas.center(), side, side))
        self._act(lambda: None)

    def finish(self) -> None:
        QApplication.instance().removeEventFilter(self)
        for marker in self.markers:
            self.canvas.scene().removeItem(marker)
        self._set_shown(True)
        self.desk.close()
        self.finished.emit()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kinds = QEvent.Type.KeyPress, QEvent.Type.ShortcutOverride
        if event.type() not in kinds or not isinstance(watched, QWidget):
            return False
        if not self.isVisible() or not (
            watched in (self, self.canvas) or self.isAncestorOf(watched)
        ):
            return False
        undo = event.key() == Qt.Key.Key_Backspace or event.matches(QKeySequence.StandardKey.Undo)
        action = partial(self._act, self.desk.undo) if undo else self.keys.get(event.text().upper())
        if action and event.type() == QEvent.Type.KeyPress and not event.isAutoRepeat():
            action()
        if action:
            event.accept()  # ahead of QGIS's own shortcuts
        return bool(action)

    def _lay_out(self) -> None:
        column = QVBoxLayout(self)
        for widget in (
            self.prompt,
            self.bar,
            w.label(
                tr(
                    "Say what covers the middle of the ring. Turn on your finest imagery; maps of "
                    "classes are hidden. Each answer is saved at once."
                )
            ),
        ):
            column.addWidget(widget)
        answers = [
            (KEYS[n : n + 1], land["name"], land["definition"], land["code"])
            for n, land in enumerate(self.desk.classes)
        ]
        for key, name, definition, code in [*answers, (CANT_TELL, tr("Can't tell"), "", None)]:
            action = self.keys[key or name] = partial(self._answer, code)
            column.addWidget(button := w.button(f"{key}   {name}".replace("&", "&&"), action))
            button.setStyleSheet("text-align: left; padding: 4px 10px")
            if definition:
                column.addWidget(w.label(definition, "font-size: 8pt; margin-left: 10px"))
        self.keys[EDGE] = self.edge.toggle
        undo, done = (
            w.button(tr("Undo (Backspace)"), partial(self._act, self.desk.undo)),
            w.button(tr("Finish"), self.finish),
        )
        for widget in (self.edge, self.problem, w.side_by_side(undo, done)):
            column.addWidget(widget)
        column.addStretch()
        self.bar.setRange(0, self.desk.total)
        self.bar.setFormat("%v / %m")

    def _answer(self, code: int | None) -> None:
        self._act(partial(self.desk.answer, code, edge=self.edge.isChecked()))

    def _act(self, change: Callable[[], None]) -> None:
        try:
            change()
            self.problem.hide()
        except DeskError as error:
            self.problem.setText(str(error))
            self.problem.show()
        self.edge.setChecked(False)
        self.bar.setValue(self.desk.answered)
        if (point := self.desk.current) is None:
            self.prompt.setText(tr("Every point has an answer."))
            return
        self.prompt.setText(tr("Point {}: what is here?").format(point["point"]))
        systems = self.desk.layer.crs(), self.canvas.mapSettings().destinationCrs()
        place = QgsCoordinateTransform(*systems, QgsProject.instance()).transform(
            point.geometry().asPoint()
        )
        for marker in self.markers:
            marker.setCenter(place)
        self.canvas.setCenter(place)
        self.canvas.refresh()

    def _set_shown(self, shown: bool) -> None:
        for node in map(QgsProject.instance().layerTreeRoot().findLayer, self._hidden):
            if node is not None:
                node.setItemVisibilityChecked(shown)


def _would_sway(layer: QgsMapLayer | None, named: list[str]) -> bool:
    if layer is None:
        return False
    paletted = (
        isinstance(layer, QgsRasterLayer)
        and layer.renderer()
        and layer.renderer().type() == "paletted"
    )
    return bool(paletted or layer.id() in named or layer.customProperty(OURS))


def _ring(canvas: QgsMapCanvas, colour: str, width: int) -> QgsVertexMarker:
    marker = QgsVertexMarker(canvas)
    marker.setIconType(QgsVertexMarker.IconType.ICON_CIRCLE)
    marker.setIconSize(18)
    marker.setColor(QColor(colour))
    marker.setPenWidth(width)
    return marker
