"""How a background job is going: its stage, a bar and Cancel; or how it ended."""

from __future__ import annotations

from typing import Any

from qgis.PyQt.QtWidgets import QProgressBar, QVBoxLayout, QWidget

from ..resources import tr
from ..runner import Runner
from . import widgets as w


class Status(QWidget):
    def __init__(self, runner: Runner) -> None:
        super().__init__()
        self.runner, self.words, self.bar = runner, w.label(), QProgressBar()
        self.cancel = w.button(tr("Cancel"), runner.cancel)
        self._running = w.side_by_side(self.bar, self.cancel)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.words)
        column.addWidget(self._running)
        runner.progress.connect(self.bar.setValue)
        runner.stage.connect(self._staged)
        runner.failed.connect(lambda text: self.say(w.in_plain_words(text), problem=True))
        runner.cancelled.connect(lambda: self.say(tr("Cancelled. Nothing was replaced.")))
        self.say("")

    def text(self) -> str:
        return str(self.words.text())

    def start(self, command: str, values: dict[str, Any]) -> None:
        self.bar.setValue(0)
        self.say(tr("Starting"))
        self._running.show()
        self.runner.start(command, values)

    def say(self, text: str, *, problem: bool = False) -> None:
        self.words.setText(text)
        self.words.setStyleSheet(w.PROBLEM if problem else "")
        self._running.hide()
        self.setVisible(bool(text))

    def _staged(self, text: str) -> None:
        if self.runner.task is not None:
            self.words.setText(text)
