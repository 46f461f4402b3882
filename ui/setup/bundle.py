"""A set-up engine as one zip, to carry to a computer of the same kind that has no internet."""

from __future__ import annotations

import json
import re
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path

from qgis.core import QgsProcessingException

from ..resources import tr
from .installer import Installer
from .interpreter import MODELS, pins, ready_parts

MANIFEST = "evenground-bundle.json"


def write_bundle(installer: Installer, path: Path) -> None:
    home, parts = installer.home, ready_parts(installer.home, installer.root)
    if not parts:
        raise QgsProcessingException(tr("Set the engine up on this computer first."))
    installer.feedback.setProgressText(tr("Packing the engine"))
    libraries = installer.system.libraries_in(installer.environment)
    files = {f"libraries/{p.relative_to(libraries).as_posix()}": p for p in libraries.rglob("*")}
    files.update(
        {
            p.relative_to(home).as_posix(): p
            for name in ("uv/bin", "python", f"{MODELS}/tutor")
            for p in (home / name).rglob("*")
        }
    )
    files.update({f"runtime/{p.name}": p for p in installer.environment.glob("*.dll")})
    version = re.findall(
        r"version_info = (\d+\.\d+)", (installer.environment / "pyvenv.cfg").read_text("utf-8")
    )
    facts = {
        "pins": pins(installer.root),
        "system": asdict(installer.system),
        "parts": parts,
        "python": version[0],
    }
    partial = path.with_name(f"{path.name}.partial")
    try:
        with zipfile.ZipFile(
            partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as bundle:
            bundle.writestr(MANIFEST, json.dumps(facts))
            for done, (name, file) in enumerate(files.items()):
                _advance(installer, done / len(files))
                if file.is_file():
                    bundle.write(file, name)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def install_bundle(installer: Installer, path: Path) -> None:
    """An engine that is already there stays until the bundle has been unpacked whole."""
    installer.feedback.setProgressText(tr("Unpacking the bundle"))
    installer.remove("unpacking")
    unpacked = installer.home / "unpacking"
    try:
        with zipfile.ZipFile(path) as bundle:
            facts, members = json.loads(bundle.read(MANIFEST)), bundle.infolist()
            if (facts["pins"], facts["system"]) != (pins(installer.root), asdict(installer.system)):
                message = tr(
                    "{} was made on another kind of computer, or with another release of EvenGround."
                )
                raise QgsProcessingException(message.format(path.name))
            for done, member in enumerate(members):
                _advance(installer, done / len(members))
                Path(bundle.extract(member, unpacked)).chmod(
                    member.external_attr >> 16 & 0o755 | 0o600
                )
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, FileNotFoundError) as error:
        raise QgsProcessingException(
            tr("{} is not a whole EvenGround bundle.").format(path.name)
        ) from error
    for name in ("uv", "python", MODELS):
        if (unpacked / name).exists():
            installer.remove(name)
            (unpacked / name).rename(installer.home / name)
    missing = tr("This computer needs Python {}, as the one that made the bundle had.").format(
        facts["python"]
    )
    installer.new_environment(facts["python"], offline=missing)
    libraries = installer.system.libraries_in(installer.environment)
    for name, target in (("libraries", libraries), ("runtime", installer.environment)):
        for file in (unpacked / name).glob("*"):
            if not (target / file.name).exists():
                file.rename(target / file.name)
    installer.remove("unpacking")
    installer.approve(facts["parts"])


def _advance(installer: Installer, share: float) -> None:
    if installer.feedback.isCanceled():
        raise QgsProcessingException(tr("Cancelled."))
    installer.feedback.setProgress(round(100 * share))
