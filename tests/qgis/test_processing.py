import json
import os
import subprocess
from pathlib import Path

import pytest
from qgis import processing
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsFeatureRequest,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProject,
    QgsRasterLayer,
    QgsVectorFileWriter,
    QgsVectorLayer,
    QgsVectorLayerJoinInfo,
)


def audit(layers, out, **values):
    values = {
        "MAP": layers["map"],
        "DISTRICTS": layers["wards"],
        "REFERENCE": layers["labels"],
        "OUT": str(out),
    } | values
    results = processing.run("evenground:audit", values)
    return list(QgsVectorLayer(results["DISTRICT_RESULTS"]).getFeatures())


def test_released_ids_parameters_and_outputs_keep_working(plugin):
    for name, released in json.loads(Path(__file__).with_name("released.json").read_text()).items():
        algorithm = plugin.provider.algorithm(name)
        parameters = algorithm.parameterDefinitions()
        assert released["parameters"].items() <= {p.name(): p.type() for p in parameters}.items()
        required = {p.name() for p in parameters if not p.checkValueIsAcceptable(None)}
        assert required <= set(released["required"])
        assert set(released["outputs"]) <= {o.name() for o in algorithm.outputDefinitions()}
        assert algorithm.shortHelpString()


def test_a_new_command_needs_only_its_schema(plugin, module, monkeypatch, layers):
    def option(kind, **more):
        return {"title": "Title", "description": "Unlike --group-field.", "kind": kind, **more}

    properties = {"map": option("raster"), "least_size": option("integer", minimum=2, maximum=9)}
    schema = {"title": "Sieve", "description": "", "positional": ["map"], "properties": properties}
    monkeypatch.setitem(module("ui.algorithms.parameters").commands(), "sieve", schema)
    plugin.provider.refreshAlgorithms()
    calls = []
    monkeypatch.setattr(
        module("ui.algorithms.process"), "run_engine", lambda *call: calls.append(call[:2]) or {}
    )
    processing.run("evenground:sieve", {"MAP": layers["map"], "LEAST_SIZE": 4})
    assert calls == [("sieve", ["--least-size=4", "--", layers["map"].source()])]
    with pytest.raises(QgsProcessingException, match="LEAST_SIZE"):
        processing.run("evenground:sieve", {"MAP": layers["map"], "LEAST_SIZE": 10})


@pytest.mark.parametrize(("owner", "is_left"), [("$EVENGROUND_RUN", False), ("another", True)])
def test_after_a_kill_only_the_runs_own_draft_and_lock_are_removed(
    plugin, module, layers, tmp_path, monkeypatch, owner, is_left
):
    files = module("common.files")
    draft = tmp_path / "out" / files.DRAFT
    draft.mkdir(parents=True)
    draft.with_name(files.LOCK).touch()
    killed = tmp_path / "python"
    killed.write_text(f'#!/bin/sh\nprintf "{owner}" > "{draft / files.OWNER}"\nkill -9 $$\n')
    killed.chmod(0o700)
    monkeypatch.setenv("EVENGROUND_PYTHON", str(killed))
    with pytest.raises(QgsProcessingException, match="stopped unexpectedly"):
        audit(layers, draft.parent)
    assert (draft.exists(), draft.with_name(files.LOCK).exists()) == (is_left, is_left)


def test_options_reach_the_engine_whatever_qgis_put_in_the_environment(
    plugin, layers, tmp_path, monkeypatch
):
    for name in ("PYTHONHOME", "PROJ_LIB", "PROJ_DATA", "GDAL_DATA"):
        monkeypatch.setenv(name, str(tmp_path))
    features = audit(layers, tmp_path / "out", GROUP_FIELD="setting", TOLERANCE=0.02, SEED=3)
    settings = json.loads((tmp_path / "out" / "summary.json").read_bytes())["settings"]
    assert (settings["tolerance"], settings["seed"], settings["districts"]) == (
        0.02,
        3,
        "wards.gpkg",
    )
    assert [feature["verdict"] for feature in features] == ["better", "better", "worse", "worse"]


def test_a_selection_of_a_scratch_layer_with_unsaved_edits(plugin, layers, tmp_path):
    scratch = QgsProject.instance().addMapLayer(layers["wards"].materialize(QgsFeatureRequest()))
    scratch.startEditing()
    scratch.changeAttributeValue(2, scratch.fields().indexOf("name"), "-- édité")
    scratch.selectByIds([2, 3])
    features = audit(
        layers, tmp_path, DISTRICTS=QgsProcessingFeatureSourceDefinition(scratch.id(), True)
    )
    assert sorted(feature["name"] for feature in features) == ["-- édité", "ward 2"]


def test_earlier_results_are_kept_unless_overwrite_is_ticked(plugin, layers, tmp_path):
    audit(layers, tmp_path)
    with pytest.raises(QgsProcessingException, match="already holds results"):
        audit(layers, tmp_path)
    assert len(audit(layers, tmp_path, OVERWRITE=True)) == 4


def test_segment_gives_a_map(plugin, layers, tmp_path):
    results = processing.run(
        "evenground:segment", {"IMAGERY": layers["photo"], "OUT": str(tmp_path)}
    )
    assert Path(results["LANDCOVER"]) == tmp_path / "landcover.tif"


def test_a_model_chains_the_algorithms_from_plain_paths_as_batch_mode_gives_them(
    plugin, scene, tmp_path
):
    model = QgsProcessingModelAlgorithm()
    given = QgsProcessingModelChildParameterSource
    steps = {
        "segment": {
            "IMAGERY": str(scene / "photo.tif"),
            "ADAPT": None,
            "OVERWRITE": False,
            "MODEL": "",
        },
        "sample": {
            "DISTRICTS": str(scene / "wards.gpkg"),
            "POINTS": "40",
            "GROUP_FIELD": "setting",
        },
    }
    for name, values in steps.items():
        child = QgsProcessingModelChildAlgorithm(f"evenground:{name}")
        child.setChildId(name)
        for key, value in (values | {"OUT": str(tmp_path / name)}).items():
            child.addParameterSources(key, [given.fromStaticValue(value)])
        if name == "sample":
            child.addParameterSources("RASTER", [given.fromChildOutput("segment", "LANDCOVER")])
        model.addChildAlgorithm(child)
    processing.run(model, {})
    assert QgsVectorLayer(f"{tmp_path}/sample/field.gpkg|layername=points").featureCount() == 40


def test_qgis_process_runs_an_audit(scene, tmp_path):
    (plugins := tmp_path / "plugins").mkdir()
    (plugins / "evenground").symlink_to(Path(__file__).parents[2])
    environment = os.environ | {
        "QGIS_PLUGINPATH": str(plugins),
        "QGIS_CUSTOM_CONFIG_PATH": str(tmp_path),
    }
    folder = Path(QgsApplication.prefixPath(), "bin")
    program = next(p for p in (folder / "qgis_process.bin", folder / "qgis_process") if p.exists())
    environment["PATH"] = f"{folder}:{environment['PATH']}"
    values = [
        f"MAP={scene}/map.tif",
        f"DISTRICTS={scene}/wards.gpkg",
        f"REFERENCE={scene}/labels.tif",
        f"OUT={tmp_path}/out",
    ]
    subprocess.run([program, "plugins", "enable", "evenground"], env=environment, check=True)
    subprocess.run([program, "run", "evenground:audit", "--", *values], env=environment, check=True)
    assert json.loads((tmp_path / "out/summary.json").read_bytes())["overall"]["n_ref"] == 160 * 160


def test_a_filtered_layer_with_a_joined_field_from_a_database(plugin, layers, tmp_path):
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = "SQLite"
    options.layerName = "wards"
    options.datasourceOptions = ["SPATIALITE=YES"]
    QgsVectorFileWriter.writeAsVectorFormatV3(
        layers["wards"],
        str(tmp_path / "d.sqlite"),
        QgsProject.instance().transformContext(),
        options,
    )
    stored = QgsVectorLayer(
        f"dbname='{tmp_path}/d.sqlite' table=\"wards\" (GEOMETRY)", "stored", "spatialite"
    )
    stored.setSubsetString("name != 'ward 0'")
    (tmp_path / "zones.csv").write_text("name,zone\nward 1,a\nward 2,b\nward 3,b\n")
    zones = QgsVectorLayer(str(tmp_path / "zones.csv"), "z")
    join = QgsVectorLayerJoinInfo()
    QgsProject.instance().addMapLayers([stored, zones])
    join.setJoinLayer(zones)
    join.setJoinFieldName("name")
    join.setTargetFieldName("name")
    stored.addJoin(join)
    features = audit(layers, tmp_path / "out", DISTRICTS=stored, GROUP_FIELD="z_zone")
    assert [feature["audit_group"] for feature in features] == ["a", "b", "b"]


def test_coordinate_systems_that_are_set_only_in_the_project(plugin, layers, tmp_path):
    expected = [feature["miou"] for feature in audit(layers, tmp_path / "plain")]
    for layer in layers.values():
        layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32731"))
    assert [feature["miou"] for feature in audit(layers, tmp_path / "moved")] == expected
    assert QgsRasterLayer(str(tmp_path / "moved/errors.tif")).crs().authid() == "EPSG:32731"
