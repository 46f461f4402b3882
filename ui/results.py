"""Put a run's layers on the map."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessingOutputRasterLayer,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)

from .algorithms.base import outputs

OURS = "evenground/output"  # a layer's property: which output it is
SHOWN = {
    "SAMPLE_POINTS": True,
    "DISTRICT_RESULTS": True,
    "ERRORS": False,
    "LANDCOVER": True,
    "UNADAPTED": False,
}


def load_results(results: dict[str, Any]) -> dict[str, QgsMapLayer]:
    """One group, with the districts on top. Their styles come with the files."""
    project, loaded = QgsProject.instance(), {}
    already = {layer.source(): layer for layer in project.mapLayers().values()}
    for name in SHOWN.keys() & results.keys():
        if results[name] in already:  # a sample that was topped up
            loaded[name] = already[results[name]]
            loaded[name].reload()
    if not (new := [name for name in SHOWN if name in results and name not in loaded]):
        return loaded
    group = project.layerTreeRoot().insertGroup(0, f"EvenGround: {Path(results['OUT']).name}")
    for name in new:
        output, _, title = outputs()[name]
        kind = QgsRasterLayer if output is QgsProcessingOutputRasterLayer else QgsVectorLayer
        layer = loaded[name] = project.addMapLayer(kind(results[name], title), False)
        layer.setCustomProperty(OURS, name)
        node = group.addLayer(layer)
        node.setItemVisibilityChecked(SHOWN[name])
        node.setExpanded(SHOWN[name])
    group.setExpanded(False)  # the view follows only a change, and the group began empty
    group.setExpanded(True)
    return loaded


def set_shown(layer: QgsMapLayer | None, shown: bool) -> None:
    if (
        layer is not None
        and (node := QgsProject.instance().layerTreeRoot().findLayer(layer.id())) is not None
    ):
        node.setItemVisibilityChecked(shown)


def free_folder(parent: Path, name: str) -> Path:
    """A new folder for each run, so that the dock never replaces results; or that of a stopped one."""
    number = 1
    while any(
        not path.name.startswith(".evenground") for path in (parent / f"{name}-{number}").glob("*")
    ):
        number += 1
    return parent / f"{name}-{number}"
