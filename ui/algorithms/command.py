"""A command of the engine as an algorithm: turn parameters into a command line, and run it."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from qgis.core import (
    NULL,
    QgsCoordinateTransform,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputString,
    QgsProcessingUtils,
    QgsRasterLayer,
    QgsRectangle,
)

from ..resources import in_plain_words, tr
from . import sources
from .base import Algorithm, Values
from .outputs import outputs
from .parameters import SERVICE_METRES, commands, parameters_of
from .services import Fetch

LAYER_KINDS = ("raster", "polygons", "layer")
MAPS = ("MAP", "REFERENCE", "BASELINE")


class Command(Algorithm):
    """The algorithm for one command, built from its schema.

    Args:
        command: The engine's name for it, which is also the algorithm's id.
    """

    def __init__(self, command: str) -> None:
        super().__init__()
        self.command = command
        self.schema = commands()[command]
        self._options: Values = {}
        self._refusal = ""

    def name(self) -> str:
        return self.command

    def displayName(self) -> str:
        return tr(self.schema["title"])

    def shortHelpString(self) -> str:
        return in_plain_words(tr(self.schema["description"]))

    def createInstance(self) -> Command:
        return type(self)(self.command)

    def initAlgorithm(self, config: Values | None = None) -> None:
        for parameter in parameters_of(self.command):
            self.addParameter(parameter)
        self.addOutput(QgsProcessingOutputString("HEADLINE", tr("Headline")))
        self.addOutput(QgsProcessingOutputString("RESULT", tr("The engine's result, as JSON")))
        for name, output in outputs().items():
            if self.command in output.commands:
                self.addOutput(output.kind(name, output.title))

    def checkParameterValues(
        self, values: Values, context: QgsProcessingContext
    ) -> tuple[bool, str]:
        """Also accept what the engine reads and QGIS does not, such as a folder of tiles."""
        for parameter in self.parameterDefinitions():
            value = values.get(parameter.name())
            if not (sources.is_direct(value) or parameter.checkValueIsAcceptable(value, context)):
                return False, tr("Incorrect parameter value for {}").format(parameter.name())
        return True, ""

    def prepareAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        self._options = {}
        self._refusal = ""
        try:
            for name, option in self.schema["properties"].items():
                if values.get(name.upper()) not in (None, "", NULL):
                    self._options[name] = self._read(name.upper(), option["kind"], values, context)
        except QgsProcessingException as error:  # raised here, scripts would never see its text
            self._refusal = str(error)
        if self.parameterAsBoolean(values, "COMPLETE_EVERYWHERE", context):
            self._options["complete"] = "everywhere"
        return True

    def processAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        from .process import run_engine

        options = self.resolved(feedback)
        out = Path(options["out"]) if "out" in options else None
        arguments = command_line(options, self.schema["positional"])
        result = run_engine(self.command, arguments, out, feedback)
        if result is None:
            return {}
        headline = "\n".join(result.get("summary", {}).get("headline", []))
        feedback.pushInfo(headline)
        results = {"HEADLINE": headline, "RESULT": json.dumps(result)}
        return {**results, "OUT": str(out), **self._written(out, context)} if out else results

    def resolved(self, feedback: QgsProcessingFeedback) -> Values:
        """Copy the layers that need it, and return the options by the engine's names.

        Args:
            feedback: Takes the progress of the copies, and cancels them.

        Raises:
            QgsProcessingException: A layer cannot be read.
        """
        if self._refusal:
            raise QgsProcessingException(self._refusal)
        options = {
            name: value(feedback) if callable(value) else value
            for name, value in self._options.items()
        }
        self._options.clear()
        return options

    def _written(self, out: Path, context: QgsProcessingContext) -> Values:
        """Find the outputs that were written, and have Processing load the main ones."""
        found = {}
        for name, output in outputs().items():
            if self.command in output.commands and sources.exists(str(out / output.source)):
                found[name] = str(out / output.source)
                if output.shown and context.project():
                    details = context.LayerDetails(output.title, context.project(), name)
                    details.forceName = True
                    context.addLayerToLoadOnCompletion(found[name], details)
        return found

    def _read(self, name: str, kind: str, values: Values, context: QgsProcessingContext) -> Any:
        """Return text, a flag, a number, a list of files, or a function that gives a layer's file."""
        if kind in LAYER_KINDS:
            return self._read_layer(name, values, context)
        readers: dict[str, Any] = {
            "folder_out": self.parameterAsFileOutput,
            "file_out": self.parameterAsFileOutput,
            "files": self.parameterAsFileList,
            "integer": self.parameterAsInt,
            "number": self.parameterAsDouble,
            "flag": self.parameterAsBoolean,
        }
        return (readers.get(kind) or self.parameterAsString)(values, name, context)

    def _read_layer(
        self, name: str, values: Values, context: QgsProcessingContext
    ) -> str | sources.Later:
        value = values[name]
        if sources.is_direct(value) and not QgsProcessingUtils.mapLayerFromString(
            value, context, False
        ):
            return str(value)
        layer = self.parameterAsLayer(values, name, context)
        is_map = name in MAPS or (name == "RASTER" and bool(values.get("IS_MAP")))
        if source := sources.in_place(layer, is_map=is_map):
            return source
        if isinstance(layer, QgsRasterLayer):
            metres = self.parameterAsDouble(values, "SERVICE_METRES", context) or SERVICE_METRES
            extent = self._extent(layer, values, context)
            return Fetch(layer, extent, metres)
        if (features := self.parameterAsSource(values, name, context)) is None:
            raise QgsProcessingException(self.invalidSourceError(values, name))
        return sources.vector_file(features, context)

    def _extent(
        self, layer: QgsRasterLayer, values: Values, context: QgsProcessingContext
    ) -> QgsRectangle:
        """Return the extent that was given, or else the districts'."""
        if values.get("EXTENT"):
            return self.parameterAsExtent(values, "EXTENT", context, layer.crs())
        if (districts := self.parameterAsSource(values, "DISTRICTS", context)) is None:
            return QgsRectangle()
        transform = QgsCoordinateTransform(
            districts.sourceCrs(), layer.crs(), context.transformContext()
        )
        return transform.transformBoundingBox(districts.sourceExtent())


class Arguments(Command):
    """Prepares a command's inputs, and gives its `ARGUMENTS` in place of running it."""

    def processAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        return {"ARGUMENTS": command_line(self.resolved(feedback), self.schema["positional"])}


def command_line(options: Values, positional: list[str]) -> list[str]:
    """Spell a command's options as its arguments.

    Args:
        options: Values by the engine's names for them.
        positional: The names of those that are given by position, in order.

    Returns:
        The arguments that follow the command's name.
    """
    arguments = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in options.items()
        if value is not False and name not in positional
    ]
    arguments.append("--")
    for value in (options[name] for name in positional if name in options):
        arguments += value if isinstance(value, list) else [value]
    return arguments
