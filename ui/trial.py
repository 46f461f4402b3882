"""The middle of what the map shows, as a district small enough to be mapped in seconds."""

from __future__ import annotations

from qgis.core import (
    QgsDistanceArea,
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsProject,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.gui import QgsMapCanvas


def visible_part(canvas: QgsMapCanvas, metres: float) -> QgsVectorLayer:
    """At most `metres` a side."""
    extent, crs, ruler = canvas.extent(), canvas.mapSettings().destinationCrs(), QgsDistanceArea()
    ruler.setSourceCrs(crs, QgsProject.instance().transformContext())
    ruler.setEllipsoid("WGS84")
    step = extent.width() / 1000
    side = (
        metres
        * step
        / ruler.measureLine(
            extent.center(), QgsPointXY(extent.center().x() + step, extent.center().y())
        )
    )
    layer, feature = QgsVectorLayer("Polygon", "trial", "memory"), QgsFeature()
    layer.setCrs(crs)
    feature.setGeometry(
        QgsGeometry.fromRect(
            extent.intersect(QgsRectangle.fromCenterAndSize(extent.center(), side, side))
        )
    )
    layer.dataProvider().addFeature(feature)
    layer.updateExtents()
    return layer
