"""Everything in the dock belongs to the project that is open."""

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
