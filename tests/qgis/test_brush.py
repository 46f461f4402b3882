import os
import random
import signal
from pathlib import Path

import pytest
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsGeometry,
    QgsPointXY,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import Qt, QThreadPool
from qgis.PyQt.QtTest import QTest

WEST = 500_000
NORTH = 5_000_000


def at(east, south):
    """A point so many metres from the scene's corner."""
    return QgsPointXY(WEST + east, NORTH - south)


def saved_class(path, point):
    layer = QgsVectorLayer(f"{path}|layername=corrections")
    names = [stroke["class"] for stroke in layer.getFeatures() if stroke.geometry().contains(point)]
    assert len(names) <= 1
    return names[0] if names else None


def mapped_class(layer, point):
    code = layer.dataProvider().sample(point, 1)[0]
    return next(entry.label for entry in layer.renderer().classes() if entry.value == code)


@pytest.fixture
def brush(plugin, dock, layers, module, wait, press):
    """The brush, started by a button, and a user's ways with it."""

    class User:
        canvas = plugin.iface.mapCanvas()

        def start(self, button=dock.improving.paint):
            plugin.iface.window.resize(1000, 700)
            self.canvas.setExtent(layers["photo"].extent())
            press(button)
            self.painter = dock.page
            self.path = dock.inputs.value("CORRECTIONS")
            self.views = []
            self.painter.live.redrawn.connect(lambda: self.views.append(1))
            self.settle()

        def settle(self):
            """Wait for a view that is newer than whatever was just done."""
            self.views.clear()
            session = self.painter.live.session
            wait(lambda: self.painter.words.styleSheet() or (self.views and not session.is_busy()))
            assert not self.painter.words.styleSheet(), self.painter.words.text()

        def drag(self, *points, **options):
            module("recipes.driving").drag(self.canvas, points, **options)

        def key(self, key, *held):
            QTest.keyClick(self.canvas, key, *held)

        def shown_class(self, point):
            picture = self.painter.live.picture
            pixel = picture.mapFromScene(picture.toCanvasCoordinates(point)).toPoint()
            colour = picture.image.pixelColor(pixel).name()
            return {c: name for name, c in self.painter.classes.legend.items()}.get(colour)

    dock.inputs.raster.setLayer(layers["photo"])
    return User()


@pytest.mark.parametrize("seed", range(3))
def test_the_file_follows_any_run_of_strokes_erasures_undos_and_redos(module, tmp_path, seed):
    """Against a grid of cells, with a plain stack of its states."""
    rng = random.Random(seed)
    path = str(tmp_path / "new folder" / "é.gpkg")
    crs = QgsCoordinateReferenceSystem("EPSG:32631")
    store = module("ui.brush.corrections")
    store.create_file(path, crs)
    corrections = store.Corrections(path)
    states = [{}]
    undone = []
    for _ in range(40):
        action = rng.choice(["rice", "it's; wet", None, "undo", "undo", "redo"])
        if action == "undo":
            corrections.undo()
            undone += [states.pop()] if len(states) > 1 else []
        elif action == "redo":
            corrections.redo()
            states += [undone.pop()] if undone else []
        else:
            left, right = sorted(rng.sample(range(6), 2))
            low, high = sorted(rng.sample(range(6), 2))
            corrections.paint(QgsGeometry.fromRect(QgsRectangle(left, low, right, high)), action)
            cells = [(x, y) for x in range(left, right) for y in range(low, high)]
            state = {k: v for k, v in (states[-1] | dict.fromkeys(cells, action)).items() if v}
            if action or state != states[-1]:
                states.append(state)
                undone.clear()
        strokes = list(QgsVectorLayer(f"{path}|layername=corrections").getFeatures())
        found = [
            ((x, y), stroke["class"])
            for stroke in strokes
            for x in range(5)
            for y in range(5)
            if stroke.geometry().contains(QgsPointXY(x + 0.5, y + 0.5))
        ]
        assert sorted(found) == sorted(states[-1].items())
        assert corrections.count() == len(strokes)
    corrections.close()


def test_a_stroke_that_cannot_be_saved_is_never_taken_for_saved(module, scene, tmp_path):
    store = module("ui.brush.corrections")
    crs = QgsCoordinateReferenceSystem("EPSG:32631")
    with pytest.raises(store.CorrectionsError, match="only in a file that it made"):
        store.Corrections(str(scene / "wards.gpkg"))
    store.create_file(str(tmp_path / "gone.gpkg"), crs)
    corrections = store.Corrections(str(tmp_path / "gone.gpkg"))
    (tmp_path / "gone.gpkg").unlink()
    with pytest.raises(store.CorrectionsError, match="NOT saved"):
        corrections.paint(QgsGeometry.fromRect(QgsRectangle(0, 0, 1, 1)), "rice")
    corrections.close()


def test_painting_redraws_the_view_and_apply_maps_the_whole_area(brush, dock, press):
    brush.start()
    painter = brush.painter
    spot = at(20, 20)
    first = brush.shown_class(spot)
    row, name = next((n, c) for n, c in enumerate(painter.classes.legend, 1) if c != first)
    brush.key(str(row))
    brush.drag(at(16, 20), spot, at(24, 20))
    assert saved_class(brush.path, spot) == name  # before the engine has answered
    brush.settle()
    assert brush.shown_class(spot) == name
    assert painter.live.flash.isVisible()
    assert painter.words.text().startswith("That changed")

    brush.key(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    brush.settle()
    assert (saved_class(brush.path, spot), brush.shown_class(spot)) == (None, first)
    painter.redo.click()
    brush.key("e")
    brush.drag(at(24, 20))
    assert [saved_class(brush.path, point) for point in (spot, at(24, 20))] == [name, None]
    brush.key("h")
    assert not painter.live.picture.isVisible()

    painter.classes.add("informal setlement")
    brush.key("p")
    for corner in (at(40, 40), at(55, 40), at(55, 55), at(40, 55)):
        brush.drag(corner)
    brush.drag(at(40, 55), right=True)
    painter.classes.rename("informal settlement")
    brush.settle()
    assert brush.shown_class(at(47, 47)) == "informal settlement"

    assert press(painter.apply) == ""
    landcover = dock.explorer.layer("LANDCOVER")
    assert [mapped_class(landcover, p) for p in (spot, at(47, 47))] == [name, "informal settlement"]


def test_a_map_that_was_never_measured_can_be_painted_from_its_results(brush, dock, press):
    press(dock.mapping.run)
    assert dock.explorer.summary["gap"]["pair"] is None
    brush.start(dock.explorer.paint)
    brush.key("2")
    brush.drag(at(16, 20), at(24, 20))
    name = list(brush.painter.classes.legend)[1]
    assert saved_class(brush.path, at(20, 20)) == name

    brush.key("p")
    for corner in (at(40, 40), at(55, 40), at(55, 55), at(40, 55)):
        brush.drag(corner)
    assert press(brush.painter.apply) == ""  # which closes the polygon
    assert saved_class(brush.path, at(47, 47)) == name
    assert mapped_class(dock.explorer.layer("LANDCOVER"), at(47, 47)) == name


def test_strokes_keep_their_place_on_a_rotated_map_in_another_system(brush):
    brush.start()
    brush.canvas.setDestinationCrs(QgsCoordinateReferenceSystem("EPSG:3857"))
    brush.canvas.setRotation(30)
    to_file = brush.painter.live.to_file()
    spot = QgsCoordinateTransform(
        to_file.destinationCrs(), to_file.sourceCrs(), QgsProject.instance()
    ).transform(at(25, 40))
    brush.painter.classes.add("rice")
    brush.drag(spot)
    brush.settle()
    assert (saved_class(brush.path, at(25, 40)), brush.shown_class(spot)) == ("rice", "rice")


def test_a_killed_engine_and_a_closed_project_lose_no_stroke(plugin, brush, dock, tmp_path):
    brush.start()
    session = brush.painter.live.session
    brush.painter.classes.add("rice")
    brush.drag(at(20, 20))
    os.kill(session.process.processId(), signal.SIGKILL)
    brush.drag(at(50, 50))
    brush.settle()
    assert [brush.shown_class(point) for point in (at(20, 20), at(50, 50))] == ["rice", "rice"]

    engine = Path(f"/proc/{session.process.processId()}")
    project = QgsProject.instance()
    project.write(str(tmp_path / "project.qgz"))
    project.clear()
    assert (dock.page, engine.exists()) == (None, False)
    project.read(str(tmp_path / "project.qgz"))
    assert dock.inputs.value("CORRECTIONS") == brush.path


def test_corrections_follow_their_own_imagery(brush, dock, layers):
    brush.start()
    brush.drag(at(20, 20))
    brush.painter.finish()
    dock.inputs.raster.setLayer(layers["labels"])
    assert "CORRECTIONS" not in dock.inputs.request()[1]
    dock.inputs.raster.setLayer(layers["photo"])
    assert dock.inputs.request()[1]["CORRECTIONS"] == brush.path


def test_a_broken_engine_is_a_message_and_strokes_are_still_saved(dock, brush, wait, monkeypatch):
    monkeypatch.setenv("EVENGROUND_PYTHON", "/bin/false")
    with pytest.raises(AssertionError, match="stopped unexpectedly"):
        brush.start()
    brush.painter.classes.add("rice")
    brush.drag(at(20, 20))
    assert saved_class(brush.path, at(20, 20)) == "rice"


def test_with_no_model_the_dock_offers_to_paint_one(brush, dock, layers, scene, wait, press):
    satellite = QgsRasterLayer(str(scene / "satellite.tif"), "satellite")
    dock.inputs.raster.setLayer(QgsProject.instance().addMapLayer(satellite))
    wait(dock.mapping.paint.isVisible)
    brush.start(dock.mapping.paint)
    assert "no model" in brush.painter.words.text()
    brush.painter.classes.add("forest, water")
    brush.drag(at(10, 10), at(10, 20))
    brush.key("2")
    brush.drag(at(54, 10), at(54, 20))
    brush.settle()
    unpainted = at(15, 55), at(50, 55)
    assert list(map(brush.shown_class, unpainted)) == ["forest", "water"]
    assert press(brush.painter.apply) == ""
    landcover = dock.explorer.layer("LANDCOVER")
    assert [mapped_class(landcover, point) for point in unpainted] == ["forest", "water"]


def test_sample_points_stay_hidden_while_painting(brush, dock, press):
    dock.checking.sample.typed.setText("tree, building")
    dock.checking.sample.points.setValue(20)
    press(dock.checking.draw)
    (node,) = QgsProject.instance().layerTreeRoot().findGroup("EvenGround: sample-1").findLayers()
    brush.start()
    assert not node.isVisible()
    node.setItemVisibilityChecked(True)
    assert not node.isVisible()
    brush.painter.finish()
    assert node.isVisible()
    assert (Path(brush.path).exists(), dock.inputs.value("CORRECTIONS")) == (False, None)


def test_the_sample_ends_one_click_from_painting_on_its_own_map(plugin, brush, dock, press, layers):
    assert press(dock.mapping.demo) == ""
    QThreadPool.globalInstance().waitForDone()  # its threads end, as they do when they are idle
    landcover = dock.explorer.layer("LANDCOVER")
    brush.canvas.setDestinationCrs(landcover.crs())
    brush.start(dock.explorer.paint)
    assert list(brush.painter.classes.legend) == [c.label for c in landcover.renderer().classes()]
    assert not brush.painter.live.picture.image.isNull()
    brush.painter.finish()
    assert dock.inputs.request()[1]["ADAPT"] == "auto"  # which the sample needs
    dock.inputs.raster.setLayer(layers["photo"])
    assert "ADAPT" not in dock.inputs.request()[1]
