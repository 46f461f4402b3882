"""The engine's state, the one button that sets it up, and the rest of what can be done with it."""

from __future__ import annotations

from typing import Callable

from qgis.core import QgsSettings
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QFileDialog, QMenu, QMessageBox, QPushButton, QVBoxLayout, QWidget

from ..resources import tr
from ..runner import Runner
from ..setup import systems
from ..setup.interpreter import SETTING, chosen_python, home, ready_parts
from . import widgets as w
from .status import Status


class EnginePanel(QWidget):
    """It has a runner of its own, so that work can start while the learning part downloads."""

    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.runner, self.words, self._next = Runner(self), w.label(), list[dict[str, str]]()
        self.status = Status(self.runner)
        builds = {
            tr("With learning"): systems.FITTING,
            tr("With learning, if PyTorch's site is blocked"): systems.FROM_INDEX,
            tr("Without learning, for now"): systems.NO_LEARNING,
        }
        self.torch = w.choices(builds)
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
        self.runner.succeeded.connect(self._go_on)
        for ended in (self.runner.failed, self.runner.cancelled):
            ended.connect(self._stopped)
        self.refresh()

    def refresh(self, *_: object) -> None:
        ready, torch, idle = ready_parts(home()), self.torch.currentData(), self.runner.task is None
        lacking = (
            []
            if chosen_python()
            else [p for p in (systems.MAPPING, systems.LEARNING) if p not in ready]
        )
        wanted = [
            part for part in lacking if part == systems.MAPPING or torch != systems.NO_LEARNING
        ]
        download, disk = (
            sum(systems.System().megabytes(part, torch)[n] for part in wanted) for n in (0, 1)
        )
        state = (
            tr(
                "You can map, audit and sample. Learning, adapting and the sample need one more part."
            )
            if ready
            else tr(
                "EvenGround needs its engine, once. That takes no administrator, and does not change QGIS."
            )
        )
        sizes = tr("It downloads about {:,} MB, and takes about {:,} MB in {}.").format(
            download, disk, home()
        )
        self.words.setText(f"{state} {sizes}" if wanted and idle else state)
        self.words.setVisible(bool(lacking))
        self.offer.setVisible(bool(lacking) and idle)
        self.set_up.setEnabled(bool(wanted))
        self.menu_button.setEnabled(idle)
        self.changed.emit()

    def act(self, *steps: dict[str, str]) -> None:
        self._next = [{"TORCH": self.torch.currentData(), **step} for step in steps]
        self._go_on()

    def _menu(self) -> QMenu:
        menu = QMenu(self)
        for title, action in (
            (tr("Repair"), lambda: self.act({"ACTION": "repair"})),
            (tr("Download the tutor (88 MB)"), lambda: self.act({"ACTION": "fetch tutor"})),
            (tr("Remove"), self._remove),
            (
                tr("Set up from an offline bundle…"),
                lambda: self._bundle("install bundle", QFileDialog.getOpenFileName),
            ),
            (
                tr("Make an offline bundle…"),
                lambda: self._bundle("make bundle", QFileDialog.getSaveFileName),
            ),
            (
                tr("Use this interpreter…"),
                lambda: self.use(
                    QFileDialog.getOpenFileName(
                        self,
                        tr("A Python that has the engine's libraries"),
                        options=QFileDialog.Option.DontResolveSymlinks,
                    )[0]
                    or None
                ),
            ),
            (tr("Use EvenGround's own"), lambda: self.use("")),
        ):
            menu.addAction(title, action)
        return menu

    def use(self, python: str | None) -> None:
        if python is not None:
            QgsSettings().setValue(SETTING, python)
            self.refresh()

    def _set_up(self) -> None:
        self.act({"ACTION": "install mapping"}, {"ACTION": "install"})

    def _remove(self) -> None:
        question = tr("Remove the engine from {}? Your results and field files stay.").format(
            home()
        )
        if QMessageBox.question(self, "EvenGround", question) == QMessageBox.StandardButton.Yes:
            self.act({"ACTION": "remove"})

    def _bundle(self, action: str, ask: Callable[..., tuple[str, str]]) -> None:
        if path := ask(self, tr("Offline bundle"), "evenground-engine.zip", "Zip (*.zip)")[0]:
            self.act({"ACTION": action, "BUNDLE": path})

    def _go_on(self, *_: object) -> None:
        if self._next:
            self.status.start("setup", self._next.pop(0))
        else:
            self.status.say("")
        self.refresh()

    def _stopped(self, *_: object) -> None:
        self._next = []
        self.refresh()
