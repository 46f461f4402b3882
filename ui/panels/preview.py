"""Have the engine look at the inputs as they are chosen, and show what it finds before any run."""

from __future__ import annotations

import json
from typing import Any

from qgis.PyQt.QtCore import QByteArray, QObject, Qt, QTimer, pyqtSignal
from qgis.PyQt.QtGui import QPixmap

from ..algorithms.parameters import effective
from ..algorithms.sources import file_of
from ..resources import duration, tr
from ..runner import Runner
from ..setup.interpreter import engine_python
from .inputs import ONE_CLASS, Inputs

PAUSE_MS = 500
THUMBNAIL_PIXELS = 84


class Preview(QObject):
    """Inspects the form `inputs` after each change. `found` holds the engine's last answer."""

    estimated = pyqtSignal(str)

    def __init__(self, inputs: Inputs) -> None:
        super().__init__(inputs)
        self.inputs = inputs
        self.runner = Runner(self, unlisted=True)
        self.timer = QTimer(self)
        self.found: dict[str, Any] = {}
        self.timer.setSingleShot(True)
        self.timer.timeout.connect(self._ask)
        self.runner.succeeded.connect(self._show)
        inputs.changed.connect(self.restart)
        self.restart()

    def restart(self) -> None:
        """Forget the last answer, and ask again once the user pauses."""
        self.found = {}
        self.estimated.emit("")
        self.runner.cancel()
        self.timer.start(PAUSE_MS)

    def pause(self) -> None:
        """Stop asking until the next change."""
        self.timer.stop()
        self.runner.cancel()

    def lacks_model(self) -> bool:
        """Say whether no model fits the imagery, and there is no reference to learn one from."""
        return self.found.get("has_model") is False and not self.inputs.value("REFERENCE")

    def problems(self) -> dict[str, str]:
        """Return, by row, what the engine found wrong with the inputs as they now are."""
        inputs = self.inputs
        classes = next((n for n in ("table", "matching") if inputs.rows[n].applies()), "legend")
        rows = {
            "raster": "raster",
            "districts": "DISTRICTS",
            "reference": "REFERENCE",
            "classes": classes,
        }
        found = {rows[name]: text for name, text in self.found.get("problems", {}).items()}
        if self.lacks_model() and inputs.value("CORRECTIONS"):  # which make one
            found.pop("raster", None)
        if "matching" in found and inputs.matching.unchosen():
            found["matching"] = inputs.missing()["matching"]
        return found

    def _ask(self) -> None:
        inputs = self.inputs
        layer = inputs.raster.currentLayer()
        if self.runner.task is not None:  # the last one has yet to end
            self.timer.start(PAUSE_MS)
        elif (
            layer is not None and file_of(layer) and engine_python() and not inputs.is_job("change")
        ):
            values = inputs.request()[1]
            if inputs.value("kind") == ONE_CLASS or "kind" in inputs.missing():
                values.pop("REFERENCE", None)
            values.update(RASTER=layer.id(), IS_MAP=not inputs.is_mapping())
            self.runner.start("inspect", effective("inspect", values))
        else:
            inputs.preview.hide()

    def _show(self, results: dict[str, Any]) -> None:
        if self.timer.isActive():  # the inputs have changed since
            return
        inputs = self.inputs
        found = self.found = json.loads(results["RESULT"])
        if "thumbnail" in found:
            picture = QPixmap()
            picture.loadFromData(QByteArray.fromBase64(found["thumbnail"].encode()))
            smooth = Qt.TransformationMode.SmoothTransformation
            inputs.thumbnail.setPixmap(picture.scaledToHeight(THUMBNAIL_PIXELS, smooth))
            words = tr(
                "{:.3g} m pixels, read as {}. If the colours are wrong, give the band order."
            )
            inputs.seen.setText(words.format(found["metres"], ", ".join(found["bands"])))
        inputs.preview.setVisible("thumbnail" in found)
        if "codes" in found and "raster" not in found["problems"] and inputs.value("legend") == "":
            inputs.matching.fill(found["codes"], found.get("classes", []), found.get("matches"))
        inputs.refresh()
        inputs.show_problems(self.problems())
        seconds = found.get("seconds", {}).get("auto" if inputs.value("adapt") else "none")
        words = tr("Estimate: about {} on this computer.")
        self.estimated.emit(words.format(duration(seconds)) if seconds else "")
