"""The dock's three steps, map, check and improve, and the job that each of their buttons asks for."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QFileDialog, QVBoxLayout, QWidget

from ..algorithms.sources import file_of, scratch_file
from ..resources import tr
from ..trial import visible_part
from . import widgets as w
from .checking import SampleInputs
from .inputs import Inputs
from .preview import Preview
from .rows import Rows

TRIAL_PIXELS, FINEST_METRES = 1000, 0.4
PLACE = ("DISTRICTS", "GROUP_FIELD", "NAME_FIELD", "MASK")


class Step(QWidget):
    asked = pyqtSignal(str, dict)  # an algorithm and its parameters
    blocked = pyqtSignal(QWidget)  # the label that says why not

    def lay_out(self, *parts: QWidget, footer: tuple[QWidget, ...] = ()) -> None:
        """The footer stays in sight while the parts scroll."""
        column, outer = QVBoxLayout(body := QWidget()), QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        for part in parts:
            column.addWidget(part)
        column.addStretch()
        for part in (w.scrolled(body), *footer):
            outer.addWidget(part)

    def clear(self, form: Rows, problems: dict[str, str], *rows: str) -> bool:
        """Whether these rows, or all, have no problem. Any that they have is shown."""
        if form.show_problems(
            {name: text for name, text in problems.items() if name in rows or not rows}
        ):
            self.blocked.emit(next(row.problem for row in form.rows.values() if row.problem.text()))
            return False
        return True


class MapStep(Step):
    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self.canvas, self.inputs, self.estimate = canvas, Inputs(), w.label()
        self.preview = Preview(self.inputs)
        self.preview.estimated.connect(self.estimate.setText)
        self.run = w.button(tr("&Run"), self._run)
        self.trial = w.button(
            tr("&Trial here"), self._trial, tr("Maps the middle of what you see, in seconds.")
        )
        self.demo = w.button(
            tr("Tr&y the sample"), self._demo, tr("A Landsat scene that comes with EvenGround.")
        )
        self.lay_out(
            self.inputs, footer=(self.estimate, w.side_by_side(self.run, self.trial, self.demo))
        )
        self.inputs.changed.connect(lambda: self.trial.setEnabled(self.inputs.is_mapping()))

    def _run(self) -> None:
        if self.clear(self.inputs, {**self.preview.problems(), **self.inputs.missing()}):
            self.asked.emit(*self.inputs.request())

    def _demo(self) -> None:
        if self.clear(self.inputs, self.inputs.missing(), "folder"):
            self.asked.emit("demo", {})

    def _trial(self) -> None:
        if self.clear(self.inputs, self.inputs.missing(), "raster"):
            metres = TRIAL_PIXELS * max(self.preview.found.get("metres", 0), FINEST_METRES)
            self._part = visible_part(self.canvas, metres)  # it must outlive the start of the job
            values = {"IMAGERY": self.inputs.value("raster"), "DISTRICTS": self._part}
            out = Path(scratch_file("trial", "tif")).with_name(tr("trial"))
            self.asked.emit(
                "segment",
                {**values, **self.inputs.values("BANDS", "MODEL", "MASK"), "OUT": str(out)},
            )


class CheckStep(Step):
    labelling = pyqtSignal(str)

    def __init__(self, inputs: Inputs) -> None:
        super().__init__()
        self.inputs, self.sample, self.answers = inputs, SampleInputs(inputs), Rows("answers")
        self.file = self.answers.add("file", tr("&Sample"), w.file("field.gpkg (*.gpkg)"))
        self.answers.finish()
        self.draw = w.button(tr("&Draw the points"), self._draw)
        self.label = w.button(
            tr("Label at the des&k"),
            lambda: self.has_sample() and self.labelling.emit(self.file.filePath()),
        )
        self.merge = w.button(tr("Merge &returned files…"), self._choose_returned)
        self.measure = w.button(tr("Measure &the map"), self._measure)
        self.lay_out(
            w.label(
                tr(
                    "A few hundred random points say how good the map is in each group, and are "
                    "the best way to improve it."
                )
            ),
            *(w.heading(tr("Choose where to check")), self.sample, self.draw),
            *(
                w.heading(tr("Say what is there")),
                self.answers,
                w.side_by_side(self.label, self.merge),
            ),
            *(w.heading(tr("See who is served worst")), self.measure),
        )

    def has_sample(self) -> bool:
        lacking = not Path(self.file.filePath()).is_file()
        return self.clear(
            self.answers,
            {"file": tr("Draw points first, or choose the field.gpkg of a sample.")}
            if lacking
            else {},
        )

    def has_place(self, *rows: str) -> bool:
        return self.clear(self.inputs, self.inputs.missing(), "DISTRICTS", "folder", *rows)

    def merge_files(self, files: list[str]) -> None:
        self.asked.emit("merge", {"FIELD_FILE": self.file.filePath(), "RETURNED": files})

    def _draw(self) -> None:
        if self.has_place("raster") and self.clear(self.sample, self.sample.missing()):
            values = self.sample.request()
            if "TOP_UP" not in values:
                self.asked.emit("sample", values)
            elif self.has_sample():
                self.asked.emit("sample", {**values, "OUT": str(Path(self.file.filePath()).parent)})

    def _choose_returned(self) -> None:
        kinds = "Zip, GeoPackage, CSV (*.zip *.gpkg *.csv)"
        if self.has_sample() and (
            files := QFileDialog.getOpenFileNames(self, tr("Returned files"), "", kinds)[0]
        ):
            self.merge_files(files)

    def _measure(self) -> None:
        no_map = (
            {}
            if self.sample.value("map")
            else {"map": tr("Choose a map, or make the first one under Improve.")}
        )
        if self.has_sample() and self.has_place() and self.clear(self.sample, no_map):
            values: dict[str, Any] = {
                "MAP": self.sample.value("map"),
                "REFERENCE": self.file.filePath(),
            }
            imagery = self.inputs.raster.currentLayer()
            if self.inputs.is_mapping() and imagery is not None and file_of(imagery):
                values.update(self.inputs.values("BANDS"), IMAGERY=imagery.id())
            self.asked.emit("audit", {**values, **self.inputs.values(*PLACE, "MAP_CLASSES")})


class ImproveStep(Step):
    def __init__(self, check: CheckStep) -> None:
        super().__init__()
        self.check, self.improve = check, w.button(tr("&Improve the map"), self._improve)
        words = [
            tr(
                "The model learns from the answers to your sample, and maps the imagery again. "
                "Where there is no model for this imagery, the answers train the first one."
            ),
            tr(
                "Each answer is scored by a model that never saw it, so the new figures are "
                "honest. The new model is kept only if the worst-served group gains and no group clearly loses."
            ),
            tr("Allow about five minutes, and the time that mapping takes twice over."),
        ]
        self.lay_out(*map(w.label, words), self.improve)

    def _improve(self) -> None:
        check, inputs = self.check, self.check.inputs
        no_imagery = (
            {}
            if inputs.is_mapping()
            else {"job": tr("Improving needs the imagery. Choose to map it.")}
        )
        if check.has_sample() and check.clear(inputs, no_imagery) and check.has_place("raster"):
            values = {
                "IMAGERY": inputs.value("raster"),
                "REFERENCE": check.file.filePath(),
                "ADAPT": "auto",
            }
            self.asked.emit("run", {**values, **inputs.values(*PLACE, "BANDS", "MODEL")})
