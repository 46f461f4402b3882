"""Run one command of the engine, and relay its JSON lines."""

from __future__ import annotations

import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from ..processes import run_program
from ..resources import duration, tr
from ..setup.interpreter import (
    chosen_python,
    engine_command,
    engine_environment,
    engine_python,
    home,
)


def run_engine(
    command: str, arguments: list[str], out: Path | None, feedback: QgsProcessingFeedback
) -> dict[str, Any] | None:
    """The engine's result, or None if the user cancelled."""
    if not (python := engine_python()):
        raise QgsProcessingException(
            tr("The engine is not set up. Press Set up in the EvenGround panel.")
        )
    existed, last = out is None or out.exists(), dict[str, Any]()
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        try:
            status = run_program(
                [*engine_command(python, command), *arguments],
                engine_environment(None if chosen_python() else home()),
                lambda line: _relay(line, feedback, last),
                feedback.isCanceled,
                log,
            )
        except OSError as error:
            message = tr(
                "The engine's Python, {}, cannot be started: {}. See Engine in the EvenGround panel."
            )
            raise QgsProcessingException(message.format(python, error.strerror)) from error
        if last.get("event") == "result":
            return last
        if out and status != 2:
            _tidy(out, existed)
        if feedback.isCanceled():
            return None
        log.seek(0)
        details = log.read().strip()
    if details:
        feedback.pushConsoleInfo(details)
    stopped = tr("The engine stopped unexpectedly (status {}). {}")
    raise QgsProcessingException(
        last.get("text") or stopped.format(status, details.rpartition("\n")[2])
    )


def _relay(line: str, feedback: QgsProcessingFeedback, last: dict[str, Any]) -> None:
    """Pass an event on, or keep it in `last` if it is the result or an error."""
    whole = line.startswith('{"event"') and line.endswith("}\n")
    event: dict[str, Any] = json.loads(line) if whole else {"event": "message", "text": line}
    if event["event"] == "progress":
        feedback.setProgress(100 * event["fraction"])
        left = event.get("seconds_left") or 0
        text = event["text"] + (tr(" (about {} left)").format(duration(left)) if left >= 10 else "")
        if text != last.get("shown"):
            feedback.setProgressText(text)
            last["shown"] = text
    elif event["event"] == "message":
        feedback.pushInfo(event["text"])
    else:
        last.update(event)


def _tidy(out: Path, existed: bool) -> None:
    """Remove what a killed engine could not. A swap that it had begun is left for it to undo."""
    if not (out / ".evenground-earlier").exists():
        shutil.rmtree(out / ".evenground-partial", ignore_errors=True)
    with suppress(OSError):
        (out / ".evenground-lock").unlink(missing_ok=True)
        if not existed:
            out.rmdir()
