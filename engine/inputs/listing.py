"""The files in a folder, a zip or a tar, under the names by which GDAL opens them."""

import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from ...common.files import SUMMARY
from ..errors import InputError

RASTER_SUFFIXES = (".tif", ".tiff", ".jp2", ".img", ".png", ".jpg", ".jpeg")
TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz")
MOST_FILES = 20_000

_OUR_RASTERS = re.compile(
    r"(landcover|heldout|unadapted|confidence|signals|errors|mistakes|change)\.tif"
)
_UNFINISHED = tuple(
    kind + end for kind in RASTER_SUFFIXES for end in (".crdownload", ".part", ".partial")
)
_OUR_FILES = ("landcover.tif", "audit.gpkg", "field.gpkg", "change.tif")


class Listing:
    """What a folder or archive holds, less hidden files and our own results.

    Args:
        path: The folder or archive.

    Attributes:
        names: Its files at any depth, as relative paths, in natural order.

    Raises:
        InputError: If an archive is not whole.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._kind = "" if path.is_dir() else "zip" if path.suffix.casefold() == ".zip" else "tar"
        with self._unpacking():
            names = [name for name in self._all() if not re.search(r"(^|/)(\.[^/]|__MACOSX)", name)]
        present = set(names)
        folders = [
            name.removesuffix(SUMMARY) for name in names if PurePosixPath(name).name == SUMMARY
        ]
        results = [f for f in folders if any(f + name in present for name in _OUR_FILES)]
        self.holds_results = "" in results
        below = tuple(filter(None, results))
        kept = (
            name
            for name in names
            if not name.startswith(below)
            and not (self.holds_results and _OUR_RASTERS.fullmatch(name))
        )
        self.names = sorted(
            kept, key=lambda name: re.sub(r"\d+", lambda m: m[0].zfill(12), name.casefold())
        )

    @staticmethod
    def suits(path: Path) -> bool:
        """Return whether `path` is a folder or an archive."""
        return path.is_dir() or (
            path.is_file() and path.name.casefold().endswith((".zip", *TAR_SUFFIXES))
        )

    def rasters(self) -> list[str]:
        """Return the names of its rasters, refusing unfinished ones and more than `MOST_FILES`."""
        found = [name for name in self.names if name.casefold().endswith(RASTER_SUFFIXES)]
        for name in self.names:
            if name.casefold().endswith(_UNFINISHED):
                raise InputError(
                    f"In {self.path.name}, {name} is a download that has not finished.",
                    "Finish it, or move it out of the folder.",
                )
        if len(found) > MOST_FILES:
            raise InputError(
                f"{self.path.name} holds over {MOST_FILES:,} rasters.",
                "Split it into several folders.",
            )
        return found

    def has_sidecars(self) -> bool:
        """Return whether two files share a stem, as a raster does with its world file or its mask."""
        stems = {re.sub(r"\.[^/]*$", "", name.casefold()) for name in self.names}
        return len(stems) < len(self.names)

    def gdal_name(self, name: str) -> str:
        """Return what GDAL calls the file `name`."""
        inner = name.removeprefix("./")
        return f"/vsi{self._kind}/{self.path}/{inner}" if self._kind else str(self.path / name)

    def text(self, name: str) -> str:
        """Return the text of the metadata file `name`."""
        with self._unpacking():
            if self._kind == "tar":
                with tarfile.open(self.path) as packed:
                    file = packed.extractfile(name)
                    return file.read().decode(errors="replace") if file else ""
            root = zipfile.Path(self.path) if self._kind else self.path
            return (root / name).read_bytes().decode(errors="replace")

    def _all(self) -> list[str]:
        if self._kind == "zip":
            with zipfile.ZipFile(self.path) as zipped:
                return zipped.namelist()
        if self._kind == "tar":
            with tarfile.open(self.path) as packed:
                return packed.getnames()
        walk = ((Path(top).relative_to(self.path), files) for top, _, files in os.walk(self.path))
        return [(top / name).as_posix() for top, files in walk for name in files]

    @contextmanager
    def _unpacking(self) -> Iterator[None]:
        try:
            yield
        except (
            zipfile.BadZipFile,
            tarfile.TarError,
            zlib.error,
            EOFError,
            OSError,
            RuntimeError,
        ) as error:
            fault = (
                f"is not a whole {self._kind} file" if self._kind else f"cannot be read: {error}"
            )
            raise InputError(f"{self.path.name} {fault}.", "Download or copy it again.") from error
