"""The second step's inputs: what sample to draw."""

from __future__ import annotations

import csv
from pathlib import Path
from typing import Any

from qgis.PyQt.QtWidgets import QCheckBox

from ..algorithms.sources import scratch_file
from ..resources import tr
from . import widgets as w
from .inputs import Inputs
from .rows import Rows


class SampleInputs(Rows):
    """The imagery, districts and groups are those of the first step."""

    def __init__(self, inputs: Inputs) -> None:
        super().__init__("sample")
        self.inputs, has_map = inputs, lambda: self.value("map")
        self.map = self.add(
            "map", tr("Map to chec&k"), w.layers(w.Filter.RasterLayer, tr("No map yet"))
        )
        self.typed = self.add(
            "typed",
            tr("C&lasses"),
            w.text(tr("forest, farmland, water, built")),
            lambda: not has_map(),
        )
        self.points = self.add("POINTS", tr("&Points"), w.count(300, 50_000))
        self.add(
            "BY",
            tr("To judge"),
            w.choices({tr("The gap between groups"): "group", tr("Each district"): "district"}),
        )
        self.people = self.add(
            "PEOPLE", tr("Field tea&m"), w.text(tr("names, with commas between")),
            tip=tr("Each gets a zip that opens in QField or Mergin Maps. Leave it empty to label at the desk."),
        )  # fmt: skip
        self.top_up = self.add("TOP_UP", "", QCheckBox(tr("Add to the sample below")), more=True)
        self.add("PER_SITE", tr("Points a site"), w.count(0, 100, tr("No sites")), more=True)
        self.add(
            "SITE_SIZE",
            tr("Site side (m)"),
            w.count(400, 20_000),
            lambda: self.value("PER_SITE"),
            more=True,
        )
        self.add(
            "REACHABLE",
            tr("Reachable area"),
            w.layers(w.Filter.PolygonLayer, tr("Everywhere")),
            more=True,
        )
        self.add("FOCUS", tr("Class it may miss"), w.text("building"), has_map, more=True)
        self.add(
            "FOCUS_SOURCE",
            tr("Second source"),
            w.layers(w.ANY_LAYER, tr("None")),
            lambda: self.value("FOCUS"),
            more=True,
        )
        self.add(
            "FOCUS_CLASSES",
            tr("Its classes"),
            w.text("worldcover"),
            lambda: self.value("FOCUS"),
            more=True,
        )
        self.add("EXTRA", tr("Training points"), w.count(0, 10_000, tr("None")), has_map, more=True)
        self.finish()

    def missing(self) -> dict[str, str]:
        if self.value("typed") is not None and len(self._names()) < 2 and not self.value("TOP_UP"):
            return {"typed": tr("Choose a map, or type at least two classes with commas between.")}
        return {}

    def request(self) -> dict[str, Any]:
        found = {
            **self.values(),
            **self.inputs.values("DISTRICTS", "GROUP_FIELD", "NAME_FIELD", "MASK"),
        }
        imagery = (
            {"IMAGERY": self.inputs.value("raster"), **self.inputs.values("BANDS")}
            if self.inputs.is_mapping()
            else {}
        )
        if landcover := self.value("map"):
            found.update(
                self.inputs.values("MAP_CLASSES"), **(imagery if "PEOPLE" in found else {})
            )
            return {**found, "RASTER": landcover, "POINTS": self.points.value()}
        with Path(path := scratch_file("classes", "csv")).open(
            "w", encoding="utf-8", newline=""
        ) as file:
            csv.writer(file).writerows([("code", "name"), *enumerate(self._names(), 1)])
        return {
            **found,
            **self.inputs.values("BANDS"),
            "RASTER": self.inputs.value("raster"),
            "CLASSES": path,
            "POINTS": self.points.value(),
        }

    def _names(self) -> list[str]:
        return list(
            dict.fromkeys(name.strip() for name in self.typed.text().split(",") if name.strip())
        )
