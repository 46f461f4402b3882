"""A form whose rows show only where they apply, carry their own problems, and are remembered."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

from qgis.core import QgsProject
from qgis.gui import QgsCollapsibleGroupBox, QgsFileWidget
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QGridLayout, QLabel, QWidget

from ..resources import in_plain_words, tr
from . import widgets

SCOPE = "evenground"
HOME = "project folder"  # stored beside a form's values


def store(key: str, entries: dict[str, Any]) -> None:
    """Keep `entries` in the project, under this `key`."""
    QgsProject.instance().writeEntry(SCOPE, key, json.dumps(entries))


def stored(key: str) -> dict[str, Any]:
    """Return the entries that the project keeps under this `key`, if any."""
    return json.loads(QgsProject.instance().readEntry(SCOPE, key, "{}")[0])


@dataclass
class Row:
    """An input, its label, the label for its problem, and the test of whether it applies."""

    title: QLabel
    widget: QWidget
    problem: QLabel
    applies: Callable[[], object]


class Rows(QWidget):
    """Rows are named as the Processing parameters that they fill, or else in lower case.

    Args:
        key: The name under which the project stores the form's values.
    """

    changed = pyqtSignal()

    def __init__(self, key: str) -> None:
        super().__init__()
        self.key = key
        self.rows: dict[str, Row] = {}
        self.more = QgsCollapsibleGroupBox(tr("More options"))
        self.more.setSaveCollapsedState(False)
        # A form layout would keep the spacing of hidden rows.
        self._grid = QGridLayout(self)
        self._more_grid = QGridLayout(self.more)
        self._grid.setContentsMargins(0, 0, 0, 0)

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
        """Add a row.

        Args:
            name: Its key.
            title: Its label.
            widget: Its input.
            applies: Says whether it is shown and has a value.
            more: Put it under "More options".
            tip: Its tooltip.

        Returns:
            `widget`.
        """
        row = self.rows[name] = Row(
            QLabel(title), widget, widgets.label(style=widgets.PROBLEM), applies
        )
        row.title.setBuddy(widget)
        widget.setAccessibleName(title.replace("&", ""))
        widget.setToolTip(tip)
        grid = self._more_grid if more else self._grid
        line = grid.rowCount()
        is_tall = widget.sizeHint().height() > 40
        alignment = Qt.AlignmentFlag.AlignTop if is_tall else Qt.AlignmentFlag.AlignVCenter
        grid.addWidget(row.title, line, 0, alignment)
        grid.addWidget(widget, line, 1)
        grid.addWidget(row.problem, line + 1, 0, 1, 2)
        grid.setColumnStretch(1, 1)
        widgets.access(widget).changed.connect(self._changed)
        return widget

    def add_aside(self, widget: QWidget) -> Any:
        """Put a `widget` that is not an input under the last row, and return it."""
        self._grid.addWidget(widget, self._grid.rowCount(), 1)
        return widget

    def finish(self) -> None:
        """End the form, and fill it from the project."""
        self._grid.addWidget(self.more, self._grid.rowCount(), 0, 1, 2)
        self.more.setCollapsed(True)
        self.more.setVisible(self._more_grid.count() > 0)
        self.defaults = self._entries()
        self.restore()

    def value(self, name: str) -> Any:
        """Return the value of the row with this `name`; None where it does not apply."""
        return widgets.access(self.rows[name].widget).get() if self.rows[name].applies() else None

    def values(self, *names: str) -> dict[str, Any]:
        """Return the Processing parameters that are filled in, among `names` or else all."""
        found = {name: self.value(name) for name in names or self.rows if name.isupper()}
        return {name: value for name, value in found.items() if value}

    def show_problems(self, problems: dict[str, str]) -> bool:
        """Show `problems`, which are texts by row, and say whether there are any."""
        for name, row in self.rows.items():
            row.problem.setText(in_plain_words(problems.get(name, "")))
            row.problem.setVisible(name in problems)
            if name in problems and row.widget.parent() is self.more:
                self.more.setCollapsed(False)
        return bool(problems)

    def remember(self) -> None:
        """Store the values in the project."""
        store(self.key, {**self._entries(), HOME: QgsProject.instance().homePath()})

    def reset(self) -> None:
        """Put every row back as it is in a new project."""
        self.fill(self.defaults)

    def restore(self) -> None:
        """Take the values from the project. Files that were moved or copied with it follow it."""
        entries = stored(self.key)
        for name, row in self.rows.items():
            if isinstance(row.widget, QgsFileWidget) and name in entries:
                entries[name] = _moved(entries[name], entries.get(HOME, ""))
        self.fill(entries)

    def fill(self, entries: dict[str, Any]) -> None:
        """Set the rows that have `entries`, from the top down."""
        for name, row in self.rows.items():
            if name in entries:
                widgets.access(row.widget).set(entries[name])
        self.refresh()

    def refresh(self) -> None:
        """Show the rows that apply, and clear their problems."""
        self.show_problems({})
        for row in self.rows.values():
            row.widget.setVisible(bool(row.applies()))
            row.title.setVisible(bool(row.applies()))

    def _entries(self) -> dict[str, Any]:
        return {name: widgets.access(row.widget).get() for name, row in self.rows.items()}

    def _changed(self, *_: object) -> None:
        if self.more.parent() is self:  # every row is there
            self.refresh()
            self.changed.emit()


def _moved(path: str, old_home: str) -> str:
    """Return the counterpart of a path under `old_home` in the project's folder, if it is there."""
    if not (old_home and Path(path).is_relative_to(old_home)):
        return path
    moved = Path(QgsProject.instance().homePath(), Path(path).relative_to(old_home))
    return str(moved) if moved.exists() else path
