"""Imagery from a tile server of our own, which can fail in each way that real ones do."""

import socket
import threading
import time
import uuid
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from osgeo import gdal
from qgis import processing
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsNetworkAccessManager,
    QgsProcessingException,
    QgsProject,
    QgsRasterLayer,
    QgsSettings,
)
from qgis.PyQt.QtCore import QBuffer, QThreadPool
from qgis.PyQt.QtGui import QImage

COLOUR = (0x20, 0x4B, 0x2D)
SLOW = "slow"
LOGIN_PAGE = "login page"
CUT_OFF = "cut off"


class Tiles(BaseHTTPRequestHandler):
    """One tile in two gets the server's `fault`, for as many `times` as it says."""

    def do_GET(self):
        server = self.server
        server.asked[self.path] += 1
        is_faulty = server.everywhere or int(self.path.split("/")[-2]) % 2
        fault = server.fault if is_faulty and server.asked[self.path] <= server.times else None
        if fault == SLOW:
            time.sleep(1.5)
            return
        body = b"<p>Log in</p>" if fault == LOGIN_PAGE else server.tile
        self.send_response(fault if isinstance(fault, int) else 200)
        self.send_header("Content-Type", "text/html" if fault == LOGIN_PAGE else "image/png")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "max-age=3600")
        self.end_headers()
        self.wfile.write(body[:40] if fault == CUT_OFF else body)


@pytest.fixture
def tiles(layers):
    """Makes a layer whose every tile is green, but for a fault."""
    image = QImage(256, 256, QImage.Format.Format_RGB32)
    packed = QBuffer()
    image.fill(int.from_bytes(COLOUR, "big"))
    image.save(packed, "png")

    def layer(fault=None, times=1000, everywhere=False):
        vars(server).update(fault=fault, times=times, everywhere=everywhere)
        url = f"http://127.0.0.1:{server.server_port}/{uuid.uuid4()}/{{z}}/{{x}}/{{y}}.png"
        source = (
            f"type=xyz&zmax=19&username=u&password=hunter2&url={url}"  # pragma: allowlist secret
        )
        return QgsProject.instance().addMapLayer(QgsRasterLayer(source, "web", "wms"))

    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        vars(server).update(asked=Counter(), tile=bytes(packed.data()))
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield layer
        server.shutdown()
    QgsSettings().clear()
    QThreadPool.globalInstance().waitForDone()
    QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()


@pytest.fixture
def fetch(plugin, module, layers, wait, monkeypatch):
    """Fetches a layer over the wards, in several blocks. Gives the copy, or why there is none."""
    monkeypatch.setattr(module("ui.algorithms.services"), "BLOCK", 100)
    runner = module("ui.runner").Runner(plugin.iface.window)
    ends = []
    runner.succeeded.connect(lambda results: ends.append(gdal.Open(results["ARGUMENTS"][-1])))
    runner.failed.connect(ends.append)

    def fetched(layer):
        values = {"IMAGERY": layer.id(), "EXTENT": layers["wards"]}
        runner.start(module("ui.algorithms.command").Arguments("segment"), values)
        wait(lambda: ends)
        return ends.pop()

    return fetched


def colours(copy):
    assert not isinstance(copy, str), copy
    return [set(copy.GetRasterBand(band).ReadRaster()) for band in (1, 2, 3, 4)]


WHOLE = [{value} for value in (*COLOUR, 255)]


def test_xyz_imagery_is_fetched_over_the_districts_and_its_password_goes_nowhere(
    dock, layers, tiles, press, tmp_path, module, monkeypatch
):
    commands = []
    process = module("ui.algorithms.process")
    run_program = process.run_program
    monkeypatch.setattr(
        process,
        "run_program",
        lambda command, *rest: commands.append(command) or run_program(command, *rest),
    )
    dock.inputs.raster.setLayer(tiles())
    assert press(dock.mapping.run) == ""
    landcover = dock.explorer.layer("LANDCOVER")
    assert 158 <= landcover.width() <= 164  # 64 m at 0.4 m
    assert "hunter2" not in repr(commands) + (tmp_path / "run-1/summary.json").read_text()
    dock.canvas.setExtent(layers["wards"].extent())
    dock.inputs.fill({"DISTRICTS": None, "raster": tiles(404).id()})
    assert "web has no imagery for " in press(dock.mapping.run)
    landcover = dock.explorer.layer("LANDCOVER")
    assert landcover.width() * 0.4 == pytest.approx(dock.canvas.extent().width(), rel=0.1)
    codes = landcover.dataProvider().block(1, landcover.extent(), 20, 20)
    assert {codes.isNoData(index) for index in range(400)} == {True, False}
    with pytest.raises(QgsProcessingException, match="Give districts, or an extent"):
        processing.run("evenground:segment", {"IMAGERY": tiles(), "OUT": str(tmp_path / "all")})


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (503, "answered HTTP 503"),
        (429, "answered HTTP 429"),
        (403, "password or key"),
        (SLOW, "too slow"),
        (LOGIN_PAGE, "login page"),
        (CUT_OFF, "broke off"),
    ],
)
def test_a_tile_that_fails_is_asked_for_again_and_then_stops_the_run(tiles, fetch, fault, cause):
    if fault == SLOW:
        QgsNetworkAccessManager.setTimeout(1000)
    assert colours(fetch(tiles(fault, times=1))) == WHOLE
    message = fetch(tiles(fault))
    assert cause in message
    assert "127.0.0.1" not in message  # an address can hold a key


def test_a_service_with_no_tiles_there_is_named_as_the_cause(tiles, fetch):
    assert "web has no imagery there" in fetch(tiles(404, everywhere=True))


def test_a_proxy_that_is_gone_is_named_as_the_cause(tiles, fetch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        proxy = {"Enabled": True, "Type": "HttpProxy", "Host": "127.0.0.1"}
        for name, value in (proxy | {"Port": deaf.getsockname()[1]}).items():
            QgsSettings().setValue(f"proxy/proxy{name}", value)
        QThreadPool.globalInstance().waitForDone()  # a thread reads the settings once
        assert "the proxy did not answer" in fetch(tiles())


def test_tiles_come_though_qgis_has_lost_wgs_84_with_a_thread(tiles, fetch):
    layer = tiles()
    QgsCoordinateReferenceSystem.invalidateCache()
    QgsCoordinateTransform.invalidateCache()
    pool = QThreadPool()
    made = threading.Event()
    pool.start(lambda: (QgsCoordinateReferenceSystem("EPSG:4326"), made.set()))
    made.wait()
    QgsCoordinateReferenceSystem("EPSG:4326").toWkt()
    pool.waitForDone()
    assert colours(fetch(layer)) == WHOLE


def test_a_raster_that_is_no_file_is_copied_exactly_or_not_at_all(fetch, scene):
    options = {"outputType": gdal.GDT_UInt16, "noData": 9}
    whole = gdal.Translate("/vsimem/whole.tif", str(scene / "photo.tif"), **options)
    whole.FlushCache()
    copy = fetch(QgsProject.instance().addMapLayer(QgsRasterLayer("/vsimem/whole.tif", "whole")))
    assert copy.GetGeoTransform() == pytest.approx(whole.GetGeoTransform())
    assert copy.ReadRaster(0, 0, 160, 160) == whole.ReadRaster(0, 0, 160, 160)
    assert copy.GetRasterBand(1).GetNoDataValue() == 9

    gdal.Translate("/vsimem/cut.tif", whole, creationOptions=["COMPRESS=DEFLATE"])
    cut = QgsProject.instance().addMapLayer(QgsRasterLayer("/vsimem/cut.tif", "cut"))
    gdal.Unlink("/vsimem/whole.tif")
    file = gdal.VSIFOpenL("/vsimem/cut.tif", "r+b")
    gdal.VSIFTruncateL(file, gdal.VSIStatL("/vsimem/cut.tif").size // 2)
    gdal.VSIFCloseL(file)
    cut.reload()
    assert "could not be fetched whole" in fetch(cut)
