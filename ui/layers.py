"""Put a run's layers in the project, and switch layers on and off."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsLayerTreeLayer,
    QgsMapLayer,
    QgsMapLayerLegendUtils,
    QgsPalettedRasterRenderer,
    QgsProcessingOutputRasterLayer,
    QgsProcessingOutputVectorLayer,
    QgsProject,
    QgsRasterLayer,
    QgsRenderContext,
    QgsRendererCategory,
    QgsSimpleFillSymbolLayer,
    QgsSymbol,
    QgsVectorLayer,
)
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import Qt

from .algorithms.outputs import outputs
from .turns import Work

OURS = "evenground/output"  # a layer's property: which output it is
LAYER_TYPES = {
    QgsProcessingOutputRasterLayer: QgsRasterLayer,
    QgsProcessingOutputVectorLayer: QgsVectorLayer,
}


def load_results(results: dict[str, Any], keep: str | None = None) -> Work[dict[str, QgsMapLayer]]:
    """Add a run's layers to the project as one group, and switch older runs' layers off.

    Each layer is named after its run's folder, so that it can be told apart in any list.

    Args:
        results: The outputs of an algorithm. Their styles come with the files.
        keep: The id of an older layer that stays as it is, because this run is about it.

    Returns:
        The layers, by output name.
    """
    project = QgsProject.instance()
    already = {layer.source(): layer for layer in project.mapLayers().values()}
    loaded = {}
    new = {}
    for name, output in outputs().items():
        if results.get(name) in already:  # a sample that was topped up
            loaded[name] = already[results[name]]
            loaded[name].reload()
        elif name in results and output.shown is not None:
            new[name] = output
    if not new:
        return loaded
    for layer in project.mapLayers().values():
        if layer.customProperty(OURS) and layer.id() != keep:
            set_shown(layer, False)
    run = Path(results["OUT"]).name
    for older in project.layerTreeRoot().findGroups():
        if older.name().startswith("EvenGround: "):
            older.setExpanded(False)
    group = project.layerTreeRoot().insertGroup(0, f"EvenGround: {run}")
    for name, output in new.items():
        yield
        layer = LAYER_TYPES[output.kind](results[name], f"{output.title} ({run})")
        if isinstance(layer, QgsVectorLayer) and layer.featureCount() == 0:
            continue
        loaded[name] = layer
        layer.setCustomProperty(OURS, name)
        project.addMapLayer(layer, False)
        node = QgsLayerTreeLayer(layer)
        drop_band_title(node)
        group.addChildNode(node)
        node.setItemVisibilityChecked(output.shown)
        node.setExpanded(output.shown)
    group.setExpanded(False)  # the view follows only a change, and the group began empty
    group.setExpanded(True)
    return loaded


def main_layer(layers: dict[str, QgsMapLayer]) -> QgsMapLayer | None:
    """Return the one of a run's `layers`, by output name, that the Results tab is about, if any."""
    return layers.get("DISTRICT_RESULTS", layers.get("CHANGE"))


def drop_band_title(node: QgsLayerTreeLayer) -> None:
    """Leave "Band 1 (Palette)" out of the legend of a `node`. No style file can."""
    layer = node.layer()
    if is_paletted(layer):
        classes = len(layer.renderer().classes())
        entries = len(layer.renderer().createLegendNodes(node))
        QgsMapLayerLegendUtils.setLegendNodeOrder(node, list(range(entries - classes, entries)))


def is_paletted(layer: QgsMapLayer | None) -> bool:
    """Say whether `layer` is a raster that is drawn by class."""
    renderer = layer.renderer() if isinstance(layer, QgsRasterLayer) else None
    return renderer is not None and renderer.type() == "paletted"


def in_map_colours(
    reference: QgsMapLayer, landcover: QgsMapLayer, classes: dict[str, str | None], field: str
) -> QgsMapLayer:
    """Style a copy of a reference so that it can be compared with a map by eye.

    Args:
        reference: A raster, or a vector layer.
        landcover: The map.
        classes: The map's class for each of the reference's codes; None for one that is left out.
        field: The class field of a vector reference.

    Returns:
        The copy, which is not in the project; or the reference itself where there is nothing to go by.
    """
    entries = landcover.renderer().classes() if is_paletted(landcover) else []
    by_name = {entry.label: entry.color for entry in entries}
    colours = {code: by_name[name] for code, name in classes.items() if name in by_name}
    is_raster = isinstance(reference, QgsRasterLayer)
    if not colours or not (is_raster or (field and reference.isSpatial())):
        return reference
    copy = reference.clone()
    if is_raster:
        palette = [QgsPalettedRasterRenderer.Class(float(code), colours[code]) for code in colours]
        copy.setRenderer(QgsPalettedRasterRenderer(copy.dataProvider(), 1, palette))
        return copy
    categories = []
    for code, colour in colours.items():
        symbol = QgsSymbol.defaultSymbol(copy.geometryType())
        symbol.setColor(colour)
        categories.append(QgsRendererCategory(code, symbol, code))
    copy.setRenderer(QgsCategorizedSymbolRenderer(field, categories))
    return copy


def shows_classes(layer: QgsMapLayer) -> bool:
    """Say whether `layer` is a result of ours, or any other raster of classes."""
    return is_paletted(layer) or bool(layer.customProperty(OURS))


def is_filled(layer: QgsMapLayer) -> bool:
    """Say whether `layer` is polygons with a solid fill, as QGIS draws them by default."""
    renderer = layer.renderer() if isinstance(layer, QgsVectorLayer) else None
    symbols = [] if renderer is None else renderer.symbols(QgsRenderContext())
    return any(
        isinstance(part, QgsSimpleFillSymbolLayer)
        and part.brushStyle() == Qt.BrushStyle.SolidPattern
        and part.color().alpha() > 0
        for symbol in symbols
        for part in symbol.symbolLayers()
    )


def seems_a_map(raster: QgsRasterLayer) -> bool:
    """Say whether `raster` seems to hold classes, and not imagery. A service's one band is a picture."""
    return shows_classes(raster) or (raster.bandCount() == 1 and raster.providerType() == "gdal")


def find(layer_id: str | None) -> QgsMapLayer | None:
    """Return the project's layer with this `layer_id`, if there is one."""
    return QgsProject.instance().mapLayer(layer_id or "")


def is_shown(layer: QgsMapLayer | None) -> bool:
    """Say whether `layer` is switched on, with the groups that hold it."""
    return layer in QgsProject.instance().layerTreeRoot().checkedLayers()


def set_shown(layer: QgsMapLayer | None, shown: bool, *, legend: bool = False) -> None:
    """Switch a layer on or off.

    Args:
        layer: The layer; None does nothing.
        shown: Switch it on, with the groups that hold it.
        legend: Also unfold its legend.
    """
    node = None if layer is None else QgsProject.instance().layerTreeRoot().findLayer(layer.id())
    if node is None:
        return
    if shown:
        node.setItemVisibilityCheckedParentRecursive(True)
    else:
        node.setItemVisibilityChecked(False)
    if legend:
        node.setExpanded(True)


def pixel_size(canvas: QgsMapCanvas, raster: QgsRasterLayer) -> float:
    """Return the width of a pixel of `raster` in the units of `canvas`; 0 for a service with none."""
    extent = canvas.mapSettings().layerExtentToOutputExtent(raster, raster.extent())
    return extent.width() / raster.width() if raster.width() else 0.0


def bring_into_view(canvas: QgsMapCanvas, layer: QgsMapLayer) -> None:
    """Zoom `canvas` to `layer`, unless some of it is in view already."""
    extent = canvas.mapSettings().layerExtentToOutputExtent(layer, layer.extent())
    if not canvas.extent().intersects(extent):
        canvas.zoomToFeatureExtent(extent)


class HiddenLayers:
    """Switches off the project's layers for which `hides` is true, until `restore` is called."""

    def __init__(self, hides: Callable[[QgsMapLayer], bool]) -> None:
        nodes = QgsProject.instance().layerTreeRoot().findLayers()
        checked = [node.layer() for node in nodes if node.itemVisibilityChecked()]
        self._ids = [layer.id() for layer in checked if layer is not None and hides(layer)]
        self._set(False)

    def restore(self) -> None:
        """Switch them on again."""
        self._set(True)

    def _set(self, shown: bool) -> None:
        for node in map(QgsProject.instance().layerTreeRoot().findLayer, self._ids):
            if node is not None:
                node.setItemVisibilityChecked(shown)
