from pathlib import Path

import pytest
from qgis.core import QgsApplication, QgsExpression, QgsFeature, QgsProject, QgsTask, QgsVectorLayer


def choose(box, value):
    box.setCurrentIndex(box.findData(value))


def loaded(output):
    layers = QgsProject.instance().mapLayers().values()
    (layer,) = (layer for layer in layers if layer.customProperty("evenground/output") == output)
    return layer


def engines(folder):
    """The running processes that were told to write to `folder`."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [path.parent.name] * (str(folder).encode() in path.read_bytes())
        except OSError:
            continue
    return found


def test_a_filled_dock_runs_the_engine_and_loads_both_layers_styled(dock, layers, scene, wait):
    form = dock.inputs
    stages = []
    form.raster.setLayer(layers["photo"])
    form.districts.setLayer(layers["wards"])
    assert (form.group_field.currentField(), form.name_field.currentField()) == ("setting", "name")
    form.reference.setLayer(layers["labels"])
    choose(form.kind, "labels")
    choose(form.legend, "file")
    form.classes.setFilePath(str(scene / "classes.csv"))
    dock.runner.stage.connect(stages.append)
    dock.mapping.run.click()
    assert dock.status.cancel.isVisible()  # the click returned while the engine still runs
    wait(lambda: not dock.is_busy())

    assert "district" in dock.explorer.headline.text()
    assert "Mapping land cover" in stages
    assert [entry.label for entry in loaded("LANDCOVER").renderer().classes()][:2] == [
        "building",
        "paved",
    ]
    districts = loaded("DISTRICT_RESULTS")
    assert [feature["audit_group"] for feature in districts.getFeatures()] == [
        "town",
        "town",
        "country",
        "country",
    ]
    assert districts.attributeAlias(districts.fields().indexOf("miou")) == "Mean IoU"
    rules = districts.renderer().rootRule().children()
    assert not any(QgsExpression(rule.filterExpression()).hasParserError() for rule in rules)
    assert sum(len(list(districts.getFeatures(rule.filterExpression()))) for rule in rules) == 4
    assert dock.explorer.report.isEnabled()


def test_the_dock_asks_what_the_reference_is_and_another_map_gets_no_verdict(dock, layers, wait):
    choose(dock.inputs.job, "audit")
    dock.inputs.raster.setLayer(layers["map"])
    dock.inputs.reference.setLayer(layers["labels"])
    dock.mapping.run.click()
    assert dock.runner.task is None
    assert "what kind of reference" in dock.inputs.rows["kind"].problem.text()
    choose(dock.inputs.kind, "map")
    dock.mapping.run.click()
    wait(lambda: not dock.is_busy())
    assert {feature["evidence"] for feature in loaded("DISTRICT_RESULTS").getFeatures()} == {
        "agreement"
    }


def test_cancel_leaves_no_process_and_no_half_result(dock, tmp_path, wait):
    dock.mapping.demo.click()
    wait(lambda: dock.status.text().startswith("Learning"))
    assert engines(tmp_path)
    assert list(tmp_path.iterdir())
    dock.status.cancel.click()
    wait(lambda: not dock.is_busy(), 20)
    assert dock.status.text().startswith("Cancelled")
    assert not engines(tmp_path)
    assert not list(tmp_path.iterdir())
    assert not QgsProject.instance().layerTreeRoot().findGroups()


def test_unloading_during_a_run_ends_the_engine(plugin, dock, tmp_path, wait):
    dock.mapping.demo.click()
    wait(lambda: list(tmp_path.iterdir()))
    plugin.unload()
    assert not engines(tmp_path)
    wait(lambda: not QgsApplication.taskManager().countActiveTasks())
    assert not plugin.iface.actions
    assert QgsApplication.processingRegistry().providerById("evenground") is None


def test_bad_input_shows_its_cause_and_next_step(dock, layers, wait):
    dock.inputs.raster.setLayer(layers["labels"])
    dock.mapping.run.click()
    wait(lambda: not dock.is_busy())
    assert "needs the bands red, green, blue" in dock.status.text()
    assert dock.mapping.run.isEnabled()


@pytest.mark.parametrize(
    ("python", "message"),
    [("/bin/false", "stopped unexpectedly"), ("/absent", "cannot be started")],
)
def test_a_broken_engine_is_a_message(dock, wait, monkeypatch, python, message):
    monkeypatch.setenv("EVENGROUND_PYTHON", python)
    dock.mapping.demo.click()
    wait(lambda: not dock.is_busy())
    assert message in dock.status.text()


def test_a_problem_shows_beside_its_field_before_any_run(dock, layers, wait):
    dock.inputs.raster.setLayer(layers["labels"])
    wait(lambda: dock.inputs.rows["raster"].problem.isVisible())
    assert "needs the bands red, green, blue" in dock.inputs.rows["raster"].problem.text()
    dock.mapping.run.click()
    assert dock.runner.task is None
    dock.inputs.raster.setLayer(layers["photo"])
    wait(dock.mapping.estimate.text)
    assert not dock.inputs.rows["raster"].problem.isVisible()
    assert "red, green, blue" in dock.inputs.seen.text()
    assert not dock.inputs.thumbnail.pixmap().isNull()


def test_editing_the_form_gives_qgis_no_failed_task_to_announce(dock, layers, wait):
    statuses = []
    manager = QgsApplication.taskManager()
    connection = manager.statusChanged.connect(lambda _, status: statuses.append(status))
    preview = dock.mapping.preview
    dock.inputs.raster.setLayer(layers["photo"])
    wait(lambda: preview.runner.task)
    dock.inputs.raster.setLayer(layers["labels"])
    wait(lambda: preview.found)
    manager.statusChanged.disconnect(connection)
    assert QgsTask.TaskStatus.Terminated not in statuses


def test_classes_are_matched_in_the_table_and_the_project_remembers(
    plugin, dock, layers, wait, press, tmp_path
):
    form = dock.inputs
    form.raster.setLayer(layers["photo"])
    form.reference.setLayer(layers["labels"])
    choose(form.kind, "labels")
    wait(lambda: form.matching.rowCount() == 5)
    for row, name in enumerate(["tree", "grass", "paved", "building", ""]):
        choose(form.matching.cellWidget(row, 0), name)
    assert press(dock.mapping.run) == ""
    row = next(loaded("DISTRICT_RESULTS").getFeatures())
    assert (bool(row["iou_water"]), row["n_ref"] < 80 * 80) == (False, True)
    form.adapt.setChecked(True)
    form.remember()
    QgsProject.instance().addMapLayer(layers["map"].clone()).setName("a layer that sorts first")
    before = form.values(), form.matching.value(), True
    QgsProject.instance().write(str(tmp_path / "project.qgz"))
    QgsProject.instance().clear()
    assert not form.values().get("REFERENCE")
    QgsProject.instance().read(str(tmp_path / "project.qgz"))
    assert (form.values(), form.matching.value(), form.adapt.isChecked()) == before


def test_a_trial_maps_only_what_is_on_screen(plugin, dock, layers, press):
    dock.inputs.raster.setLayer(layers["photo"])
    plugin.iface.mapCanvas().setExtent(layers["photo"].extent().scaled(0.2))
    assert press(dock.mapping.trial) == ""
    provider = loaded("LANDCOVER").dataProvider()
    whole = layers["photo"].extent()
    assert provider.sample(whole.center(), 1)[1]
    assert not provider.sample(whole.scaled(0.95).center().project(45, 50), 1)[1]


def test_footprints_are_not_taken_for_the_districts(plugin, scene, wait):
    plugin.action.trigger()
    wait(lambda: plugin.dock)
    form = plugin.dock.inputs
    assert form.value("DISTRICTS") == "grid"
    both = [QgsVectorLayer(str(scene / f"{name}.gpkg"), name) for name in ("footprints", "wards")]
    footprints, wards = QgsProject.instance().addMapLayers(both)
    assert form.districts.currentLayer() == wards
    form.fill({"DISTRICTS": footprints.id(), "REFERENCE": footprints.id()})
    assert "also the reference" in form.missing()["DISTRICTS"]


def test_a_classes_file_is_read_in_the_encoding_that_is_chosen(dock, layers, press, wait, tmp_path):
    names = ["forêt", "prairie", "pavé", "bâti", "eau"]
    rows = ["code,name", *(f"{code},{name}" for code, name in enumerate(names, 1))]
    (table := tmp_path / "légende.csv").write_text("\n".join(rows), "cp1252")
    layers["wards"].startEditing()
    layers["wards"].changeAttributeValue(1, layers["wards"].fields().indexOf("name"), "São João")
    form = dock.inputs
    form.fill({"job": "audit", "raster": layers["map"].id(), "map_legend": "file"})
    form.fill({"map_table": str(table)})
    assert "“encoding”" in press(dock.mapping.run)
    assert form.rows["ENCODING"].widget.isVisible()
    form.fill({"ENCODING": "cp1252", "REFERENCE": layers["labels"].id(), "kind": "labels"})
    wait(lambda: form.matching.rowCount() == 5)
    choose(form.matching.cellWidget(0, 0), "bâti")  # so the dock writes a table of its own
    assert press(dock.mapping.run) == ""
    assert dock.explorer.summary["map_classes"] == names
    assert "São João" in [ward["name"] for ward in loaded("DISTRICT_RESULTS").getFeatures()]
    assert dock.explorer.summary["reference_classes"]["1"] == "bâti"
    assert press(dock.explorer.polygons.menu().actions()[0]) == ""
    assert press(dock.checking.draw).startswith("Estimate")


@pytest.mark.parametrize(("last", "guess"), [("RURAL", "TIPO"), ("URBANO", ""), (None, "")])
def test_a_group_field_is_guessed_where_the_villages_come_last(dock, last, guess):
    tracts = QgsVectorLayer("Polygon?field=TIPO:string", "tracts", "memory")
    features = [QgsFeature(tracts.fields()) for _ in range(470)]
    for number, feature in enumerate(features):
        feature["TIPO"] = "URBANO" if number < 460 else last
    tracts.dataProvider().addFeatures(features)
    dock.inputs.districts.setLayer(QgsProject.instance().addMapLayer(tracts))
    assert dock.inputs.group_field.currentField() == guess


def test_each_job_gets_back_its_own_kind_of_raster(dock, layers):
    form = dock.inputs
    QgsProject.instance().addMapLayer(layers["photo"].clone()).setName("an older photo")
    form.raster.setLayer(layers["photo"])
    choose(form.job, "audit")
    form.raster.setLayer(layers["map"])
    for job, name in (("run", "photo"), ("audit", "map"), ("change", "map"), ("run", "photo")):
        choose(form.job, job)
        assert form.raster.currentLayer() == layers[name]
