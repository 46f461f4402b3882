"""Step through the buildings that the map missed, or the roofs that the reference lacks."""

from __future__ import annotations

from qgis.core import QgsFeatureRequest, QgsMapLayer
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QHBoxLayout, QLabel, QWidget

from ..layers import find
from ..resources import tr
from ..turns import Turns, Work, spread
from . import widgets as w


class Stepper(QWidget):
    """`reached` gives a layer in which the next shape has just been selected."""

    reached = pyqtSignal(QgsMapLayer)

    def __init__(self) -> None:
        super().__init__()
        self._ids: list[int] | None = None
        self._index = -1
        self.turns = Turns(self)
        self.kind = w.choices({})
        self.kind.setAccessibleName(tr("What to step through"))
        self.kind.currentIndexChanged.connect(self._restart)
        self.place = QLabel()
        self.back = w.button(tr("Back"), lambda: self.turns.start(self._step(-1)))
        self.next = w.button(tr("&Next"), lambda: self.turns.start(self._step(1)))
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        for widget in (self.kind, self.place, self.back, self.next):
            row.addWidget(widget, widget is self.kind)
        self.hide()

    def offer(self, layers: dict[str, QgsMapLayer]) -> None:
        """List whichever of a run's `layers`, by output name, hold shapes to step through."""
        kinds = {
            "OBJECTS": (tr("Missed by the map"), 'NOT "found"'),
            "CANDIDATES": (tr("Not in the reference"), "true"),
            "MISTAKEN_POINTS": (tr("Points mapped wrong"), "true"),
        }
        self.kind.clear()
        for name, (title, condition) in kinds.items():
            if name in layers:
                self.kind.addItem(title, [layers[name].id(), condition])
        self.setVisible(self.kind.count() > 0)

    def _restart(self) -> None:
        self.turns.stop()
        self._ids = None
        self._index = -1
        self.place.clear()

    def _step(self, by: int) -> Work[None]:
        layer_id, condition = self.kind.currentData()
        if (layer := find(layer_id)) is None:
            return
        if self._ids is None:
            request = QgsFeatureRequest().setFilterExpression(condition)
            request.setFlags(QgsFeatureRequest.Flag.NoGeometry)
            self._ids = yield from spread(feature.id() for feature in layer.getFeatures(request))
            if find(layer_id) is None:  # it was removed meanwhile
                return
        if not self._ids:
            self.place.setText(tr("None"))
            return
        self._index = 0 if self._index < 0 else (self._index + by) % len(self._ids)
        self.place.setText(tr("{:,} of {:,}").format(self._index + 1, len(self._ids)))
        layer.selectByIds([self._ids[self._index]])
        self.reached.emit(layer)
