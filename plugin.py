"""The QGIS entry: a Processing provider, and a button that opens the dock."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QLocale, Qt, QTranslator
from qgis.PyQt.QtWidgets import QAction

from .ui.algorithms.provider import Provider
from .ui.resources import ROOT, icon
from .ui.turns import Turns, Work

if TYPE_CHECKING:
    from qgis.gui import QgisInterface

    from .ui.dock import Dock

PANELS = ("inputs", "mapping", "improving", "exploring", "painting", "engine")


class EvenGroundPlugin:
    """What QGIS loads, given its interface `iface`."""

    def __init__(self, iface: QgisInterface) -> None:
        self.iface = iface
        self.provider: Provider | None = None
        self.action: QAction | None = None
        self.dock: Dock | None = None
        self.translator = QTranslator()
        if self.translator.load(
            QLocale(QgsApplication.locale()), "evenground", "_", str(ROOT / "i18n")
        ):
            QgsApplication.installTranslator(self.translator)

    def initProcessing(self) -> None:
        self.provider = Provider()
        QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()
        self.action = QAction(icon(), "EvenGround", self.iface.mainWindow())
        self._opening = Turns(self.action)
        self.action.triggered.connect(self.show_dock)
        self.iface.addToolBarIcon(self.action)
        self.iface.addPluginToRasterMenu("EvenGround", self.action)

    def show_dock(self) -> None:
        """Open the dock, over the next few turns of the event loop."""
        self._opening.start(self._open_dock())

    def _open_dock(self) -> Work[None]:
        """Its code is imported only now, to keep QGIS's start quick."""
        if self.dock is None:
            for name in PANELS:
                import_module(f".ui.panels.{name}", __package__)
                yield
            from .ui.dock import build_dock

            self.dock = yield from build_dock(self.iface)
            yield
            self.iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock)
        self.dock.setUserVisible(True)

    def unload(self) -> None:
        if self.dock is not None:
            self.dock.stop()
            self.iface.removeDockWidget(self.dock)
            self.dock.deleteLater()
        if self.action is not None:
            self._opening.stop()
            self.iface.removePluginRasterMenu("EvenGround", self.action)
            self.iface.removeToolBarIcon(self.action)
            self.action.deleteLater()
        QgsApplication.processingRegistry().removeProvider(self.provider)
        self.provider = self.action = self.dock = None
