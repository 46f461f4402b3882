"""The kinds of input that the dock has, and their values."""

from __future__ import annotations

import re
from typing import Any, Callable

from qgis.core import QgsMapLayerProxyModel, QgsProject
from qgis.gui import QgsFieldComboBox, QgsFileWidget, QgsMapLayerComboBox, QgsScrollArea
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QSpinBox,
    QWidget,
)

Filter = QgsMapLayerProxyModel.Filter
ANY_LAYER = Filter.RasterLayer | Filter.PolygonLayer | Filter.PointLayer
PROBLEM = "border: 2px solid #d9730d; padding: 4px"  # orange shows in light and dark themes


def choices(options: dict[str, Any]) -> QComboBox:
    box = narrow(QComboBox())
    for title, value in options.items():
        box.addItem(title, value)
    return box


def layers(kinds: QgsMapLayerProxyModel.Filters, none: str | None = None) -> QgsMapLayerComboBox:
    """`none` is the title of choosing no layer, where that is allowed."""
    box = narrow(QgsMapLayerComboBox())
    box.setFilters(kinds)
    if none:
        box.setAllowEmptyLayer(True, none)
        box.setCurrentIndex(0)
    return box


def fields(of: QgsMapLayerComboBox, guess: Callable[[Any], str]) -> QgsFieldComboBox:
    box = narrow(QgsFieldComboBox())
    box.setAllowEmptyFieldName(True)

    def follow() -> None:
        box.setLayer(of.currentLayer())
        box.setField(guess(box.layer()) if box.layer() is not None else "")

    of.layerChanged.connect(follow)
    follow()
    return box


def file(kinds: str | None) -> QgsFileWidget:
    """For a file of these kinds or, given None, for a folder."""
    widget = QgsFileWidget()
    widget.setStorageMode(
        widget.StorageMode.GetDirectory if kinds is None else widget.StorageMode.GetFile
    )
    widget.setFilter(kinds or "")
    return widget


def text(example: str) -> QLineEdit:
    widget = QLineEdit()
    widget.setPlaceholderText(example)
    return widget


def count(value: int, most: int, none: str = "") -> QSpinBox:
    widget = QSpinBox()
    widget.setRange(0, most)
    widget.setValue(value)
    widget.setSpecialValueText(none)
    return widget


def label(words: str = "", style: str = "") -> QLabel:
    widget = QLabel(words)
    widget.setWordWrap(True)
    widget.setTextFormat(Qt.TextFormat.PlainText)  # it may quote the user's own names
    widget.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    widget.setStyleSheet(style)
    return widget


def heading(words: str) -> QLabel:
    return label(words, "font-weight: bold; margin-top: 6px")


def button(title: str, action: Callable[[], object], tip: str = "") -> QPushButton:
    widget = QPushButton(title)
    widget.setToolTip(tip)
    widget.clicked.connect(lambda: action())
    return widget


def side_by_side(*widgets: QWidget) -> QWidget:
    row = QHBoxLayout(holder := QWidget())
    row.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        row.addWidget(widget)
    return holder


def scrolled(widget: QWidget) -> QgsScrollArea:
    scroll = QgsScrollArea()
    scroll.setWidgetResizable(True)
    scroll.setFrameShape(QFrame.Shape.NoFrame)
    scroll.setWidget(widget)
    return scroll


def in_plain_words(message: str) -> str:
    """The engine names its options as a terminal has them: `--group-field` becomes "group field"."""
    return re.sub(
        r"(?<![\w-])--([a-z][a-z-]+)", lambda option: f"“{option[1].replace('-', ' ')}”", message
    )


def narrow(box: QComboBox) -> QComboBox:
    """So that a long layer name does not widen the dock."""
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(10)
    return box


def _choose(box: QgsMapLayerComboBox, layer_id: str | None) -> None:
    box.setLayer(QgsProject.instance().mapLayer(layer_id or ""))
    box.setCurrentIndex(max(box.currentIndex(), 0))


def access(widget: QWidget) -> tuple[Callable[[], Any], Callable[[Any], object], Any]:
    """How to get a widget's value and to set it, and the signal of a change. A layer is its id."""
    if isinstance(widget, QgsMapLayerComboBox):
        return (
            lambda: None if widget.currentLayer() is None else widget.currentLayer().id(),
            lambda value: _choose(widget, value),
            widget.layerChanged,
        )
    if isinstance(widget, QgsFieldComboBox):
        return widget.currentField, widget.setField, widget.fieldChanged
    if isinstance(widget, QComboBox):
        return (
            widget.currentData,
            lambda v: widget.setCurrentIndex(max(widget.findData(v), 0)),
            widget.currentIndexChanged,
        )
    if isinstance(widget, QgsFileWidget):
        return widget.filePath, widget.setFilePath, widget.fileChanged
    if isinstance(widget, QLineEdit):
        return lambda: widget.text().strip(), widget.setText, widget.textChanged
    if isinstance(widget, QCheckBox):
        return widget.isChecked, widget.setChecked, widget.toggled
    return widget.value, widget.setValue, widget.valueChanged
