"""The engine's options as Processing parameters: `GROUP_FIELD` is `--group-field`."""

from __future__ import annotations

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterMapLayer,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)
from qgis.core import QgsProcessingParameterDefinition as Parameter

from ..resources import tr

POLYGONS = [QgsProcessing.SourceType.TypeVectorPolygon]


def imagery(*, optional: bool = False) -> Parameter:
    return QgsProcessingParameterRasterLayer("IMAGERY", tr("Imagery"), optional=optional)


def landcover() -> Parameter:
    return QgsProcessingParameterRasterLayer("MAP", tr("Land-cover map"))


def raster() -> Parameter:
    return QgsProcessingParameterRasterLayer("RASTER", tr("Map or imagery"))


def districts(*, optional: bool = False) -> Parameter:
    return QgsProcessingParameterFeatureSource(
        "DISTRICTS", tr("Districts"), POLYGONS, optional=optional
    )


def group_field() -> Parameter:
    title = tr("Group field, such as urban or rural")
    return QgsProcessingParameterField("GROUP_FIELD", title, None, "DISTRICTS", optional=True)


def labels(*, optional: bool = True) -> list[Parameter]:
    return [
        group_field(),
        QgsProcessingParameterMapLayer(
            "REFERENCE", tr("Reference: a raster, polygons or points"), optional=optional
        ),
        text("CLASS_FIELD", tr("The reference's class field")),
        text(
            "CLASSES",
            tr("The reference's classes: a CSV file, or worldcover, dynamicworld or corine"),
        ),
    ]


def auditing() -> list[Parameter]:
    return [
        choice("REFERENCE_KIND", tr("The reference is"), ["labels", "sample", "map"]),
        QgsProcessingParameterField(
            "NAME_FIELD", tr("Name field"), None, "DISTRICTS", optional=True
        ),
        *advanced(
            QgsProcessingParameterFile(
                "STRATA", tr("Sizes of a sample's strata (CSV)"), optional=True
            ),
            text("STRATUM_FIELD", tr("The reference's stratum field")),
            text("ONLY_CLASS", tr("The one map class that the reference shows")),
            QgsProcessingParameterFeatureSource(
                "COMPLETE", tr("Where that one class is complete"), POLYGONS, optional=True
            ),
            QgsProcessingParameterBoolean(
                "COMPLETE_EVERYWHERE", tr("That one class is complete everywhere"), False
            ),
            number("OVERHANG", tr("Roof overhang, in metres")),
            text("MAP_CLASSES", tr("The map's own classes: a CSV file or a built-in legend")),
            QgsProcessingParameterRasterLayer(
                "BASELINE", tr("Baseline map to compare with"), optional=True
            ),
            text("BASELINE_CLASSES", tr("The baseline's classes, where they differ")),
            QgsProcessingParameterRasterLayer(
                "POPULATION", tr("Population raster, to derive groups"), optional=True
            ),
            QgsProcessingParameterRasterLayer(
                "SETTLEMENT", tr("Settlement raster, to derive groups"), optional=True
            ),
            number("TOLERANCE", tr("Gap that still counts as good (0.05 is five points)")),
        ),
    ]


def model() -> list[Parameter]:
    return advanced(
        text("MODEL", tr("Model: starter, flair, a folder, a file or hf:OWNER/NAME")),
        choice("DEVICE", tr("Device"), ["auto", "cpu", "cuda", "mps"]),
    )


def mapping() -> list[Parameter]:
    return advanced(
        choice("PRECISION", tr("Precision"), ["auto", "full"]),
        number("WINDOW", tr("Window size, in pixels"), whole=True),
    )


def adapting() -> list[Parameter]:
    methods = ["none", "auto", "norm", "cbst", "iast", "fair"]
    return [
        choice("ADAPT", tr("Adapt the model to this place (auto checks the result)"), methods),
        *model(),
        *advanced(
            QgsProcessingParameterRasterLayer(
                "SOURCE", tr("Imagery that the model first learnt from"), optional=True
            ),
            QgsProcessingParameterMapLayer(
                "SOURCE_REFERENCE", tr("That imagery's labels"), optional=True
            ),
            text("SOURCE_CLASSES", tr("Those labels' classes: a CSV file")),
        ),
        *pace(),
    ]


def sampling() -> list[Parameter]:
    return [
        number("POINTS", tr("Number of points"), whole=True),
        number("INTERVAL", tr("Or the wanted margin of the gap (0.07 is seven points)")),
        choice("BY", tr("Give equal shares to each"), ["group", "district"]),
        *(
            parameter
            for parameter in (*labels(), *auditing())
            if parameter.name()
            in ("GROUP_FIELD", "NAME_FIELD", "MAP_CLASSES", "POPULATION", "SETTLEMENT")
        ),
        text("CLASSES", tr("The classes to label, where there is no map: a CSV file, or starter")),
        text("PEOPLE", tr("People to share the points among, with commas between")),
        imagery(optional=True),
        QgsProcessingParameterBoolean(
            "TOP_UP", tr("Add to the sample that is in the folder"), False
        ),
        *advanced(
            text("FOCUS", tr("A class that the map may be missing")),
            QgsProcessingParameterMapLayer(
                "FOCUS_SOURCE", tr("A second source of that class"), optional=True
            ),
            text("FOCUS_CLASSES", tr("That source's classes: a CSV file or a built-in legend")),
            number("PER_SITE", tr("Points at each site, for teams that travel"), whole=True),
            number("SITE_SIZE", tr("The side of a site, in metres")),
            QgsProcessingParameterFeatureSource(
                "REACHABLE", tr("Reachable area"), POLYGONS, optional=True
            ),
            number(
                "EXTRA", tr("Extra points where the model is least sure, for training"), whole=True
            ),
        ),
    ]


def scheduler() -> list[Parameter]:
    return advanced(text("SCHEDULER", tr("Address of a Dask scheduler")))


def learn() -> Parameter:
    return QgsProcessingParameterBoolean(
        "LEARN", tr("Learn from the reference, even where a model would do"), False
    )


def training() -> list[Parameter]:
    return advanced(
        text("ARCHITECTURE", tr("Architecture, such as unet or deeplabv3plus")),
        text("ENCODER", tr("Encoder, such as resnet50")),
        text("ENCODER_WEIGHTS", tr("Encoder weights: imagenet, none, pass or a file")),
        choice(
            "BALANCE", tr("Balancing of rare classes"), ["none", "equal", "undersample", "flatten"]
        ),
        QgsProcessingParameterBoolean("UNLABELLED", tr("Also learn from unlabelled ground"), False),
    )


def pace() -> list[Parameter]:
    return advanced(
        choice("FAIRNESS", tr("Fairness term"), ["none", "dro", "parity", "opportunity", "odds"]),
        number("FAIRNESS_WEIGHT", tr("Weight of the fairness term")),
        number("STEPS", tr("Training steps"), whole=True),
        number("MINUTES", tr("Time budget for training, in minutes")),
    )


def common() -> list[Parameter]:
    return [
        *advanced(
            text("BANDS", tr("Band order, as in blue,green,red,nir")),
            QgsProcessingParameterMapLayer(
                "MASK", tr("Cloud and shadow, to leave out"), optional=True
            ),
            QgsProcessingParameterExtent(
                "EXTENT",
                tr("Part to fetch of XYZ or WMS imagery (else the districts)"),
                optional=True,
            ),
            number("SERVICE_METRES", tr("Pixel size to fetch it at, in metres (else 0.4)")),
            text("ENCODING", tr("Text encoding of CSV files")),
            number("SEED", tr("Random seed"), whole=True),
        ),
        overwrite(),
    ]


def overwrite() -> Parameter:
    return QgsProcessingParameterBoolean("OVERWRITE", tr("Replace earlier results"), False)


def text(name: str, title: str) -> Parameter:
    return QgsProcessingParameterString(name, title, optional=True)


def number(name: str, title: str, *, whole: bool = False) -> Parameter:
    kinds = QgsProcessingParameterNumber.Type
    return QgsProcessingParameterNumber(
        name, title, kinds.Integer if whole else kinds.Double, optional=True, minValue=0
    )


def choice(name: str, title: str, choices: list[str]) -> Parameter:
    return QgsProcessingParameterEnum(name, title, choices, optional=True, usesStaticStrings=True)


def advanced(*parameters: Parameter) -> list[Parameter]:
    for parameter in parameters:
        parameter.setFlags(parameter.flags() | Parameter.Flag.FlagAdvanced)
    return list(parameters)
