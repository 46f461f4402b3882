"""Make the engine's environment with uv. Any step can be cut short, and the next run mends it."""

from __future__ import annotations

import errno
import hashlib
import importlib.util
import io
import json
import os
import re
import shutil
import tarfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.request import getproxies

from qgis.core import QgsBlockingNetworkRequest, QgsProcessingException, QgsProcessingFeedback
from qgis.PyQt.QtCore import QLockFile, QUrl
from qgis.PyQt.QtNetwork import QNetworkRequest

from ...common.downloads import ENCODER_MB
from ..processes import run_program
from ..resources import ROOT, tr
from .builds import NO_LEARNING, part_size, torch_build
from .failures import download_failure, full_disk, torch_site_failure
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
from .systems import CPU, LEARNING, MAPPING, UV_VERSION, System

UNPACKING = "unpacking"
CREATED = (READY, ENVIRONMENT, MODELS, "cache", "python", "uv", UNPACKING)
LOGIN = re.compile(r"://[^/\s]*@")


class Installer:
    """Sets the engine up. A step that fails raises a `QgsProcessingException` for the user.

    Args:
        home: The folder to set it up in.
        feedback: Receives progress, and says when to cancel.
        root: The plugin's folder, which lists the libraries.
    """

    def __init__(self, home: Path, feedback: QgsProcessingFeedback, root: Path = ROOT) -> None:
        self.home = home
        self.feedback = feedback
        self.root = root
        self.system = System()
        self.uv = home / "uv" / "bin" / self.system.uv
        self.environment = home / ENVIRONMENT
        self.python = self.system.python_in(self.environment)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder against another QGIS. The lock of one that was killed is taken over."""
        try:
            self.home.mkdir(parents=True, exist_ok=True)
            lock = QLockFile(str(self.home / "lock"))
            lock.setStaleLockTime(0)
            if not lock.tryLock(0):
                if lock.error() == QLockFile.LockError.LockFailedError:
                    message = tr("Another QGIS is setting the engine up in {}.")
                else:
                    message = tr("{} cannot be written. Check its permissions and its free space.")
                raise QgsProcessingException(message.format(self.home))
            try:
                yield
            finally:
                lock.unlock()
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise QgsProcessingException(full_disk(error.filename or self.home)) from error
            message = tr("{} cannot be written: {}. Check that no run is going.")
            raise QgsProcessingException(
                message.format(error.filename or self.home, error.strerror or error)
            ) from error

    def set_up(self, torch: str) -> None:
        """Install whatever is lacking: the mapping part, the encoder, then the learning part.

        Args:
            torch: The user's choice, as `torch_build` takes it.
        """
        self.install(MAPPING)
        try:
            self.fetch_encoder()
        finally:  # the encoder's site may be blocked where the libraries' is not
            if torch != NO_LEARNING and not self.feedback.isCanceled():
                self.install(LEARNING, torch_build(self.system, torch))

    def install(self, part: str, build: str = CPU) -> None:
        """Install a part of the engine and test it, unless it is there already.

        What was downloaded whole before is in uv's cache, and is not downloaded again.

        Args:
            part: `MAPPING`, or after that `LEARNING`.
            build: The build of torch, for `LEARNING`.
        """
        ready = ready_parts(self.home, self.root)
        if part in ready:
            return
        size = part_size(self.system, part, build)
        self._check_computer(size.disk)
        self._fetch_uv()
        if MAPPING not in ready:
            self.new_environment()
        self.feedback.setProgressText(tr("Downloading about {:,} MB").format(size.download))
        options = self.system.libraries_request(self.root, part, build)
        if part != MAPPING:
            begun = self.environment / f"{part}-begun"  # from then on it may be half installed
            if begun.exists():
                options.append("--reinstall")
            begun.touch()
        self.run_uv("pip", "install", "--python", self.python, *options, expected=size.disk)
        self.approve([*ready, part])

    def fetch_encoder(self, own_python: str | None = None) -> None:
        """Download the standard model's encoder, or mend a damaged copy.

        Args:
            own_python: The user's own interpreter, if that runs the engine.
        """
        self.feedback.setProgressText(
            tr("Downloading the standard model's encoder ({} MB)").format(ENCODER_MB)
        )
        fault = tr(
            "The engine works, but without the standard model's encoder it maps with the starter "
            "model, which is less accurate. To try again, choose Engine > Download the standard model."
        )
        command = engine_command(own_python or self.python, "fetch", self.root)
        environment = engine_environment(None if own_python else self.home)
        self._run(command, environment, fault, ENCODER_MB)

    def new_environment(self, version: str | None = None, offline: str | None = None) -> None:
        """Replace the engine's environment with an empty one.

        Args:
            version: The minor version of Python that it must have.
            offline: Forbids downloads, and is the message if that Python is lacking.
        """
        self.feedback.setProgressText(tr("Making a Python for the engine"))
        self.remove(READY, ENVIRONMENT)
        request = self.system.python_request(version)
        self.run_uv("venv", "--no-project", *request, self.environment, offline=offline)

    def approve(self, parts: list[str]) -> None:
        """Test the engine, and record its `parts` as ready. Only what has passed is ever used."""
        self.feedback.setProgressText(tr("Testing the engine"))
        self._unlink_runtime()
        command = engine_command(self.python, "doctor", self.root)
        self._run(command, clean_environment(), tr("The engine failed its test. Press Repair."))
        (self.home / READY).write_text(json.dumps({"pins": pins(self.root), "parts": parts}))

    def remove(self, *names: str) -> None:
        """Delete these `names` in the folder, or else all that set-up made there, and no more."""
        for path in (self.home / name for name in names or CREATED):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)

    def run_uv(self, *arguments: str | Path, expected: int = 0, offline: str | None = None) -> None:
        """Run uv, with its downloads kept in the engine's folder.

        Args:
            arguments: Its command line.
            expected: The megabytes that it will write, by which progress is shown.
            offline: Forbids downloads, and is the message if it fails.
        """
        settings = {
            "UV_CACHE_DIR": str(self.home / "cache"),
            "UV_PYTHON_INSTALL_DIR": str(self.home / "python"),
            "UV_SYSTEM_CERTS": "1",
            "UV_HTTP_TIMEOUT": "120",
            "NO_COLOR": "1",
        }
        options = ["--offline"] if offline else []
        command = [self.uv, "--directory", self.home, *options, *arguments]
        self._run(command, {**clean_environment(), **settings}, offline, expected)

    def _unlink_runtime(self) -> None:
        """Give the C++ runtime files of its own, where uv has hard-linked it to a library's copy.

        The loader takes two links for one library, under the name that it met first. OpenVINO
        would then find no msvcp140.dll in a program that had imported pyproj before the engine.
        """
        for library in self.environment.glob("*.dll"):
            if library.stat().st_nlink > 1:
                Path(shutil.copyfile(library, library.with_suffix(".copy"))).replace(library)

    def _check_computer(self, megabytes: int) -> None:
        if self.system.is_intel_mac:
            raise QgsProcessingException(
                tr("The engine's libraries are no longer made for Macs with an Intel processor.")
            )
        if self.system.is_old_macos:
            raise QgsProcessingException(
                tr("The engine's libraries need macOS 14 or later. Update macOS, then set it up.")
            )
        if (free := shutil.disk_usage(self.home).free // 10**6) < megabytes:
            message = tr("Set-up needs about {:,} MB in {}, and only {:,} MB are free.")
            raise QgsProcessingException(message.format(megabytes, self.home, free))

    def _fetch_uv(self) -> None:
        """With QGIS's pip, which knows the user's own mirror; or else from uv's makers."""
        if self.uv.with_name(UV_VERSION).exists():
            return
        self.feedback.setProgressText(tr("Fetching the installer, uv"))
        self.remove("uv")
        python = self.system.qgis_python()
        proxies = [*getproxies().values(), *proxy_variables().values()]
        through_socks = any(proxy.startswith("socks") for proxy in proxies)  # which pip cannot use
        if python and importlib.util.find_spec("pip") and not through_socks:
            command = [str(python), "-m", "pip", "install", "--no-cache-dir", "--retries=2"]
            command += ["--only-binary=:all:", f"--target={self.home / 'uv'}", f"uv=={UV_VERSION}"]
            self._run(command, {**os.environ, **proxy_variables()})
        else:
            self.uv.parent.mkdir(parents=True)
            self.uv.write_bytes(self._released_uv())
            self.uv.chmod(0o700)
        self.uv.with_name(UV_VERSION).touch()

    def _released_uv(self) -> bytes:
        url = self.system.uv_release()
        packed = self._download(url)
        checksum = hashlib.sha256(packed).hexdigest().encode()
        if self._download(f"{url}.sha256").split()[:1] != [checksum]:
            message = tr("{} arrived damaged. Press Set up again.")
            raise QgsProcessingException(message.format(url))
        if self.system.is_windows:
            return zipfile.ZipFile(io.BytesIO(packed)).read(self.system.uv)
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            file = archive.extractfile(next(m for m in archive if m.name.endswith("/uv")))
            return file.read() if file else b""

    def _download(self, url: str) -> bytes:
        request = QgsBlockingNetworkRequest()
        status = request.get(QNetworkRequest(QUrl(url)), True, self.feedback)
        if status != request.ErrorCode.NoError:
            details = f"Failed to download {url}: {request.errorMessage()}"
            raise QgsProcessingException(f"{download_failure(details, self.home)}\n{details}")
        return bytes(request.reply().content())

    def _run(
        self,
        command: Sequence[str | Path],
        environment: Mapping[str, str],
        fault: str | None = None,
        expected: int = 0,
    ) -> None:
        """Fail with `fault`, or else with the cause that the program's output shows."""
        lines: list[str] = []
        free = shutil.disk_usage(self.home).free

        def stop() -> bool:
            if expected:
                written = (free - shutil.disk_usage(self.home).free) / 10**6
                self.feedback.setProgress(min(max(100 * written / expected, 0), 99))
            return self.feedback.isCanceled()

        if run_program(command, environment, lines.append, stop):
            output = LOGIN.sub("://", "".join(lines))
            self.feedback.pushConsoleInfo(output)
            if advice := torch_site_failure(output, self.system):
                raise QgsProcessingException(advice)
            message = fault or download_failure(output, self.home)
            raise QgsProcessingException(f"{message}\n{_details(output)}")


def _details(output: str) -> str:
    """The engine's own error, or else the end of a program's output."""
    lines = output.strip().splitlines()
    for line in lines:
        if line.startswith('{"event": "error"') and line.endswith("}"):
            return str(json.loads(line)["text"])
    return "\n".join(lines[-4:])[-500:]
