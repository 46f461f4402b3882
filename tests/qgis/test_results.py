import csv
import json
from pathlib import Path

import pytest
from qgis import processing
from qgis.core import (
    QgsLayerTreeModel,
    QgsLayoutExporter,
    QgsLayoutItemLabel,
    QgsLayoutItemLegend,
    QgsProject,
    QgsRasterLayer,
    QgsSingleBandGrayRenderer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest

DASH = "\N{EN DASH}"


def is_visible(layer):
    return QgsProject.instance().layerTreeRoot().findLayer(layer.id()).isVisible()


def legend_words(model, layer):
    node = model.rootGroup().findLayer(layer.id())
    entries = [] if node is None else model.layerLegendNodes(node)
    return [entry.data(Qt.ItemDataRole.DisplayRole) for entry in entries]


@pytest.fixture
def run(dock, press, wait):
    def filled_and_run(**entries):
        dock.inputs.fill(entries)
        assert press(dock.mapping.run) == ""
        wait(lambda: dock.explorer.table.rows)
        return dock.explorer

    return filled_and_run


@pytest.fixture
def add(scene):
    def added(file):
        kind = QgsRasterLayer if file.endswith(".tif") else QgsVectorLayer
        return QgsProject.instance().addMapLayer(kind(str(scene / file), file)).id()

    return added


def test_every_district_is_listed_worst_first_and_linked_to_the_map(
    plugin, run, layers, press, tmp_path
):
    layers["wards"].startEditing()
    far = next(layers["wards"].getFeatures())
    (geometry := far.geometry()).translate(500, 0)
    far.setGeometry(geometry)
    far["name"] = "[% 1 + 1 %]"
    far["fid"] = 9
    layers["wards"].addFeature(far)
    explorer = run(
        job="audit", raster=layers["map"].id(), REFERENCE=layers["labels"].id(), kind="labels"
    )
    table = explorer.table
    districts = explorer.layer("DISTRICT_RESULTS")
    results = [row[-1] for row in table.as_text()[1:]]
    assert results == [*["Fails the pass mark"] * 2, *["Passes"] * 2, "Not measured"]
    for order in (Qt.SortOrder.AscendingOrder, Qt.SortOrder.DescendingOrder):
        table.view.sortByColumn(1, order)
        assert table.as_text()[-1][:2] == ["[% 1 + 1 %]", DASH]
    table.view.selectRow(0)
    assert [feature["fitness"] for feature in districts.selectedFeatures()] == ["passes"]

    explorer.worst.click()
    (row,) = table.view.selectionModel().selectedRows()
    scores = [row["accuracy"] for row in table.rows if "accuracy" in row]
    assert table.model.rows[row.row()]["accuracy"] == min(scores)
    assert plugin.iface.mapCanvas().extent().contains(districts.boundingBoxOfSelected())
    assert is_visible(explorer.layer("MISTAKES"))

    press(explorer.polygons.menu().actions()[0])
    (polygons,) = QgsProject.instance().mapLayersByName("landcover as polygons (audit-1)")
    hectares = sum(feature["hectares"] for feature in polygons.getFeatures())
    assert hectares == pytest.approx(160 * 192 * 0.16 / 1e4, rel=0.01)
    QgsProject.instance().clear()
    assert (explorer.worst.isEnabled(), explorer.panes) == (False, None)


def test_the_pass_mark_is_the_users(run, layers):
    ids = {"raster": layers["map"].id(), "REFERENCE": layers["labels"].id()}
    explorer = run(job="audit", **ids, kind="labels", pass_mark=50)
    assert {row["fitness"] for row in explorer.table.rows} == {"passes"}


def test_mistakes_lie_over_the_imagery_beside_a_reference_in_the_maps_colours(
    plugin, run, layers, scene, tmp_path, wait
):
    explorer = run(
        raster=layers["photo"].id(),
        REFERENCE=layers["labels"].id(),
        kind="labels",
        legend="file",
        table=str(scene / "classes.csv"),
    )
    landcover = explorer.layer("LANDCOVER")
    explorer.worst.click()
    names = "MISTAKES", "IMAGERY", "LANDCOVER", "DISTRICTS"
    assert [is_visible(explorer.layer(name)) for name in names] == [True, True, False, False]
    imagery, mapped, reference = (canvas.layers()[0] for canvas in explorer.panes.canvases)
    assert (imagery, mapped) == (layers["photo"], landcover)
    colours = {entry.label: entry.color for entry in landcover.renderer().classes()}
    styled = {entry.value: entry.color for entry in reference.renderer().classes()}
    assert (styled[1], styled[4]) == (colours["tree"], colours["building"])
    assert layers["labels"].renderer().type() != "paletted"  # the user's own style is untouched

    explorer.table.question.setCurrentText("Hectares on the map")
    explorer.layout_button.click()
    wait(lambda: not explorer.printing.is_busy())
    (layout,) = plugin.iface.designed
    labels = [item.text() for item in layout.items() if isinstance(item, QgsLayoutItemLabel)]
    (caption,) = (text for text in labels if text.startswith("Hectares on the map"))
    assert ("do not quote it" in caption) == bool(explorer.summary["unquotable"])
    legends = [item.model() for item in layout.items() if isinstance(item, QgsLayoutItemLegend)]
    in_project = QgsLayerTreeModel(QgsProject.instance().layerTreeRoot())
    listed = [legend_words(model, landcover) for model in (*legends, in_project)]
    assert list(filter(None, listed)) == [list(colours)] * 2  # with no "Band 1" before them
    exporter = QgsLayoutExporter(layout)
    status = exporter.exportToPdf(str(tmp_path / "page.pdf"), exporter.PdfExportSettings())
    assert status == exporter.ExportResult.Success


@pytest.mark.parametrize(("columns", "pages"), [(3, [1]), (10, [2]), (30, [3, 4])])
def test_a_wide_table_is_printed_whole_and_large_enough_to_read(module, layers, columns, pages):
    printing = module("ui.layout")
    titles = ["District", *(f"class number {n}" for n in range(1, columns))]
    cells = [titles, *[["Hilltop", *["1,234.5"] * (columns - 1)]] * printing.MOST_ROWS]
    layout = printing.new_layout()
    list(
        printing.fill_layout(
            layout, "", [layers["map"]], ["Good."], printing.Table("", cells, 5000)
        )
    )
    tables = layout.multiFrames()
    printed = [cell.content() for table in tables for cell in table.tableContents()[0][1:]]
    assert printed == titles[1:]
    assert layout.pageCollection().pageCount() in pages  # by the width of the system's font
    for table in tables:
        frame = table.frame(0)
        assert table.contentTextFormat().size() >= 7
        assert table.tableContents()[1][0].content() == "Hilltop"
        assert (
            layout.pageCollection()
            .page(frame.page())
            .sceneBoundingRect()
            .contains(frame.sceneBoundingRect())
        )


def test_with_no_districts_a_grid_gives_hectares_and_a_new_run_hides_the_older(run, layers):
    explorer = run(raster=layers["photo"].id(), DISTRICTS=None, square=40)
    first = explorer.layer("LANDCOVER")
    explorer.table.question.setCurrentText("Hectares on the map")
    titles, *rows = explorer.table.as_text()
    assert titles[:3] == ["District", "All built", "building"]
    assert len(rows) >= 4
    assert not explorer.worst.isEnabled()  # nothing was measured
    mapped = sum(row.get("mapped_ha", 0) for row in explorer.table.rows)
    assert mapped == pytest.approx(160 * 192 * 0.16 / 1e4, rel=0.01)
    assert Path(explorer.results["WORKBOOK"]).is_file()
    second = run(square=0).layer("LANDCOVER")
    assert [is_visible(first), is_visible(second)] == [False, True]
    assert first.name() != second.name()


def test_a_built_in_legend_names_a_maps_classes(run, add):
    explorer = run(job="audit", raster=add("worldcover.tif"), map_legend="worldcover")
    explorer.table.question.setCurrentText("Per cent of the mapped land")
    assert any("tree" in title.lower() for title in explorer.table.as_text()[0])


def test_missed_buildings_can_be_stepped_through(plugin, run, add, scene, wait):
    explorer = run(
        job="audit",
        raster=add("roofs.tif"),
        map_legend="file",
        map_table=str(scene / "classes.csv"),
        REFERENCE=add("footprints.gpkg"),
        kind="one class",
    )
    assert explorer.table.question.currentText() == "How many buildings were found?"
    seen = []
    for _ in range(3):
        explorer.stepper.next.click()
        wait(lambda: not explorer.stepper.turns.is_busy())
        (building,) = explorer.layer("OBJECTS").selectedFeatures()
        assert plugin.iface.mapCanvas().extent().contains(building.geometry().boundingBox())
        seen.append((explorer.stepper.place.text(), building["house"]))
    assert seen == [("1 of 2", "b"), ("2 of 2", "d"), ("1 of 2", "b")]


def test_points_in_a_table_with_no_geometry_are_a_reference(run, add, layers):
    ids = {"raster": layers["map"].id(), "REFERENCE": add("points.csv")}
    explorer = run(job="audit", **ids, kind="sample")
    assert explorer.summary["overall"]["n_ref"] == 64


def test_a_change_is_listed_and_its_sample_is_labelled_on_both_dates(dock, run, layers, press):
    explorer = run(job="change", raster=layers["labels"].id(), AFTER=layers["map"].id())
    with Path(explorer.results["TRANSITIONS"]).open(encoding="utf-8-sig") as file:
        changes = [row for row in csv.DictReader(file) if row["from"] != row["to"]]
    assert len(explorer.table.rows) == len(changes) > 0
    assert explorer.table.rows[0]["hectares"] == max(float(row["hectares"]) for row in changes)

    check = dock.checking
    check.sample.fill({"POINTS": 120})
    press(check.draw)
    press(check.label)
    assert (dock.page, "both dates" in check.sample.rows["map"].problem.text()) == (None, True)
    check.sample.fill({"earlier": layers["photo"].id(), "later": layers["photo"].id()})
    press(check.label)
    labeller = dock.page
    assert len(explorer.panes.canvases) == 2
    assert not any(is_visible(explorer.layer(name)) for name in ("CHANGE", "BEFORE", "AFTER"))
    point = labeller.desk.current
    for key in ("3", Qt.Key.Key_Backspace, "1", "2"):
        QTest.keyClick(labeller, key)
    code = labeller.desk.layer.getFeature(point.id())["observed"]
    (land,) = (land for land in labeller.desk.classes if land["code"] == code)
    assert [land["before"], land["after"]] == labeller.desk.covers[:2]
    assert labeller.desk.answered == 1


def test_a_raster_is_read_in_place_as_the_project_shows_it(module, scene):
    in_place = module("ui.algorithms.sources").in_place
    safe = "SENTINEL2_L2A:/vsizip//data/a.zip/a.SAFE/MTD_MSIL2A.xml:10m:EPSG_32632"
    assert in_place(QgsRasterLayer(safe)) == safe
    years = QgsRasterLayer(str(scene / "years.tif"))
    years.setRenderer(QgsSingleBandGrayRenderer(years.dataProvider(), 2))
    assert in_place(years) == years.source()
    years.dataProvider().setUseSourceNoDataValue(1, False)
    assert in_place(years, is_map=True) == f"{years.source()}|band=2|nodata=none"


def test_processing_takes_what_only_the_engine_reads(plugin, scene, tmp_path):
    values = {"MAP": f"{scene}/years.tif|band=2", "DISTRICTS": "grid:40", "OUT": str(tmp_path)}
    results = processing.run("evenground:audit", values | {"REFERENCE": f"{scene}/labels.tif"})
    assert json.loads(results["RESULT"])["summary"]["overall"]["accuracy"] == 1
    assert "OBJECTS" not in results


def test_long_names_that_differ_only_at_the_end_look_different(run, layers):
    wards = layers["wards"]
    wards.startEditing()
    for ward in wards.getFeatures():
        wards.changeAttributeValue(ward.id(), ward.fieldNameIndex("name"), f"{26:<080}{ward.id()}")
    view = run(job="audit", raster=layers["map"].id()).table.view
    cells = (view.visualRect(view.model().index(row, 0)) for row in (1, 2))
    first, second = (view.viewport().grab(cell).toImage() for cell in cells)
    assert first != second
