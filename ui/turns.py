"""Spread work over turns of the event loop, so that QGIS's window never freezes."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, TypeVar

from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

Result = TypeVar("Result")
Work = Generator[None, None, Result]  # QGIS gets a turn at each `yield`
ITEMS_A_TURN = 1000


class Turns(QObject):
    """Does one piece of work at a time. `ended` follows it, even if it fails or is stopped."""

    ended = pyqtSignal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._work: Work[None] | None = None
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.setInterval(1)
        self._timer.timeout.connect(self._step)

    def is_busy(self) -> bool:
        """Say whether some work has yet to end."""
        return self._work is not None

    def start(self, work: Work[None]) -> None:
        """Begin `work` in the next turn, unless other work has yet to end."""
        if self._work is None:
            self._work = work
            self._timer.start()

    def stop(self) -> None:
        """Drop the rest of the work."""
        if (work := self._work) is not None:
            self._work = None
            self._timer.stop()
            work.close()
            self.ended.emit()

    def _step(self) -> None:
        try:
            next(self._work)  # type: ignore[arg-type]
        except StopIteration:
            self.stop()
        except Exception:
            self.stop()
            raise
        else:
            self._timer.start()


def spread(items: Iterable[Result]) -> Work[list[Result]]:
    """List `items`, such as a layer's features, a few in each turn."""
    found = []
    for item in items:
        found.append(item)
        if len(found) % ITEMS_A_TURN == 0:
            yield
    return found


def in_background(function: Callable[[], Result]) -> Work[Result]:
    """Call a brief `function` in a thread, and return its result or raise its error."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(function)
        while not future.done():
            yield
    return future.result()
