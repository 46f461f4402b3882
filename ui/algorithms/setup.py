"""`evenground:setup`"""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputString,
)

from ..resources import tr
from . import parameters as p
from .base import Algorithm, Values

ACTIONS = [
    "install",
    "install mapping",
    "repair",
    "remove",
    "make bundle",
    "install bundle",
    "fetch tutor",
]


class Setup(Algorithm):
    def displayName(self) -> str:
        return tr("Set up the engine")

    def shortHelpString(self) -> str:
        return tr(
            "Gives the engine a Python of its own, in your user folder. QGIS's Python is not changed. "
            "The build of torch is the one fitting this computer, the package index's, or none. "
            "A bundle carries a set-up engine to a computer with no internet."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.addParameter(p.choice("ACTION", tr("Action"), ACTIONS))
        self.addParameter(p.choice("TORCH", tr("Build of torch"), ["fitting", "index", "none"]))
        self.addParameter(p.text("BUNDLE", tr("The bundle's zip file")))
        self.addOutput(QgsProcessingOutputString("FOLDER", tr("The engine's folder")))

    def processAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        from ..setup import bundle, interpreter, systems
        from ..setup.installer import Installer

        action, torch, file = (
            self.parameterAsString(values, name, context) for name in ("ACTION", "TORCH", "BUNDLE")
        )
        installer, torch = Installer(interpreter.home(), feedback), torch or systems.FITTING
        if "bundle" in action and not file:
            raise QgsProcessingException(tr("Name the bundle's zip file."))
        with installer.alone():
            if action == "remove":
                installer.remove()
            elif action == "fetch tutor":
                if not interpreter.engine_python():
                    raise QgsProcessingException(tr("Set the engine up on this computer first."))
                installer.fetch_tutor(interpreter.chosen_python())
            elif action == "make bundle":
                bundle.write_bundle(installer, Path(file))
            elif action == "install bundle":
                bundle.install_bundle(installer, Path(file))
            else:
                if action == "repair":
                    installer.remove(interpreter.READY)
                installer.install(systems.MAPPING, torch)
                if action != "install mapping" and torch != systems.NO_LEARNING:
                    installer.install(systems.LEARNING, torch)
                    installer.fetch_tutor()
        return {"FOLDER": str(installer.home)}
