"""Everything in the dock belongs to the project that is open."""

import shutil

import pytest
from qgis.core import QgsProject


def buttons(explorer):
    return [b.isEnabled() for b in (explorer.worst, explorer.report, explorer.workbook)]


@pytest.fixture
def filled(dock, layers):
    ids = {"raster": layers["map"].id(), "REFERENCE": layers["labels"].id()}
    dock.inputs.fill({"job": "audit", **ids, "kind": "labels"})


@pytest.fixture
def audited(dock, filled, press, wait):
    assert press(dock.mapping.run) == ""
    wait(lambda: dock.explorer.table.rows)


@pytest.mark.parametrize("is_saved", [False, True])
def test_another_project_keeps_nothing_of_the_last(dock, audited, scene, tmp_path, is_saved):
    (other := tmp_path / "other").mkdir()
    QgsProject().write(str(other / "other.qgz"))
    check = dock.checking
    dock.inputs.fill({"legend": "file", "table": str(scene / "classes.csv"), "pass_mark": 50})
    check.sample.fill({"PEOPLE": "Zoë", "PER_SITE": 5})
    check.file.setFilePath(str(scene / "wards.gpkg"))
    dock.status.say("New answers: 1.")
    if is_saved:
        QgsProject.instance().read(str(other / "other.qgz"))
    else:
        QgsProject.instance().clear()
    assert dock.inputs.request() == ("run", {"DISTRICTS": "grid", "PASS_MARK": 0.85})
    assert (dock.inputs.classes.filePath(), check.file.filePath(), dock.status.text()) == ("",) * 3
    assert dock.inputs.folder.filePath().endswith("other" if is_saved else "EvenGround")
    assert check.sample.values() == {"POINTS": 300, "BY": "group"}
    assert dock.explorer.headline.text().startswith("Results will show")
    assert not any([*buttons(dock.explorer), dock.explorer.table.rows])


def test_a_run_that_outlasts_its_project_stays_out_of_the_next(dock, filled, wait, tmp_path):
    dock.mapping.run.click()
    wait(lambda: list(tmp_path.iterdir()))
    QgsProject.instance().clear()
    wait(lambda: not dock.is_busy())
    assert str(tmp_path / "audit-1") in dock.status.text()
    assert (tmp_path / "audit-1" / "report.html").is_file()
    assert not QgsProject.instance().mapLayers()
    assert dock.mapping.run.isEnabled()


@pytest.mark.parametrize("is_restarted", [False, True])
def test_results_come_back_with_a_project_that_has_moved(
    plugin, dock, filled, press, wait, tmp_path, is_restarted
):
    project = QgsProject.instance()
    dock.inputs.folder.setFilePath(str(tmp_path / "here"))
    press(dock.mapping.run)
    wait(lambda: dock.explorer.table.rows)
    before = dock.explorer.headline.text(), dock.explorer.table.as_text()
    project.write(str(tmp_path / "here" / "project.qgz"))
    project.clear()
    moved = (tmp_path / "here").rename(tmp_path / "there")
    if is_restarted:
        plugin.unload()
        plugin.initGui()
    project.read(str(moved / "project.qgz"))
    plugin.action.trigger()
    wait(lambda: plugin.dock and plugin.dock.explorer.table.rows, 20)
    explorer = plugin.dock.explorer
    assert (explorer.headline.text(), explorer.table.as_text()) == before
    assert all([*buttons(explorer), explorer.compare.isEnabled(), explorer.polygons.isEnabled()])
    assert explorer.results["REPORT"] == str(moved / "audit-1" / "report.html")


def test_a_result_whose_files_are_gone_offers_nothing(dock, audited, tmp_path):
    project = QgsProject.instance()
    project.write(str(tmp_path / "project.qgz"))
    (tmp_path / "audit-1" / "summary.json").unlink()
    project.read(str(tmp_path / "project.qgz"))
    assert "summary.json cannot be read" in dock.explorer.headline.text()
    project.clear()
    shutil.rmtree(tmp_path / "audit-1")
    project.read(str(tmp_path / "project.qgz"))
    assert not any(buttons(dock.explorer))


def test_a_copy_of_a_project_uses_its_own_sample(dock, filled, press, scene, tmp_path):
    project = QgsProject.instance()
    dock.inputs.fill({"folder": str(tmp_path / "first"), "map_legend": "file"})
    dock.inputs.fill({"map_table": str(scene / "classes.csv")})
    assert press(dock.checking.draw).startswith("Estimate")
    project.write(str(tmp_path / "first" / "project.qgz"))
    copy = shutil.copytree(tmp_path / "first", tmp_path / "copy")
    project.read(str(copy / "project.qgz"))
    assert dock.checking.file.filePath() == str(copy / "sample-1" / "field.gpkg")
    assert dock.inputs.value("folder") == str(copy)
    assert dock.inputs.value("map_table") == str(scene / "classes.csv")
