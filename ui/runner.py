"""Run one algorithm at a time in the background, and say how it is going."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgorithm,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
    QgsTaskManager,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal


class Feedback(QgsProcessingFeedback):
    """Signals the stage of a job, and keeps its errors and warnings."""

    stage = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self.errors: list[str] = []
        self.warnings: list[str] = []

    def setProgressText(self, text: str) -> None:
        self.stage.emit(text)

    def pushWarning(self, warning: str) -> None:
        self.warnings.append(warning)

    def reportError(self, error: str, fatalError: bool = False) -> None:
        self.errors.append(error.strip())


class Runner(QObject):
    """Each job ends with one of the signals `succeeded`, `failed` and `cancelled`.

    Args:
        parent: Its owner.
        unlisted: Keep the jobs out of QGIS's list of tasks, which announces one that is cancelled
            as "Task failed".
    """

    progress = pyqtSignal(int)
    stage = pyqtSignal(str)
    succeeded = pyqtSignal(dict)
    failed = pyqtSignal(str)
    cancelled = pyqtSignal()

    def __init__(self, parent: QObject, *, unlisted: bool = False) -> None:
        super().__init__(parent)
        self.task: QgsProcessingAlgRunnerTask | None = None
        self._manager = QgsTaskManager(self) if unlisted else QgsApplication.taskManager()

    def start(self, algorithm: str | QgsProcessingAlgorithm, values: dict[str, Any]) -> None:
        """Start an `algorithm`, or the provider's one of that name, with these parameter `values`."""
        if isinstance(algorithm, str):
            algorithm = QgsApplication.processingRegistry().algorithmById(f"evenground:{algorithm}")
        self._asked_to_stop = False
        # The task borrows these two, so they must outlive it.
        self._context = QgsProcessingContext()
        self._feedback = Feedback()
        self._context.setProject(QgsProject.instance())
        self._feedback.progressChanged.connect(self._advance)
        self._feedback.stage.connect(self.stage)
        self.task = QgsProcessingAlgRunnerTask(algorithm, values, self._context, self._feedback)
        if self.task.isCanceled():  # its inputs were refused
            self._finish(False, {})
            return
        self.task.executed.connect(self._finish)
        self._manager.addTask(self.task)

    def warnings(self) -> list[str]:
        """Return the last job's warnings."""
        return self._feedback.warnings

    def cancel(self) -> None:
        """Ask the job to stop, and return at once."""
        if self.task is not None:
            self._asked_to_stop = True
            self.task.cancel()

    def stop(self) -> None:
        """Cancel, and return only once the engine has ended."""
        if (task := self.task) is not None:
            task.executed.disconnect(self._finish)
            task.cancel()
            task.waitForFinished()
            # QGIS tells the task of its end later, and it then uses the context once more.
            task.borrowed = (self._context, self._feedback)
            self.task = None

    def _advance(self, percent: float) -> None:
        self.progress.emit(round(percent))

    def _finish(self, succeeded: bool, results: dict[str, Any]) -> None:
        self.task = None
        if succeeded and results:
            self.succeeded.emit(results)
        elif self._feedback.errors and not self._asked_to_stop:
            self.failed.emit(self._feedback.errors[0])
        else:
            self.cancelled.emit()
