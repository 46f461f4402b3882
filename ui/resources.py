"""The plugin's own files and words."""

from pathlib import Path

from qgis.PyQt.QtCore import QCoreApplication
from qgis.PyQt.QtGui import QIcon

ROOT = Path(__file__).resolve().parent.parent


def icon() -> QIcon:
    return QIcon(str(ROOT / "resources" / "icon.svg"))


def tr(text: str) -> str:
    return QCoreApplication.translate("EvenGround", text)


def duration(seconds: float) -> str:
    if seconds < 90:
        return tr("{} seconds").format(max(10, round(seconds / 10) * 10))
    if seconds < 5400:
        return tr("{} minutes").format(round(seconds / 60))
    return tr("{} hours").format(round(seconds / 3600))
