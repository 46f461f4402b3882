"""The brush's panel: classes, tools, and the keys for them."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable

from qgis.core import QgsCsException, QgsGeometry, QgsMapLayer, QgsProject
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QLabel, QProgressBar, QSlider, QWidget

from ..algorithms.command import Arguments
from ..algorithms.sources import is_field_file
from ..brush.corrections import Corrections, CorrectionsError
from ..brush.live import LiveMap
from ..brush.tool import BRUSH, ERASER, POLYGON, PaintTool
from ..layers import HiddenLayers, is_filled, set_shown, shows_classes
from ..resources import in_plain_words, tr
from ..runner import Runner
from . import widgets as w
from .classes import ClassList
from .keys import REDO, UNDO, Keys, class_keys

MODE_KEYS = {BRUSH: "B", POLYGON: "P", ERASER: "E"}
NEXT = "N"
HIDE = "H"
FLASH = "F"


class Painter(QWidget):
    """Paint corrections, and see the map learn from each.

    Args:
        canvas: The map.
        corrections: Where the strokes go. It is closed when painting ends.
        values: The parameters of the run that is being corrected.
    """

    finished = pyqtSignal()
    applied = pyqtSignal()  # after `finished`, where the user wants the whole area mapped

    def __init__(
        self, canvas: QgsMapCanvas, corrections: Corrections, values: dict[str, Any]
    ) -> None:
        super().__init__()
        self.canvas = canvas
        self.corrections = corrections
        self.values = values
        self.live = LiveMap(self, canvas, corrections)
        self.tool = PaintTool(canvas)
        self.keys = Keys(self, canvas)
        self.runner = Runner(self, unlisted=True)
        self._last_tool = canvas.mapTool()
        self._hidden = HiddenLayers(self._hides)
        self._build()
        self._bind_keys()
        self.keys.capture()
        # Clicks leave the focus on the map, so that Space pans and never presses a button.
        self.setFocusProxy(canvas)
        for child in self.findChildren(QWidget):
            if child.focusPolicy() != Qt.FocusPolicy.NoFocus:
                child.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.tool.drawn.connect(self._paint)
        self.live.said.connect(self._say)
        self.live.progressed.connect(self._show_progress)
        self.live.legend_changed.connect(self._show_legend)
        self.live.session.failed.connect(self._fail)
        self.runner.failed.connect(self._fail)
        self.runner.succeeded.connect(self._start_engine)
        QgsProject.instance().layerTreeRoot().visibilityChanged.connect(self._keep_sample_hidden)
        self._show_legend(self.live.legend())
        self._choose_mode(BRUSH)
        self._show_progress(tr("Starting"), 0)
        self.runner.start(Arguments("brush"), values)

    def finish(self) -> None:
        """End the engine, and put the map back as it was."""
        QgsProject.instance().layerTreeRoot().visibilityChanged.disconnect(self._keep_sample_hidden)
        self.runner.stop()
        self.keys.release()
        self.live.remove()
        was_ours = self.canvas.mapTool() is self.tool
        self.tool.remove()
        if was_ours and self._last_tool is not None:
            self.canvas.setMapTool(self._last_tool)
        self._hidden.restore()
        self.corrections.close()
        self.finished.emit()

    def _build(self) -> None:
        self.classes = ClassList(class_keys("".join([*MODE_KEYS.values(), NEXT, HIDE, FLASH])))
        self.classes.edited.connect(self._edit_class)
        self.classes.refused.connect(self._fail)
        self.classes.list.currentRowChanged.connect(self._configure_tool)
        self.classes.list.itemClicked.connect(
            lambda _: self._choose_class(self.classes.list.currentRow())
        )
        titles = {BRUSH: tr("Brush"), POLYGON: tr("Polygon"), ERASER: tr("Eraser")}
        tips = {POLYGON: tr("Click each corner, and right-click to end.")}
        self.modes = {}
        for mode, key in MODE_KEYS.items():
            action = partial(self._choose_mode, mode)
            self.modes[mode] = w.button(f"{titles[mode]} ({key})", action, tips.get(mode, ""))
            self.modes[mode].setCheckable(True)
        self.diameter = _slider(tr("Brush size"), 4, 60, 12)
        self.diameter.valueChanged.connect(self._configure_tool)
        self.opacity = _slider(tr("Map opacity"), 10, 100, 100)
        self.opacity.valueChanged.connect(lambda value: self.live.picture.setOpacity(value / 100))
        self.opacity.setValue(55)
        self.hide_map = QCheckBox(tr("Hide the map ({})").format(HIDE))
        self.hide_map.toggled.connect(lambda hidden: self.live.set_shown(not hidden))
        self.undo = w.button(tr("Undo"), partial(self._edit, self.corrections.undo), "Ctrl+Z")
        self.redo = w.button(tr("Redo"), partial(self._edit, self.corrections.redo), "Ctrl+Shift+Z")
        self.next = w.button(
            tr("Next ({})").format(NEXT),
            self.live.go_next,
            tr("Flies to where a stroke would help most, favouring the worst-served group."),
        )
        self.apply = w.button(tr("Apply"), self._apply, tr("Maps the whole area, and audits it."))
        self.words = w.label()
        self.words.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        self.bar = QProgressBar()
        policy = self.bar.sizePolicy()
        policy.setRetainSizeWhenHidden(True)  # or the buttons would jump with every stroke
        self.bar.setSizePolicy(policy)
        self.saved = w.label(style=w.SMALL)
        advice = tr(
            "Pick a class, and paint a little where the map is wrong. It learns, and changes "
            "everywhere that looks alike. Hold Space to pan."
        )
        w.stack(
            self,
            w.label(advice),
            self.classes,
            w.side_by_side(*self.modes.values()),
            w.side_by_side(
                QLabel(tr("Size [ ]")), self.diameter, QLabel(tr("Opacity")), self.opacity
            ),
            w.side_by_side(
                self.hide_map,
                w.button(tr("Last change ({})").format(FLASH), self.live.show_change),
            ),
            w.side_by_side(self.undo, self.redo, self.next),
            self.words,
            self.bar,
            self.saved,
            w.side_by_side(self.apply, w.button(tr("Close"), self.finish)),
            growing=self.classes,
        )

    def _bind_keys(self) -> None:
        actions = self.keys.actions
        for row, key in enumerate(self.classes.keys):
            actions[key] = partial(self._choose_class, row)
        for mode, key in MODE_KEYS.items():
            actions[key] = partial(self._choose_mode, mode)
        actions[UNDO] = self.undo.click
        actions[REDO] = self.redo.click
        actions[NEXT] = self.next.click
        actions[HIDE] = self.hide_map.toggle
        actions[FLASH] = self.live.show_change
        actions["["] = lambda: self.diameter.setValue(self.diameter.value() - 4)
        actions["]"] = lambda: self.diameter.setValue(self.diameter.value() + 4)

    def _is_sample(self, layer: QgsMapLayer) -> bool:
        is_reference = layer.id() == self.values.get("REFERENCE")
        return is_field_file(layer) or (
            is_reference and self.values.get("REFERENCE_KIND") == "sample"
        )

    def _hides(self, layer: QgsMapLayer) -> bool:
        if layer.id() == self.values["IMAGERY"]:
            return False
        is_input = layer.id() in (self.values.get("REFERENCE"), self.values.get("DISTRICTS"))
        return is_input or shows_classes(layer) or is_filled(layer) or self._is_sample(layer)

    def _keep_sample_hidden(self, *_: object) -> None:
        """Strokes that were aimed at the sample's points would make it useless as a score."""
        for layer in QgsProject.instance().layerTreeRoot().checkedLayers():
            if self._is_sample(layer):
                set_shown(layer, False)
                self._say(tr("Sample points stay hidden here, so that they can score the map."))

    def _start_engine(self, results: dict[str, Any]) -> None:
        self.live.session.arguments = results["ARGUMENTS"]
        self.live.session.start()

    def _choose_class(self, row: int) -> None:
        if row < self.classes.list.count():
            self.classes.list.setCurrentRow(row)
            self._choose_mode(POLYGON if self.modes[POLYGON].isChecked() else BRUSH)

    def _choose_mode(self, mode: str) -> None:
        for other, button in self.modes.items():
            button.setChecked(other == mode)
        self._configure_tool()
        if self.canvas.mapTool() is not self.tool:
            self.canvas.setMapTool(self.tool)

    def _configure_tool(self, *_: object) -> None:
        mode = next((mode for mode, button in self.modes.items() if button.isChecked()), BRUSH)
        colour = self.classes.legend.get(self.classes.current() or "", "grey")
        self.tool.configure(mode, self.diameter.value(), colour)

    def _paint(self, shape: QgsGeometry) -> None:
        name = self.classes.current()
        is_erasing = self.tool.mode == ERASER
        if name is None and not is_erasing:
            self._fail(tr("Add the classes that you want to map first."))
            return
        placed = QgsGeometry(shape)
        try:
            placed.transform(self.live.to_file())
        except QgsCsException:
            self._fail(tr("That is too far from the imagery to paint."))
            return
        self.hide_map.setChecked(False)
        self._edit(partial(self.corrections.paint, placed, None if is_erasing else name))

    def _edit_class(self, name: str, colour: str, old_name: str | None) -> None:
        self._edit(partial(self.corrections.set_class, name, colour, old_name))

    def _edit(self, change: Callable[[], None]) -> None:
        try:
            change()
        except CorrectionsError as error:
            self._fail(str(error))
        else:
            self._say(tr("Learning…"))
            self.live.edited()

    def _show_legend(self, legend: dict[str, str]) -> None:
        self.classes.show_legend(legend)
        self.undo.setEnabled(bool(self.corrections.undoable))
        self.redo.setEnabled(bool(self.corrections.redoable))
        self.apply.setEnabled(self.corrections.count() > 0)
        words = tr("Strokes saved in {}: {}")
        self.saved.setText(words.format(self.corrections.path.name, self.corrections.count()))

    def _say(self, text: str, style: str = "") -> None:
        self.words.setText(text)
        self.words.setStyleSheet(style)
        self.bar.hide()

    def _show_progress(self, text: str, per_cent: int) -> None:
        self._say(text)
        self.bar.setValue(per_cent)
        self.bar.show()

    def _fail(self, text: str) -> None:
        self._say(in_plain_words(text), w.PROBLEM)

    def _apply(self) -> None:
        self.tool.finish()  # a polygon that is still open
        self.finish()
        self.applied.emit()


def _slider(name: str, least: int, most: int, value: int) -> QSlider:
    slider = QSlider(Qt.Orientation.Horizontal)
    slider.setAccessibleName(name)
    slider.setRange(least, most)
    slider.setValue(value)
    return slider
