"""The districts as a sortable table, with each one's interval drawn in its row."""

from __future__ import annotations

from operator import itemgetter
from typing import Any, NamedTuple

from qgis.core import NULL, QgsFeatureRequest, QgsVectorLayerFeatureSource
from qgis.PyQt.QtCore import QAbstractTableModel, QModelIndex, QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QBrush, QColor, QPainter, QPalette, QPen
from qgis.PyQt.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem

from ..resources import tr

COLOURS = {"worse": "#d95f02", "better": "#3566c4", "as good": "#4393c3"}
CHART = 2
Role = Qt.ItemDataRole


class District(NamedTuple):
    """The first four are the table's columns."""

    name: str
    score: float | None
    gap: float | None
    verdict: str
    low: float | None
    high: float | None
    group: str | None
    feature: int


def read_districts(source: QgsVectorLayerFeatureSource, name_field: str | None) -> list[District]:
    """Slow for many districts, and safe in a thread."""
    found: list[District] = []
    for feature in source.getFeatures(
        QgsFeatureRequest().setFlags(QgsFeatureRequest.Flag.NoGeometry)
    ):
        row = {
            name: value
            for name, value in zip(feature.fields().names(), feature.attributes())
            if value != NULL
        }
        score, gap, low, high = (
            row.get(f"miou{end}", row.get(f"recall{end}"))
            for end in ("", "_gap_adj", "_gap_adj_lo", "_gap_adj_hi")
        )
        name = str(
            row.get(
                f"{name_field}_input", row.get(name_field, tr("District {}").format(len(found) + 1))
            )
        )
        found.append(
            District(
                name, score, gap, row["verdict"], low, high, row.get("audit_group"), feature.id()
            )
        )
    return found


class Districts(QAbstractTableModel):
    def __init__(self, rows: list[District], tolerance: float) -> None:
        super().__init__()
        self.rows, self.tolerance = rows, tolerance
        self.reach = max(
            [
                2 * tolerance,
                *(abs(end) for row in rows for end in (row.low, row.high) if end is not None),
            ]
        )

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return 4

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole
    ) -> Any:
        if orientation == Qt.Orientation.Horizontal and role == Role.DisplayRole:
            return (tr("District"), tr("Score"), tr("Gap"), tr("Verdict"))[section]
        return None

    def data(self, index: QModelIndex, role: int = Role.DisplayRole) -> Any:
        row = self.rows[index.row()]
        if role == Role.DisplayRole:
            return (
                row.name,
                "\N{EN DASH}" if row.score is None else f"{100 * row.score:.0f}",
                "",
                row.verdict,
            )[index.column()]
        if (
            role in (Role.ToolTipRole, Role.AccessibleTextRole)
            and index.column() == CHART
            and row.low is not None
        ):
            words = tr(
                "{:+.0f} points against the rest, like for like (95% interval {:+.0f} to {:+.0f})"
            )
            return words.format(*(100 * value for value in (row[CHART], *row[4:6])))
        return None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        """A district without that figure always comes last: it is neither good nor bad."""

        def known(row: District) -> bool:
            return row[column] is not None and (column != CHART or row.low is not None)

        self.beginResetModel()
        ranked = sorted(
            filter(known, self.rows),
            key=itemgetter(column),
            reverse=order != Qt.SortOrder.AscendingOrder,
        )
        self.rows = [*ranked, *(row for row in self.rows if not known(row))]
        self.endResetModel()

    def worst(self) -> District | None:
        """The clearest shortfall, or else the lowest gap that has an interval."""
        judged = [
            row for row in self.rows if row.high is not None and row.verdict != "not measured"
        ]
        return min(judged, key=lambda row: (row.verdict != "worse", row.high), default=None)


class Interval(QStyledItemDelegate):
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        super().paint(painter, option, index)
        model, box, ink = (
            index.model(),
            QRectF(option.rect),
            option.palette.color(QPalette.ColorRole.Text),
        )
        row, faint = model.rows[index.row()], QColor(ink.red(), ink.green(), ink.blue(), 60)

        def at(gap: float) -> QPointF:
            return box.center() + QPointF(gap / model.reach * (box.width() / 2 - 6), 0)

        painter.save()
        if row.low is None:
            painter.fillRect(box.adjusted(2, 4, -2, -4), QBrush(faint, Qt.BrushStyle.BDiagPattern))
        else:
            left, right = at(-model.tolerance).x(), at(model.tolerance).x()
            painter.fillRect(QRectF(left, box.top(), right - left, box.height()), faint)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(ink, 1.3))
            painter.drawLine(at(row.low), at(row.high))
            painter.setBrush(
                QColor(COLOURS[row.verdict]) if row.verdict in COLOURS else option.palette.base()
            )
            painter.drawEllipse(at(row.gap), 4, 4)
        painter.restore()
