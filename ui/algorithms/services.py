"""Copy part of a raster from a service or a database: whole, or not at all.

QGIS draws a tile that fails or times out as transparent, and reports nothing. So the replies are
watched here, and a block is asked for again for as long as that brings more of its tiles.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsNetworkAccessManager,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsRasterBlock,
    QgsRasterBlockFeedback,
    QgsRasterDataProvider,
    QgsRasterFileWriter,
    QgsRasterLayer,
    QgsRasterPipe,
    QgsRectangle,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QRect, Qt, QThread
from qgis.PyQt.QtGui import QImage
from qgis.PyQt.QtNetwork import (
    QNetworkAccessManager,
    QNetworkProxyQuery,
    QNetworkReply,
    QNetworkRequest,
)

from ..resources import tr
from .sources import map_units, scratch_file

MOST_PIXELS = 400_000_000
BLOCK = 1024  # pixels a side. A block's tiles queue together, and their time runs as they wait.
LEAST_BLANK = 0.001  # of the pixels, to be worth a warning; fewer are seams between tiles
RGBA = 4
GEOTIFF = ["TILED=YES", "INTERLEAVE=BAND", "SPARSE_OK=YES", "COMPRESS=DEFLATE", "ZLEVEL=1"]
DIRECT = Qt.ConnectionType.DirectConnection
Error = QNetworkReply.NetworkError


class Fetch:
    """Make it on the main thread, and call it in the background.

    Args:
        layer: The raster.
        extent: The part to copy, in the layer's coordinate system.
        metres: The pixel size to fetch at, where the layer has none of its own.

    Raises:
        QgsProcessingException: The part is empty or too large, or the copy cannot be started.
    """

    def __init__(self, layer: QgsRasterLayer, extent: QgsRectangle, metres: float) -> None:
        self.name = layer.name()
        self.area, self.pixels = _grid(layer, extent, metres)
        self.path = scratch_file(self.name, "tif")
        self._pipe = QgsRasterPipe()  # which owns the source
        self._pipe.set(_clone(layer))
        source = self._source = self._pipe.provider()
        self._is_picture = QgsRasterBlock.typeIsColor(source.dataType(1))
        # Not in the background, where QGIS 3.22 would lose its coordinate system afterwards.
        self._target = self._create(layer.crs())
        for provider in (source, self._target):
            provider.moveToThread(None)  # so that the background can take it

    def __call__(self, feedback: QgsProcessingFeedback) -> str:
        """Write the GeoTIFF, and return its path.

        Args:
            feedback: Takes the progress, and a warning where the service has no imagery for a part.

        Raises:
            QgsProcessingException: A part did not come, all is blank, or the user cancelled.
        """
        feedback.setProgressText(tr("Fetching {}").format(self.name))
        for provider in (self._source, self._target):
            provider.moveToThread(QThread.currentThread())
        width = self.pixels.width()
        height = self.pixels.height()
        corners = list(product(range(0, height, BLOCK), range(0, width, BLOCK)))
        blank = 0
        try:
            for number, (top, left) in enumerate(corners, 1):
                blank += self._copy(QRect(left, top, BLOCK, BLOCK) & self.pixels, feedback)
                feedback.setProgress(100 * number / len(corners))
        finally:
            sip.delete(self._target)  # which closes the file
        share = blank / (width * height)
        if share == 1:
            message = tr(
                "{} has no imagery there. Check its address and its greatest zoom level, and that "
                "it covers the place."
            )
            raise QgsProcessingException(message.format(self.name))
        if share >= LEAST_BLANK:
            message = tr("{} has no imagery for {:.1%} of what was fetched. That is left unmapped.")
            feedback.pushWarning(message.format(self.name, share))
        return self.path

    def _create(self, crs: QgsCoordinateReferenceSystem) -> QgsRasterDataProvider:
        source = self._source
        writer = QgsRasterFileWriter(self.path)
        writer.setCreateOptions([*GEOTIFF, "BIGTIFF=IF_SAFER"])
        kind = Qgis.DataType.Byte if self._is_picture else source.dataType(1)
        bands = RGBA if self._is_picture else source.bandCount()
        size = self.pixels.width(), self.pixels.height()
        target = writer.createMultiBandRaster(kind, *size, self.area, crs, bands)
        if target is None or not target.isValid():
            raise self._unwritten()
        for band in range(1, source.bandCount() + 1):
            if source.sourceHasNoDataValue(band):
                target.setNoDataValue(band, source.sourceNoDataValue(band))
        return target

    def _copy(self, window: QRect, feedback: QgsProcessingFeedback) -> int:
        """Copy one block, and return how many of its pixels are transparent."""
        bands = range(1, self._source.bandCount() + 1)
        blocks = [self._read(band, window, feedback) for band in bands]
        if self._is_picture:
            blocks = _channels(blocks[0].image())
        for band, block in enumerate(blocks, 1):
            block.convert(self._target.dataType(band))
            if not self._target.writeBlock(block, band, window.left(), window.top()):
                raise self._unwritten()
        return bytes(blocks[-1].data()).count(0) if self._is_picture else 0

    def _read(self, band: int, window: QRect, feedback: QgsProcessingFeedback) -> QgsRasterBlock:
        across = self.area.width() / self.pixels.width()
        down = self.area.height() / self.pixels.height()
        left = self.area.xMinimum() + window.left() * across
        top = self.area.yMaximum() - window.top() * down
        part = QgsRectangle(left, top - window.height() * down, left + window.width() * across, top)
        fewest = math.inf
        while not feedback.isCanceled():
            watcher = QgsRasterBlockFeedback()
            feedback.canceled.connect(watcher.cancel, DIRECT)
            with _watching_replies(self._is_picture) as faults:
                block = self._source.block(band, part, window.width(), window.height(), watcher)
            causes = list(filter(None, faults.values()))
            if not causes and (watcher.errors() or not block.isValid()):  # they can hold a key
                causes = [tr("a part could not be read. Check the connection.")]
            if not causes:
                return block
            if len(causes) >= fewest:
                message = tr("{} could not be fetched whole: {}")
                raise QgsProcessingException(message.format(self.name, causes[0]))
            fewest = len(causes)
        raise QgsProcessingException(tr("Cancelled."))

    def _unwritten(self) -> QgsProcessingException:
        message = tr("{} cannot be copied to {}. Check that the disk has room.")
        return QgsProcessingException(message.format(self.name, self.path))


def _grid(layer: QgsRasterLayer, extent: QgsRectangle, metres: float) -> tuple[QgsRectangle, QRect]:
    """Return the whole pixels that cover an extent: in map units, and as columns and rows."""
    whole = layer.extent()
    extent = extent.intersect(whole)
    if extent.isEmpty():
        message = tr(
            "{} is not a file, so only a part of it can be read. Give districts, or an extent, that lie on it."
        )
        raise QgsProcessingException(message.format(layer.name()))
    left = extent.xMinimum()
    top = extent.yMaximum()
    if layer.dataProvider().xSize():  # keep to its own pixel grid
        across = layer.rasterUnitsPerPixelX()
        down = layer.rasterUnitsPerPixelY()
        left -= (left - whole.xMinimum()) % across
        top += (whole.yMaximum() - top) % down
    else:
        across, down = map_units(metres, extent, layer.crs())
    width = math.ceil((extent.xMaximum() - left) / across)
    height = math.ceil((top - extent.yMinimum()) / down)
    if width * height > MOST_PIXELS:
        message = tr(
            "That part of {} is {:,} megapixels; the most that is fetched is {:,}. Choose fewer districts."
        )
        raise QgsProcessingException(
            message.format(layer.name(), width * height // 10**6, MOST_PIXELS // 10**6)
        )
    area = QgsRectangle(left, top - height * down, left + width * across, top)
    return area, QRect(0, 0, width, height)


def _clone(layer: QgsRasterLayer) -> QgsRasterDataProvider:
    """Where QGIS 3.22 has lost WGS 84 with a thread, a new XYZ source would be 360 metres wide."""
    if not QgsCoordinateReferenceSystem("EPSG:4326").toWkt():
        QgsCoordinateReferenceSystem.invalidateCache()
        QgsCoordinateTransform.invalidateCache()
    return layer.dataProvider().clone()


def _channels(image: QImage) -> list[QgsRasterBlock]:
    """Split a picture into red, green, blue and alpha."""
    image = image.convertToFormat(QImage.Format.Format_RGBA8888)
    pixels = image.constBits().asstring(image.sizeInBytes())
    blocks = [
        QgsRasterBlock(Qgis.DataType.Byte, image.width(), image.height()) for _ in range(RGBA)
    ]
    for channel, block in enumerate(blocks):
        block.setData(pixels[channel::RGBA])
    return blocks


@contextmanager
def _watching_replies(are_pictures: bool) -> Iterator[dict[str, str]]:
    """Note, by address, what was wrong with this thread's last reply from it."""
    faults = {}
    manager = QgsNetworkAccessManager.instance()

    def note(reply: QNetworkReply) -> None:
        fault = faults[reply.url().toString()] = _fault(reply, are_pictures)
        if fault and manager.cache() is not None:  # or a login page would be served for a day
            manager.cache().remove(reply.url())

    # Qt's own signal, which comes before the reply is read. QGIS's has the same name.
    finished = QNetworkAccessManager.finished.__get__(manager)
    connection = finished.connect(note, DIRECT)
    try:
        yield faults
    finally:
        finished.disconnect(connection)


def _fault(reply: QNetworkReply, is_picture: bool) -> str:
    """Word why a reply brought no data, without its address. A tile that does not exist is no fault."""
    error = reply.error()
    status = reply.attribute(QNetworkRequest.Attribute.HttpStatusCodeAttribute) or 200
    if error in (Error.ContentNotFoundError, Error.ContentGoneError):
        return ""
    if _is_the_proxys(reply):
        return tr("the proxy did not answer, or refused. Check Settings > Options > Network.")
    if error in (Error.OperationCanceledError, Error.TimeoutError):
        return tr(
            "the server was too slow. Try again, or raise the timeout in Settings > Options > Network."
        )
    if status in (401, 403):
        return tr("the server refused (HTTP {}). Check the layer's password or key.").format(status)
    if status >= 400:
        return tr("the server answered HTTP {}. Try again later.").format(status)
    if error != Error.NoError:
        return tr("the server could not be reached, or broke off. Check the connection.")
    if is_picture and status == 200 and QImage.fromData(reply.peek(reply.size())).isNull():
        return tr("the server sent something that is no image, such as an error or a login page.")
    return ""


def _is_the_proxys(reply: QNetworkReply) -> bool:
    """Say whether the error is a proxy's. For plain HTTP, Qt reports one as if it were the server."""
    if reply.error() in (Error.ConnectionRefusedError, Error.HostNotFoundError):
        proxies = reply.manager().proxyFactory().queryProxy(QNetworkProxyQuery(reply.url()))
        return any(proxy.hostName() for proxy in proxies)
    return bool(Error.ProxyConnectionRefusedError <= reply.error() <= Error.UnknownProxyError)
