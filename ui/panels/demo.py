"""After Try the sample, make its inputs the form's, so that every step can be tried on them."""

from __future__ import annotations

import json
import shutil
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsContrastEnhancement,
    QgsMultiBandColorRenderer,
    QgsProject,
    QgsRasterLayer,
    QgsRasterMinMaxOrigin,
    QgsVectorLayer,
)

from ..layers import drop_band_title, set_shown
from ..resources import ROOT, tr
from ..turns import Work, in_background
from .inputs import FROM_FILE, Inputs

SAMPLE = ROOT / "resources" / "sample"
COLOURS = ("red", "green", "blue")


def load_demo_inputs(inputs: Inputs, results: dict[str, Any]) -> Work[dict[str, Any]]:
    """Add copies of the sample's files to the project, and choose them in the form.

    They are copied because QGIS writes beside the files that it opens, and holds them open while
    the plugin is updated.

    Args:
        inputs: The form.
        results: The outputs of `evenground:demo`.

    Returns:
        The parameters of the same run on those layers.
    """
    settings = json.loads(results["RESULT"])["summary"]["settings"]
    folder = Path(results["OUT"], "inputs")
    yield from in_background(partial(shutil.copytree, SAMPLE, folder, dirs_exist_ok=True))
    project = QgsProject.instance()
    group = project.layerTreeRoot().insertGroup(0, tr("The sample"))
    titles = {
        "districts": tr("Sample districts"),
        "reference": tr("Sample reference"),
        "imagery": tr("Sample imagery"),
    }
    ids = {}
    for name, title in titles.items():
        kind = QgsRasterLayer if settings[name].endswith(".tif") else QgsVectorLayer
        layer = project.addMapLayer(kind(str(folder / settings[name]), title), False)
        if name == "imagery":
            _draw_in_true_colour(layer)
        node = group.addLayer(layer)
        drop_band_title(node)
        node.setExpanded(False)
        set_shown(layer, name == "imagery")
        ids[name] = layer.id()
        yield
    inputs.fill(
        {
            **inputs.defaults,
            "folder": inputs.value("folder"),
            "DEVICE": inputs.device.currentData(),
            "raster": ids["imagery"],
            "DISTRICTS": ids["districts"],
            "GROUP_FIELD": settings.get("group_field", ""),
            "NAME_FIELD": settings.get("name_field", "name"),
            "REFERENCE": ids["reference"],
            "kind": "labels",
            "adapt": "adapt" in settings,
            "legend": FROM_FILE,
            "table": str(folder / settings["classes"]),
        }
    )
    return inputs.request()[1]


def _draw_in_true_colour(imagery: QgsRasterLayer) -> None:
    """QGIS takes the first three bands for red, green and blue, whatever they are called."""
    numbers = {imagery.bandName(n).split()[-1]: n for n in range(1, imagery.bandCount() + 1)}
    if numbers.keys() >= set(COLOURS):
        bands = (numbers[colour] for colour in COLOURS)
        imagery.setRenderer(QgsMultiBandColorRenderer(imagery.dataProvider(), *bands))
        imagery.setContrastEnhancement(
            QgsContrastEnhancement.ContrastEnhancementAlgorithm.StretchToMinimumMaximum,
            QgsRasterMinMaxOrigin.Limits.CumulativeCut,
        )
