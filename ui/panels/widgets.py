"""The kinds of input that the dock has, and their values."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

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
    QVBoxLayout,
    QWidget,
)

from ..resources import tr

Filter = QgsMapLayerProxyModel.Filter
ANY_LAYER = Filter.RasterLayer | Filter.PolygonLayer | Filter.PointLayer | Filter.NoGeometry
SMALL = "font-size: 8pt"
PROBLEM = "border: 2px solid #d9730d; padding: 4px"  # orange shows in light and dark themes


class Access(NamedTuple):
    """How to get a widget's value and to set it, and the signal that it has changed."""

    get: Callable[[], Any]
    set: Callable[[Any], object]
    changed: Any


def choices(options: dict[str, Any]) -> QComboBox:
    """Return a drop-down list of `options`, which are values by their titles."""
    box = narrow(QComboBox())
    for title, value in options.items():
        box.addItem(title, value)
    return box


def encodings() -> QComboBox:
    """Return a list of the encodings in which Excel saves text. UTF-8, the first, has no value."""
    scripts = {
        "cp1252": tr("Western European"),
        "cp1250": tr("Central European"),
        "cp1251": tr("Cyrillic"),
        "cp1253": tr("Greek"),
        "cp1254": tr("Turkish"),
        "cp1255": tr("Hebrew"),
        "cp1256": tr("Arabic"),
        "cp1257": tr("Baltic"),
        "cp1258": tr("Vietnamese"),
        "cp874": tr("Thai"),
        "cp932": tr("Japanese"),
        "cp949": tr("Korean"),
        "gbk": tr("Simplified Chinese"),
        "cp950": tr("Traditional Chinese"),
        "mac_roman": tr("Western European, on a Mac"),
    }
    return choices({"UTF-8": "", **{f"{title} ({code})": code for code, title in scripts.items()}})


def layers(kinds: QgsMapLayerProxyModel.Filters, none: str | None = None) -> QgsMapLayerComboBox:
    """Return a list of the layers of these `kinds`. Given `none`, an entry of that title leads it."""
    box = narrow(QgsMapLayerComboBox())
    box.setFilters(kinds)
    if none:
        box.setAllowEmptyLayer(True, none)
        box.setCurrentIndex(0)
    return box


def fields(of: QgsMapLayerComboBox, guess: Callable[[Any], str]) -> QgsFieldComboBox:
    """Return a list of the fields of the layer chosen in `of`, at first set to `guess(layer)`."""
    box = narrow(QgsFieldComboBox())
    box.setAllowEmptyFieldName(True)

    def follow() -> None:
        box.setLayer(of.currentLayer())
        box.setField(guess(box.layer()) if box.layer() is not None else "")

    of.layerChanged.connect(follow)
    follow()
    return box


def file(kinds: str | None) -> QgsFileWidget:
    """Return a picker for a file of these `kinds` or, given None, for a folder."""
    widget = QgsFileWidget()
    widget.setStorageMode(
        widget.StorageMode.GetDirectory if kinds is None else widget.StorageMode.GetFile
    )
    widget.setFilter(kinds or "")
    return widget


def text(example: str) -> QLineEdit:
    """Return a text box that shows `example` while it is empty."""
    widget = QLineEdit()
    widget.setPlaceholderText(example)
    return widget


def count(value: int, most: int, none: str = "") -> QSpinBox:
    """Return a box for a whole number up to `most`, set to `value`, that shows 0 as `none`."""
    widget = QSpinBox()
    widget.setRange(0, most)
    widget.setValue(value)
    widget.setSpecialValueText(none)
    return widget


def label(words: str = "", style: str = "") -> QLabel:
    """Return wrapping, plain `words` in a Qt `style`."""
    widget = QLabel(words)
    widget.setWordWrap(True)
    widget.setTextFormat(Qt.TextFormat.PlainText)  # it may quote the user's own names
    widget.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    widget.setStyleSheet(style)
    return widget


def heading(words: str) -> QLabel:
    """Return `words` in bold."""
    return label(words, "font-weight: bold; margin-top: 6px")


def button(title: str, action: Callable[[], object], tip: str = "") -> QPushButton:
    """Return a button with this `title` and `tip`, which calls `action`."""
    widget = QPushButton(title)
    widget.setToolTip(tip)
    widget.clicked.connect(lambda: action())
    return widget


def side_by_side(*widgets: QWidget) -> QWidget:
    """Return `widgets` in a row."""
    holder = QWidget()
    row = QHBoxLayout(holder)
    row.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        row.addWidget(widget)
    return holder


def stack(holder: QWidget, *widgets: QWidget, growing: QWidget | None = None) -> QVBoxLayout:
    """Lay `widgets` out in a column in `holder`, with any spare height going to `growing`."""
    column = QVBoxLayout(holder)
    for widget in widgets:
        column.addWidget(widget, 100 * (widget is growing))
    return column


def scrolled(widget: QWidget) -> QgsScrollArea:
    """Return `widget` in an area that scrolls."""
    scroll = QgsScrollArea()
    scroll.setWidgetResizable(True)
    scroll.setFrameShape(QFrame.Shape.NoFrame)
    scroll.setWidget(widget)
    return scroll


def narrow(box: QComboBox) -> QComboBox:
    """Keep a long entry of `box` from widening the dock, and return the box."""
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(10)
    return box


def _choose(box: QgsMapLayerComboBox, layer_id: str | None) -> None:
    box.setLayer(QgsProject.instance().mapLayer(layer_id or ""))
    box.setCurrentIndex(max(box.currentIndex(), 0))


def access(widget: QWidget) -> Access:
    """Return the accessors of any input `widget`. The value of a list of layers is a layer's id."""
    if isinstance(widget, QgsMapLayerComboBox):
        return Access(
            lambda: None if widget.currentLayer() is None else widget.currentLayer().id(),
            lambda value: _choose(widget, value),
            widget.layerChanged,
        )
    if isinstance(widget, QgsFieldComboBox):
        return Access(widget.currentField, widget.setField, widget.fieldChanged)
    if isinstance(widget, QComboBox):
        return Access(
            widget.currentData,
            lambda value: widget.setCurrentIndex(max(widget.findData(value), 0)),
            widget.currentIndexChanged,
        )
    if isinstance(widget, QgsFileWidget):
        return Access(widget.filePath, widget.setFilePath, widget.fileChanged)
    if isinstance(widget, QLineEdit):
        return Access(lambda: widget.text().strip(), widget.setText, widget.textChanged)
    if isinstance(widget, QCheckBox):
        return Access(widget.isChecked, widget.setChecked, widget.toggled)
    return Access(widget.value, widget.setValue, widget.valueChanged)
