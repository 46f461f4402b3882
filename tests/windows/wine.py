"""Run pytest with Windows Python and Windows wheels under Wine.

    wine.py PART PYTEST_ARGUMENTS

First the plugin's own installer, also under Wine, puts the engine into `.venv-windows`. PART is
`mapping`, or `learning` for torch and the development tools too.
"""

import os
import platform
import select
import shutil
import subprocess
import sys
from pathlib import Path, PureWindowsPath

from evenground.ui.setup.systems import PYTHON_VERSION

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / ".venv-windows"
PREFIX = FOLDER / "wine"
HOME = FOLDER / "Données de Zoë"
# Where uv would put the Python that it downloads, so that conda-forge's stands in for that.
PYTHON = HOME / "python" / f"cpython-{PYTHON_VERSION}.0-windows-x86_64-none"
SILENCE_SECONDS = 1200  # after which a program is taken to hang

SETTINGS = {
    "WINEPREFIX": str(PREFIX),
    "WINEDEBUG": "-all",
    # Microsoft's own runtimes, no offers to install Mono and Gecko, and no debugger on a crash.
    "WINEDLLOVERRIDES": "ucrtbase,vcruntime140,vcruntime140_1=n,b;msvcp140=n;"
    "mscoree,mshtml,winedbg.exe,winemenubuilder.exe=",
    "LC_ALL": "C.UTF-8",
    "KMP_AFFINITY": "disabled",  # torch's OpenMP would call what Wine lacks
    "HF_HUB_ETAG_TIMEOUT": "300",  # Unix allows a longer one than a Windows socket does
}
UNIX_ONLY = ("PYTHON", "VIRTUAL_ENV", "DISPLAY", "TMPDIR", "EVENGROUND_")
PATH_VARIABLES = ("EVENGROUND_DATA", "SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE")
# Rust's standard library imports this, and Wine 8 lacks it.
RANDOM_BYTES = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"
# Windows' clock ticks 64 times a second, and Dask waits for it to stand still. Wine's never does.
COARSE_CLOCK = (
    "import functools, time; "
    "time.time = functools.partial(lambda now: now() * 64 // 1 / 64, time.time)\n"
)


def windows_path(path):
    return str(PureWindowsPath("Z:/", *Path(path).resolve().parts[1:]))


def environment():
    kept = {name: text for name, text in os.environ.items() if not name.startswith(UNIX_ONLY)}
    paths = {name: windows_path(os.environ[name]) for name in PATH_VARIABLES if os.getenv(name)}
    return kept | paths | SETTINGS


def wine(*command):
    """Run a Windows program, and exit if it fails. Wine needs pipes for all three streams."""
    words = [windows_path(word) if isinstance(word, Path) else word for word in command]
    with subprocess.Popen(
        ["wine", *words],
        cwd=ROOT,
        env=environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        process.stdin.close()
        try:
            while select.select([process.stdout], [], [], SILENCE_SECONDS)[0]:
                if not (chunk := process.stdout.read1()):
                    process.wait()
                    break
                sys.stdout.buffer.write(chunk)
                sys.stdout.flush()
        finally:
            if process.poll() is None:
                subprocess.run(["wineserver", "--kill"], env=environment())
    if process.returncode:
        sys.exit(process.returncode)


def make_prefix():
    wine("winecfg", "-v", "win10")
    definition = FOLDER / "bcryptprimitives.def"
    definition.write_text(RANDOM_BYTES)
    library = PREFIX / "drive_c/windows/system32/bcryptprimitives.dll"
    link = ["x86_64-w64-mingw32-ld", "--shared", "-e", "0", "-o", library, definition]
    subprocess.run(link, check=True)


def install_python():
    folder = FOLDER / "python"
    create = ["micromamba", "create", "-y", "-q", "--always-copy", "-p", folder]
    packages = ["-c", "conda-forge", "--platform", "win-64", f"python={PYTHON_VERSION}", "pip"]
    subprocess.run([*create, *packages], check=True)
    for unix_layout in folder.glob("lib/python*/site-packages"):  # where micromamba puts pip
        shutil.copytree(unix_layout, folder / "Lib/site-packages", dirs_exist_ok=True)
    for name in ("lib", "bin", "conda-meta"):
        shutil.rmtree(folder / name, ignore_errors=True)
    # uv's Python has no C++ runtime, so the engine must find the one that set-up installs.
    for pattern in ("msvcp140*.dll", "concrt140.dll", "vcomp140.dll", "vcruntime140_threads.dll"):
        for library in folder.glob(pattern):
            library.unlink()
    (folder / "DLLs/_wmi.pyd").unlink(missing_ok=True)  # from Python 3.12; Wine lacks its calls
    PYTHON.parent.mkdir(parents=True)
    folder.rename(PYTHON)


def main(part, *arguments):
    if platform.machine() != "x86_64" or not shutil.which("micromamba"):
        print("SKIPPED the Windows tests: they need micromamba and an x86-64 processor.")
        return
    if not PYTHON.exists():
        shutil.rmtree(FOLDER, ignore_errors=True)
        FOLDER.mkdir()
        make_prefix()
        install_python()
    wine(PYTHON / "python.exe", ROOT / "tests/windows/install.py", HOME, part)
    (HOME / "environment/Lib/site-packages/coarse_clock.pth").write_text(COARSE_CLOCK)
    wine(HOME / "environment/Scripts/python.exe", "-m", "pytest", *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
