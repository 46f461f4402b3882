"""The second step: draw a sample, have it answered, and measure the map on it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsMapLayer, QgsRasterLayer
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QFileDialog, QMenu, QPushButton

from ..algorithms.sources import file_of, scratch_table
from ..desk import Desk
from ..layers import find
from ..resources import tr
from . import widgets as w
from .inputs import PLACE, Inputs
from .rows import Rows
from .step import Step


class SampleInputs(Rows):
    """What sample to draw. The imagery, districts and groups are those of `inputs`."""

    def __init__(self, inputs: Inputs) -> None:
        super().__init__("sample")
        self.inputs = inputs
        maps = w.layers(w.Filter.RasterLayer, tr("No map yet"))
        self.map = self.add("map", tr("Map to chec&k"), maps)
        example = tr("forest, farmland, water, built")
        self.typed = self.add("typed", tr("C&lasses"), w.text(example), lambda: not self._has_map())
        for name, title in (("earlier", tr("Earlier imagery")), ("later", tr("Later imagery"))):
            self.add(name, title, w.layers(w.Filter.RasterLayer, tr("None")), self._is_change)
        self.points = self.add("POINTS", tr("&Points"), w.count(300, 50_000))
        units = {tr("The gap between groups"): "group", tr("Each district"): "district"}
        self.add("BY", tr("To judge"), w.choices(units))
        self.people = self.add(
            "PEOPLE",
            tr("Field tea&m"),
            w.text(tr("names, with commas between")),
            tip=tr(
                "Each gets a zip that opens in QField or Mergin Maps. Leave it empty to label at the desk."
            ),
        )
        self._add_more()
        self.finish()

    def missing(self) -> dict[str, str]:
        """Return, by row, the problems that can be seen without the engine."""
        if not self._has_map() and len(self._names()) < 2 and not self.value("TOP_UP"):
            return {"typed": tr("Choose a map, or type at least two classes with commas between.")}
        return {}

    def request(self) -> dict[str, Any]:
        """Return the parameters of `evenground:sample`."""
        inputs = self.inputs
        found = {**self.values(), **inputs.values(*PLACE), "POINTS": self.points.value()}
        if not self._has_map():
            classes = scratch_table("classes", [("code", "name"), *enumerate(self._names(), 1)])
            found.update(inputs.values("BANDS"), CLASSES=classes)
        elif self._is_change():
            found.update(BEFORE_IMAGERY=self.value("earlier"), IMAGERY=self.value("later"))
        elif inputs.is_mapping() and "PEOPLE" in found:
            found.update(inputs.values("BANDS"), IMAGERY=inputs.value("raster"))
        else:
            found.update(inputs.values("MAP_CLASSES"))
        return {**found, "RASTER": self.value("map") or inputs.value("raster")}

    def _add_more(self) -> None:
        def add(*row: Any) -> None:
            self.add(*row, more=True)

        def has_focus() -> object:
            return self.value("FOCUS")

        add("TOP_UP", "", QCheckBox(tr("Add to the sample below")))
        add("PER_SITE", tr("Points a site"), w.count(0, 100, tr("No sites")))
        add("SITE_SIZE", tr("Site side (m)"), w.count(400, 20_000), lambda: self.value("PER_SITE"))
        add("REACHABLE", tr("Reachable area"), w.layers(w.Filter.PolygonLayer, tr("Everywhere")))
        add("FOCUS", tr("Class it may miss"), w.text("building"), self._has_map)
        add("FOCUS_SOURCE", tr("Second source"), w.layers(w.ANY_LAYER, tr("None")), has_focus)
        add("FOCUS_CLASSES", tr("Its classes"), w.text("worldcover"), has_focus)
        add("EXTRA", tr("Training points"), w.count(0, 10_000, tr("None")), self._has_map)

    def _has_map(self) -> bool:
        return bool(self.value("map"))

    def _is_change(self) -> bool:
        return self._has_map() and Path(self.map.currentLayer().source()).name == "change.tif"

    def _names(self) -> list[str]:
        names = (name.strip() for name in self.typed.text().split(","))
        return list(dict.fromkeys(filter(None, names)))


class CheckStep(Step):
    """Its `labelling` signal gives the field file that the user wants to label at the desk."""

    labelling = pyqtSignal(str)

    def __init__(self, inputs: Inputs) -> None:
        super().__init__(inputs)
        self.sample = SampleInputs(inputs)
        self.answers = Rows("answers")
        self.file = self.answers.add("file", tr("&Sample"), w.file("field.gpkg (*.gpkg)"))
        tip = tr("That of the CSV files that people return.")
        self.answers.add("ENCODING", tr("Encoding"), w.encodings(), tip=tip)
        self.answers.finish()
        self.draw = w.button(tr("&Draw the points"), self._draw)
        self.label = w.button(tr("Label at the des&k"), self._label)
        self.merge = QPushButton(tr("Merge &returned files"))
        self.merge.setMenu(QMenu(self))
        self.merge.menu().addAction(tr("Zips, GeoPackages or tables…"), self._choose_files)
        self.merge.menu().addAction(tr("A folder, with all that is in it…"), self._choose_folder)
        self.measure = w.button(tr("Measure &the map"), self._measure)
        self.lay_out(
            w.label(tr("A few hundred random points say how good the map is in each group.")),
            w.heading(tr("Choose where to check")),
            self.sample,
            self.draw,
            w.heading(tr("Say what is there")),
            self.answers,
            w.side_by_side(self.label, self.merge),
            w.heading(tr("See who is served worst")),
            self.measure,
        )

    def has_sample(self) -> bool:
        """Say whether a field file is chosen. If none is, tell the user."""
        problem = {"file": tr("Draw points first, or choose the field.gpkg of a sample.")}
        return self.is_clear(self.answers, {} if Path(self.file.filePath()).is_file() else problem)

    def dates(self, desk: Desk) -> dict[str, list[QgsMapLayer]]:
        """Return the two dates' imagery by title, for a `desk` of change; or tell the user to choose it."""
        found = {}
        titles = {"earlier": tr("Earlier"), "later": tr("Later")}
        for (row, title), path in zip(titles.items(), desk.images):
            layer = find(self.sample.value(row))
            if layer is None and path and Path(path).is_file():
                layer = QgsRasterLayer(path)
            if layer is None:
                words = tr("Choose change.tif as the map, and then the imagery of both dates.")
                self.is_clear(self.sample, {"map": words})
                return {}
            found[title] = [layer]
        return found

    def merge_files(self, files: list[str]) -> None:
        """Ask for the answers in `files`, which may be folders, to be added to the sample."""
        values = {"FIELD_FILE": self.file.filePath(), "RETURNED": files}
        self.asked.emit("merge", {**values, **self.answers.values()})

    def _draw(self) -> None:
        if self.has_inputs("raster") and self.is_clear(self.sample, self.sample.missing()):
            values = self.sample.request()
            if "TOP_UP" not in values:
                self.asked.emit("sample", values)
            elif self.has_sample():
                self.asked.emit("sample", {**values, "OUT": str(Path(self.file.filePath()).parent)})

    def _label(self) -> None:
        if self.has_sample():
            self.labelling.emit(self.file.filePath())

    def _choose_files(self) -> None:
        kinds = tr("Returned files") + " (*.zip *.gpkg *.csv *.tsv *.txt *.xlsx *.xls *.ods)"
        if self.has_sample() and (
            files := QFileDialog.getOpenFileNames(self, tr("Returned files"), "", kinds)[0]
        ):
            self.merge_files(files)

    def _choose_folder(self) -> None:
        if self.has_sample() and (
            folder := QFileDialog.getExistingDirectory(self, tr("Returned folder"))
        ):
            self.merge_files([folder])

    def _measure(self) -> None:
        inputs = self.inputs
        landcover = self.sample.value("map")
        problem = {"map": tr("Choose a map, or make the first one under Improve.")}
        if (
            self.has_sample()
            and self.has_inputs()
            and self.is_clear(self.sample, {} if landcover else problem)
        ):
            values = {"MAP": landcover, "REFERENCE": self.file.filePath()}
            imagery = inputs.raster.currentLayer()
            if inputs.is_mapping() and imagery is not None and file_of(imagery):
                values.update(inputs.values("BANDS"), IMAGERY=imagery.id())
            if inputs.is_job("audit"):
                values.update(inputs.values("MAP_CLASSES"))
            self.asked.emit("audit", {**values, **inputs.values(*PLACE)})
