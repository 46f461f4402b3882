"""Turn a layer as QGIS holds it into a file that the engine can open. No password leaves QGIS.

A layer may be touched only on the main thread, so a function that must copy one takes what it needs
there, and returns the slow part, to be called in the background.
"""

from __future__ import annotations

import csv
import os
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Callable

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsDistanceArea,
    QgsFeatureRequest,
    QgsFileUtils,
    QgsMapLayer,
    QgsPointXY,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingFeedback,
    QgsProcessingUtils,
    QgsProject,
    QgsProviderRegistry,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorFileWriter,
    QgsVectorLayer,
    QgsWkbTypes,
)

from ..resources import tr

Later = Callable[[QgsProcessingFeedback], str]
FIELD_FIELDS = {"uuid", "stratum", "purpose", "observed", "merged"}
SAFE = "SENTINEL2_L"  # how GDAL names one resolution of a Sentinel-2 product


def is_direct(value: object) -> bool:
    """Say whether a parameter's value is text that the engine should get as it is.

    Args:
        value: Anything that Processing may hold. Direct ones are `grid`, and a file or folder,
            perhaps with `|band=`, `|crs=` or `|nodata=`. A layer's id, or a source in QGIS's terms, is not.
    """
    if not isinstance(value, str):
        return False
    path, *options = value.split("|")
    is_ours = any(option.startswith(("band=", "crs=", "nodata=")) for option in options)
    is_file = Path(path).is_absolute() and exists(path) and (is_ours or not options)
    return is_file or value.partition(":")[0] == "grid"


def exists(source: str) -> bool:
    """Say whether there is a file at `source` and, where that names a layer, such a layer."""
    path, _, layer = source.partition("|layername=")
    if not os.path.exists(path):  # noqa: PTH110  (Path raises on a name that is too long)
        return False
    # Opening a layer in the background would cache its coordinate system in that thread, and
    # QGIS 3.22 would then lose it, for every layer, when the thread ends.
    ogr = QgsProviderRegistry.instance().providerMetadata("ogr")
    return not layer or any(found.name() == layer for found in ogr.querySublayers(path))


def file_of(layer: QgsMapLayer) -> str | None:
    """Return the path of `layer`, where it is a file on this computer."""
    provider = layer.providerType()
    if layer.source().startswith(SAFE) and "://" not in layer.source():
        return str(layer.source())
    path = QgsProviderRegistry.instance().decodeUri(provider, layer.source()).get("path")
    is_local = provider in ("gdal", "ogr") and path and "://" not in layer.source()
    return path if is_local and exists(path) else None


def is_field_file(layer: QgsMapLayer | None) -> bool:
    """Say whether `layer` is the points of a sample's field.gpkg."""
    return (
        isinstance(layer, QgsVectorLayer)
        and set(layer.fields().names()) >= FIELD_FIELDS
        and bool(file_of(layer))
    )


def in_place(layer: QgsMapLayer | None, *, is_map: bool = False) -> str | None:
    """Name a layer for the engine, where it can be read with no copy.

    Args:
        layer: Any layer. A raster file is read in place. So is a field file, because a copy of its
            points would lack the sample's design.
        is_map: It holds classes, so of several bands only the one that QGIS draws is meant.

    Returns:
        The engine's source, or None where the layer must be copied.

    Raises:
        QgsProcessingException: A field file has unsaved edits.
    """
    if layer is None or not (path := file_of(layer)):
        return None
    if isinstance(layer, QgsRasterLayer):
        return _raster_source(layer, is_map)
    if not is_field_file(layer):
        return None
    if layer.isModified():
        raise QgsProcessingException(tr("Save your edits to {} first.").format(layer.name()))
    return path


def vector_file(features: QgsProcessingFeatureSource, context: QgsProcessingContext) -> Later:
    """Prepare to copy a vector layer, so that filters, selections, joins and unsaved edits count.

    Args:
        features: The layer's features.
        context: For coordinate transforms.

    Returns:
        A function that writes them to a file and returns its path: a GeoPackage or, for a table
        with no geometry, a CSV file in which the engine looks for coordinates.
    """
    name = features.sourceName()
    layout = features.fields(), features.wkbType(), features.sourceCrs()
    rows = features.getFeatures(QgsFeatureRequest(), features.Flag.FlagSkipGeometryValidityChecks)
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.layerName = "layer"
    if features.wkbType() == QgsWkbTypes.Type.NoGeometry:
        options.driverName = "CSV"
        options.layerOptions = ["WRITE_BOM=YES"]  # as in `scratch_table`
    else:
        options.driverName = "GPKG"
        options.layerOptions = [f"FID={uuid.uuid4().hex}"]  # a field called fid may hold anything

    def copy(feedback: QgsProcessingFeedback, _source: object = features) -> str:
        path = scratch_file(name, options.driverName.lower())
        writer = QgsVectorFileWriter.create(path, *layout, context.transformContext(), options)
        for feature in rows:
            if feedback.isCanceled() or not writer.addFeature(feature):
                raise QgsProcessingException(
                    tr("{} cannot be copied: {}").format(name, writer.errorMessage())
                )
        del writer  # which closes the file
        return path

    return copy


def scratch_file(name: str, suffix: str) -> str:
    """Return a new path with this name and suffix, in a folder that QGIS removes as it exits."""
    folder = Path(QgsProcessingUtils.tempFolder(), uuid.uuid4().hex)
    folder.mkdir()
    return str(folder / f"{QgsFileUtils.stringToSafeFilename(name)[:80] or 'layer'}.{suffix}")


def scratch_table(name: str, rows: Iterable[Sequence[object]]) -> str:
    """Write `rows` to a scratch CSV file called `name`, and return its path."""
    path = scratch_file(name, "csv")
    # The byte order mark exempts it from the encoding that the user gives for their own tables.
    with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def map_units(
    metres: float, extent: QgsRectangle, crs: QgsCoordinateReferenceSystem
) -> tuple[float, float]:
    """Convert a distance on the ground to map units.

    Args:
        metres: The distance.
        extent: The place; its centre is used.
        crs: The coordinate system of `extent`, and of the result.

    Returns:
        That distance in map units across, and down.
    """
    ruler = QgsDistanceArea()
    ruler.setSourceCrs(crs, QgsProject.instance().transformContext())
    ruler.setEllipsoid("WGS84")
    centre = extent.center()
    step = extent.width() / 1000
    east = QgsPointXY(centre.x() + step, centre.y())
    north = QgsPointXY(centre.x(), centre.y() + step)
    across, down = (metres * step / ruler.measureLine(centre, end) for end in (east, north))
    return across, down


def _raster_source(layer: QgsRasterLayer, is_map: bool) -> str:
    """Add what the user has set for a raster file in the project alone."""
    source = str(layer.source())
    provider = layer.dataProvider()
    renderer = layer.renderer()
    crs = layer.crs()
    if crs.isValid() and crs != provider.crs():
        is_known = crs.authid().startswith("EPSG")
        source += f"|crs={crs.authid() if is_known else crs.toWkt(crs.WktVariant.WKT_PREFERRED)}"
    drawn = renderer.usesBands() if renderer else []
    if layer.bandCount() > 1 and len(drawn) == 1 and (is_map or renderer.type() == "paletted"):
        source += f"|band={drawn[0]}"
    if provider.sourceHasNoDataValue(1) and not provider.useSourceNoDataValue(1):
        source += "|nodata=none"
    return source
