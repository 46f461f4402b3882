"""Make the engine's environment with uv. Any step can be cut short, and the next run mends it."""

from __future__ import annotations

import hashlib
import importlib.util
import io
import json
import os
import re
import shutil
import tarfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from qgis.core import QgsBlockingNetworkRequest, QgsProcessingException, QgsProcessingFeedback
from qgis.PyQt.QtCore import QLockFile, QUrl
from qgis.PyQt.QtNetwork import QNetworkRequest

from ..processes import run_program
from ..resources import ROOT, tr
from .interpreter import (
    ENVIRONMENT,
    MODELS,
    READY,
    clean_environment,
    engine_command,
    engine_environment,
    pins,
    proxy_variables,
    ready_parts,
)
from .systems import FITTING, MAPPING, TUTOR_MB, UV_VERSION, System

OURS = (READY, ENVIRONMENT, MODELS, "cache", "python", "uv", "unpacking")
LOGIN = re.compile(r"://[^/\s]*@")


class Installer:
    def __init__(self, home: Path, feedback: QgsProcessingFeedback, root: Path = ROOT) -> None:
        self.home, self.feedback, self.root, self.system = home, feedback, root, System()
        self.uv, self.environment = home / "uv" / "bin" / self.system.uv, home / ENVIRONMENT
        self.python = self.system.python_in(self.environment)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Hold the folder against another QGIS. The lock of one that was killed is taken over."""
        try:
            self.home.mkdir(parents=True, exist_ok=True)
            lock = QLockFile(str(self.home / "lock"))
            lock.setStaleLockTime(0)
            if not lock.tryLock(0):
                raise QgsProcessingException(
                    tr("Another QGIS is setting the engine up in {}.").format(self.home)
                )
            try:
                yield
            finally:
                lock.unlock()
        except OSError as error:
            message = tr(
                "{} cannot be written: {}. Check that the disk has room, and that no run is going."
            )
            raise QgsProcessingException(
                message.format(self.home, error.strerror or error)
            ) from error

    def install(self, part: str, torch: str) -> None:
        """What was downloaded whole before is in uv's cache, and is not downloaded again."""
        if part in (ready := ready_parts(self.home, self.root)):
            return
        if self.system.is_intel_mac:
            raise QgsProcessingException(
                tr("The engine's libraries are no longer made for Macs with an Intel processor.")
            )
        download, disk = self.system.megabytes(part, torch)
        if (free := shutil.disk_usage(self.home).free // 10**6) < disk:
            message = tr("Set-up needs about {:,} MB in {}, and only {:,} MB are free.")
            raise QgsProcessingException(message.format(disk, self.home, free))
        self._fetch_uv()
        if MAPPING not in ready:
            self.new_environment()
        self.feedback.setProgressText(tr("Downloading about {:,} MB").format(download))
        lists = {"-r": f"requirements/{part}.txt", "-c": "constraints.txt"}
        # As addresses, because uv splits a path to constraints at its spaces.
        options = [
            word for flag, name in lists.items() for word in (flag, (self.root / name).as_uri())
        ]
        if part != MAPPING:
            options += ["--reinstall"] * (self.home / "cache" / part).exists()
            options += ["--torch-backend=auto"] * (torch == FITTING)
            (self.home / "cache" / part).touch()  # from here on it may be half installed
        self._uv(
            "pip",
            "install",
            "--python",
            self.python,
            "--only-binary",
            ":all:",
            *options,
            expected=disk,
        )
        self.approve([*ready, part])

    def fetch_tutor(self, own_python: str | None = None) -> None:
        """For the engine here, or for the user's own. All else works if this fails."""
        self.feedback.setProgressText(tr("Downloading the tutor"))
        fault = tr(
            "The engine works, but its tutor, which makes adapting much better, could not be "
            "downloaded from Hugging Face. To try again, choose Engine > Download the tutor."
        )
        command = engine_command(own_python or self.python, "fetch", self.root)
        self._run(command, engine_environment(None if own_python else self.home), fault, TUTOR_MB)

    def new_environment(self, version: str | None = None, offline: str | None = None) -> None:
        """With `offline`, nothing is downloaded, and that is the message if Python is lacking."""
        self.feedback.setProgressText(tr("Making a Python for the engine"))
        self.remove(READY, ENVIRONMENT)
        self._uv(
            "venv",
            "--no-project",
            *self.system.python_request(version),
            self.environment,
            offline=offline,
        )

    def approve(self, parts: list[str]) -> None:
        """The import test. Only what has passed it is ever used."""
        self.feedback.setProgressText(tr("Testing the engine"))
        command = engine_command(self.python, "doctor", self.root)
        self._run(command, clean_environment(), tr("The engine failed its test. Press Repair."))
        (self.home / READY).write_text(json.dumps({"pins": pins(self.root), "parts": parts}))

    def remove(self, *names: str) -> None:
        """Only what set-up itself made, since the folder can be any that the user names."""
        for path in (self.home / name for name in names or OURS):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)

    def _fetch_uv(self) -> None:
        """With QGIS's pip, which knows the user's own mirror; or else from uv's makers."""
        if self.uv.with_name(UV_VERSION).exists():
            return
        self.feedback.setProgressText(tr("Fetching the installer, uv"))
        self.remove("uv")
        if (python := self.system.own_python()) and importlib.util.find_spec("pip"):
            pip = [
                python,
                "-m",
                "pip",
                "install",
                "--no-cache-dir",
                "--retries=2",
                "--only-binary=:all:",
            ]
            command = [*map(str, pip), "--target", str(self.home / "uv"), f"uv=={UV_VERSION}"]
            self._run(command, {**os.environ, **proxy_variables()}, _failed())
        else:
            self.uv.parent.mkdir(parents=True)
            self.uv.write_bytes(self._released_uv())
            self.uv.chmod(0o700)
        self.uv.with_name(UV_VERSION).touch()

    def _released_uv(self) -> bytes:
        url = self.system.uv_release()
        packed, stated = (self._download(address) for address in (url, f"{url}.sha256"))
        if stated.split()[:1] != [hashlib.sha256(packed).hexdigest().encode()]:
            raise QgsProcessingException(f"{_failed()}\n{url}")
        if self.system.is_windows:
            return zipfile.ZipFile(io.BytesIO(packed)).read(self.system.uv)
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            file = archive.extractfile(next(m for m in archive if m.name.endswith("/uv")))
            return file.read() if file else b""

    def _download(self, url: str) -> bytes:
        request = QgsBlockingNetworkRequest()
        if (
            request.get(QNetworkRequest(QUrl(url)), True, self.feedback)
            != request.ErrorCode.NoError
        ):
            raise QgsProcessingException(f"{_failed()}\n{request.errorMessage()}")
        return bytes(request.reply().content())

    def _uv(self, *arguments: str | Path, expected: int = 0, offline: str | None = None) -> None:
        settings = {
            "UV_CACHE_DIR": str(self.home / "cache"),
            "UV_PYTHON_INSTALL_DIR": str(self.home / "python"),
            "UV_SYSTEM_CERTS": "1",
            "UV_HTTP_TIMEOUT": "120",
            "NO_COLOR": "1",
        }
        command = [self.uv, "--directory", self.home, *["--offline"] * bool(offline), *arguments]
        self._run(command, {**clean_environment(), **settings}, offline or _failed(), expected)

    def _run(
        self,
        command: list[str | Path] | list[str],
        environment: Mapping[str, str],
        fault: str,
        expected: int = 0,
    ) -> None:
        """Progress is how much of the `expected` megabytes have appeared on the disk."""
        lines, free = list[str](), shutil.disk_usage(self.home).free

        def stop() -> bool:
            if expected:
                grown = (free - shutil.disk_usage(self.home).free) / 10**6
                self.feedback.setProgress(min(max(100 * grown / expected, 0), 99))
            return self.feedback.isCanceled()

        if run_program(
            command, environment, lambda line: lines.append(LOGIN.sub("://", line)), stop
        ):
            self.feedback.pushConsoleInfo("".join(lines))
            raise QgsProcessingException(f"{fault}\n{''.join(lines[-4:]).strip()[-500:]}")


def _failed() -> str:
    return tr(
        "The download failed. Check the connection, and the proxy under Settings > Options > Network. "
        "Then press Set up again: it goes on from where it stopped."
    )
