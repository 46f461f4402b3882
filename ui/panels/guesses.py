"""Guess the districts, and the fields of groups, names and classes. Only a few features are read."""

from __future__ import annotations

import re

from qgis.core import QgsFeatureRequest, QgsVectorLayer
from qgis.PyQt.QtCore import QVariant

from ...common import fields

FEATURES = 300
MOST_FEATURES = 5000  # of a field that starts with town alone, or with country
LIKE_DISTRICTS = re.compile(r"distri|ward|adm|bound|tract|commun|munici|count[yi]|parish", re.I)


def districts(layers: list[QgsVectorLayer]) -> QgsVectorLayer:
    """Return the one of some polygon `layers` that seems to hold districts: by its name, else the first."""
    return next((layer for layer in layers if LIKE_DISTRICTS.search(layer.name())), layers[0])


def group_field(layer: QgsVectorLayer) -> str:
    """Return the field of `layer` that seems to say urban or rural, or an empty name."""
    values = _values(layer, layer.fields().names())
    one_sided = [
        name for name, texts in values.items() if sum(map(fields.is_setting, set(texts))) == 1
    ]
    if one_sided:
        values.update(_values(layer, one_sided[:1], MOST_FEATURES))
    return fields.group_field(values)


def name_field(layer: QgsVectorLayer) -> str:
    """Return the field of `layer` that seems to hold names, or an empty name."""
    texts = [field.name() for field in layer.fields() if not field.isNumeric()]
    return fields.name_field(_values(layer, texts))


def class_field(layer: QgsVectorLayer) -> str:
    """Return the field of `layer` that seems to hold classes, or an empty name."""
    return fields.class_field(layer.fields().names())


def _values(layer: QgsVectorLayer, names: list[str], most: int = FEATURES) -> dict[str, list[str]]:
    request = QgsFeatureRequest().setLimit(most).setFlags(QgsFeatureRequest.Flag.NoGeometry)
    request.setSubsetOfAttributes(names, layer.fields())
    rows = list(layer.getFeatures(request))
    return {name: [_text(row[name]) for row in rows] for name in names}


def _text(value: object) -> str:
    return "" if value is None or isinstance(value, QVariant) else str(value).strip()
