"""What every algorithm does: turn parameters into a command line, run it, and offer the layers."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from qgis.core import (
    NULL,
    QgsCoordinateTransform,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputFile,
    QgsProcessingOutputHtml,
    QgsProcessingOutputRasterLayer,
    QgsProcessingOutputString,
    QgsProcessingOutputVectorLayer,
    QgsProcessingParameterFolderDestination,
    QgsRasterLayer,
    QgsRectangle,
)
from qgis.PyQt.QtGui import QIcon

from ..resources import icon, tr
from . import sources

if TYPE_CHECKING:
    from .parameters import Parameter

Values = dict[str, Any]
LOADED = ("LANDCOVER", "DISTRICT_RESULTS", "SAMPLE_POINTS")
OWN = ("COMPLETE_EVERYWHERE", "EXTENT", "SERVICE_METRES")  # parameters that the engine never sees
SERVICE_METRES = 0.4


def outputs() -> dict[str, tuple[type, str, str]]:
    """For each output its kind, its file among the results, and its title."""
    raster, vector = QgsProcessingOutputRasterLayer, QgsProcessingOutputVectorLayer
    return {
        "SAMPLE_POINTS": (vector, "field.gpkg|layername=points", tr("Points to check")),
        "DISTRICT_RESULTS": (vector, "audit.gpkg|layername=districts", tr("Districts by gap")),
        "ERRORS": (raster, "errors.tif", tr("Errors")),
        "LANDCOVER": (raster, "landcover.tif", tr("Land cover")),
        "UNADAPTED": (raster, "unadapted.tif", tr("Land cover before adapting")),
        "FIELD_FILE": (QgsProcessingOutputFile, "field.gpkg", tr("Field file")),
        "REPORT": (QgsProcessingOutputHtml, "report.html", tr("Report")),
    }


class Algorithm(QgsProcessingAlgorithm):
    """A subclass is named after its id."""

    def name(self) -> str:
        return type(self).__name__.lower()

    def icon(self) -> QIcon:
        return icon()

    def createInstance(self) -> Algorithm:
        return type(self)()


class EngineAlgorithm(Algorithm):
    """One command of the engine. A subclass lists its inputs and what it makes."""

    positional: ClassVar[tuple[str, ...]] = ()
    makes: ClassVar[tuple[str, ...]] = ()

    def inputs(self) -> list[Parameter]:
        raise NotImplementedError

    def destination(self) -> Parameter | None:
        return QgsProcessingParameterFolderDestination("OUT", tr("Results folder"))

    def initAlgorithm(self, config: Values | None = None) -> None:
        for parameter in filter(None, (*self.inputs(), self.destination())):
            self.addParameter(parameter)
        self.addOutput(QgsProcessingOutputString("HEADLINE", tr("Headline")))
        self.addOutput(QgsProcessingOutputString("RESULT", tr("The engine's result, as JSON")))
        for name, (kind, _, title) in outputs().items():
            if name in self.makes:
                self.addOutput(kind(name, title))

    def prepareAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        given = [p for p in self.parameterDefinitions() if p.name() not in OWN]
        self._inputs, self._refusal = dict[str, Any](), ""
        try:
            for parameter in (p for p in given if values.get(p.name()) not in (None, "", NULL)):
                self._inputs[parameter.name()] = self._value(parameter, values, context)
        except QgsProcessingException as error:  # raised here, scripts would never see its text
            self._refusal = str(error)
        if self.parameterAsBoolean(values, "COMPLETE_EVERYWHERE", context):
            self._inputs["COMPLETE"] = "everywhere"
        return True

    def processAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        from .process import run_engine

        if self._refusal:
            raise QgsProcessingException(self._refusal)
        inputs = {name: v(feedback) if callable(v) else v for name, v in self._inputs.items()}
        self._inputs.clear()
        given = [inputs.pop(name) for name in self.positional]
        positional = [
            part for value in given for part in (value if isinstance(value, list) else [value])
        ]
        options = [
            f"--{name.lower().replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in inputs.items()
            if value is not False
        ]
        out = Path(inputs["OUT"]) if "OUT" in inputs else None
        if (
            result := run_engine(self.name(), [*options, "--", *positional], out, feedback)
        ) is None:
            return {}
        headline = "\n".join(result.get("summary", {}).get("headline", []))
        feedback.pushInfo(headline)
        results = {"HEADLINE": headline, "RESULT": json.dumps(result)}
        return {**results, "OUT": str(out), **self._made(out, context)} if out else results

    def _made(self, out: Path, context: QgsProcessingContext) -> Values:
        found = {}
        for name, (_, file, title) in outputs().items():
            if name in self.makes and (out / file.partition("|")[0]).exists():
                found[name] = str(out / file)
                if name in LOADED and context.project():
                    details = QgsProcessingContext.LayerDetails(title, context.project(), name)
                    details.forceName = True
                    context.addLayerToLoadOnCompletion(found[name], details)
        return found

    def _value(self, parameter: Parameter, values: Values, context: QgsProcessingContext) -> Any:
        """Text, a flag, a number, some files, or a function that gives a layer's file."""
        name, kind = parameter.name(), parameter.type()
        if parameter.isDestination():
            return self.parameterAsFileOutput(values, name, context)
        if kind == "number":
            whole = parameter.dataType() == parameter.Type.Integer
            return (self.parameterAsInt if whole else self.parameterAsDouble)(values, name, context)
        if kind not in ("raster", "layer", "source"):
            read: dict[str, Any] = {
                "boolean": self.parameterAsBoolean,
                "multilayer": self.parameterAsFileList,
            }
            return (read.get(kind) or self.parameterAsString)(values, name, context)
        if isinstance(values[name], str) and values[name].endswith("field.gpkg"):
            return values[name]
        layer = self.parameterAsLayer(values, name, context)
        if isinstance(layer, QgsRasterLayer):
            if sources.file_of(layer):
                return sources.raster_file(layer)
            metres = self.parameterAsDouble(values, "SERVICE_METRES", context) or SERVICE_METRES
            return sources.fetched_raster(
                layer, self._extent(layer, values, context), metres, context
            )
        if sources.is_field_file(layer):
            return sources.field_file(layer)
        if (features := self.parameterAsSource(values, name, context)) is None:
            raise QgsProcessingException(self.invalidSourceError(values, name))
        return sources.vector_file(features, context)

    def _extent(
        self, layer: QgsRasterLayer, values: Values, context: QgsProcessingContext
    ) -> QgsRectangle:
        """The one that was given, or else the districts'."""
        if values.get("EXTENT"):
            return self.parameterAsExtent(values, "EXTENT", context, layer.crs())
        if (districts := self.parameterAsSource(values, "DISTRICTS", context)) is None:
            return QgsRectangle()
        transform = QgsCoordinateTransform(
            districts.sourceCrs(), layer.crs(), context.transformContext()
        )
        return transform.transformBoundingBox(districts.sourceExtent())
