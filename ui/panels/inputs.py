"""The first step's inputs, and the algorithm and parameters that they add up to."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QStandardPaths
from qgis.PyQt.QtWidgets import QCheckBox, QLabel

from ..algorithms.sources import is_field_file
from ..resources import tr
from . import guesses
from . import widgets as w
from .matching import MatchingTable
from .rows import Rows

ONE_CLASS, FROM_FILE = "one class", "file"


class Inputs(Rows):
    def __init__(self) -> None:
        super().__init__("inputs")
        jobs = {tr("Map imagery and audit it"): "run", tr("Audit a map that I have"): "audit"}
        self.job = self.add("job", tr("&Job"), w.choices(jobs))
        self.raster = self.add("raster", tr("&Imagery"), w.layers(w.Filter.RasterLayer))
        self.thumbnail, self.seen = QLabel(), w.label()
        self.preview = self.add_aside(w.side_by_side(self.thumbnail, self.seen))
        self.preview.layout().setStretch(1, 1)
        self.preview.hide()
        self.bands = self.add(
            "BANDS", tr("&Band order"), w.text(tr("as the file says")), self.is_mapping
        )
        self.districts = self.add("DISTRICTS", tr("&Districts"), w.layers(w.Filter.PolygonLayer))
        self.group_field = self.add(
            "GROUP_FIELD", tr("&Group field"), w.fields(self.districts, guesses.group_field),
            tip=tr("Left empty, urban and rural are derived from the built share."),
        )  # fmt: skip
        self.name_field = self.add(
            "NAME_FIELD", tr("&Name field"), w.fields(self.districts, guesses.name_field)
        )
        self._add_reference()
        self.adapt = self.add(
            "adapt", "", QCheckBox(tr("&Adapt to this place")), self.is_mapping,
            tip=tr("The result is checked, and the original model is kept if it is no better."),
        )  # fmt: skip
        self.folder = self.add("folder", tr("&Save in"), w.file(None))
        documents = QStandardPaths.writableLocation(
            QStandardPaths.StandardLocation.DocumentsLocation
        )
        self.folder.setFilePath(
            QgsProject.instance().homePath() or str(Path(documents, "EvenGround"))
        )
        self._add_more()
        self.finish()
        self.reference.layerChanged.connect(self._forget_reference)

    def is_mapping(self) -> bool:
        return bool(self.job.currentData() == "run")

    def missing(self) -> dict[str, str]:
        """By row, the problems that can be seen without the engine."""
        unchosen = self.matching.unchosen() if self.value("matching") is not None else []
        checks = {
            "raster": (
                not self.value("raster"),
                tr("Choose a raster. Add one to the project if the list is empty."),
            ),
            "DISTRICTS": (
                not self.value("DISTRICTS"),
                tr("Choose a polygon layer. Add one to the project if the list is empty."),
            ),
            "kind": (
                self.rows["kind"].applies() and not self.value("kind"),
                tr("Say what kind of reference it is: only labels can measure accuracy."),
            ),
            "table": (
                self.value("table") == "",
                tr("Choose the table of the reference's classes."),
            ),
            "matching": (unchosen, tr("Say what these count as: {}.").format(", ".join(unchosen))),
            "folder": (
                not Path(self.folder.filePath()).is_absolute(),
                tr("Choose a folder to save the results in."),
            ),
        }
        return {name: text for name, (wrong, text) in checks.items() if wrong}

    def request(self) -> tuple[str, dict[str, Any]]:
        kind, legend = self.value("kind"), self.value("legend")
        table = self.matching.as_file() if self.value("matching") else None
        found = {
            "IMAGERY" if self.is_mapping() else "MAP": self.value("raster"),
            "REFERENCE_KIND": "labels" if kind == ONE_CLASS else kind,
            "CLASSES": self.value("table") if legend == FROM_FILE else legend or table,
            "ADAPT": self.value("adapt") and "auto",
        }
        return self.job.currentData(), {
            **self.values(),
            **{name: v for name, v in found.items() if v},
        }

    def refresh(self) -> None:
        self.rows["raster"].title.setText(tr("&Imagery") if self.is_mapping() else tr("&Map"))
        super().refresh()

    def _add_reference(self) -> None:
        def described() -> bool:
            return self.value("kind") not in (None, ONE_CLASS)

        def one_class() -> bool:
            return bool(self.value("kind") == ONE_CLASS)

        def unexplained() -> bool:
            return self.reference.currentLayer() is not None and not is_field_file(
                self.reference.currentLayer()
            )

        kinds = {
            tr("Choose…"): None,
            tr("Labels that people checked"): "labels",
            tr("A random sample of points"): "sample",
            tr("Only another map"): "map",
            tr("One class, such as buildings"): ONE_CLASS,
        }
        legends = {tr("Match them here"): "", tr("From a CSV file"): FROM_FILE}
        legends.update(
            {"ESA WorldCover": "worldcover", "Dynamic World": "dynamicworld", "CORINE": "corine"}
        )
        tip = tr("What is really there. Without it the map is made but not measured.")
        self.reference = self.add(
            "REFERENCE", tr("Re&ference"), w.layers(w.ANY_LAYER, tr("None")), tip=tip
        )
        self.kind = self.add("kind", tr("It is"), w.choices(kinds), unexplained)
        self.class_field = self.add(
            "CLASS_FIELD", tr("Class field"), w.fields(self.reference, guesses.class_field),
            lambda: described() and isinstance(self.reference.currentLayer(), QgsVectorLayer),
        )  # fmt: skip
        self.legend = self.add("legend", tr("Its classes"), w.choices(legends), described)
        self.matching = self.add(
            "matching",
            tr("Count as"),
            MatchingTable(),
            lambda: self.value("legend") == "" and self.matching.codes,
        )
        self.classes = self.add(
            "table",
            tr("Classes file"),
            w.file("CSV (*.csv)"),
            lambda: self.value("legend") == FROM_FILE,
        )
        self.add(
            "STRATA",
            tr("Strata, if any"),
            w.file("CSV (*.csv)"),
            lambda: self.value("kind") == "sample",
        )
        self.add("ONLY_CLASS", tr("Map class"), w.text(""), one_class).setText("building")
        self.add("COMPLETE_EVERYWHERE", "", QCheckBox(tr("It misses none, anywhere")), one_class)
        self.add(
            "COMPLETE",
            tr("Complete in"),
            w.layers(w.Filter.PolygonLayer, tr("Nowhere")),
            lambda: self.value("COMPLETE_EVERYWHERE") is False,
        )

    def _add_more(self) -> None:
        rasters, labelled = w.Filter.RasterLayer, lambda: self.value("REFERENCE")
        self.selected = self.add(
            "selected", "", QCheckBox(tr("Selected districts only")), more=True
        )
        self.add(
            "MASK",
            tr("Cloud mask"),
            w.layers(rasters | w.Filter.PolygonLayer, tr("None")),
            more=True,
        )
        self.model = self.add("MODEL", tr("Model folder"), w.file(None), self.is_mapping, more=True)
        self.add(
            "LEARN",
            "",
            QCheckBox(tr("Learn from the reference")),
            lambda: self.is_mapping() and labelled(),
            more=True,
        )
        self.add(
            "MAP_CLASSES",
            tr("Map's classes"),
            w.file("CSV (*.csv)"),
            lambda: not self.is_mapping(),
            more=True,
        )
        self.add(
            "BASELINE",
            tr("Baseline map"),
            w.layers(rasters, tr("None")),
            lambda: labelled() and not self.value("adapt"),
            more=True,
        )

    def _forget_reference(self) -> None:
        self.matching.setValue({})
        self.matching.codes = []
        self.kind.setCurrentIndex(0)
        self.refresh()
