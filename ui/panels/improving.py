"""The third step: teach the model, by painting or from a sample's answers, and map again."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QFileDialog

from ..desk import has_answers
from ..resources import tr
from . import widgets as w
from .checking import CheckStep
from .inputs import MODEL, PLACE
from .rows import store, stored
from .step import Step


class ImproveStep(Step):
    """It uses the sample that is chosen in the step `check`. `painting` asks for the brush."""

    painting = pyqtSignal()

    def __init__(self, check: CheckStep) -> None:
        super().__init__(check.inputs)
        self.check = check
        self.paint = w.button(tr("&Paint corrections"), self.ask_to_paint)
        self.reopen = w.button(tr("&Open corrections…"), self._choose_file)
        self.improve = w.button(tr("&Learn from the answers"), self._improve)
        painting = tr(
            "Paint a few strokes where the map is wrong. It learns from each within a second, and "
            "what you paint always stands. You can add classes of your own. Where there is no "
            "model for the imagery, as for Sentinel-2 or Landsat, your strokes make one."
        )
        learning = tr(
            "The model learns from the answers to your sample, and from any corrections. Each "
            "answer is scored by a model that never saw it, so the new figures are honest."
        )
        self.lay_out(
            w.heading(tr("Correct the map with a brush")),
            w.label(painting),
            w.side_by_side(self.paint, self.reopen),
            w.heading(tr("Or learn from a sample")),
            w.label(learning),
            self.improve,
        )

    def ask_to_paint(self) -> None:
        """Ask for the brush, or show what is missing for it."""
        if self._has_imagery(*self.inputs.rows):
            self.painting.emit()

    def note_run(self, values: dict[str, Any], results: dict[str, Any]) -> None:
        """Remember a model that a run learnt, so that painting starts from the map that it made.

        Args:
            values: The run's parameters.
            results: Its outputs.
        """
        model = Path(results["OUT"], "model")
        sample = self.check.file.filePath()
        is_from_sample = "ADAPT" in values and values.get("REFERENCE") == sample
        base = {"form": self._form(), "model": str(model), "is_from_sample": is_from_sample}
        if "CORRECTIONS" not in values:
            store("base", base if model.is_dir() else {})
        elif is_from_sample and model.is_dir() and not self._base().get("is_from_sample"):
            store("base", base)

    def brush_request(self) -> dict[str, Any]:
        """Return the parameters of the live brush."""
        base = self._base()
        return {**self.inputs.request()[1], **({"MODEL": base["model"]} if base else {})}

    def apply(self) -> None:
        """Ask for the run that made the map again, with the corrections.

        A learnt model is not passed on: learnt again, it can still be scored on held-out labels.
        """
        sample = self.check.file.filePath()
        values = self.inputs.request()[1]
        if self._base().get("is_from_sample"):
            values = self._from_sample()
        elif "REFERENCE" not in values and "ADAPT" not in values and has_answers(sample):
            values["REFERENCE"] = sample
        self.asked.emit("run", values)

    def _form(self) -> list[Any]:
        """Return the inputs that decide which model a run learns."""
        return list(
            map(self.inputs.value, ("raster", "BANDS", "MODEL", "REFERENCE", "LEARN", "adapt"))
        )

    def _base(self) -> dict[str, Any]:
        """Return the stored model's record, if it is still there and the inputs are as they were."""
        base = stored("base")
        return base if base.get("form") == self._form() and Path(base["model"]).is_dir() else {}

    def _from_sample(self) -> dict[str, Any]:
        return {
            "IMAGERY": self.inputs.value("raster"),
            "REFERENCE": self.check.file.filePath(),
            "ADAPT": "auto",
            **self.inputs.values(*PLACE, *MODEL),
        }

    def _has_imagery(self, *rows: str) -> bool:
        problem = {"job": tr("Improving needs the imagery. Choose to map it.")}
        is_mapping = self.is_clear(self.inputs, {} if self.inputs.is_mapping() else problem)
        return is_mapping and self.has_inputs("raster", *rows)

    def _choose_file(self) -> None:
        folder = self.inputs.folder.filePath()
        if path := QFileDialog.getOpenFileName(self, tr("Corrections"), folder, "*.gpkg")[0]:
            self.inputs.corrections.setFilePath(path)
            self.ask_to_paint()

    def _improve(self) -> None:
        if self.check.has_sample() and self._has_imagery():
            self.asked.emit("run", self._from_sample())
