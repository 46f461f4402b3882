"""Show a command's events: to a person at a terminal, or to a program as JSON lines."""

import json
import sys
from contextlib import ExitStack, redirect_stdout
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from .progress import Event


class JsonLines(ExitStack):
    """Standard output holds nothing else: whatever a library prints goes to standard error."""

    def __init__(self) -> None:
        super().__init__()
        self._stream = sys.stdout
        self.enter_context(redirect_stdout(sys.stderr))

    def event(self, event: Event) -> None:
        self._print({key: value for key, value in asdict(event).items() if value is not None})

    def error(self, cause: str, fix: str) -> None:
        self._print({"event": "error", "text": f"{cause} {fix}", "cause": cause, "fix": fix})

    def result(self, result: Any) -> None:
        if isinstance(result, Path):
            result = {"file": str(result.resolve())}
        elif not isinstance(result, dict):
            result = {"folder": str(result.folder.resolve()), "summary": result.summary}
        self._print({"event": "result", **result})

    def _print(self, line: dict[str, Any]) -> None:
        print(json.dumps(line), file=self._stream, flush=True)


class Console(ExitStack):
    def __init__(self) -> None:
        from rich import console, progress

        super().__init__()
        self._screen = console.Console(
            stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True
        )
        columns = (
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
        )
        self._bar = progress.Progress(
            *columns, progress.TextColumn("{task.fields[left]}"),
            console=self._screen, transient=True, disable=not self._screen.is_terminal,
        )  # fmt: skip
        self._task, self._stage = self._bar.add_task("Starting", total=1, left=""), ""
        if self._screen.is_terminal:
            self.enter_context(self._bar)

    def event(self, event: Event) -> None:
        if event.event == "message" or (event.text != self._stage and not self._screen.is_terminal):
            self._screen.print(event.text)
        if event.event == "progress":
            self._stage = event.text
            left = (
                f"{timedelta(seconds=round(event.seconds_left))} left in this step"
                if event.seconds_left
                else ""
            )
            self._bar.update(
                self._task, description=event.text, completed=event.fraction, left=left
            )

    def error(self, cause: str, fix: str) -> None:
        self.close()
        click.echo(f"Error: {cause}\n{fix}", err=True)

    def result(self, result: Any) -> None:
        self.close()
        if isinstance(result, dict) and "checks" not in result:
            click.echo(json.dumps({**result, "thumbnail": None}, indent=1, ensure_ascii=False))
        elif isinstance(result, dict):
            for name in ("evenground", "python", "system"):
                click.echo(f"{name}: {result[name]}")
            for name, check in result["checks"].items():
                word = {True: "ok", False: "FAILED", None: "not installed"}[check["ok"]]
                click.echo(f"{name}: {word} ({check['detail']})")
        elif isinstance(result, Path):
            click.echo(f"Wrote {result}")
        else:
            click.echo(
                "\n".join([*result.summary.get("headline", []), f"Results are in {result.folder}"])
            )
