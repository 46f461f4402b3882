"""A form whose rows show only where they apply, carry their own problems, and are remembered."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, Callable

from qgis.core import QgsProject
from qgis.gui import QgsCollapsibleGroupBox
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QGridLayout, QLabel, QWidget

from ..resources import tr
from . import widgets

SCOPE = "evenground"


@dataclass
class Row:
    title: QLabel
    widget: QWidget
    problem: QLabel
    applies: Callable[[], object]


class Rows(QWidget):
    """Rows are named as the Processing parameters that they fill, or else in lower case."""

    changed = pyqtSignal()

    def __init__(self, key: str) -> None:
        super().__init__()
        self.key, self.rows = key, dict[str, Row]()
        self.more = QgsCollapsibleGroupBox(tr("More options"))
        self.more.setSaveCollapsedState(False)
        # A form layout would keep the spacing of hidden rows.
        self._grids = QGridLayout(self), QGridLayout(self.more)
        self._grids[0].setContentsMargins(0, 0, 0, 0)

    def add(
        self,
        name: str,
        title: str,
        widget: QWidget,
        applies: Callable[[], object] = lambda: True,
        *,
        more: bool = False,
        tip: str = "",
    ) -> Any:
        row = self.rows[name] = Row(
            QLabel(title), widget, widgets.label(style=widgets.PROBLEM), applies
        )
        row.title.setBuddy(widget)
        widget.setAccessibleName(title.replace("&", ""))
        widget.setToolTip(tip)
        grid = self._grids[more]
        line = grid.rowCount()
        grid.addWidget(
            row.title,
            line,
            0,
            Qt.AlignmentFlag.AlignTop
            if widget.sizeHint().height() > 40
            else Qt.AlignmentFlag.AlignVCenter,
        )
        grid.addWidget(widget, line, 1)
        grid.addWidget(row.problem, line + 1, 0, 1, 2)
        grid.setColumnStretch(1, 1)
        widgets.access(widget)[2].connect(self._changed)
        return widget

    def add_aside(self, widget: QWidget) -> Any:
        """Something to look at, under the last row."""
        self._grids[0].addWidget(widget, self._grids[0].rowCount(), 1)
        return widget

    def finish(self) -> None:
        self._grids[0].addWidget(self.more, self._grids[0].rowCount(), 0, 1, 2)
        self.more.setCollapsed(True)
        self.more.setVisible(self._grids[1].count() > 0)
        self.restore()

    def value(self, name: str) -> Any:
        """None where the row does not apply."""
        return widgets.access(self.rows[name].widget)[0]() if self.rows[name].applies() else None

    def values(self, *names: str) -> dict[str, Any]:
        """The parameters, of these or of all, that are filled in."""
        found = {name: self.value(name) for name in names or self.rows if name.isupper()}
        return {name: value for name, value in found.items() if value}

    def show_problems(self, problems: dict[str, str]) -> bool:
        """Show each beside its row, and say whether there are any."""
        for name, row in self.rows.items():
            row.problem.setText(widgets.in_plain_words(problems.get(name, "")))
            row.problem.setVisible(name in problems)
            if name in problems and row.widget.parent() is self.more:
                self.more.setCollapsed(False)
        return bool(problems)

    def remember(self) -> None:
        values = {name: widgets.access(row.widget)[0]() for name, row in self.rows.items()}
        QgsProject.instance().writeEntry(SCOPE, self.key, json.dumps(values))

    def restore(self) -> None:
        stored = json.loads(QgsProject.instance().readEntry(SCOPE, self.key, "{}")[0])
        for name, row in self.rows.items():
            if name in stored:
                widgets.access(row.widget)[1](stored[name])
        self.refresh()

    def refresh(self) -> None:
        self.show_problems({})
        for row in self.rows.values():
            row.widget.setVisible(bool(row.applies()))
            row.title.setVisible(bool(row.applies()))

    def _changed(self, *_: object) -> None:
        if self.more.parent() is self:  # every row is there
            self.refresh()
            self.changed.emit()
