"""The first step's inputs, and the algorithm and parameters that they add up to."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from qgis.core import QgsMapLayer, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QStandardPaths
from qgis.PyQt.QtWidgets import QCheckBox, QLabel

from ..algorithms.sources import file_of, is_field_file
from ..layers import OURS, seems_a_map
from ..resources import tr
from . import guesses
from . import widgets as w
from .matching import MatchingTable
from .rows import Rows

ONE_CLASS = "one class"
FROM_FILE = "file"
PLACE = (
    "DISTRICTS",
    "GROUP_FIELD",
    "NAME_FIELD",
    "MASK",
    "PASS_MARK",
    "ENCODING",
)  # for every step
MODEL = ("BANDS", "MODEL", "DEVICE", "CORRECTIONS")  # for any use of a model
RASTER_PARAMETERS = {"run": "IMAGERY", "audit": "MAP", "change": "BEFORE"}
LEGENDS = {"ESA WorldCover": "worldcover", "Dynamic World": "dynamicworld", "CORINE": "corine"}
TABLES = "CSV, Excel (*.csv *.tsv *.txt *.xlsx *.xls *.ods)"


class Inputs(Rows):
    """The form of the first step."""

    def __init__(self) -> None:
        super().__init__("inputs")
        jobs = {
            tr("Map imagery and audit it"): "run",
            tr("Audit a map that I have"): "audit",
            tr("Compare two dates"): "change",
        }
        self.job = self.add("job", tr("&Job"), w.choices(jobs))
        self._add_raster()
        self._add_districts()
        self._add_reference()
        self.add(
            "ENCODING",
            tr("Encoding"),
            w.encodings(),
            lambda: any(map(self.value, ("map_table", "table", "STRATA"))),
            tip=tr("That of the CSV files that are chosen above."),
        )
        self.adapt = self.add(
            "adapt",
            "",
            QCheckBox(tr("&Adapt to this place")),
            self.is_mapping,
            tip=tr("The result is checked, and the original model is kept if it is no better."),
        )
        self.corrections = w.file("GeoPackage (*.gpkg)")
        self.add(
            "CORRECTIONS",
            tr("Corrections"),
            self.corrections,
            lambda: self.is_mapping() and bool(self.corrections.filePath()),
            tip=tr("What you painted under Improve. Clear this to map without it."),
        )
        self.folder = self.add("folder", tr("&Save in"), w.file(None))
        self._add_more()
        self.finish()
        self._set_aside = ""  # the id of the raster that the last job had
        self.job.currentIndexChanged.connect(self._suit_raster)
        self.raster.layerChanged.connect(self._find_corrections)
        self.raster.layerChanged.connect(lambda: self.adapt.setChecked(False))
        self.folder.fileChanged.connect(self._look_for_corrections)
        self._look_for_corrections()
        self.reference.layerChanged.connect(self._forget_reference)

    def is_job(self, *jobs: str) -> bool:
        """Say whether the chosen job is one of these `jobs`, which are algorithms' names."""
        return self.job.currentData() in jobs

    def is_mapping(self) -> bool:
        """Say whether the job starts from imagery."""
        return self.is_job("run")

    def missing(self) -> dict[str, str]:
        """Return, by row, the problems that can be seen without the engine."""
        found = {}
        if not self.value("raster"):
            found["raster"] = tr("Choose a raster. Add one to the project if the list is empty.")
        if self.is_job("change") and self.value("AFTER") in (None, self.value("raster")):
            found["AFTER"] = tr("Choose the map or imagery of the later date.")
        if self.value("REFERENCE") == self.value("DISTRICTS"):
            found["DISTRICTS"] = tr(
                "This layer is also the reference. Choose districts, or a grid."
            )
        if self.rows["kind"].applies() and not self.value("kind"):
            found["kind"] = tr(
                "Say what kind of reference it is: only labels can measure accuracy."
            )
        for row in ("table", "map_table"):
            if self.value(row) == "":
                found[row] = tr("Choose the table of its classes.")
        if self.value("matching") is not None and (unchosen := self.matching.unchosen()):
            found["matching"] = tr("Say what these count as: {}.").format(", ".join(unchosen))
        if not Path(self.folder.filePath()).is_absolute():
            found["folder"] = tr("Choose a folder to save the results in.")
        return found

    def value(self, name: str) -> Any:
        """Return the value of a row, or of a parameter `name` that is made from several."""
        if name == "PASS_MARK":
            return self.pass_mark.value() / 100
        if name == "MAP_CLASSES":
            return self.value("map_table") or self.value("map_legend")
        if name == "DISTRICTS" and not self._has_districts():
            return f"grid:{side}" if (side := self.value("square")) else "grid"
        return super().value(name)

    def request(self) -> tuple[str, dict[str, Any]]:
        """Return the job's algorithm and its parameters."""
        kind = self.value("kind")
        matched = self.matching.as_file() if self.value("matching") else None
        found = {
            RASTER_PARAMETERS[self.job.currentData()]: self.value("raster"),
            "REFERENCE_KIND": "labels" if kind == ONE_CLASS else kind,
            "CLASSES": self.value("table") or self.value("legend") or matched,
            "ADAPT": self.value("adapt") and "auto",
        }
        values = {name: value for name, value in found.items() if value}
        return self.job.currentData(), {
            **self.values(*self.rows, "MAP_CLASSES", "PASS_MARK"),
            **values,
        }

    def own_corrections(self) -> Path:
        """Return where this imagery's strokes are saved, unless the user chooses another file.

        The name follows from the imagery alone, so they are found again even if the project was
        never saved, and are never laid on another date's imagery.
        """
        layer = self.raster.currentLayer()
        source = "" if layer is None else layer.publicSource()
        name = re.sub(r"\W+", "_", Path(file_of(layer) or "imagery").stem) if source else ""
        mark = f"{zlib.crc32(source.encode()):08x}"[:6]
        return Path(self.folder.filePath(), f"corrections-{name}-{mark}.gpkg")

    def restore(self) -> None:
        documents = QStandardPaths.writableLocation(
            QStandardPaths.StandardLocation.DocumentsLocation
        )
        self.folder.setFilePath(
            QgsProject.instance().homePath() or str(Path(documents, "EvenGround"))
        )
        super().restore()

    def refresh(self) -> None:
        titles = {"run": tr("&Imagery"), "audit": tr("&Map"), "change": tr("&Earlier")}
        self.rows["raster"].title.setText(titles[self.job.currentData()])
        super().refresh()

    def _add_raster(self) -> None:
        self.raster = self.add("raster", tr("&Imagery"), w.layers(w.Filter.RasterLayer))
        self.thumbnail = QLabel()
        self.seen = w.label()
        self.preview = self.add_aside(w.side_by_side(self.thumbnail, self.seen))
        self.preview.layout().setStretch(1, 1)
        self.preview.hide()
        self.after = self.add(
            "AFTER",
            tr("&Later"),
            w.layers(w.Filter.RasterLayer),
            lambda: self.is_job("change"),
            tip=tr("Give two maps of land cover, or two images for one model to map."),
        )
        self.add("BANDS", tr("&Band order"), w.text(tr("as the file says")), self._uses_model)
        legends = {tr("As the file says"): "", tr("From a table"): FROM_FILE, **LEGENDS}
        self.map_legend = self.add(
            "map_legend", tr("Its classes"), w.choices(legends), lambda: not self.is_mapping()
        )
        self.add(
            "map_table",
            tr("Classes file"),
            w.file(TABLES),
            lambda: self.value("map_legend") == FROM_FILE,
        )

    def _add_districts(self) -> None:
        districts = w.layers(w.Filter.PolygonLayer, tr("None: use a grid of squares"))
        self.districts = self.add("DISTRICTS", tr("&Districts"), districts)
        self._offer_districts(QgsProject.instance().mapLayers().values())
        QgsProject.instance().layersAdded.connect(self._offer_districts)
        side = w.count(0, 1_000_000, tr("Whatever fits"))
        side.setSingleStep(100)
        self.add("square", tr("Square side (m)"), side, lambda: not self._has_districts())
        self.group_field = self.add(
            "GROUP_FIELD",
            tr("&Group field"),
            w.fields(self.districts, guesses.group_field),
            self._has_districts,
            tip=tr("Left empty, urban and rural are derived from the built share."),
        )
        self.name_field = self.add(
            "NAME_FIELD",
            tr("&Name field"),
            w.fields(self.districts, guesses.name_field),
            self._has_districts,
        )

    def _add_reference(self) -> None:
        def needs_kind() -> bool:
            return bool(self.value("REFERENCE")) and not is_field_file(
                self.reference.currentLayer()
            )

        def has_classes() -> bool:
            return self.value("kind") not in (None, ONE_CLASS)

        def has_fields() -> bool:
            return has_classes() and isinstance(self.reference.currentLayer(), QgsVectorLayer)

        def is_matched_here() -> bool:
            return self.value("legend") == "" and bool(self.matching.codes)

        def when(row: str, value: object) -> Any:
            return lambda: self.value(row) == value

        kinds = {
            tr("Choose…"): None,
            tr("Labels that people checked"): "labels",
            tr("A random sample of points"): "sample",
            tr("Only another map"): "map",
            tr("One class, such as buildings"): ONE_CLASS,
        }
        legends = {tr("Match them here"): "", tr("From a table"): FROM_FILE, **LEGENDS}
        tip = tr("What is really there. Without it the map is made but not measured.")
        self.reference = self.add(
            "REFERENCE",
            tr("Re&ference"),
            w.layers(w.ANY_LAYER, tr("None")),
            lambda: not self.is_job("change"),
            tip=tip,
        )
        self.kind = self.add("kind", tr("It is"), w.choices(kinds), needs_kind)
        fields = w.fields(self.reference, guesses.class_field)
        self.add("CLASS_FIELD", tr("Class field"), fields, has_fields)
        self.legend = self.add("legend", tr("Its classes"), w.choices(legends), has_classes)
        self.matching = self.add("matching", tr("Count as"), MatchingTable(), is_matched_here)
        self.classes = self.add(
            "table", tr("Classes file"), w.file(TABLES), when("legend", FROM_FILE)
        )
        self.add("STRATA", tr("Strata, if any"), w.file(TABLES), when("kind", "sample"))
        one_class = when("kind", ONE_CLASS)
        self.add("ONLY_CLASS", tr("Map class"), w.text(""), one_class).setText("building")
        self.add("COMPLETE_EVERYWHERE", "", QCheckBox(tr("It misses none, anywhere")), one_class)
        areas = w.layers(w.Filter.PolygonLayer, tr("Nowhere"))
        self.add("COMPLETE", tr("Complete in"), areas, when("COMPLETE_EVERYWHERE", False))

    def _add_more(self) -> None:
        def add(*row: Any) -> Any:
            return self.add(*row, more=True)

        def is_plain_scoring() -> bool:
            return bool(self.value("REFERENCE")) and not self.value("adapt")

        def can_learn() -> bool:
            return self.is_mapping() and is_plain_scoring()

        rasters = w.Filter.RasterLayer
        devices = {
            tr("A GPU if one works, else the CPU"): "",
            tr("CPU"): "cpu",
            tr("NVIDIA GPU"): "cuda",
            tr("Apple GPU"): "mps",
        }
        add("selected", "", QCheckBox(tr("Selected districts only")), self._has_districts)
        mark = w.count(85, 100)
        mark.setMinimum(1)
        mark.setSuffix("%")
        self.pass_mark = add("pass_mark", tr("Pass mark"), mark, lambda: not self.is_job("change"))
        add("MASK", tr("Cloud mask"), w.layers(rasters | w.Filter.PolygonLayer, tr("None")))
        self.model = add("MODEL", tr("Model folder"), w.file(None), self._uses_model)
        self.device = add("DEVICE", tr("Run on"), w.choices(devices), self._uses_model)
        add("LEARN", "", QCheckBox(tr("Learn from the reference")), can_learn)
        add("BASELINE", tr("Baseline map"), w.layers(rasters, tr("None")), is_plain_scoring)

    def _uses_model(self) -> bool:
        return self.is_job("run", "change")

    def _has_districts(self) -> bool:
        return self.districts.currentLayer() is not None

    def _offer_districts(self, added: Iterable[QgsMapLayer]) -> None:
        """Choose among the project's first polygon layers, since the list starts on the grid."""
        listed = map(self.districts.layer, range(self.districts.count()))
        own = [layer for layer in listed if layer is not None and not layer.customProperty(OURS)]
        if own and not self._has_districts() and set(own) <= set(added):
            self.districts.setLayer(guesses.districts(own))

    def _suit_raster(self) -> None:
        """Change a map for imagery, or imagery for a map, where the new job needs the other."""
        listed = map(self.raster.layer, range(self.raster.count()))
        suited = {one.id(): one for one in listed if seems_a_map(one) == self.is_job("audit")}
        if suited and not self.is_job("change") and self.value("raster") not in suited:
            chosen = suited.get(self._set_aside, next(iter(suited.values())))
            self._set_aside = self.value("raster")
            self.raster.setLayer(chosen)

    def _find_corrections(self) -> None:
        path = self.own_corrections()
        self.corrections.setFilePath(str(path) if path.is_file() else "")

    def _look_for_corrections(self) -> None:
        if not self.corrections.filePath():
            self._find_corrections()

    def _forget_reference(self) -> None:
        self.matching.setValue({})
        self.matching.codes = []
        self.kind.setCurrentIndex(0)
        self.refresh()
