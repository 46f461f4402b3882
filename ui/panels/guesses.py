"""Which field of a layer is likely to hold groups, names or classes. Only a few features are read."""

from __future__ import annotations

import re

from qgis.core import QgsFeatureRequest, QgsVectorLayer

FEATURES = 300
SETTINGS = re.compile(r"urba|rura|^town|^country|^village$|^city$|^ville$|^campagne$", re.I)
GROUPS = re.compile(r"urb|rural|setting|settlement|degurba|milieu|^group$|^tipo$", re.I)
NAMES = re.compile(r"nam|nom|^nm_", re.I)
CLASSES = (
    "observed",
    "class",
    "label",
    "land_cover",
    "landcover",
    "class_name",
    "reference",
    "code",
)


def group_field(layer: QgsVectorLayer) -> str:
    """One whose values speak of town and country, else one whose name does. A wrong guess is worse than none."""
    few = {name: values for name, values in _values(layer).items() if 2 <= len(set(values)) <= 8}
    spoken = (
        n for n, values in few.items() if sum(map(bool, map(SETTINGS.search, set(values)))) >= 2
    )
    return next(spoken, None) or next((name for name in few if GROUPS.search(name)), "")


def name_field(layer: QgsVectorLayer) -> str:
    values = _values(layer)
    telling = [
        n
        for n, texts in values.items()
        if NAMES.search(n) and len(set(texts)) >= 0.8 * len(texts) > 0
    ]
    return max(telling, key=lambda name: len(set(values[name])), default="")


def class_field(layer: QgsVectorLayer) -> str:
    names = {name.casefold(): name for name in layer.fields().names()}
    like = (name for key, name in names.items() if re.search("class|cover|label", key))
    return next((names[name] for name in CLASSES if name in names), None) or next(like, "")


def _values(layer: QgsVectorLayer) -> dict[str, list[str]]:
    request = QgsFeatureRequest().setLimit(FEATURES).setFlags(QgsFeatureRequest.Flag.NoGeometry)
    rows = [feature.attributes() for feature in layer.getFeatures(request)]
    return {
        name: [str(row[index]).strip().casefold() for row in rows if row[index] or row[index] == 0]
        for index, name in enumerate(layer.fields().names())
    }
