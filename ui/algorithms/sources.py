"""Turn a layer as QGIS holds it into a file that the engine can open. No password leaves QGIS.

A layer may be touched only on the main thread, so each function here takes what it needs there,
and returns the slow part, to be called in the background.
"""

from __future__ import annotations

import math
import uuid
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
    QgsProviderRegistry,
    QgsRasterBlockFeedback,
    QgsRasterFileWriter,
    QgsRasterLayer,
    QgsRasterPipe,
    QgsRectangle,
    QgsVectorFileWriter,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import Qt, QThread

from ..resources import tr

Later = Callable[[QgsProcessingFeedback], str]
MOST_PIXELS = 400_000_000  # that are fetched from a service
FIELD_FIELDS = {"uuid", "stratum", "purpose", "observed", "merged"}


def file_of(layer: QgsMapLayer) -> str | None:
    """The layer's path, where it is a file on this computer."""
    path = (
        QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path")
    )
    local = layer.providerType() in ("gdal", "ogr") and path and "://" not in layer.source()
    return path if local and Path(path).exists() else None


def is_field_file(layer: QgsMapLayer | None) -> bool:
    return (
        isinstance(layer, QgsVectorLayer)
        and set(layer.fields().names()) >= FIELD_FIELDS
        and bool(file_of(layer))
    )


def field_file(layer: QgsVectorLayer) -> Later:
    """The file itself, since a copy of its points would lack the sample's design."""
    if layer.isModified():
        raise QgsProcessingException(tr("Save your edits to {} first.").format(layer.name()))
    path = str(file_of(layer))
    return lambda _: path


def raster_file(layer: QgsRasterLayer) -> Later:
    source, crs = layer.source(), layer.crs()
    if crs.isValid() and crs != layer.dataProvider().crs():  # it was set in the project alone
        known = crs.authid().startswith("EPSG")
        source += f"|crs={crs.authid() if known else crs.toWkt(crs.WktVariant.WKT_PREFERRED)}"
    return lambda _: source


def fetched_raster(
    layer: QgsRasterLayer, extent: QgsRectangle, metres: float, context: QgsProcessingContext
) -> Later:
    """A copy of part of a service or database: at its own pixel size if it has one, else at `metres`."""
    provider, crs, name = layer.dataProvider(), layer.crs(), layer.name()
    extent = extent.intersect(layer.extent())
    if extent.isEmpty():
        message = tr(
            "{} is not a file, so only a part of it can be read. Give districts, or an extent, that lie on it."
        )
        raise QgsProcessingException(message.format(name))
    if provider.xSize():
        across, down, whole = (
            layer.rasterUnitsPerPixelX(),
            layer.rasterUnitsPerPixelY(),
            layer.extent(),
        )
        left = (
            whole.xMinimum() + math.floor((extent.xMinimum() - whole.xMinimum()) / across) * across
        )
        top = whole.yMaximum() - math.floor((whole.yMaximum() - extent.yMaximum()) / down) * down
    else:
        across, down = _pixel(extent, crs, metres, context)
        left, top = extent.xMinimum(), extent.yMaximum()
    size = (
        math.ceil((extent.xMaximum() - left) / across),
        math.ceil((top - extent.yMinimum()) / down),
    )
    if size[0] * size[1] > MOST_PIXELS:
        message = tr(
            "That part of {} is {:,} megapixels; the most that is fetched is {:,}. Choose fewer districts."
        )
        raise QgsProcessingException(
            message.format(name, size[0] * size[1] // 10**6, MOST_PIXELS // 10**6)
        )
    pipe, area = (
        QgsRasterPipe(),
        QgsRectangle(left, top - size[1] * down, left + size[0] * across, top),
    )
    pipe.set(provider.clone())
    pipe.provider().moveToThread(None)  # so that the background can take it

    def fetch(feedback: QgsProcessingFeedback) -> str:
        feedback.setProgressText(tr("Fetching {}").format(name))
        pipe.provider().moveToThread(QThread.currentThread())
        writer, watcher = (
            QgsRasterFileWriter(path := scratch_file(name, "tif")),
            QgsRasterBlockFeedback(),
        )
        writer.setCreateOptions(["TILED=YES", "COMPRESS=DEFLATE", "ZLEVEL=1", "BIGTIFF=IF_SAFER"])
        feedback.canceled.connect(watcher.cancel, Qt.ConnectionType.DirectConnection)
        watcher.progressChanged.connect(feedback.setProgress, Qt.ConnectionType.DirectConnection)
        failed = writer.writeRaster(pipe, *size, area, crs, context.transformContext(), watcher)
        if failed != writer.WriterError.NoError or watcher.errors():  # their text can hold a key
            raise QgsProcessingException(
                tr("{} could not be fetched whole. Check the connection.").format(name)
            )
        return path

    return fetch


def vector_file(features: QgsProcessingFeatureSource, context: QgsProcessingContext) -> Later:
    """A copy, so that filters, selections, joins and unsaved edits count."""
    name, layout = (
        features.sourceName(),
        (features.fields(), features.wkbType(), features.sourceCrs()),
    )
    rows = features.getFeatures(QgsFeatureRequest(), features.Flag.FlagSkipGeometryValidityChecks)

    def copy(feedback: QgsProcessingFeedback, _source: object = features) -> str:
        options, path = QgsVectorFileWriter.SaveVectorOptions(), scratch_file(name, "gpkg")
        options.driverName, options.layerName = "GPKG", "layer"
        options.layerOptions = [f"FID={uuid.uuid4().hex}"]  # a field called fid may hold anything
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
    folder = Path(QgsProcessingUtils.tempFolder(), uuid.uuid4().hex)
    folder.mkdir()
    return str(folder / f"{QgsFileUtils.stringToSafeFilename(name)[:80] or 'layer'}.{suffix}")


def _pixel(
    extent: QgsRectangle,
    crs: QgsCoordinateReferenceSystem,
    metres: float,
    context: QgsProcessingContext,
) -> tuple[float, float]:
    """Map units across and down that are `metres` on the ground there."""
    ruler, middle = QgsDistanceArea(), extent.center()
    ruler.setSourceCrs(crs, context.transformContext())
    ruler.setEllipsoid("WGS84")
    east, north = (
        QgsPointXY(extent.xMaximum(), middle.y()),
        QgsPointXY(middle.x(), extent.yMaximum()),
    )
    across, down = (
        metres * middle.distance(end) / ruler.measureLine(middle, end) for end in (east, north)
    )
    return across, down
