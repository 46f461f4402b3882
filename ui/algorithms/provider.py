"""The algorithms `evenground:run`, `evenground:audit` and the rest."""

from __future__ import annotations

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterString,
    QgsProcessingProvider,
)
from qgis.PyQt.QtGui import QIcon

from ..resources import icon, tr
from . import parameters as p
from .base import EngineAlgorithm
from .setup import Setup


class Run(EngineAlgorithm):
    positional = ("IMAGERY", "DISTRICTS")
    makes = ("LANDCOVER", "UNADAPTED", "DISTRICT_RESULTS", "ERRORS", "REPORT")

    def displayName(self) -> str:
        return tr("Map land cover and audit it")

    def shortHelpString(self) -> str:
        return tr(
            "Maps the imagery within the districts, then measures the map in each district against the reference. "
            "Colour imagery of about 1 m or finer needs no labels to be mapped; any other is learnt from the reference."
        )

    def inputs(self) -> list[p.Parameter]:
        return [
            p.imagery(),
            p.districts(),
            *p.labels(),
            *p.auditing(),
            p.learn(),
            *p.adapting(),
            *p.mapping(),
            *p.scheduler(),
            *p.training(),
            *p.common(),
        ]


class Segment(EngineAlgorithm):
    positional = ("IMAGERY",)
    makes = ("LANDCOVER", "UNADAPTED", "REPORT")

    def displayName(self) -> str:
        return tr("Map land cover")

    def shortHelpString(self) -> str:
        return tr(
            "Maps the imagery with the starter model or one of your own, within the districts if you give any."
        )

    def inputs(self) -> list[p.Parameter]:
        return [
            p.imagery(),
            p.districts(optional=True),
            p.group_field(),
            *p.adapting(),
            *p.mapping(),
            *p.scheduler(),
            *p.common(),
        ]


class Audit(EngineAlgorithm):
    positional = ("MAP", "DISTRICTS")
    makes = ("DISTRICT_RESULTS", "ERRORS", "REPORT")

    def displayName(self) -> str:
        return tr("Audit a map by district")

    def shortHelpString(self) -> str:
        return tr(
            "Measures anyone's land-cover map in each district and group, with intervals, verdicts and a report."
        )

    def inputs(self) -> list[p.Parameter]:
        return [
            p.landcover(),
            p.districts(),
            *p.labels(),
            *p.auditing(),
            p.imagery(optional=True),
            *p.scheduler(),
            *p.common(),
        ]


class Train(EngineAlgorithm):
    positional = ("IMAGERY",)
    makes = ("REPORT",)

    def displayName(self) -> str:
        return tr("Train a model")

    def shortHelpString(self) -> str:
        return tr(
            "Learns a model from your labels, for any bands and pixel size. The results folder is the model."
        )

    def inputs(self) -> list[p.Parameter]:
        return [
            p.imagery(),
            p.districts(optional=True),
            *p.labels(optional=False),
            *p.model(),
            *p.training(),
            *p.pace(),
            *p.common(),
        ]


class Adapt(EngineAlgorithm):
    positional = ("IMAGERY",)
    makes = ("REPORT",)

    def displayName(self) -> str:
        return tr("Adapt a model to a place")

    def shortHelpString(self) -> str:
        return tr(
            "Adapts the starter, or a model of your own, to this imagery. A few hundred labelled points help most. "
            "The result is checked, and the original is kept if it is no better. The results folder is the model."
        )

    def inputs(self) -> list[p.Parameter]:
        return [p.imagery(), p.districts(optional=True), *p.labels(), *p.adapting(), *p.common()]


class Sample(EngineAlgorithm):
    positional = ("RASTER", "DISTRICTS")
    makes = ("SAMPLE_POINTS", "FIELD_FILE", "REPORT")

    def displayName(self) -> str:
        return tr("Draw points to check")

    def shortHelpString(self) -> str:
        return tr(
            "Draws a random sample that is aimed at the gap between groups, from a map or from imagery alone. "
            "Name people to get a project for QField or Mergin Maps each. The report estimates what it will buy."
        )

    def inputs(self) -> list[p.Parameter]:
        return [p.raster(), p.districts(), *p.sampling(), *p.common()]


class Merge(EngineAlgorithm):
    positional = ("FIELD_FILE", "RETURNED")

    def displayName(self) -> str:
        return tr("Merge field answers")

    def shortHelpString(self) -> str:
        return tr(
            "Adds the answers in people's zips, GeoPackages and CSVs to field.gpkg, with their photos. "
            "Merging a file again does no harm. Disagreements are listed beside it."
        )

    def inputs(self) -> list[p.Parameter]:
        return [
            QgsProcessingParameterFile(
                "FIELD_FILE", tr("The sample's field.gpkg"), extension="gpkg"
            ),
            QgsProcessingParameterMultipleLayers(
                "RETURNED", tr("Returned files"), QgsProcessing.SourceType.TypeFile
            ),
            p.text("ENCODING", tr("Text encoding of CSV files")),
        ]

    def destination(self) -> None:
        return None


class Inspect(EngineAlgorithm):
    positional = ("RASTER",)

    def displayName(self) -> str:
        return tr("Check a run's inputs")

    def shortHelpString(self) -> str:
        return tr(
            "Says how the bands and classes are read, what would stop a run, and about how long it would take."
        )

    def inputs(self) -> list[p.Parameter]:
        shared = (*p.auditing(), *p.model(), *p.common())
        return [
            p.raster(),
            QgsProcessingParameterBoolean("IS_MAP", tr("It is a map, not imagery"), False),
            p.districts(optional=True),
            *p.labels(),
            *(
                one
                for one in shared
                if one.name() in ("MAP_CLASSES", "MODEL", "BANDS", "MASK", "ENCODING")
            ),
        ]

    def destination(self) -> None:
        return None


class Polygons(EngineAlgorithm):
    positional = ("MAP",)

    def displayName(self) -> str:
        return tr("Land cover as polygons")

    def shortHelpString(self) -> str:
        return tr("Traces each patch of a class as a polygon, with its name, colour and hectares.")

    def inputs(self) -> list[p.Parameter]:
        return [p.landcover(), p.overwrite()]

    def destination(self) -> p.Parameter:
        return QgsProcessingParameterFileDestination("OUT", tr("Polygons"), "GeoPackage (*.gpkg)")


class Export(EngineAlgorithm):
    positional = ("MODEL",)

    def displayName(self) -> str:
        return tr("Export a model as ONNX")

    def shortHelpString(self) -> str:
        return tr(
            "Writes a model as one ONNX file, with the metadata that the Deepness plugin reads."
        )

    def inputs(self) -> list[p.Parameter]:
        return [
            QgsProcessingParameterString("MODEL", tr("Model: starter, or a model folder")),
            p.overwrite(),
        ]

    def destination(self) -> p.Parameter:
        return QgsProcessingParameterFileDestination("OUT", tr("ONNX file"), "ONNX (*.onnx)")


class Demo(EngineAlgorithm):
    makes = Run.makes

    def displayName(self) -> str:
        return tr("Try the sample")

    def shortHelpString(self) -> str:
        return tr(
            "Learns, maps and audits a small Landsat scene of Raleigh, under made-up wards. It needs no network."
        )

    def inputs(self) -> list[p.Parameter]:
        return [p.overwrite()]


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "evenground"

    def name(self) -> str:
        return "EvenGround"

    def icon(self) -> QIcon:
        return icon()

    def loadAlgorithms(self) -> None:
        for algorithm in (
            Run,
            Segment,
            Audit,
            Train,
            Adapt,
            Sample,
            Merge,
            Inspect,
            Polygons,
            Export,
            Demo,
            Setup,
        ):
            self.addAlgorithm(algorithm())
