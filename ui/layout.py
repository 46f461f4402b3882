"""A page to print: the map, its key, and the audit's headline."""

from __future__ import annotations

from qgis.core import (
    QgsCoordinateTransform,
    QgsLayoutItem,
    QgsLayoutItemLabel,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLayoutItemScaleBar,
    QgsLayoutPoint,
    QgsLayoutSize,
    QgsLegendStyle,
    QgsMapLayer,
    QgsPrintLayout,
    QgsProject,
)
from qgis.PyQt.QtGui import QFont

from .resources import tr


def print_layout(layers: list[QgsMapLayer], headline: str) -> QgsPrintLayout:
    """A4, on its side, added to the project. The first layer sets the extent."""
    project = QgsProject.instance()
    layout, number = QgsPrintLayout(project), 1
    layout.initializeDefaults()
    while project.layoutManager().layoutByName(f"EvenGround {number}"):
        number += 1
    layout.setName(f"EvenGround {number}")
    picture = _placed(QgsLayoutItemMap(layout), 10, 24, 190, 176)
    picture.setCrs(layers[-1].crs())
    picture.setLayers(layers)
    extent = QgsCoordinateTransform(layers[0].crs(), picture.crs(), project).transformBoundingBox(
        layers[0].extent()
    )
    picture.zoomToExtent(extent.scaled(1.06))
    picture.setFrameEnabled(True)
    # A label runs whatever stands between [% and %], and the headline quotes the user's own names.
    words = headline.replace("[%", "[\N{ZERO WIDTH SPACE}%")
    for text, size, box in (
        (tr("Is the map as good in every district?"), 20, (10, 10, 277, 12)),
        (words, 9, (205, 24, 82, 66)),
    ):
        label = _placed(QgsLayoutItemLabel(layout), *box)
        label.setText(text)
        label.setFont(QFont(label.font().family(), size))
    legend = _placed(QgsLayoutItemLegend(layout), 203, 90, 84, 110)
    legend.setLinkedMap(picture)
    legend.setAutoUpdateModel(False)
    legend.model().rootGroup().clear()
    for layer in layers:
        legend.model().rootGroup().addLayer(layer)
    for style in (QgsLegendStyle.Style.Subgroup, QgsLegendStyle.Style.SymbolLabel):
        legend.setStyleFont(style, QFont(label.font().family(), 8))
    legend.setSymbolHeight(3)
    bar = QgsLayoutItemScaleBar(layout)
    bar.setLinkedMap(picture)
    bar.applyDefaultSettings()
    bar.applyDefaultSize(bar.guessUnits())
    bar.setBackgroundEnabled(True)
    _placed(bar, 12, 186, 60, 12)
    project.layoutManager().addLayout(layout)
    return layout


def _placed(
    item: QgsLayoutItem, left: float, top: float, width: float, height: float
) -> QgsLayoutItem:
    item.layout().addLayoutItem(item)
    item.attemptResize(QgsLayoutSize(width, height))
    item.attemptMove(QgsLayoutPoint(left, top))
    return item
