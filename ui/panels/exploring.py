"""A result to explore: its table, linked to the map, and the ways to look closer or pass it on."""

from __future__ import annotations

import html
import json
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import QgsFileUtils, QgsMapLayer, QgsProject, QgsRectangle, QgsVectorLayer
from qgis.gui import QgisInterface, QgsMapCanvas
from qgis.PyQt.QtCore import QSignalBlocker, Qt, QUrl, pyqtSignal
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QCheckBox, QMenu, QPushButton, QSplitter, QWidget

from ...common.files import SUMMARY
from ..algorithms.outputs import outputs
from ..algorithms.sources import file_of, map_units
from ..layers import (
    OURS,
    find,
    in_map_colours,
    is_filled,
    is_shown,
    main_layer,
    pixel_size,
    set_shown,
)
from ..layout import MOST_ROWS, Table, fill_layout, new_layout
from ..resources import tr
from ..turns import Turns, Work
from . import widgets as w
from .districts import DistrictTable
from .panes import Panes
from .records import FEATURE
from .rows import store, stored
from .stepping import Stepper

KEY = "result"  # under which the project keeps it
FILES = ("REPORT", "WORKBOOK", "TRANSITIONS")
INPUTS = ("IMAGERY", "DISTRICTS", "REFERENCE", "BEFORE", "AFTER")
LEAST_METRES = 50  # that are shown round a shape
LEAST_PIXELS = 40


class Explorer(QWidget):
    """The Results tab. Layers are kept by id, because the user may remove them at any time."""

    asked = pyqtSignal(str, dict)  # an algorithm and its parameters

    def __init__(self, iface: QgisInterface) -> None:
        super().__init__()
        self.iface = iface
        self.results: dict[str, str] = {}  # paths, by their outputs' Processing names
        self.summary: dict[str, Any] = {}
        self.panes: Panes | None = None
        self._values: dict[str, Any] = {}
        self._ids: dict[str, str] = {}
        self.headline = w.label()
        self.headline.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.headline.setTextFormat(Qt.TextFormat.RichText)
        self.table = DistrictTable()
        self.stepper = Stepper()
        self.printing = Turns(self)
        self.before = QCheckBox(tr("Show the map &before improving"))
        self.worst = w.button(
            tr("&Zoom to the worst"),
            self._zoom_to_worst,
            tr("Shows its mistakes over the imagery. Double-click any row for the same."),
        )
        self.compare = w.button(tr("&Side by side"), self._toggle_panes)
        self.compare.setCheckable(True)
        self.paint = QPushButton(tr("Paint &corrections"))
        self.report = w.button(tr("&Report"), partial(self._open, "REPORT"))
        self.workbook = w.button(tr("&Workbook"), partial(self._open, "WORKBOOK"))
        self.layout_button = w.button(
            tr("Print &layout"), lambda: self.printing.start(self._print())
        )
        self.polygons = QPushButton(tr("&Polygons"))
        self.polygons.setMenu(QMenu(self))
        halves = QSplitter(Qt.Orientation.Vertical)
        halves.addWidget(w.scrolled(self.headline))
        halves.addWidget(self.table)
        halves.setSizes([2000, 3000])
        w.stack(
            self,
            halves,
            self.stepper,
            self.before,
            w.side_by_side(self.worst, self.compare, self.paint),
            w.side_by_side(self.report, self.workbook, self.layout_button, self.polygons),
            growing=halves,
        )
        self.table.filled.connect(self._offer)
        self.table.view.activated.connect(lambda _: self._show_mistakes())
        self.stepper.reached.connect(self._show_shape)
        self.before.toggled.connect(self._swap)
        QgsProject.instance().layersRemoved.connect(self._offer)
        self.clear()

    def layer(self, name: str) -> QgsMapLayer | None:
        """Return the layer of the run's output or input with this Processing `name`."""
        return find(self._ids.get(name))

    def clear(self) -> None:
        """Show no result."""
        self.close_panes()
        self.results = {}
        self.summary = {}
        self._values = {}
        self._ids = {}
        self.before.setChecked(False)
        self.headline.setText(tr("Results will show here after a run."))
        self.stepper.offer({})
        self.table.clear()

    def show_results(self, layers: dict[str, QgsMapLayer], values: dict[str, Any]) -> None:
        """Show an audit or a change, and keep it in the project.

        Args:
            layers: The run's outputs that were loaded, by name.
            values: Its parameters, among which are the ids of its input layers.
        """
        store(
            KEY, {"layers": {name: layer.id() for name, layer in layers.items()}, "values": values}
        )
        self.restore()

    def restore(self) -> None:
        """Show the project's result. Its folder is that of its layers, so the two can be moved."""
        self.clear()
        run = stored(KEY)
        found = {name: find(layer_id) for name, layer_id in run.get("layers", {}).items()}
        layers = {name: layer for name, layer in found.items() if layer is not None}
        if (main := main_layer(layers)) is None or not (path := file_of(main)):
            return
        folder = Path(path).parent
        try:
            self.summary = json.loads((folder / SUMMARY).read_bytes())
        except (OSError, ValueError):
            self.headline.setText(
                html.escape(tr("{} cannot be read. Run again.").format(folder / SUMMARY))
            )
            return
        files = {name: folder / outputs()[name].source for name in FILES}
        self.results = {name: str(file) for name, file in files.items() if file.is_file()}
        self.results["OUT"] = str(folder)
        self._values = values = run["values"]
        self._ids = {name: values.get(name, "") for name in INPUTS}
        self._ids.update({"LANDCOVER": values.get("MAP", ""), **run["layers"]})
        with QSignalBlocker(self.before):
            self.before.setChecked(is_shown(self.layer("UNADAPTED")))
        self._show_summary()
        self.stepper.offer(layers)
        if "TRANSITIONS" in self.results:
            self.table.show_transitions(self.results["TRANSITIONS"])
        elif "DISTRICT_RESULTS" in layers:
            self.table.show_layer(main, self.summary)
        self._offer()

    def worst_group(self) -> str | None:
        """Return the group that the run served worst, if it measured a gap."""
        pair = self.summary.get("gap", {}).get("pair")
        return pair[1] if pair else None

    def load_polygons(self, path: str) -> None:
        """Add the GeoPackage that `polygons` wrote at `path` to the project."""
        layer = QgsVectorLayer(f"{path}|layername=landcover")
        layer.setName(tr("{} as polygons ({})").format(Path(path).stem, Path(path).parent.name))
        layer.setCustomProperty(OURS, "POLYGONS")
        QgsProject.instance().addMapLayer(layer, False)
        QgsProject.instance().layerTreeRoot().insertLayer(0, layer)

    def show_panes(self, panes: dict[str, list[QgsMapLayer]]) -> list[QgsMapCanvas]:
        """Show `panes`, which are layers by title, in place of any others. Return their maps."""
        self.close_panes()
        if not panes:
            return []
        self.panes = Panes(self.iface, panes)
        self.panes.closed.connect(partial(self.compare.setChecked, False))
        self.compare.setChecked(True)
        return self.panes.canvases

    def close_panes(self) -> None:
        """Remove the side-by-side maps, if they are open."""
        self.compare.setChecked(False)
        if self.panes is not None:
            self.panes.remove()
            self.panes = None

    def _show_summary(self) -> None:
        first, *rest = (html.escape(line, quote=False) for line in self.summary["headline"])
        paragraphs = (
            f'<p style="margin: 0 0 4px">{line}</p>' for line in (f"<b>{first}</b>", *rest)
        )
        self.headline.setText("".join(paragraphs))
        menu = self.polygons.menu()
        menu.clear()
        menu.addAction(tr("Every class"), partial(self._as_polygons, None))
        for name in self.summary.get("map_classes", []):
            title = tr("Only {}, as separate shapes").format(name.replace("&", "&&"))
            menu.addAction(title, partial(self._as_polygons, name))

    def _layers(self, *names: str) -> list[QgsMapLayer]:
        return [layer for layer in map(self.layer, names) if layer is not None]

    def _offer(self, *_: object) -> None:
        has_districts = bool(self._layers("DISTRICT_RESULTS"))
        self.table.setVisible(has_districts or "TRANSITIONS" in self.results)
        self.before.setVisible(len(self._layers("UNADAPTED", "LANDCOVER")) == 2)
        self.worst.setEnabled(has_districts and any(self.table.rows.known("n_ref")))
        self.compare.setEnabled(len(self._layers(*self._pane_titles())) > 1)
        self.paint.setEnabled(bool(self._layers("IMAGERY")))
        self.report.setEnabled("REPORT" in self.results)
        self.workbook.setEnabled("WORKBOOK" in self.results)
        self.polygons.setEnabled(bool(self._layers("LANDCOVER")))
        self.layout_button.setEnabled(bool(self._layers("DISTRICT_RESULTS", "CHANGE")))

    def _pane_titles(self) -> dict[str, str]:
        return {
            "IMAGERY": tr("Imagery"),
            "LANDCOVER": tr("Map"),
            "REFERENCE": tr("Reference"),
            "BEFORE": tr("Earlier"),
            "AFTER": tr("Later"),
        }

    def _open_panes(self) -> None:
        panes = {title: self._layers(name) for name, title in self._pane_titles().items()}
        reference = self.layer("REFERENCE")
        landcover = self.layer("LANDCOVER")
        if reference is not None and landcover is not None:
            classes = self.summary["reference_classes"] or {}
            field = self._values.get("CLASS_FIELD", "")
            styled = in_map_colours(reference, landcover, classes, field)
            panes[tr("Reference")] = [styled, *self._layers("IMAGERY")]
        self.show_panes({title: layers for title, layers in panes.items() if layers})

    def _toggle_panes(self) -> None:
        if self.compare.isChecked():
            self._open_panes()
        else:
            self.close_panes()

    def _zoom_to_worst(self) -> None:
        for districts in self._layers("DISTRICT_RESULTS"):
            districts.selectByIds([self.table.rows[0][FEATURE]])
            self._show_mistakes()

    def _show_mistakes(self) -> None:
        for districts in self._layers("DISTRICT_RESULTS"):
            errors = self._layers("OBJECTS", "MISTAKEN_POINTS", "MISTAKES")[:1]
            self._look_at(districts, 1.1, errors)

    def _show_shape(self, layer: QgsMapLayer) -> None:
        self._look_at(layer, 3, [layer])

    def _look_at(self, selection: QgsMapLayer, scale: float, errors: list[QgsMapLayer]) -> None:
        """Zoom to a layer's selection, with `errors` over the imagery and the rest side by side."""
        for layer in errors:
            set_shown(layer, True, legend=True)
        shown = QgsProject.instance().layerTreeRoot().checkedLayers()
        covering = [one for one in shown if one.id() not in self._ids.values() and is_filled(one)]
        covering += self._layers("DISTRICTS", "REFERENCE")
        if errors and self._layers("IMAGERY"):
            set_shown(self.layer("IMAGERY"), True)
            covering += self._layers("LANDCOVER", "UNADAPTED")
        for layer in covering:
            set_shown(layer, False)
        if self.compare.isEnabled() and not self.compare.isChecked():
            self._open_panes()
        canvas = self.iface.mapCanvas()
        settings = canvas.mapSettings()
        extent = settings.layerExtentToOutputExtent(selection, selection.boundingBoxOfSelected())
        extent.scale(scale)
        least = map_units(LEAST_METRES, canvas.extent(), settings.destinationCrs())[0]
        for landcover in self._layers("LANDCOVER"):
            least = max(least, LEAST_PIXELS * pixel_size(canvas, landcover))
        extent.combineExtentWith(QgsRectangle.fromCenterAndSize(extent.center(), least, least))
        canvas.setExtent(extent)
        canvas.refresh()

    def _swap(self, before: bool) -> None:
        set_shown(self.layer("UNADAPTED"), before)
        set_shown(self.layer("LANDCOVER"), not before)

    def _open(self, name: str) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(self.results[name]))

    def _as_polygons(self, only_class: str | None) -> None:
        name = QgsFileUtils.stringToSafeFilename(
            f"only {only_class}" if only_class else "landcover"
        )
        path = Path(self.results["OUT"], f"{name}.gpkg")
        if path.exists():
            self.load_polygons(str(path))
            return
        passed_on = [
            "MAP_CLASSES",
            "ENCODING",
            *(("DISTRICTS", "NAME_FIELD") if only_class else ()),
        ]
        values = {name: self._values[name] for name in passed_on if name in self._values}
        values.update(MAP=self._ids["LANDCOVER"], ONLY_CLASS=only_class, OUT=str(path))
        self.asked.emit("polygons", values)

    def _print(self) -> Work[None]:
        layers = self._layers("DISTRICT_RESULTS", "LANDCOVER", "CHANGE")
        headline = self.summary["headline"]
        is_change = "CHANGE" in self._ids
        title = (
            tr("Change in land cover")
            if is_change
            else tr("Land cover, and how far it can be trusted")
        )
        table = Table(self.table.caption(), self.table.as_text(MOST_ROWS), len(self.table.rows))
        layout = new_layout()
        yield
        self.iface.openLayoutDesigner(layout)  # while it is empty, since QGIS is slow enough then
        yield
        yield from fill_layout(layout, title, layers, headline, table)
