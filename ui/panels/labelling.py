"""Labelling at the desk: one point at a time, one key for each class."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from typing import Callable

from qgis.core import QgsCoordinateTransform, QgsProject, QgsRasterLayer, QgsRectangle, QgsUnitTypes
from qgis.gui import QgsMapCanvas, QgsVertexMarker
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QCheckBox, QProgressBar, QWidget

from ..desk import Desk, DeskError
from ..layers import HiddenLayers, is_filled, pixel_size, shows_classes
from ..resources import tr
from . import widgets as w
from .keys import UNDO, Keys, class_keys

CANT_TELL = "X"
EDGE = "E"
# The least that is shown round the first point. The pixels are the finest imagery's.
SEEN_METRES = 80
SEEN_PIXELS = 50


class Labeller(QWidget):
    """The keys work over the map too, so that people can pan and zoom between answers.

    Args:
        desk: The sample to label.
        canvases: The main map, and any others that show the same place.
        maps: The ids of layers to hide, beside those that are plainly maps of classes or filled.
    """

    finished = pyqtSignal()

    def __init__(self, desk: Desk, canvases: list[QgsMapCanvas], maps: Collection[str]) -> None:
        super().__init__()
        self.desk = desk
        self.canvas = canvas = canvases[0]
        self.keys = Keys(self, canvas)
        self.earlier: str | None = None  # in a sample of change, the first of a point's two answers
        self.prompt = w.heading("")
        self.bar = QProgressBar()
        self.edge = QCheckBox(tr("E   On an edge (press before the class)"))
        self.problem = w.label(style=w.PROBLEM)
        self.markers = [
            _ring(one, colour, width)
            for one in canvases
            for colour, width in (("black", 5), ("yellow", 2))
        ]
        self._lay_out()
        self.keys.capture()
        self._hidden = HiddenLayers(
            lambda layer: shows_classes(layer) or is_filled(layer) or layer.id() in maps
        )
        self._last_view = canvas.extent()
        side = _first_side(canvas)
        canvas.setExtent(QgsRectangle.fromCenterAndSize(canvas.center(), side, side))
        self._act(lambda: None)

    def finish(self) -> None:
        """Put the map back as it was, and close the sample."""
        self.keys.release()
        for marker in self.markers:
            marker.scene().removeItem(marker)
        self.markers = []
        self._hidden.restore()
        self.canvas.setExtent(self._last_view)
        self.canvas.refresh()
        self.desk.close()
        self.finished.emit()

    def _lay_out(self) -> None:
        advice = tr(
            "Say what covers the middle of the ring. Turn on your finest imagery; maps of "
            "classes and filled shapes are hidden. Each answer is saved at once."
        )
        column = w.stack(self, self.prompt, self.bar, w.label(advice))
        keys = class_keys(CANT_TELL + EDGE)
        choices = [(name, "", partial(self._answer_date, name)) for name in self.desk.covers] or [
            (land["name"], land["definition"], partial(self._answer, land["code"]))
            for land in self.desk.classes
        ]
        answers = [(keys[n : n + 1], *choice) for n, choice in enumerate(choices)]
        answers.append((CANT_TELL, tr("Can't tell"), "", partial(self._answer, None)))
        for key, name, definition, action in answers:
            self.keys.actions[key or name] = action
            button = w.button(f"{key}   {name}".replace("&", "&&"), action)
            button.setStyleSheet("text-align: left; padding: 4px 10px")
            column.addWidget(button)
            if definition:
                column.addWidget(w.label(definition, f"{w.SMALL}; margin-left: 10px"))
        self.keys.actions.update({EDGE: self.edge.toggle, UNDO: self._undo})
        buttons = w.button(tr("Undo (Backspace)"), self._undo), w.button(tr("Finish"), self.finish)
        for widget in (self.edge, self.problem, w.side_by_side(*buttons)):
            column.addWidget(widget)
        column.addStretch()
        self.bar.setRange(0, self.desk.total)
        self.bar.setFormat("%v / %m")

    def _answer(self, code: int | None) -> None:
        self._act(partial(self.desk.answer, code, edge=self.edge.isChecked()))

    def _answer_date(self, name: str) -> None:
        if self.earlier is not None:
            self._answer(self.desk.code_of(self.earlier, name))
        elif (point := self.desk.current) is not None:
            self.earlier = name
            words = tr("Point {}: it was {}. What is it on the LATER date?")
            self.prompt.setText(words.format(point["point"], name))

    def _undo(self) -> None:
        self._act(self.desk.undo if self.earlier is None else lambda: None)

    def _act(self, change: Callable[[], None]) -> None:
        """Make a change to the sample, then show the point that is next."""
        try:
            change()
            self.problem.hide()
        except DeskError as error:
            self.problem.setText(str(error))
            self.problem.show()
        self.earlier = None
        self.edge.setChecked(False)
        self.bar.setValue(self.desk.answered)
        if (point := self.desk.current) is None:
            self.prompt.setText(tr("Every point has an answer."))
            return
        of_change = tr("Point {}: what was here on the EARLIER date?")
        words = of_change if self.desk.covers else tr("Point {}: what is here?")
        self.prompt.setText(words.format(point["point"]))
        transform = QgsCoordinateTransform(
            self.desk.layer.crs(), self.canvas.mapSettings().destinationCrs(), QgsProject.instance()
        )
        place = transform.transform(point.geometry().asPoint())
        for marker in self.markers:
            marker.setCenter(place)
        self.canvas.setCenter(place)
        self.canvas.refresh()


def _first_side(canvas: QgsMapCanvas) -> float:
    metre = QgsUnitTypes.fromUnitToUnitFactor(
        QgsUnitTypes.DistanceUnit.DistanceMeters, canvas.mapUnits()
    )
    shown = QgsProject.instance().layerTreeRoot().checkedLayers()
    pixels = [pixel_size(canvas, layer) for layer in shown if isinstance(layer, QgsRasterLayer)]
    return max(SEEN_METRES * metre, SEEN_PIXELS * min(pixels, default=0))


def _ring(canvas: QgsMapCanvas, colour: str, width: int) -> QgsVertexMarker:
    marker = QgsVertexMarker(canvas)
    marker.setIconType(QgsVertexMarker.IconType.ICON_CIRCLE)
    marker.setIconSize(18)
    marker.setColor(QColor(colour))
    marker.setPenWidth(width)
    return marker
