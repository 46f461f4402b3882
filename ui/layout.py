"""A page for a director: the map with its key, the headline, and the table of districts."""

from __future__ import annotations

import math
from itertools import count
from typing import NamedTuple

from qgis.core import (
    QgsCoordinateTransform,
    QgsLayoutFrame,
    QgsLayoutItem,
    QgsLayoutItemLabel,
    QgsLayoutItemLegend,
    QgsLayoutItemManualTable,
    QgsLayoutItemMap,
    QgsLayoutItemPage,
    QgsLayoutItemScaleBar,
    QgsLayoutPoint,
    QgsLayoutSize,
    QgsLayoutUtils,
    QgsLegendStyle,
    QgsMapLayer,
    QgsPrintLayout,
    QgsProject,
    QgsTableCell,
    QgsTextFormat,
)
from qgis.PyQt.QtCore import QRectF, QSizeF, Qt
from qgis.PyQt.QtGui import QColor, QFont, QFontMetricsF

from .algorithms.outputs import outputs
from .layers import OURS, drop_band_title, is_paletted
from .resources import tr
from .turns import Work

# Millimetres on A4, on its side.
TITLE = QRectF(10, 9, 277, 12)
MAP = QRectF(10, 22, 165, 131)
KEYS = QRectF(8, 162, 167, 40)
COLUMN = QRectF(181, 22, 106, 180)
PAGE = QRectF(10, 10, 277, 192)
FIRST_KEY_WIDTH = 52
KEY_ROWS = 7
ROW_HEIGHT = 4.7
CELL_MARGIN = 1
GAP = 3
POINT_SIZES = (9, 8, 7, 6, 5, 4)  # the largest that fits is used
TABLE_SIZES = (8, 7)
MOST_ROWS = int(PAGE.height() / ROW_HEIGHT)


class Table(NamedTuple):
    """What is printed of a table.

    Attributes:
        caption: What it shows, and in what unit.
        cells: Column titles, then its first `MOST_ROWS` rows. As many are printed as fit.
        length: How many rows it has in all.
    """

    caption: str
    cells: list[list[str]]
    length: int


def new_layout() -> QgsPrintLayout:
    """Add a layout of one empty page to the project, and return it."""
    project = QgsProject.instance()
    layout = QgsPrintLayout(project)
    layout.initializeDefaults()
    names = (f"EvenGround {number}" for number in count(1))
    layout.setName(next(name for name in names if not project.layoutManager().layoutByName(name)))
    project.layoutManager().addLayout(layout)
    return layout


def fill_layout(
    layout: QgsPrintLayout, title: str, layers: list[QgsMapLayer], headline: list[str], table: Table
) -> Work[None]:
    """Lay a result out.

    Args:
        layout: A new one.
        title: The page's.
        layers: What the map shows, the top layer first. That one sets the extent.
        headline: The summary's sentences.
        table: It stands under the headline or, if it is too wide to read there, on further pages.
    """
    _add_label(layout, title, _font(20), TITLE)
    picture = _add_map(layout, layers)
    for number, layer in enumerate(layers):
        yield
        classes = len(layer.renderer().classes()) if is_paletted(layer) else 0
        columns = max(3, math.ceil(classes / KEY_ROWS)) if classes else 1
        _add_legend(picture, layer, KEYS.adjusted(number * FIRST_KEY_WIDTH, 0, 0, 0), columns)
    yield
    room = _add_label(layout, headline[0], _font(12, bold=True), COLUMN)
    rest = "\n\n".join(headline[1:])
    fonts = (_font(size) for size in POINT_SIZES)
    fitting = (
        font for font in fonts if _measure(rest, font, room.width()).height() < 0.7 * room.height()
    )
    room = _add_label(layout, rest, next(fitting, _font(POINT_SIZES[-1])), room)
    yield
    if sum(_widths(table.cells, TABLE_SIZES[-1])) <= room.width():
        _add_table(layout, table, room)
    else:
        for cells in _split(table.cells):
            yield
            _add_table(layout, table._replace(cells=cells), _add_page(layout))


def _add_map(layout: QgsPrintLayout, layers: list[QgsMapLayer]) -> QgsLayoutItemMap:
    picture = _place(QgsLayoutItemMap(layout), MAP)
    picture.setCrs(layers[-1].crs())
    picture.setLayers(layers)
    picture.setKeepLayerSet(True)
    transform = QgsCoordinateTransform(layers[0].crs(), picture.crs(), layout.project())
    picture.zoomToExtent(transform.transformBoundingBox(layers[0].extent()).scaled(1.04))
    picture.setFrameEnabled(True)
    bar = QgsLayoutItemScaleBar(layout)
    bar.setLinkedMap(picture)
    bar.applyDefaultSettings()
    bar.setTextFormat(_text_format(7))
    bar.setHeight(1.5)
    bar.setLabelBarSpace(1)
    bar.applyDefaultSize(bar.guessUnits())
    _place(bar, QRectF(MAP.left() - 1, MAP.bottom() + 0.5, 40, 7))
    return picture


def _add_legend(picture: QgsLayoutItemMap, layer: QgsMapLayer, box: QRectF, columns: int) -> None:
    legend = _place(QgsLayoutItemLegend(picture.layout()), box)
    legend.setLinkedMap(picture)
    legend.setAutoUpdateModel(False)
    legend.model().rootGroup().clear()
    node = legend.model().rootGroup().addLayer(layer)
    if output := outputs().get(layer.customProperty(OURS)):
        node.setCustomProperty("legend/title-label", output.title)
    drop_band_title(node)
    legend.model().refreshLayerLegend(node)
    legend.setStyleFont(QgsLegendStyle.Style.Subgroup, _font(8, bold=True))
    legend.setStyleFont(QgsLegendStyle.Style.SymbolLabel, _font(8 if columns <= 4 else 5))
    legend.setSymbolWidth(7 if columns <= 3 else 3)
    legend.setSymbolHeight(3)
    legend.setColumnCount(columns)
    legend.setColumnSpace(5 if columns <= 3 else 1)
    legend.setSplitLayer(True)


def _add_label(layout: QgsPrintLayout, text: str, font: QFont, box: QRectF) -> QRectF:
    """Add wrapped text at the top of a box, and return the part of the box that is left."""
    height = _measure(text, font, box.width()).height() + GAP
    label = QgsLayoutItemLabel(layout)
    # A label runs whatever stands between [% and %], and the headline quotes the user's own names.
    label.setText(text.replace("[%", "[\N{ZERO WIDTH SPACE}%"))
    label.setFont(font)
    label.setHAlign(Qt.AlignmentFlag.AlignLeft)
    _place(label, QRectF(box.left(), box.top(), box.width(), height))
    return box.adjusted(0, height, 0, 0)


def _add_page(layout: QgsPrintLayout) -> QRectF:
    """Add a page like the first, and return the box within its margins."""
    pages = layout.pageCollection()
    page = QgsLayoutItemPage(layout)
    page.setPageSize(pages.page(0).pageSize())
    pages.addPage(page)
    return PAGE.translated(page.pos())


def _widths(cells: list[list[str]], size: int) -> list[float]:
    """Return the millimetres that each column needs, at a size in points."""
    texts = ("\n".join(column) for column in zip(*cells))
    return [_measure(text, _font(size), 1000).width() + 2 * CELL_MARGIN for text in texts]


def _split(cells: list[list[str]]) -> list[list[list[str]]]:
    """Share a table's columns among pages, each of which repeats the first."""
    widths = _widths(cells, TABLE_SIZES[-1])
    pages = [[0]]
    for column in range(1, len(widths)):
        if sum(widths[other] for other in (*pages[-1], column)) > PAGE.width():
            pages.append([0])
        pages[-1].append(column)
    return [[[row[column] for column in page] for row in cells] for page in pages]


def _add_table(layout: QgsPrintLayout, table: Table, box: QRectF) -> None:
    box = _add_label(layout, table.caption, _font(8, bold=True), box)
    room = int(box.height() / ROW_HEIGHT)
    if table.length >= room:
        room = max(room - 1, 1)
        more = tr("The first {} of {:,} rows.").format(room - 1, table.length)
        _add_label(layout, more, _font(8), box.adjusted(0, room * ROW_HEIGHT + 1, 0, 0))
    rows = table.cells[:room]
    for size in TABLE_SIZES:
        widths = _widths(rows, size)
        if sum(widths) <= box.width():
            break
    spare = max(box.width() - sum(widths), 0) / len(widths)
    cells = [[QgsTableCell(text) for text in row] for row in rows]
    for cell in cells[0]:
        cell.setBackgroundColor(QColor("#e4e4e4"))
    item = QgsLayoutItemManualTable.create(layout)
    layout.addMultiFrame(item)
    item.setTableContents(cells)
    item.setColumnWidths([width + spare - 2 * CELL_MARGIN for width in widths])
    item.setCellMargin(CELL_MARGIN)
    item.setContentTextFormat(_text_format(size))
    item.setGridColor(QColor("#c8c8c8"))
    item.setGridStrokeWidth(0.1)
    item.setVerticalGrid(False)
    frame = QgsLayoutFrame(layout, item)
    frame.attemptSetSceneRect(box)
    item.addFrame(frame)


def _measure(text: str, font: QFont, width: float) -> QSizeF:
    """Return the millimetres that text takes when it is wrapped at a width."""
    scale = 10  # of QGIS's enlarged font, which Qt measures better than a small one
    metrics = QFontMetricsF(QgsLayoutUtils.scaledFontPixelSize(font))
    box = metrics.boundingRect(QRectF(0, 0, width * scale, 0), Qt.TextFlag.TextWordWrap, text)
    return box.size() / scale


def _font(size: int, *, bold: bool = False) -> QFont:
    font = QFont(QFont().family(), size)
    font.setBold(bold)
    return font


def _text_format(size: int) -> QgsTextFormat:
    return QgsTextFormat.fromQFont(_font(size))


def _place(item: QgsLayoutItem, box: QRectF) -> QgsLayoutItem:
    item.layout().addLayoutItem(item)
    item.attemptResize(QgsLayoutSize(box.width(), box.height()))
    item.attemptMove(QgsLayoutPoint(box.left(), box.top()))
    return item
