"""The engine's state, the one button that sets it up, and the rest of what can be done with it."""

from __future__ import annotations

from typing import Callable

from qgis.core import QgsSettings
from qgis.PyQt.QtCore import QSignalBlocker, pyqtSignal
from qgis.PyQt.QtWidgets import QFileDialog, QMenu, QMessageBox, QPushButton, QVBoxLayout, QWidget

from ...common.downloads import ENCODER_MB
from ..resources import tr
from ..runner import Runner
from ..setup import builds
from ..setup.choices import choices
from ..setup.interpreter import SETTING, chosen_python, has_encoder, home, ready_parts
from ..setup.systems import LEARNING, MAPPING, System
from . import widgets as w
from .status import Status

TORCH_SETTING = "evenground/torch"  # remembered, so that Repair installs the same build


class EnginePanel(QWidget):
    """It has a runner of its own, so that work can start while the learning part downloads."""

    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.runner = Runner(self)
        self.words = w.label()
        self.status = Status(self.runner)
        self._queue: list[dict[str, str]] = []
        self.torch = w.choices({})
        self.torch.setAccessibleName(tr("What to set up"))
        self.set_up = w.button(tr("Set &up"), self._set_up)
        self.offer = w.side_by_side(self.torch, self.set_up)
        self.offer.layout().setStretch(0, 1)
        self.menu_button = QPushButton(tr("&Engine"))
        self.menu_button.setMenu(self._menu())
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        for widget in (self.words, self.offer, self.status):
            column.addWidget(widget)
        self.torch.currentIndexChanged.connect(self.refresh)
        self.runner.succeeded.connect(self._start_next)
        self.runner.failed.connect(self._failed)
        self.runner.cancelled.connect(self._stopped)
        self.refresh()

    def refresh(self, *_: object) -> None:
        """Show what the engine lacks, and how much setting that up would download."""
        ready = ready_parts(home())
        idle = self.runner.task is None
        complete = bool(chosen_python()) or (LEARNING in ready and has_encoder(home()))
        if not complete:
            self._list_builds()
            sizes = self._sizes(ready)
            text = _state(ready)
            if sizes and idle:
                total = builds.Size(*map(sum, zip(*sizes)))
                cost = tr("It downloads about {:,} MB, and takes about {:,} MB in {}.")
                text += " " + cost.format(round(total.download, -1), round(total.disk, -1), home())
            self.words.setText(text)
            self.set_up.setEnabled(bool(sizes))
            self.torch.setVisible(LEARNING not in ready)
        self.words.setVisible(not complete)
        self.offer.setVisible(idle and not complete)
        self.menu_button.setEnabled(idle)
        self.changed.emit()

    def act(self, *steps: dict[str, str]) -> None:
        """Run `evenground:setup` once for each of the `steps`, which are its parameters."""
        if self.torch.count():
            QgsSettings().setValue(TORCH_SETTING, self.torch.currentData())
        torch = QgsSettings().value(TORCH_SETTING, builds.FITTING)
        self._queue = [{"TORCH": torch, **step} for step in steps]
        self._start_next()

    def use(self, python: str) -> None:
        """Run the engine in this `python` from now on, or in EvenGround's own if it is empty."""
        QgsSettings().setValue(SETTING, python)
        self.refresh()

    def _list_builds(self) -> None:
        """Not done sooner, as it wakes the graphics card."""
        if self.torch.count():
            return
        with QSignalBlocker(self.torch):
            for choice, title in choices(System()).items():
                self.torch.addItem(title, choice)
            remembered = self.torch.findData(QgsSettings().value(TORCH_SETTING, builds.FITTING))
            self.torch.setCurrentIndex(max(remembered, 0))

    def _sizes(self, ready: list[str]) -> list[builds.Size]:
        """Of each download that Set up would make."""
        system = System()
        choice = self.torch.currentData()
        build = builds.torch_build(system, choice)
        parts = [MAPPING] if choice == builds.NO_LEARNING else [MAPPING, LEARNING]
        sizes = [builds.part_size(system, part, build) for part in parts if part not in ready]
        if not has_encoder(home()):
            sizes.append(builds.Size(ENCODER_MB, ENCODER_MB))
        return sizes

    def _menu(self) -> QMenu:
        menu = QMenu(self)
        menu.addAction(tr("Repair"), lambda: self.act({"ACTION": "repair"}))
        menu.addAction(
            tr("Download the standard model ({} MB)").format(ENCODER_MB),
            lambda: self.act({"ACTION": "fetch encoder"}),
        )
        menu.addAction(tr("Remove"), self._remove)
        menu.addAction(
            tr("Set up from an offline bundle…"),
            lambda: self._bundle("install bundle", QFileDialog.getOpenFileName),
        )
        menu.addAction(
            tr("Make an offline bundle…"),
            lambda: self._bundle("make bundle", QFileDialog.getSaveFileName),
        )
        menu.addAction(tr("Use this interpreter…"), self._choose_python)
        menu.addAction(tr("Use EvenGround's own"), lambda: self.use(""))
        return menu

    def _choose_python(self) -> None:
        title = tr("A Python that has the engine's libraries")
        options = QFileDialog.Option.DontResolveSymlinks
        if python := QFileDialog.getOpenFileName(self, title, options=options)[0]:
            self.use(python)

    def _set_up(self) -> None:
        steps = [] if ready_parts(home()) else [{"ACTION": "install mapping"}]
        if not steps or self.torch.currentData() != builds.NO_LEARNING:
            steps.append({"ACTION": "install"})
        self.act(*steps)

    def _remove(self) -> None:
        question = tr("Remove the engine from {}? Your results and field files stay.").format(
            home()
        )
        if QMessageBox.question(self, "EvenGround", question) == QMessageBox.StandardButton.Yes:
            self.act({"ACTION": "remove"})

    def _bundle(self, action: str, ask: Callable[..., tuple[str, str]]) -> None:
        if path := ask(self, tr("Offline bundle"), "evenground-engine.zip", "Zip (*.zip)")[0]:
            self.act({"ACTION": action, "BUNDLE": path})

    def _start_next(self, *_: object) -> None:
        if self._queue:
            self.status.start("setup", self._queue.pop(0))
        else:
            self.status.say("")
        self.refresh()

    def _failed(self, *_: object) -> None:
        if self._queue and ready_parts(home()):  # only the encoder failed, and it is tried again
            self._start_next()
        else:
            self._stopped()

    def _stopped(self, *_: object) -> None:
        self._queue = []
        self.refresh()


def _state(ready: list[str]) -> str:
    if not ready:
        return tr(
            "EvenGround needs its engine, once. That takes no administrator, and does not change QGIS."
        )
    if not has_encoder(home()):
        return tr(
            "The standard model's encoder is missing, so maps are made by the starter model, "
            "which is less accurate."
        )
    return tr(
        "You can start, or try the sample. Only training a network and using a GPU need one more part."
    )
