"""The districts as a sortable table, with each one's interval drawn in its row."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

from qgis.PyQt.QtCore import QAbstractTableModel, QModelIndex, QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QBrush, QColor, QPainter, QPalette, QPen
from qgis.PyQt.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem

from ..resources import tr
from .records import Records, Row

Role = Qt.ItemDataRole
ROLES = (Role.DisplayRole, Role.TextAlignmentRole, Role.ToolTipRole, Role.AccessibleTextRole)


class Chart(NamedTuple):
    """How a figure is drawn, as a dot on the line of its interval.

    Attributes:
        axis: The values at the cell's two ends.
        good: The range that is shaded as good.
        verdict: The field that colours the dot.
        colours: Colours by that field's values.
    """

    axis: tuple[float, float]
    good: tuple[float, float]
    verdict: str
    colours: dict[str, str]


class Column(NamedTuple):
    """A column's title, its field, how a value is worded, and the chart that replaces the words."""

    title: str
    field: Any
    words: Callable[[Any], str] = str
    chart: Chart | None = None

    def text(self, row: Row) -> str:
        """Word this column's value in a `row`."""
        return self.words(row[self.field]) if self.field in row else "\N{EN DASH}"


class Districts(QAbstractTableModel):
    """A table of these `rows` and `columns`."""

    def __init__(self, rows: Records, columns: list[Column]) -> None:
        super().__init__()
        self.rows = rows
        self.columns = columns

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.columns)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole
    ) -> Any:
        if orientation == Qt.Orientation.Horizontal and role == Role.DisplayRole:
            return self.columns[section].title
        return None

    def data(self, index: QModelIndex, role: int = Role.DisplayRole) -> Any:
        if role not in ROLES:
            return None
        row = self.rows[index.row()]
        column = self.columns[index.column()]
        if role == Role.DisplayRole:
            return "" if column.chart else column.text(row)
        if role == Role.TextAlignmentRole and isinstance(row.get(column.field, 0), (int, float)):
            return int(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        if role in (Role.ToolTipRole, Role.AccessibleTextRole):
            ends = _interval(row, column.field)
            words = tr("{} (95% interval {} to {})") if ends else "{}"
            return words.format(column.text(row), *map(column.words, ends))
        return None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if column < 0:
            return
        is_descending = order != Qt.SortOrder.AscendingOrder
        self.beginResetModel()
        self.rows = self.rows.sorted_by(self.columns[column].field, descending=is_descending)
        self.endResetModel()


class ChartDelegate(QStyledItemDelegate):
    """Draws the columns that have a chart. Hatching stands for no figure."""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        super().paint(painter, option, index)
        column = index.model().columns[index.column()]
        if (chart := column.chart) is None:
            return
        row = index.model().rows[index.row()]
        box = QRectF(option.rect).adjusted(8, 0, -8, 0)
        ink = option.palette.color(QPalette.ColorRole.Text)
        faint = QColor(ink.red(), ink.green(), ink.blue(), 60)
        if column.field not in row:
            painter.fillRect(box.adjusted(0, 4, 0, -4), QBrush(faint, Qt.BrushStyle.BDiagPattern))
            return

        def at(value: float) -> QPointF:
            share = (value - chart.axis[0]) / (chart.axis[1] - chart.axis[0])
            return QPointF(box.left() + share * box.width(), box.center().y())

        left, right = (at(end).x() for end in chart.good)
        painter.save()
        painter.fillRect(QRectF(left, box.top(), right - left, box.height()), faint)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(ink, 1.3))
        if ends := _interval(row, column.field):
            painter.drawLine(*map(at, ends))
        colour = chart.colours.get(row.get(chart.verdict, ""))
        painter.setBrush(QColor(colour) if colour else option.palette.base())
        painter.drawEllipse(at(row[column.field]), 4, 4)
        painter.restore()


def _interval(row: Row, field: Any) -> list[float]:
    return [row[name] for name in (f"{field}_lo", f"{field}_hi") if name in row]
