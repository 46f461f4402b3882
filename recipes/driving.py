"""Drive the plugin in real QGIS: `.venv-qgis/bin/python recipes/driving.py SCRIPT [QGIS]`.

QGIS starts on a virtual screen, in a new profile with this checkout as its plugin. SCRIPT defines
the generator `walk`, which yields whenever QGIS should get on with its own work.
"""

import os
import runpy
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from qgis.core import QgsPointXY
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QCoreApplication, QEvent, QPointF, Qt, QTimer
from qgis.PyQt.QtGui import QMouseEvent
from qgis.PyQt.QtWidgets import QAbstractButton, QWidget
from qgis.utils import plugins

PROFILE = """
[PythonPlugins]
evenground=true
[core]
NewsFeed\\httpsfeedqgisorg\\disabled=true
[app]
news-feed\\disabled=true
"""


def until(condition: Callable[[], object]) -> Iterator[None]:
    """Yield until `condition` holds."""
    while not condition():
        yield


def shown_dock() -> Generator[None, None, QWidget]:
    """Open the plugin's dock, and return it."""
    plugin = plugins["evenground"]
    plugin.action.trigger()
    yield from until(lambda: plugin.dock and plugin.dock.isVisible())
    return plugin.dock


def press(button: QAbstractButton) -> Iterator[None]:
    """Press a `button` of the dock, and yield until its work is done."""
    button.click()
    yield from until(lambda: not plugins["evenground"].dock.is_busy())


def longest_freeze(steps: Iterator[None]) -> Generator[None, None, tuple[float, float]]:
    """Take `steps`, and return the most milliseconds between two: by the clock, and of CPU time."""
    wall = [time.perf_counter()]
    cpu = [time.thread_time()]
    for _ in steps:
        yield
        wall.append(time.perf_counter())
        cpu.append(time.thread_time())
    return tuple(1000 * max(b - a for a, b in pairwise(ticks)) for ticks in (wall, cpu))


def drag(canvas: QgsMapCanvas, points: Sequence[QgsPointXY], *, right: bool = False) -> None:
    """Press the left mouse button, or the `right`, and move it through `points` of `canvas`."""
    button = Qt.MouseButton.RightButton if right else Qt.MouseButton.LeftButton
    none = Qt.MouseButton.NoButton
    events = [
        (QEvent.Type.MouseButtonPress, points[0], button, button),
        *((QEvent.Type.MouseMove, point, none, button) for point in points[1:]),
        (QEvent.Type.MouseButtonRelease, points[-1], button, none),
    ]
    for kind, point, changed, held in events:
        pixel = canvas.getCoordinateTransform().transform(point)
        place = QPointF(pixel.x(), pixel.y())
        event = QMouseEvent(kind, place, changed, held, Qt.KeyboardModifier.NoModifier)
        QCoreApplication.sendEvent(canvas.viewport(), event)


def play(script: str) -> None:
    """Inside QGIS, run the `walk` of `script` to its end, and exit."""

    def fail(*error: object) -> None:
        traceback.print_exception(*error, file=sys.__stderr__)
        os._exit(1)

    def step(steps: Iterator[object]) -> None:
        try:
            next(steps)
        except StopIteration:
            sys.__stdout__.flush()
            os._exit(0)
        QTimer.singleShot(5, lambda: step(steps))

    sys.excepthook = fail
    QTimer.singleShot(1000, lambda: step(runpy.run_path(script)["walk"]()))


def main(script: str, qgis: str = "/usr/bin/qgis") -> int:
    """Start the program `qgis` on `script`, and return its exit status."""
    with TemporaryDirectory() as scratch:
        profile = Path(scratch, "profiles", "default")
        (profile / "QGIS").mkdir(parents=True)
        (profile / "QGIS" / "QGIS3.ini").write_text(PROFILE)
        (profile / "python" / "plugins").mkdir(parents=True)
        (profile / "python" / "plugins" / "evenground").symlink_to(
            Path(__file__).resolve().parents[1]
        )
        code = Path(scratch, "start.py")
        code.write_text(f"from evenground.recipes.driving import play\nplay({script!r})\n")
        screen = ["xvfb-run", "-a", "-s", "-screen 0 1400x1000x24"]
        options = ["--nologo", "--noversioncheck", "--profiles-path", scratch, "--code", str(code)]
        path = f"{Path(qgis).parent}:/usr/bin:/bin"  # or QGIS would take up another Python
        environment = os.environ | {"QT_QPA_PLATFORM": "xcb", "TMPDIR": scratch, "PATH": path}
        return subprocess.run([*screen, qgis, *options], env=environment, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
