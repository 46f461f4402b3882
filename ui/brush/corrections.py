"""The GeoPackage of painted corrections. Each change is in the file before it shows on the map.

Its layer `corrections` has polygons that never overlap, with a `class` name. Its table `classes`
has the classes that the user added, renamed or recoloured; `was` is the model's own name for one.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureRequest,
    QgsGeometry,
    QgsRectangle,
    QgsVectorFileWriter,
    QgsVectorLayer,
    QgsWkbTypes,
)

from ..resources import tr

LAYERS = {
    "corrections": "MultiPolygon?field=class:string(0)",
    "classes": "None?field=code:integer&field=name:string(0)&field=colour:string(0)&field=was:string(0)",
}


class CorrectionsError(Exception):
    """What the user must put right."""


class Edit(NamedTuple):
    """The features that one stroke touched, as they were before it and after."""

    before: list[QgsFeature]
    after: list[QgsFeature]


class Corrections:
    """A file of corrections, with undo and redo.

    Args:
        path: The GeoPackage.
        is_new: It was just made, and is to be removed again if nothing is painted.

    Raises:
        CorrectionsError: The brush did not make the file.
    """

    def __init__(self, path: str, *, is_new: bool = False) -> None:
        self.path = Path(path)
        self._is_new = is_new
        self.strokes = QgsVectorLayer(f"{path}|layername=corrections")
        self.classes = QgsVectorLayer(f"{path}|layername=classes")
        if "class" not in self.strokes.fields().names() or not self.classes.isValid():
            message = tr("The brush can paint only in a file that it made, and {} is not one.")
            raise CorrectionsError(message.format(self.path.name))
        self.undoable: list[Edit] = []
        self.redoable: list[Edit] = []

    def count(self) -> int:
        """Return the number of strokes."""
        return int(self.strokes.dataProvider().featureCount())

    def within(self, extent: QgsRectangle) -> list[QgsFeature]:
        """Return the strokes whose boxes touch `extent`, in the file's coordinate system."""
        return list(self.strokes.getFeatures(QgsFeatureRequest(extent)))

    def paint(self, shape: QgsGeometry, name: str | None) -> None:
        """Save a stroke, which takes its land from any older ones.

        Args:
            shape: A valid polygon, in the file's coordinate system.
            name: Its class, or None to erase.

        Raises:
            CorrectionsError: It could not be written.
        """
        near = self.within(shape.boundingBox())
        before = [old for old in near if shape.intersection(old.geometry()).area() > 0]
        after = [_with_shape(old, old.geometry().difference(shape)) for old in before]
        if name is not None:
            new = QgsFeature(self.strokes.fields())
            new["class"] = name
            after.append(_with_shape(new, shape))
        after = [feature for feature in after if not feature.geometry().isEmpty()]
        if before or after:
            self.undoable.append(Edit(before, self._replace(before, after)))
            self.redoable.clear()

    def undo(self) -> None:
        """Take back the last stroke, if there is one."""
        if self.undoable:
            self._replace(self.undoable[-1].after, self.undoable[-1].before)
            self.redoable.append(self.undoable.pop())

    def redo(self) -> None:
        """Make the last stroke that was taken back again, if there is one."""
        if self.redoable:
            self._replace(self.redoable[-1].before, self.redoable[-1].after)
            self.undoable.append(self.redoable.pop())

    def legend(self, known: dict[str, str]) -> dict[str, str]:
        """Lay the user's classes over the model's.

        Args:
            known: The model's colours, by class name.

        Returns:
            Colours by name: the model's classes in their order, then those that were added.
        """
        rows = list(self.classes.getFeatures())
        # The engine lists an added class only once it is painted; its key must not change then.
        added = {row["name"] for row in rows if not row["was"]}
        renamed = {
            row["was"]: row["name"] for row in rows if row["was"] and row["name"] not in known
        }
        found = {renamed.get(name, name): colour for name, colour in known.items()}
        found = {name: colour for name, colour in found.items() if name not in added}
        return {**found, **{row["name"]: row["colour"] for row in rows}}

    def set_class(self, name: str, colour: str, old_name: str | None = None) -> None:
        """Add a class, or rename or recolour one.

        Args:
            name: What it is to be called.
            colour: Its colour, as `#rrggbb`.
            old_name: What it is called now; None for a new class.

        Raises:
            CorrectionsError: It could not be written.
        """
        provider = self.classes.dataProvider()
        rows = list(self.classes.getFeatures())
        if row := next((row for row in rows if row["name"] == old_name), None):
            change = {row.fieldNameIndex("name"): name, row.fieldNameIndex("colour"): colour}
            _check(self.classes, provider.changeAttributeValues({row.id(): change}))
        else:
            row = QgsFeature(self.classes.fields())
            row.setAttributes([None, len(rows) + 1, name, colour, old_name])
            _check(self.classes, provider.addFeatures([row])[0])
        if old_name not in (None, name):
            self._rename_strokes(old_name, name)

    def close(self) -> None:
        """Let go of the file, and remove it if it is new and still empty."""
        is_unused = self._is_new and not self.count() and not self.legend({})
        del (
            self.strokes,
            self.classes,
        )  # left to the garbage collector, they can crash QGIS as it exits
        if is_unused:
            with suppress(OSError):
                self.path.unlink()

    def _rename_strokes(self, old_name: str | None, name: str) -> None:
        column = self.strokes.fields().indexOf("class")
        ids = [stroke.id() for stroke in self.strokes.getFeatures() if stroke["class"] == old_name]
        change = {fid: {column: name} for fid in ids}
        _check(self.strokes, self.strokes.dataProvider().changeAttributeValues(change))
        for edit in (*self.undoable, *self.redoable):
            for stroke in (*edit.before, *edit.after):
                if stroke["class"] == old_name:
                    stroke["class"] = name

    def _replace(self, before: list[QgsFeature], after: list[QgsFeature]) -> list[QgsFeature]:
        """Write an edit, and return `after` with its ids. Adding comes first, so a kill loses nothing."""
        provider = self.strokes.dataProvider()
        old_ids = {feature.id() for feature in before}
        kept = [feature for feature in after if feature.id() in old_ids]
        is_added, added = provider.addFeatures([f for f in after if f.id() not in old_ids])
        _check(self.strokes, is_added)
        _check(self.strokes, provider.changeGeometryValues({f.id(): f.geometry() for f in kept}))
        _check(self.strokes, provider.deleteFeatures(list(old_ids - {f.id() for f in kept})))
        return [*kept, *added]


def create_file(path: str, crs: QgsCoordinateReferenceSystem) -> None:
    """Make an empty file of corrections. This waits for the disk, and is safe in a thread.

    Args:
        path: The GeoPackage.
        crs: Its coordinate system.

    Raises:
        CorrectionsError: It cannot be made.
    """
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = "GPKG"
    with suppress(OSError):  # the writer then says why
        Path(path).parent.mkdir(parents=True, exist_ok=True)
    for name, layout in LAYERS.items():
        empty = QgsVectorLayer(layout, name, "memory")
        empty.setCrs(crs)
        options.layerName = name
        failed, reason, *_ = QgsVectorFileWriter.writeAsVectorFormatV3(
            empty, path, QgsCoordinateTransformContext(), options
        )
        if failed != QgsVectorFileWriter.WriterError.NoError:
            raise CorrectionsError(tr("{} cannot be made: {}").format(path, reason))
        options.actionOnExistingFile = (
            QgsVectorFileWriter.ActionOnExistingFile.CreateOrOverwriteLayer
        )


def _with_shape(feature: QgsFeature, shape: QgsGeometry) -> QgsFeature:
    polygons = QgsGeometry(shape)
    polygons.convertGeometryCollectionToSubclass(QgsWkbTypes.GeometryType.PolygonGeometry)
    polygons.convertToMultiType()
    copy = QgsFeature(feature)
    copy.setGeometry(polygons)
    return copy


def _check(layer: QgsVectorLayer, is_written: bool) -> None:
    provider = layer.dataProvider()
    errors = provider.errors()
    provider.clearErrors()
    # On Linux and macOS, writes to a file that was deleted still succeed.
    if errors or not is_written or not Path(layer.source().partition("|")[0]).exists():
        message = tr(
            "That was NOT saved: {} Check that the file is still there and the disk has room."
        )
        raise CorrectionsError(message.format(" ".join(errors)))
