"""The real installer and the real uv, on two tiny libraries behind a proxy of our own."""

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
from pathlib import Path

import pytest
from proxies import Proxy
from qgis.core import (
    QgsNetworkAccessManager,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsSettings,
)

ROOT = Path(__file__).parents[2]
INDEX_BUILD = "cu130"  # on Linux, the one for which set-up does not go to PyTorch's own site
PASSWORD = "p@ss word"  # pragma: allowlist secret
SET_UP = """
import runpy, sys
from pathlib import Path
from qgis.core import QgsApplication, QgsProcessingFeedback
application = QgsApplication([], False)
runpy.run_path(sys.argv[1])
from evenground.ui.setup.installer import Installer
installer = Installer(Path(sys.argv[2]), QgsProcessingFeedback(), Path(sys.argv[3]))
with installer.locked():
    installer.install("mapping")
"""
FETCHING = """
import os, pathlib, sys
if "fetch" in sys.argv:
    (folder := pathlib.Path(os.environ["EVENGROUND_CACHE"], "tutor")).mkdir(parents=True)
    (folder / "model.safetensors").touch()
"""
BLOCKED = """
import json, sys
if "fetch" in sys.argv:
    print(json.dumps({"event": "error", "text": "It is blocked."}))
    sys.exit(2)
"""
NO_TORCH_SITE = """
error: Request failed after 3 retries in 9.3s
  cause: Failed to fetch: https://download.pytorch.org/whl/cpu/torchvision/
  cause: error sending request for url (https://download.pytorch.org/whl/cpu/torchvision/)
  cause: client error (Connect)
  cause: dns error
"""


def set_proxy(**settings):
    for name, value in settings.items():
        QgsSettings().setValue(f"proxy/proxy{name}", value)
    QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()


@pytest.fixture(scope="session")
def fetched():
    """The folder with uv in it, so that it is fetched once."""
    return []


@pytest.fixture
def proxy(qgis_app, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", "http://index.invalid/simple")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    server = Proxy()
    yield server
    server.close()
    QgsSettings().remove("proxy")
    QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()


@pytest.fixture
def installer(module, fetched, proxy, tmp_path, tmp_path_factory):
    """For a plugin whose engine is two imports. QGIS is set to use the proxy."""
    root = tmp_path / "my plugin é"
    kind = module("ui.setup.installer").Installer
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
    set_proxy(Enabled=True, Type="HttpProxy", Host="127.0.0.1", Port=proxy.server_port)
    set_proxy(User="me", Password=PASSWORD)
    made = kind(tmp_path / "Données de Zoë", QgsProcessingFeedback(), root)
    shutil.copytree(fetched[0], made.home / "uv")
    made.ready = lambda: module("ui.setup.interpreter").ready_parts(made.home, root)
    return made


@pytest.mark.parametrize("kind", ["HttpProxy", "Socks5Proxy"])
def test_it_works_through_qgiss_proxy_in_a_folder_with_spaces_and_accents(installer, proxy, kind):
    set_proxy(Type=kind)
    for part in ("mapping", "learning"):
        installer.install(part, INDEX_BUILD)
    assert installer.ready() == ["mapping", "learning"]
    assert proxy.logins == {f"me:{PASSWORD}"}
    subprocess.run([installer.python, "-I", "-c", "import maps, learns"], check=True)
    (installer.root / "constraints.txt").write_text("maps==2.0")
    assert installer.ready() == []
    (installer.home / "mine.txt").touch()
    installer.remove()
    assert [path.name for path in installer.home.iterdir()] == ["mine.txt"]


def test_a_failing_download_is_a_message_without_the_password_and_the_next_try_mends_it(
    installer, proxy
):
    installer.install("mapping")
    proxy.cut = True
    with pytest.raises(QgsProcessingException, match="connection broke") as failure:
        installer.install("learning", INDEX_BUILD)
    assert "p%40ss" not in str(failure.value) + installer.feedback.textLog()
    assert installer.ready() == ["mapping"]
    proxy.cut = False
    installer.install("learning", INDEX_BUILD)
    assert installer.ready() == ["mapping", "learning"]


def refusal(installer):
    with pytest.raises(QgsProcessingException) as failure, installer.locked():
        installer.install("mapping")
    return str(failure.value).splitlines()[0]


def test_each_fault_of_the_network_has_its_own_message(installer, proxy, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", "https://index.invalid/simple")
    assert "The proxy did not answer, or refused" in refusal(installer)
    proxy.status = 407
    assert "user name and password" in refusal(installer)
    proxy.close()
    for kind in ("HttpProxy", "Socks5Proxy"):
        set_proxy(Type=kind)
        assert "The proxy did not answer" in refusal(installer)
    set_proxy(Enabled=False)
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{proxy.server_port}/proxy/simple")
    message = refusal(installer)
    assert "could not be reached" in message
    assert "proxy" not in message


@pytest.mark.parametrize(
    ("system", "card", "entry"),
    [
        (("Linux", "x86_64", "6.1"), None, "With learning, if PyTorch's site is blocked"),
        (("Linux", "x86_64", "6.1"), (8.6, 580.0), "With learning, on the GPU"),
        (("Windows", "AMD64", "10"), (8.6, 580.0), "With learning, on the CPU"),
    ],
)
def test_a_blocked_pytorch_site_is_named_with_the_entry_that_avoids_it(
    module, monkeypatch, tmp_path, system, card, entry
):
    builds = module("ui.setup.builds")
    monkeypatch.setattr(builds, "nvidia_card", lambda: card and builds.NvidiaCard(*card))
    installer = module("ui.setup.installer").Installer(tmp_path, QgsProcessingFeedback())
    installer.system = type(installer.system)(*system)

    def message(output):
        with pytest.raises(QgsProcessingException) as failure:
            installer._run([sys.executable, "-c", f"raise SystemExit({output!r})"], {})
        return str(failure.value)

    assert "PyTorch's own site" in (blocked := message(NO_TORCH_SITE))
    assert f"“{entry}”" in blocked
    assert "dns" not in blocked
    assert "PyTorch" not in message(NO_TORCH_SITE.replace("download.pytorch.org", "pypi.org"))
    assert "is full" in message(f"{NO_TORCH_SITE}  cause: No space left (os error 28)")


def test_pips_faults_are_told_apart_too(installer, proxy, monkeypatch):
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", "https://index.invalid/simple")
    installer.remove("uv")
    assert "The proxy did not answer, or refused" in refusal(installer)
    proxy.close()
    set_proxy(Enabled=False)
    monkeypatch.setenv("PIP_INDEX_URL", f"https://127.0.0.1:{proxy.server_port}/simple")
    assert "could not be reached" in refusal(installer)


def test_a_library_with_no_wheel_for_this_computer_is_not_blamed_on_the_connection(
    installer, proxy
):
    proxy.files["maps"] = b'<a href="/files/maps-1.0-cp399-cp399-win_amd64.whl">x</a>'
    assert "no build for this computer" in refusal(installer)


@pytest.mark.parametrize(
    "output",
    [
        "error: Failed to download `scipy`\n  cause: No space left on device (os error 28)",
        "error: Failed to download `scipy`\n  cause: Espace insuffisant. (os error 112)",
        "ERROR: Could not install packages due to an OSError: [Errno 28] No space left on device",
    ],
)
def test_a_disk_that_fills_up_is_named_in_any_language(module, output):
    assert "is full" in module("ui.setup.failures").download_failure(output, Path("here"))


@pytest.mark.parametrize(
    ("system", "cause"),
    [(("Darwin", "arm64", "22.6.0"), "macOS 14"), (("Darwin", "x86_64", "24.1.0"), "Intel")],
)
def test_a_mac_that_cannot_run_the_engine_is_refused_before_any_download(
    installer, proxy, system, cause
):
    installer.system = type(installer.system)(*system)
    assert cause in refusal(installer)
    assert not proxy.logins


def test_too_little_room_is_refused_before_any_download(installer, proxy, monkeypatch):
    usage = shutil.disk_usage(installer.home)._replace(free=5 * 10**8)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "only 500 MB are free" in refusal(installer)
    assert not proxy.logins


def test_a_blocked_encoder_is_reported_and_does_not_hold_back_learning(installer):
    (installer.root / "launch.py").write_text(BLOCKED)
    with pytest.raises(QgsProcessingException, match=r"starter model.*\nIt is blocked\.$"):
        installer.set_up("index")
    assert installer.ready() == ["mapping", "learning"]


def test_the_encoder_comes_with_the_first_part(installer, module):
    (installer.root / "launch.py").write_text(FETCHING)
    installer.set_up("none")
    assert installer.ready() == ["mapping"]
    assert module("ui.setup.interpreter").has_encoder(installer.home)


@pytest.mark.parametrize(
    ("name", "card", "offers"),
    [
        ("Windows", None, {"fitting": 520, "none": 380}),
        ("Windows", (6.1, 581.0), {"fitting": 3010, "cpu": 520, "none": 380}),
        ("Linux", None, {"fitting": 580, "index": 3400, "none": 370}),
    ],
)
def test_the_panel_offers_each_build_with_its_download(
    module, monkeypatch, tmp_path, name, card, offers
):
    monkeypatch.setenv("EVENGROUND_HOME", str(tmp_path))
    builds = module("ui.setup.builds")
    engine = module("ui.panels.engine")
    monkeypatch.setattr(builds, "nvidia_card", lambda: card and builds.NvidiaCard(*card))
    monkeypatch.setattr(engine, "System", lambda: builds.System(name))
    monkeypatch.setattr(engine, "chosen_python", lambda: None)
    panel = engine.EnginePanel()
    assert panel.torch.count() == len(offers)
    for choice, megabytes in offers.items():
        panel.torch.setCurrentIndex(panel.torch.findData(choice))
        assert f"downloads about {megabytes:,} MB" in panel.words.text()


def test_it_survives_being_killed_and_can_be_cancelled(installer, proxy, module):
    proxy.go_on.clear()
    command = [sys.executable, "-c", SET_UP, ROOT / "launch.py", installer.home, installer.root]
    environment = os.environ | module("ui.setup.interpreter").proxy_variables()
    with subprocess.Popen(command, env=environment, start_new_session=True) as qgis:
        assert proxy.downloading.wait(40)
        with pytest.raises(QgsProcessingException, match="Another QGIS"), installer.locked():
            pass
        os.killpg(qgis.pid, signal.SIGKILL)
    proxy.downloading.clear()
    threading.Thread(
        target=lambda: proxy.downloading.wait(40) and installer.feedback.cancel()
    ).start()
    with pytest.raises(QgsProcessingException), installer.locked():
        installer.install("mapping")
    assert installer.ready() == []
    proxy.go_on.set()
    installer.feedback = QgsProcessingFeedback()
    with installer.locked():
        installer.install("mapping")
    assert installer.ready() == ["mapping"]


def test_an_engine_that_fails_its_import_test_is_never_used(installer):
    (installer.root / "launch.py").write_text("import absent")
    with pytest.raises(QgsProcessingException, match="failed its test"):
        installer.install("mapping")
    assert installer.ready() == []


def test_a_bundle_sets_up_another_computer_with_no_network(installer, proxy, module, tmp_path):
    bundle = module("ui.setup.bundle")
    path = tmp_path / "engine é.zip"
    installer.install("mapping")
    (installer.root / "launch.py").write_text(FETCHING)
    installer.fetch_encoder()
    bundle.write_bundle(installer, path)
    shutil.rmtree(installer.home)
    proxy.logins.clear()
    other = type(installer)(tmp_path / "another one", QgsProcessingFeedback(), installer.root)
    (tmp_path / "cut.zip").write_bytes(path.read_bytes()[:-999])
    with other.locked():
        with pytest.raises(QgsProcessingException, match="not a whole"):
            bundle.install_bundle(other, tmp_path / "cut.zip")
        bundle.install_bundle(other, path)
    assert json.loads((other.home / "ready.json").read_bytes())["parts"] == ["mapping"]
    assert (other.home / "models/tutor/model.safetensors").exists()
    assert not proxy.logins


@pytest.mark.parametrize("obstacle", ["no pip", "SOCKS"])
def test_where_pip_cannot_fetch_uv_it_comes_from_its_release_and_is_checked(
    installer, proxy, module, monkeypatch, obstacle
):
    monkeypatch.setattr(module("ui.setup.systems"), "UV_RELEASES", "http://releases.invalid")
    if obstacle == "SOCKS":
        set_proxy(Type="Socks5Proxy")
    else:
        monkeypatch.setattr(type(installer.system), "qgis_python", lambda _: None)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        archive.add(installer.uv, "uv-folder/uv")
    name = installer.system.uv_release().rpartition("/")[2]
    proxy.files.update({name: packed.getvalue(), f"{name}.sha256": b"0 wrong"})
    installer.remove("uv")
    with pytest.raises(QgsProcessingException, match="arrived damaged"):
        installer.install("mapping")
    proxy.files[f"{name}.sha256"] = (
        f"{hashlib.sha256(packed.getvalue()).hexdigest()} *{name}".encode()
    )
    installer.install("mapping")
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
        system.qgis_python(str(tmp_path / "apps/Python312"), str(tmp_path / program))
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
