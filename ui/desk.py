"""A field file being labelled. Each answer is committed to the file before the next point shows."""

from __future__ import annotations

import json
from datetime import datetime
from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsFeature, QgsFeatureRequest, QgsVectorLayer

from .resources import tr
from .turns import Work, spread

FORMAT = 1
WRITTEN = ("observed", "cant_tell", "edge", "who", "answered_at")


class DeskError(Exception):
    """What the user must put right."""


def has_answers(path: str) -> bool:
    """Say whether `path` is a field file in which some point has a class."""
    if not Path(path).is_file():
        return False
    points = QgsVectorLayer(f"{path}|layername=points")
    return next(points.getFeatures('"observed" IS NOT NULL'), None) is not None


class Desk:
    """The unanswered points of a sample, in the order that they were drawn, once it has `read` them.

    Args:
        path: The sample's field.gpkg.

    Raises:
        DeskError: It is not a field file, or is from a later release.
    """

    def __init__(self, path: str) -> None:
        self.layer = QgsVectorLayer(f"{path}|layername=points")
        design = QgsVectorLayer(f"{path}|layername=design")
        if not self.layer.isValid() or design.fields().indexOf("scheme") < 0:
            raise DeskError(tr("Choose the field.gpkg of a sample, or draw points first."))
        scheme = json.loads(next(design.getFeatures())["scheme"])
        if scheme["format"] > FORMAT:
            raise DeskError(tr("This field file is from a later EvenGround. Update the plugin."))
        self.classes: list[dict[str, Any]] = scheme["classes"]
        self.images: list[str | None] = scheme.get("images") or [None, None]  # of a change
        self.total = self.layer.featureCount()
        self._waiting: list[int] = []  # feature ids, the next one last
        self._done: list[QgsFeature] = []

    def read(self) -> Work[None]:
        """Find the points that have no answer."""
        request = QgsFeatureRequest().setFlags(QgsFeatureRequest.Flag.NoGeometry)
        request.setFilterExpression(
            '"observed" IS NULL AND NOT coalesce("cant_tell" OR "changed", false)'
        )
        points = self.layer.getFeatures(request)
        numbered = yield from spread((point["number"], point.id()) for point in points)
        self._waiting = [feature for _, feature in sorted(numbered, reverse=True)]

    @property
    def current(self) -> QgsFeature | None:
        """The point to answer next."""
        return self.layer.getFeature(self._waiting[-1]) if self._waiting else None

    @property
    def answered(self) -> int:
        """How many points have an answer."""
        return int(self.total - len(self._waiting))

    @property
    def covers(self) -> list[str]:
        """In a sample of change, the classes that the land may have on either date; else none."""
        names = (land.get(date) for date in ("before", "after") for land in self.classes)
        return list(dict.fromkeys(filter(None, names)))

    def code_of(self, before: str, after: str) -> int:
        """Return the code of the change from the class `before` to the class `after`."""
        codes = {(land["before"], land["after"]): land["code"] for land in self.classes}
        return int(codes.get((before, after)) or codes[None, None])

    def answer(self, code: int | None, *, edge: bool = False) -> None:
        """Save an answer for the current point.

        Args:
            code: Its class; None is "can't tell".
            edge: It lies on the edge between two classes.

        Raises:
            DeskError: The answer could not be written.
        """
        if (point := self.current) is not None:
            who = QgsApplication.userFullName() or QgsApplication.userLoginName()
            self._write(
                point, (code, code is None, edge, who, f"{datetime.now():%Y-%m-%d %H:%M:%S}")
            )
            self._done.append(point)
            self._waiting.pop()

    def undo(self) -> None:
        """Take the last answer back, and make its point the current one."""
        if self._done:
            self._write(self._done[-1], tuple(self._done[-1][name] for name in WRITTEN))
            self._waiting.append(self._done.pop().id())

    def close(self) -> None:
        """Let go of the file. A layer that is left to the garbage collector can crash QGIS as it exits."""
        del self.layer

    def _write(self, point: QgsFeature, values: tuple[Any, ...]) -> None:
        provider = self.layer.dataProvider()
        fields = self.layer.fields()
        provider.clearErrors()
        change = {fields.indexOf(name): value for name, value in zip(WRITTEN, values)}
        if not provider.changeAttributeValues({point.id(): change}) or provider.hasErrors():
            message = tr(
                "That answer was NOT saved: {} Check that the file is still there and the disk has room."
            )
            raise DeskError(message.format(" ".join(provider.errors())))
