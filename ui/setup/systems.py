"""What differs between Windows, macOS and Linux."""

from __future__ import annotations

import platform
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

UV_VERSION = "0.14.0"
UV_RELEASES = "https://github.com/astral-sh/uv/releases/download"
TUTOR_MB = 88
MAPPING, LEARNING = "mapping", "learning"
FITTING, FROM_INDEX, NO_LEARNING = "fitting", "index", "none"  # which build of torch


@dataclass(frozen=True)
class System:
    name: str = platform.system()
    # An Intel build of QGIS on Apple silicon is told that it has an Intel processor.
    machine: str = "arm64" if "RELEASE_ARM64" in platform.version() else platform.machine()

    @property
    def is_intel_mac(self) -> bool:
        return (self.name, self.machine) == ("Darwin", "x86_64")

    def python_request(self, version: str | None = None) -> list[str]:
        """For uv. Outside Linux, a system's own Python is often a stub, or needs QGIS's settings."""
        if self.name == "Linux":
            return ["--python", version or ">=3.11,<3.14"]
        kind = "windows-x86_64" if self.is_windows else "macos-aarch64"
        return ["--python", f"cpython-{version or '3.11'}-{kind}-none", "--managed-python"]

    @property
    def is_windows(self) -> bool:
        return self.name == "Windows"

    @property
    def uv(self) -> str:
        return "uv.exe" if self.is_windows else "uv"

    def python_in(self, environment: Path) -> Path:
        return environment / ("Scripts/python.exe" if self.is_windows else "bin/python")

    def libraries_in(self, environment: Path) -> Path:
        return next(
            environment.glob("Lib/site-packages" if self.is_windows else "lib/*/site-packages")
        )

    def own_python(
        self, prefix: str = sys.exec_prefix, program: str = sys.executable
    ) -> Path | None:
        """QGIS's interpreter. On Windows and macOS, `sys.executable` is QGIS itself."""
        places = {
            "Windows": [Path(prefix, "python.exe")],
            "Darwin": [
                Path(program).parent / name for name in ("bin/python3", "python", "python3")
            ],
        }.get(self.name, [])
        return next(
            (path for path in (*places, Path(prefix, "bin/python3")) if path.is_file()), None
        )

    def uv_release(self) -> str:
        machine = "aarch64" if self.machine.casefold() in ("arm64", "aarch64") else "x86_64"
        rest = {"Windows": "pc-windows-msvc.zip", "Darwin": "apple-darwin.tar.gz"}
        return f"{UV_RELEASES}/{UV_VERSION}/uv-{machine}-{rest.get(self.name, 'unknown-linux-gnu.tar.gz')}"

    def megabytes(self, part: str, torch: str) -> tuple[int, int]:
        """About how much a part downloads, and then takes on disk. Learning brings the tutor."""
        if part == MAPPING:
            return 250, 1000
        cuda = shutil.which("nvidia-smi") if torch == FITTING else self.name == "Linux"
        return (3200, 5600) if cuda else (300, 1100)
