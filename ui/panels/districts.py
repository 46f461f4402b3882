"""The table of districts, whose selection is the map's."""

from __future__ import annotations

from functools import partial
from itertools import islice
from typing import Any, Callable

from qgis.core import QgsApplication, QgsTask, QgsVectorLayer, QgsVectorLayerFeatureSource
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QItemSelection, QItemSelectionModel, Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QTableView, QWidget

from ..layers import find
from ..resources import tr
from . import table
from . import widgets as w
from .records import NO_RECORDS, Records, read_districts, read_transitions
from .views import View, transitions_view, views_of

Table = tuple[Records, dict[str, View]]
MOST_FOLLOWED = 500  # rows that light up for a selection on the map
MOST_MEASURED = 200  # rows that set a column's width
PADDING = 14
LEAST_NAME_WIDTH = 96


class DistrictTable(QWidget):
    """Every district, under a choice of views. `filled` signals that the rows have been read."""

    filled = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.rows = NO_RECORDS
        self.views: dict[str, View] = {}
        self.model = table.Districts(NO_RECORDS, [])
        self._layer_id = ""
        self._following = False
        self._awaited: Callable[[], Table] | None = None
        self.question = w.choices({})
        self.question.setAccessibleName(tr("What the table shows"))
        self.question.currentTextChanged.connect(self._show_view)
        self.note = w.label(style=w.SMALL)
        view = self.view = QTableView()
        view.setItemDelegate(table.ChartDelegate(view))
        view.setSelectionBehavior(view.SelectionBehavior.SelectRows)
        view.setHorizontalScrollMode(view.ScrollMode.ScrollPerPixel)
        view.setSortingEnabled(True)
        view.setTabKeyNavigation(False)
        view.setWordWrap(False)
        view.setTextElideMode(Qt.TextElideMode.ElideMiddle)  # codes differ only at their ends
        view.setShowGrid(False)
        view.setMinimumHeight(150)
        view.setAccessibleName(tr("Districts"))
        view.horizontalHeader().setHighlightSections(False)
        view.verticalHeader().hide()
        view.verticalHeader().setDefaultSectionSize(view.fontMetrics().height() + 6)
        w.stack(self, self.question, view, self.note, growing=view).setContentsMargins(0, 0, 0, 0)

    def show_layer(self, districts: QgsVectorLayer, summary: dict[str, Any]) -> None:
        """Read an audit's layer of `districts` in the background, given its `summary`."""
        self._layer_id = districts.id()
        districts.selectionChanged.connect(self._follow_map)
        source = QgsVectorLayerFeatureSource(districts)
        fields = districts.fields()

        def read() -> Table:
            rows = read_districts(source, fields, summary["name_field"])
            return rows, views_of(rows, fields.names(), summary)

        self._read(read)

    def show_transitions(self, path: str) -> None:
        """Read the transitions.csv at `path` in the background."""
        self._layer_id = ""
        self._read(lambda: (read_transitions(path), transitions_view()))

    def clear(self) -> None:
        """Show no rows, and drop any that are still being read."""
        self._layer_id = ""
        self._awaited = None
        self._fill(NO_RECORDS, {tr("Districts"): View([], "")})

    def caption(self) -> str:
        """Return the question that is now shown, with the footnote if a column is starred."""
        lines = [self.question.currentText()]
        if any(column.title.endswith("*") for column in self.model.columns):
            lines.append(self.note.text())
        return "\n".join(lines)

    def as_text(self, most: int | None = None) -> list[list[str]]:
        """Return the titles and at `most` so many rows, as they are now shown, less the chart."""
        columns = [column for column in self.model.columns if not column.chart]
        cells = [[column.text(row) for column in columns] for row in islice(self.model.rows, most)]
        return [[column.title for column in columns], *cells]

    def _read(self, read: Callable[[], Table]) -> None:
        self._awaited = read
        self._fill(NO_RECORDS, {tr("Reading…"): View([], "")})
        self._reading = QgsTask.fromFunction(
            tr("Reading the districts"), lambda _: read(), on_finished=partial(self._take, read)
        )
        QgsApplication.taskManager().addTask(self._reading)

    def _take(
        self, read: Callable[[], Table], error: Exception | None, found: Table = (NO_RECORDS, {})
    ) -> None:
        if sip.isdeleted(self) or read is not self._awaited:  # the plugin or the project has gone
            return
        if error:
            found = (
                NO_RECORDS,
                {tr("Districts"): View([], tr("They cannot be read: {}").format(error))},
            )
        self._fill(*found)

    def _fill(self, rows: Records, views: dict[str, View]) -> None:
        self.rows = rows
        self.views = views
        self.question.clear()
        self.question.addItems(self.views)
        self.filled.emit()

    def _show_view(self, title: str) -> None:
        if not title:
            return
        columns, note = self.views[title]
        header = self.view.horizontalHeader()
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        model = table.Districts(self.rows, columns)
        self.view.setModel(model)
        self.model = model
        # To draw itself, the header would ask of every row whether it is selected.
        header.setSelectionModel(QItemSelectionModel(model, model))
        self.view.selectionModel().selectionChanged.connect(self._follow_table)
        self.note.setText(note)
        width = self.view.fontMetrics().horizontalAdvance
        measured = list(islice(self.rows, MOST_MEASURED))
        for number, column in enumerate(columns):
            texts = [column.title, *map(column.text, measured)]
            header.resizeSection(number, max(map(width, texts)) + PADDING)
        self._fit_names()
        self._follow_map()

    def resizeEvent(self, event: Any) -> None:
        self._fit_names()

    def _fit_names(self) -> None:
        """Give the names whatever width the figures leave."""
        header = self.view.horizontalHeader()
        figures = header.length() - header.sectionSize(0)
        room = self.width() - self.view.verticalScrollBar().sizeHint().width() - 4
        header.resizeSection(0, max(LEAST_NAME_WIDTH, room - figures))

    def _follow_table(self) -> None:
        if not self._following and (districts := find(self._layer_id)) is not None:
            features = self.model.rows.features
            spans = self.view.selectionModel().selection()
            self._following = True
            districts.selectByIds(
                [i for span in spans for i in features(span.top(), span.bottom())]
            )
            self._following = False

    def _follow_map(self, *_: object) -> None:
        if self._following or (districts := find(self._layer_id)) is None:
            return
        model = self.model
        numbers = model.rows.numbers(set(districts.selectedFeatureIds()))
        selection = QItemSelection()
        for number in numbers[:MOST_FOLLOWED]:
            selection.select(model.index(number, 0), model.index(number, model.columnCount() - 1))
        self._following = True
        self.view.selectionModel().select(
            selection, QItemSelectionModel.SelectionFlag.ClearAndSelect
        )
        self._following = False
        if numbers:
            self.view.scrollTo(model.index(numbers[0], 0))
