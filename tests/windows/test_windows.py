"""What goes wrong only on Windows. `make test` runs these under Wine."""

import json
import os
import sys
from pathlib import Path

import psutil
import pytest
import scenes

from evenground.ui.processes import run_program

pytestmark = pytest.mark.skipif(os.name != "nt", reason="needs Windows, or Wine")

ROOT = Path(__file__).parents[2]
PARENT = """
import os, subprocess, sys, time
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
print(os.getpid(), child.pid, flush=True)
time.sleep(600)
"""


def engine(*arguments):
    """Run the engine as the plugin does, and return its last event."""
    lines = []
    command = [sys.executable, "-I", "-X", "utf8", ROOT / "launch.py", *arguments, "--json"]
    status = run_program(command, os.environ, lines.append, lambda: False)
    assert status == 0, "".join(lines)
    return json.loads([line for line in lines if line.startswith('{"event"')][-1])


def test_a_programs_lines_and_status_come_back_whole():
    lines = []
    code = "import sys; print(*sys.argv[1:], sep='\\n'); sys.exit(3)"
    words = ["Zoë's 地图", 'a "quoted" path\\', "%TEMP% & more"]
    command = [sys.executable, "-X", "utf8", "-c", code, *words]
    assert run_program(command, os.environ, lines.append, lambda: False) == 3
    assert lines == [f"{word}\n" for word in words]


def test_cancel_ends_the_engine_behind_its_launcher_and_its_workers():
    started = []

    def note(line):
        started.extend(psutil.Process(int(pid)) for pid in line.split())

    run_program([sys.executable, "-c", PARENT], os.environ, note, lambda: bool(started))
    _, alive = psutil.wait_procs(started, timeout=30)
    for process in alive:
        process.kill()
    assert len(started) == 2
    assert not alive


def test_a_map_is_made_in_a_folder_named_in_any_script(tmp_path):
    folder = tmp_path / "Zoë 地图"
    folder.mkdir()
    photo = scenes.raster(folder / "photo.tif", scenes.photo(), pixel=0.4)
    wards = scenes.wards(folder / "wards.gpkg", 80, 2, 2, pixel=0.4)
    out = folder / "results"
    result = engine("run", photo, wards, "--model=starter", "--out", out)
    assert Path(result["folder"]) == out
    assert len(set(scenes.read(out / "landcover.tif").ravel())) > 2
    assert not list(out.glob(".evenground*"))


def test_a_program_that_imports_other_libraries_first_can_map(tmp_path):
    photo = scenes.raster(tmp_path / "photo.tif", scenes.photo(), pixel=0.4)
    code = (
        "import geopandas, pyproj, runpy, sys; runpy.run_path(sys.argv[1]);"
        "from evenground import engine; engine.segment(sys.argv[2], model='starter', out=sys.argv[3])"
    )
    lines = []
    command = [sys.executable, "-c", code, ROOT / "launch.py", photo, tmp_path / "out"]
    assert run_program(command, os.environ, lines.append, lambda: False) == 0, "".join(lines)
    assert scenes.read(tmp_path / "out/landcover.tif").all()


def test_brackets_and_per_cent_signs_in_a_name_are_not_expanded(tmp_path):
    classes = scenes.landscape((160, 160), 5, 0, 14)
    wards = scenes.wards(tmp_path / "wards.gpkg", 80, 2, 2).rename(tmp_path / "%OS%.gpkg")
    named = scenes.raster(tmp_path / "tile[1].tif", classes)
    scenes.raster(tmp_path / "tile1.tif", classes % 5 + 1)
    reference = scenes.raster(tmp_path / "labels.tif", classes)
    result = engine("audit", named, wards, "--reference", reference, "--out", tmp_path / "out")
    assert result["summary"]["overall"]["miou_all"] == 1


def test_set_up_installed_the_cpu_build_of_torch():
    torch = pytest.importorskip("torch")
    assert torch.version.cuda is None
    assert not torch.xpu.is_available()
    assert (torch.ones(8, 8) @ torch.ones(8, 8)).sum() == 512
