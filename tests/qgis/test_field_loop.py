import os
import shutil
import signal
import subprocess
import sys
import weakref
from pathlib import Path

import pytest
from osgeo import gdal
from qgis.core import QgsFillSymbol, QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QFileDialog

AS_STARTER = {1: 5, 2: 6, 3: 2, 4: 1, 5: 3}  # the scene's labels, in the starter's codes
LABELS_UNTIL_KILLED = """
import runpy, sys
from qgis.core import QgsApplication
application = QgsApplication([], False)
application.initQgis()
runpy.run_path(sys.argv[1])
from evenground.ui.desk import Desk
desk = Desk(sys.argv[2])
list(desk.read())
while (point := desk.current) is not None:
    desk.answer(1 + point["number"] % 7)
    print(point["number"], flush=True)
"""


def points_in(path):
    return QgsVectorLayer(f"{path}|layername=points")


@pytest.fixture
def drawn(dock, layers, press):
    def draw(points, people=""):
        dock.inputs.raster.setLayer(layers["photo"])
        assert press(dock.mapping.run) == ""
        dock.checking.sample.points.setValue(points)
        dock.checking.sample.people.setText(people)
        assert press(dock.checking.draw).startswith("Estimate")
        return Path(dock.checking.file.filePath())

    return draw


def test_sample_label_by_keys_audit_adapt_and_compare(plugin, dock, drawn, layers, press, wait):
    path = drawn(90)
    canvas = plugin.iface.mapCanvas()
    tree = QgsProject.instance().layerTreeRoot()
    first_map = tree.findLayer(dock.explorer.layer("LANDCOVER"))
    press(dock.checking.label)
    labeller = dock.page
    assert not first_map.isVisible()
    QTest.keyClick(labeller, "7")
    QTest.keyClick(labeller, Qt.Key.Key_Backspace)
    assert not list(points_in(path).getFeatures('"observed" IS NOT NULL'))
    QTest.keyClick(labeller, "x")
    QTest.keyClick(canvas, "e")
    while labeller.desk.current is not None:
        truth = layers["labels"].dataProvider().sample(canvas.center(), 1)[0]
        QTest.keyClick(canvas, str(AS_STARTER[truth]))
    assert labeller.bar.value() == 90
    opened = weakref.ref(labeller.desk.layer)
    labeller.finish()
    assert first_map.isVisible()
    assert opened() is None

    assert press(dock.checking.measure) == ""
    measured = dock.explorer.summary
    assert (measured["overall"]["evidence"], measured["overall"]["n_ref"]) == ("sample", 89)
    groups = measured["field"]["groups"].values()
    assert [sum(row[kind]["points"] for row in groups) for kind in ("unanswered", "edge")] == [1, 1]

    assert press(dock.improving.improve) == ""
    improved = dock.explorer.summary
    assert improved["adaptation"]["kept"]
    assert improved["overall"]["miou_baseline"] == pytest.approx(measured["overall"]["miou"])
    assert improved["overall"]["miou_change_lo"] > 0
    dock.explorer.before.click()
    assert [
        tree.findLayer(dock.explorer.layer(name)).isVisible() for name in ("UNADAPTED", "LANDCOVER")
    ] == [True, False]


@pytest.mark.parametrize("is_zipped", [True, False])
def test_a_field_project_opens_from_a_moved_folder_and_its_answers_come_back(
    dock, drawn, press, tmp_path, monkeypatch, is_zipped
):
    path = drawn(20, "Zoë, Ben")
    shutil.unpack_archive(min(path.parent.glob("*.zip")), tmp_path / "first")
    moved = (tmp_path / "first").rename(tmp_path / "téléphone 1")
    project = QgsProject()
    assert project.read(str(next(moved.glob("*.qgs"))))
    (points,), (basemap,) = (project.mapLayersByName(name) for name in ("Points", "Imagery"))
    assert (points.featureCount(), basemap.isValid(), project.crs().authid()) == (
        10,
        True,
        "EPSG:32631",
    )
    assert basemap.extent().contains(points.extent())
    shown = [element.name() for element in points.editFormConfig().tabs()]
    kinds = {name: points.editorWidgetSetup(points.fields().indexOf(name)).type() for name in shown}
    assert shown[:3] == ["point", "chip", "observed"]
    assert set(kinds.values()) == {"TextEdit", "ExternalResource", "ValueMap", "CheckBox"}
    point = next(points.getFeatures())
    observed = points.fields().indexOf("observed")
    assert QgsRasterLayer(str(moved / point["chip"])).isValid()
    assert {"tree: The crown of a tree or of a wood.": "5"} in points.editorWidgetSetup(
        observed
    ).config()["map"]
    points.startEditing()
    points.changeAttributeValue(point.id(), observed, 5)
    points.commitChanges()
    zipped = shutil.make_archive(tmp_path / "back", "zip", moved)  # it is still open
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([zipped], ""))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(moved))
    files, folder = dock.checking.merge.menu().actions()
    assert press(files if is_zipped else folder).startswith("New answers: 1.")
    (answer,) = points_in(path).getFeatures('"observed" = 5')
    assert (answer["uuid"], answer["who"], bool(answer["answered_at"])) == (
        point["uuid"],
        "Zoë",
        True,
    )


def test_killing_qgis_while_labelling_loses_no_answer(drawn):
    path = drawn(400)
    acknowledged = []
    for answers in (1, 17, 40):
        command = [
            sys.executable,
            "-c",
            LABELS_UNTIL_KILLED,
            Path(__file__).parents[2] / "launch.py",
            path,
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as qgis:
            acknowledged += [int(qgis.stdout.readline()) for _ in range(answers)]
            os.kill(qgis.pid, signal.SIGKILL)
            acknowledged += map(int, qgis.stdout)
        saved = {point["number"]: point["observed"] for point in points_in(path).getFeatures()}
        assert all(saved[number] == 1 + number % 7 for number in acknowledged)
    assert len(set(acknowledged)) == len(acknowledged)


def test_with_no_map_the_classes_are_typed(dock, layers, press):
    dock.inputs.raster.setLayer(layers["photo"])
    dock.checking.draw.click()
    assert dock.checking.sample.rows["typed"].problem.text()
    dock.checking.sample.typed.setText('rice, forêt, "other"')
    press(dock.checking.draw)
    press(dock.checking.label)
    assert [land["name"] for land in dock.page.desk.classes] == ["rice", "forêt", '"other"']


def test_a_returned_table_is_read_in_the_encoding_that_is_chosen(dock, drawn, wait, tmp_path):
    path = drawn(20)
    name = next(points_in(path).getFeatures())["point"]
    (table := tmp_path / "back.csv").write_text(f"name,observed,who\n{name},tree,Zoë", "cp1252")
    for encoding, message in (("", "“encoding”"), ("cp1252", "New answers: 1.")):
        dock.checking.answers.fill({"ENCODING": encoding})
        dock.checking.merge_files([str(table)])
        wait(lambda: not dock.is_busy())
        assert message in dock.status.text()
    assert [point["who"] for point in points_in(path).getFeatures('"observed" = 5')] == ["Zoë"]


def test_filled_polygons_never_hide_the_imagery(dock, drawn, layers, press):
    drawn(20)
    project = QgsProject.instance()
    reachable, outlines = (project.addMapLayer(layers["wards"].clone()) for _ in range(2))
    outlines.renderer().setSymbol(QgsFillSymbol.createSimple({"style": "no"}))

    def shown():
        return [one in project.layerTreeRoot().checkedLayers() for one in (reachable, outlines)]

    for button in (dock.checking.label, dock.improving.paint):
        press(button)
        assert shown() == [False, True]
        dock.page.finish()
        assert shown() == [True, True]
    dock.explorer.table.view.selectRow(0)
    dock.explorer.table.view.activated.emit(dock.explorer.table.view.currentIndex())
    assert shown() == [False, True]


def test_the_desk_zooms_to_suit_the_imagery_and_then_puts_the_view_back(
    dock, drawn, layers, press, tmp_path
):
    drawn(20)
    project = QgsProject.instance()
    gdal.Warp(coarse := str(tmp_path / "landsat.tif"), layers["photo"].source(), xRes=30, yRes=30)
    project.addMapLayer(QgsRasterLayer(coarse))
    dock.canvas.setExtent(layers["photo"].extent().scaled(5))
    before = dock.canvas.extent()
    for hidden, metres in ((("labels", "map"), 80), (("photo",), 1500)):
        for name in hidden:
            project.layerTreeRoot().findLayer(layers[name]).setItemVisibilityChecked(False)
        press(dock.checking.label)
        seen = dock.canvas.extent()
        assert min(seen.width(), seen.height()) == pytest.approx(metres)
        dock.page.finish()
        assert dock.canvas.extent() == before
