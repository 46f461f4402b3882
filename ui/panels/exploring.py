"""A result to explore: its table, linked to the map, and the ways to look closer or pass it on."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Callable

from qgis.core import QgsApplication, QgsMapLayer, QgsProject, QgsTask, QgsVectorLayerFeatureSource
from qgis.gui import QgisInterface
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QItemSelection, QItemSelectionModel, Qt, QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QCheckBox, QHeaderView, QTableView, QVBoxLayout, QWidget

from ..layout import print_layout
from ..resources import tr
from ..results import set_shown
from . import table
from . import widgets as w

MOST_FOLLOWED = 500  # rows that light up for a selection on the map


class Explorer(QWidget):
    """Layers are kept by id, because the user may remove them at any time."""

    def __init__(
        self, iface: QgisInterface, as_polygons: Callable[[QgsMapLayer, Path], None]
    ) -> None:
        super().__init__()
        self.iface, self.results, self._ids = iface, dict[str, Any](), dict[str, str]()
        self.headline, self.view = w.label(tr("Results will show here after a run.")), QTableView()
        self.model, self._following = table.Districts([], 0.05), False
        self.before = QCheckBox(tr("Show the map &before adapting"))
        self.worst = w.button(
            tr("&Zoom to the worst"), self._zoom_to_worst, tr("Also shows where the map is wrong.")
        )
        self.report = w.button(
            tr("&Open the report"),
            lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(self.results["REPORT"])),
        )
        self.polygons = w.button(
            tr("As &polygons"),
            lambda: as_polygons(self.layer("LANDCOVER"), Path(self.results["OUT"])),
        )
        self.layout_button = w.button(tr("Print &layout"), self._print)
        self.key = w.label(
            tr(
                "Score is mean IoU. The line is the 95% interval of the gap to the rest; the band "
                "is “as good”. Hatching means no verdict."
            ),
            "font-size: 8pt",
        )
        column = QVBoxLayout(self)
        for widget in (
            self.headline,
            self.view,
            self.key,
            self.before,
            w.side_by_side(self.worst, self.report),
            w.side_by_side(self.polygons, self.layout_button),
        ):
            column.addWidget(widget, 100 * (widget is self.view))
        column.addStretch(1)
        self._prepare_view()
        self.before.toggled.connect(self._swap)
        QgsProject.instance().layersRemoved.connect(self._offer)
        self._offer()

    def layer(self, name: str) -> QgsMapLayer | None:
        return QgsProject.instance().mapLayer(self._ids.get(name, ""))

    def show_results(self, results: dict[str, Any], layers: dict[str, QgsMapLayer]) -> None:
        self.results, self._ids = results, {name: layer.id() for name, layer in layers.items()}
        summary = json.loads(results["RESULT"])["summary"]
        self.headline.setText(results["HEADLINE"].replace("\n", " "))
        self.before.setChecked(False)
        self._fill([], 0.05)
        if (districts := self.layer("DISTRICT_RESULTS")) is not None:
            districts.selectionChanged.connect(self._follow_map)
            source, tolerance = (
                QgsVectorLayerFeatureSource(districts),
                summary["settings"]["tolerance"],
            )
            self.reading = QgsTask.fromFunction(
                tr("Reading the districts"),
                lambda _: table.read_districts(source, summary["name_field"]),
                on_finished=lambda _, rows=(): self._fill(list(rows), tolerance),
            )
            QgsApplication.taskManager().addTask(self.reading)

    def _prepare_view(self) -> None:
        view = self.view
        view.setModel(self.model)
        view.setItemDelegateForColumn(table.CHART, table.Interval(view))
        view.setSelectionBehavior(view.SelectionBehavior.SelectRows)
        view.setSortingEnabled(True)
        view.setTabKeyNavigation(False)
        view.setWordWrap(False)
        view.setShowGrid(False)
        view.setMinimumHeight(160)
        view.setAccessibleName(tr("Districts"))
        view.verticalHeader().hide()
        view.verticalHeader().setDefaultSectionSize(view.fontMetrics().height() + 6)
        view.activated.connect(lambda _: self._zoom())

    def _fill(self, rows: list[table.District], tolerance: float) -> None:
        if sip.isdeleted(self):  # the plugin was unloaded while they were read
            return
        self.model = table.Districts(rows, tolerance)
        self.view.setModel(self.model)
        self.view.sortByColumn(table.CHART, Qt.SortOrder.AscendingOrder)
        self.view.selectionModel().selectionChanged.connect(self._follow_table)
        header, width = self.view.horizontalHeader(), self.view.fontMetrics().horizontalAdvance
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for column, sample in ((table.CHART, "0" * 11), (1, "Score  "), (3, "not measured")):
            header.resizeSection(column, width(sample) + 10)
        self._offer()

    def _offer(self, *_: object) -> None:
        has = {
            name: self.layer(name) is not None
            for name in ("DISTRICT_RESULTS", "LANDCOVER", "UNADAPTED")
        }
        for widget in (self.view, self.key):
            widget.setVisible(has["DISTRICT_RESULTS"])
        self.before.setVisible(has["UNADAPTED"] and has["LANDCOVER"])
        self.worst.setEnabled(has["DISTRICT_RESULTS"] and self.model.worst() is not None)
        self.report.setEnabled("REPORT" in self.results)
        self.polygons.setEnabled(has["LANDCOVER"])
        self.layout_button.setEnabled(has["DISTRICT_RESULTS"])

    def _follow_table(self) -> None:
        if not self._following and (districts := self.layer("DISTRICT_RESULTS")) is not None:
            self._following = True
            districts.selectByIds(
                [
                    self.model.rows[index.row()].feature
                    for index in self.view.selectionModel().selectedRows()
                ]
            )
            self._following = False

    def _follow_map(self, *_: object) -> None:
        if not self._following and (districts := self.layer("DISTRICT_RESULTS")) is not None:
            self._following, chosen, selection = (
                True,
                set(districts.selectedFeatureIds()),
                QItemSelection(),
            )
            for number in [n for n, row in enumerate(self.model.rows) if row.feature in chosen][
                :MOST_FOLLOWED
            ]:
                selection.select(self.model.index(number, 0), self.model.index(number, 3))
            self.view.selectionModel().select(
                selection, QItemSelectionModel.SelectionFlag.ClearAndSelect
            )
            if not selection.isEmpty():
                self.view.scrollTo(selection.indexes()[0])
            self._following = False

    def _zoom(self) -> None:
        if (districts := self.layer("DISTRICT_RESULTS")) is not None:
            self.iface.mapCanvas().zoomToSelected(districts)

    def _zoom_to_worst(self) -> None:
        if (worst := self.model.worst()) is not None and (
            districts := self.layer("DISTRICT_RESULTS")
        ) is not None:
            districts.selectByIds([worst.feature])
            set_shown(self.layer("ERRORS"), True)
            self._zoom()

    def _swap(self, before: bool) -> None:
        set_shown(self.layer("UNADAPTED"), before)
        set_shown(self.layer("LANDCOVER"), not before)

    def _print(self) -> None:
        layers = [
            layer
            for layer in map(self.layer, ("DISTRICT_RESULTS", "LANDCOVER"))
            if layer is not None
        ]
        self.iface.openLayoutDesigner(
            print_layout(layers, self.results["HEADLINE"].replace("\n", "\n\n"))
        )
