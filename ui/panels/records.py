"""The rows of a results table. They are held by field, so that 50,000 sort without a pause."""

from __future__ import annotations

import csv
import math
from array import array
from collections.abc import Collection, Iterator, Mapping, MutableSequence, Sequence
from pathlib import Path
from typing import Any

from qgis.core import QgsFeatureRequest, QgsFields, QgsVectorLayerFeatureSource
from qgis.PyQt.QtCore import QVariant

from ..resources import tr

Row = dict[Any, Any]  # a district's fields that are not NULL, and these two
NAME = ("name",)  # tuples, so that no field of the user's can clash
FEATURE = ("feature",)


class Records:
    """A sequence of rows.

    Args:
        fields: The values of each field, where None or NaN stands for NULL.
        order: For each row, its index among those values.
    """

    def __init__(self, fields: Mapping[Any, Sequence[Any]], order: Sequence[int]) -> None:
        self.fields = fields
        self.order = order

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, number: int) -> Row:
        index = self.order[number]
        cells = ((field, values[index]) for field, values in self.fields.items())
        return {field: value for field, value in cells if _is_known(value)}

    def __iter__(self) -> Iterator[Row]:
        return map(self.__getitem__, range(len(self)))

    def known(self, field: Any) -> Iterator[Any]:
        """Return the values of a `field` that are not NULL, in no order."""
        return filter(_is_known, self.fields.get(field, ()))

    def filled(self) -> set[Any]:
        """Return the fields that have a value in some row."""
        return {field for field in self.fields if next(self.known(field), None) is not None}

    def features(self, first: int, last: int) -> list[int]:
        """Return the feature ids of the rows from `first` to `last`."""
        return list(map(self.fields[FEATURE].__getitem__, self.order[first : last + 1]))

    def numbers(self, features: Collection[int]) -> list[int]:
        """Return the numbers of the rows of these `features`."""
        ids = self.features(0, len(self)) if features and self.order else []
        return [number for number, feature in enumerate(ids) if feature in features]

    def sorted_by(self, field: Any, *, descending: bool = False) -> Records:
        """Sort by a `field`, perhaps `descending`. NULL comes last: it is neither good nor bad."""
        values = self.fields[field]
        is_known = list(map(_is_known, values))
        known = [index for index in self.order if is_known[index]]
        known.sort(key=values.__getitem__, reverse=descending)
        return Records(self.fields, known + [index for index in self.order if not is_known[index]])


NO_RECORDS = Records({}, [])


def read_districts(
    source: QgsVectorLayerFeatureSource, fields: QgsFields, name_field: str | None
) -> Records:
    """Read the table. This is slow for many districts, and safe in a thread.

    Args:
        source: The `districts` layer of an audit.
        fields: That layer's.
        name_field: The user's field that holds names.

    Returns:
        Every district, the worst first.
    """
    values: list[MutableSequence[Any]] = [
        array("d") if field.type() == QVariant.Double else [] for field in fields
    ]
    blanks = [math.nan if isinstance(column, array) else None for column in values]
    ids = array("q")
    request = QgsFeatureRequest().setFlags(QgsFeatureRequest.Flag.NoGeometry)
    for feature in source.getFeatures(request):
        ids.append(feature.id())
        for column, blank, value in zip(values, blanks, feature.attributes()):
            column.append(blank if value is None or isinstance(value, QVariant) else value)
    found: dict[Any, Sequence[Any]] = dict(zip(fields.names(), values))
    names = found.get(f"{name_field}_input", found.get(name_field, [None] * len(ids)))
    unnamed = tr("District {}")
    found[NAME] = [
        str(name) if _is_known(name) else unnamed.format(number)
        for number, name in enumerate(names, 1)
    ]
    found[FEATURE] = ids
    return Records(found, range(len(ids))).sorted_by("worst_rank")


def read_transitions(path: str) -> Records:
    """Read the changes in the transitions.csv at `path`, the largest first. Safe in a thread."""
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        changes = [row for row in csv.DictReader(file) if row["from"] != row["to"]]
    found: dict[Any, Sequence[Any]] = {
        name: [row[name] for row in changes] for name in ("district", "from", "to")
    }
    found["hectares"] = array("d", (float(row["hectares"]) for row in changes))
    return Records(found, range(len(changes))).sorted_by("hectares", descending=True)


def _is_known(value: Any) -> bool:
    return value is not None and value == value  # which NaN is not
