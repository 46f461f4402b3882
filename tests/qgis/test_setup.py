"""The real installer and the real uv, on two tiny libraries behind a proxy of our own."""

import base64
import hashlib
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from qgis.core import (
    QgsNetworkAccessManager,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsSettings,
)

ROOT = Path(__file__).parents[2]
PASSWORD = "p@ss word"  # pragma: allowlist secret
SET_UP = """
import runpy, sys
from pathlib import Path
from qgis.core import QgsApplication, QgsProcessingFeedback
application = QgsApplication([], False)
runpy.run_path(sys.argv[1])
from evenground.ui.setup.installer import Installer
installer = Installer(Path(sys.argv[2]), QgsProcessingFeedback(), Path(sys.argv[3]))
with installer.alone():
    installer.install("mapping", "index")
"""
FETCHING = """
import os, pathlib, sys
if "fetch" in sys.argv:
    (folder := pathlib.Path(os.environ["EVENGROUND_CACHE"], "tutor")).mkdir(parents=True)
    (folder / "weights").touch()
"""


def wheel(name):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        about = f"{name}-1.0.dist-info"
        files = {
            f"{name}.py": "",
            f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
            f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        for path, text in files.items():
            archive.writestr(path, text)
        archive.writestr(f"{about}/RECORD", "".join(f"{path},,\n" for path in files))
    return packed.getvalue()


class Proxy(BaseHTTPRequestHandler):
    """It answers for the index itself, so nothing leaves this computer."""

    def do_HEAD(self):
        self.send_response(200)
        self.end_headers()

    def do_GET(self):
        server, name = self.server, self.path.rstrip("/").rpartition("/")[2]
        server.logins.add(self.headers.get("Proxy-Authorization"))
        page = f'<a href="/files/{name}-1.0-py3-none-any.whl">x</a>'.encode()
        body = server.files.get(name) or (
            wheel(name.partition("-")[0]) if name.endswith(".whl") else page
        )
        if name.endswith(".whl"):
            server.downloading.set()
            server.go_on.wait(60)
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body[: 100 if server.cut and name.endswith(".whl") else None])

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def fetched():
    """The folder with uv in it, so that it is fetched once."""
    return []


@pytest.fixture
def proxy(qgis_app, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        server.logins, server.cut, server.files = set(), False, {}
        server.downloading, server.go_on = threading.Event(), threading.Event()
        server.go_on.set()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("UV_DEFAULT_INDEX", "http://index.invalid/simple")
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
        yield server
        server.go_on.set()
        server.shutdown()
    QgsSettings().remove("proxy")
    QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()


@pytest.fixture
def installer(module, fetched, proxy, tmp_path, tmp_path_factory):
    """For a plugin whose engine is two imports. QGIS is set to use the proxy."""
    root, kind = tmp_path / "my plugin é", module("ui.setup.installer").Installer
    (root / "requirements").mkdir(parents=True)
    for name, text in {
        "requirements/mapping.txt": "maps",
        "requirements/learning.txt": "learns",
        "constraints.txt": "maps==1.0",
        "launch.py": "import maps",
    }.items():
        (root / name).write_text(text)
    if not fetched:
        (first := kind(tmp_path_factory.mktemp("uv"), QgsProcessingFeedback()))._fetch_uv()
        fetched.append(first.home / "uv")
    settings = {
        "Enabled": True,
        "Type": "HttpProxy",
        "Host": "127.0.0.1",
        "Port": proxy.server_port,
        "User": "me",
        "Password": PASSWORD,
    }
    for name, value in settings.items():
        QgsSettings().setValue(f"proxy/proxy{name}", value)
    QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
    made = kind(tmp_path / "Données de Zoë", QgsProcessingFeedback(), root)
    shutil.copytree(fetched[0], made.home / "uv")
    made.ready = lambda: module("ui.setup.interpreter").ready_parts(made.home, root)
    return made


def test_it_works_through_qgiss_proxy_in_a_folder_with_spaces_and_accents(installer, proxy):
    for part in ("mapping", "learning"):
        installer.install(part, "index")
    assert installer.ready() == ["mapping", "learning"]
    assert proxy.logins == {f"Basic {base64.b64encode(f'me:{PASSWORD}'.encode()).decode()}"}
    subprocess.run([installer.python, "-I", "-c", "import maps, learns"], check=True)
    (installer.root / "constraints.txt").write_text("maps==2.0")
    assert installer.ready() == []
    (installer.home / "mine.txt").touch()
    installer.remove()
    assert [path.name for path in installer.home.iterdir()] == ["mine.txt"]


def test_a_failing_download_is_a_message_without_the_password_and_the_next_try_mends_it(
    installer, proxy
):
    installer.install("mapping", "index")
    proxy.cut = True
    with pytest.raises(QgsProcessingException, match="download failed") as failure:
        installer.install("learning", "index")
    assert "p%40ss" not in str(failure.value) + installer.feedback.textLog()
    assert installer.ready() == ["mapping"]
    proxy.cut = False
    installer.install("learning", "index")
    assert installer.ready() == ["mapping", "learning"]


def test_it_survives_being_killed_and_can_be_cancelled(installer, proxy, module):
    proxy.go_on.clear()
    command = [sys.executable, "-c", SET_UP, ROOT / "launch.py", installer.home, installer.root]
    environment = os.environ | module("ui.setup.interpreter").proxy_variables()
    with subprocess.Popen(command, env=environment, start_new_session=True) as qgis:
        assert proxy.downloading.wait(40)
        with pytest.raises(QgsProcessingException, match="Another QGIS"), installer.alone():
            pass
        os.killpg(qgis.pid, signal.SIGKILL)
    proxy.downloading.clear()
    threading.Thread(
        target=lambda: proxy.downloading.wait(40) and installer.feedback.cancel()
    ).start()
    with pytest.raises(QgsProcessingException), installer.alone():
        installer.install("mapping", "index")
    assert installer.ready() == []
    proxy.go_on.set()
    installer.feedback = QgsProcessingFeedback()
    with installer.alone():
        installer.install("mapping", "index")
    assert installer.ready() == ["mapping"]


def test_an_engine_that_fails_its_import_test_is_never_used(installer):
    (installer.root / "launch.py").write_text("import absent")
    with pytest.raises(QgsProcessingException, match="failed its test"):
        installer.install("mapping", "index")
    assert installer.ready() == []


def test_a_bundle_sets_up_another_computer_with_no_network(installer, proxy, module, tmp_path):
    bundle, path = module("ui.setup.bundle"), tmp_path / "engine é.zip"
    installer.install("mapping", "index")
    (installer.root / "launch.py").write_text(FETCHING)
    installer.fetch_tutor()
    bundle.write_bundle(installer, path)
    shutil.rmtree(installer.home)
    proxy.logins.clear()
    other = type(installer)(tmp_path / "another one", QgsProcessingFeedback(), installer.root)
    (tmp_path / "cut.zip").write_bytes(path.read_bytes()[:-999])
    with other.alone():
        with pytest.raises(QgsProcessingException, match="not a whole"):
            bundle.install_bundle(other, tmp_path / "cut.zip")
        bundle.install_bundle(other, path)
    assert json.loads((other.home / "ready.json").read_bytes())["parts"] == ["mapping"]
    assert (other.home / "models/tutor/weights").exists()
    assert not proxy.logins


def test_without_pip_uv_comes_from_its_release_and_is_checked(
    installer, proxy, module, monkeypatch
):
    monkeypatch.setattr(module("ui.setup.systems"), "UV_RELEASES", "http://releases.invalid")
    monkeypatch.setattr(type(installer.system), "own_python", lambda _: None)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        archive.add(installer.uv, "uv-folder/uv")
    name = installer.system.uv_release().rpartition("/")[2]
    proxy.files.update({name: packed.getvalue(), f"{name}.sha256": b"0 wrong"})
    installer.remove("uv")
    with pytest.raises(QgsProcessingException, match="download failed"):
        installer.install("mapping", "index")
    proxy.files[f"{name}.sha256"] = (
        f"{hashlib.sha256(packed.getvalue()).hexdigest()} *{name}".encode()
    )
    installer.install("mapping", "index")
    assert installer.ready() == ["mapping"]


@pytest.mark.parametrize(
    ("name", "machine", "program", "own", "python", "release"),
    [
        (
            "Windows",
            "AMD64",
            "bin/qgis-bin.exe",
            "apps/Python312/python.exe",
            "Scripts/python.exe",
            "uv-x86_64-pc-windows-msvc.zip",
        ),
        (
            "Darwin",
            "arm64",
            "MacOS/QGIS",
            "MacOS/bin/python3",
            "bin/python",
            "uv-aarch64-apple-darwin.tar.gz",
        ),
        (
            "Darwin",
            "x86_64",
            "MacOS/QGIS",
            "MacOS/python",
            "bin/python",
            "uv-x86_64-apple-darwin.tar.gz",
        ),
    ],
)
def test_windows_and_macos_paths(module, tmp_path, name, machine, program, own, python, release):
    system = module("ui.setup.systems").System(name, machine)
    for file in (tmp_path / program, tmp_path / own):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    assert (
        system.own_python(str(tmp_path / "apps/Python312"), str(tmp_path / program))
        == tmp_path / own
    )
    assert system.python_in(tmp_path) == tmp_path / python
    assert system.is_intel_mac == ("x86_64-apple" in release)
    assert system.python_request()[2] == "--managed-python"
    assert system.uv_release().endswith(f"/{release}")


def test_nothing_of_an_osgeo4w_install_reaches_the_engine(module):
    inherited = {
        "OSGEO4W_ROOT": "/osgeo",
        "PATH": os.pathsep.join(["/osgeo/bin", "/windows"]),
        "PythonHome": "/osgeo/python",
        "TEMP": "/t",
    }
    found = module("ui.setup.interpreter").clean_environment(inherited)
    assert (found["PATH"], found["TEMP"], "PythonHome" in found) == ("/windows", "/t", False)
