"""Features kept on disk, so that imagery goes through the networks once however often it is mapped."""

import hashlib
import io
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import zstandard
from numpy.typing import NDArray

from ..models.head import Floats
from ..paths import cache_folder

MOST_BYTES = 10**9  # in each folder
PRUNINGS = 30  # in the time that a folder takes to fill


@dataclass(frozen=True)
class Folder:
    """A folder in the cache.

    Attributes:
        name: The folder's.
        reread: Whether one map reads its files more than once. If not, a map that outgrows the
            folder stops writing: its last windows would only push out its first.
    """

    name: str
    reread: bool


TOKENS = Folder("tokens", reread=True)
EDGES = Folder("edges", reread=False)


class FeatureStore:
    """A network whose answers are remembered. It changes no result, and may be deleted at any time.

    An answer is found by the image's own pixels, so edited imagery is never taken for the old.

    Args:
        compute: Gives an image's features.
        settings: Everything else that decides them.
        folder: Where they are kept.
    """

    def __init__(
        self, compute: Callable[[Floats], NDArray[np.floating]], settings: str, folder: Folder
    ) -> None:
        self._compute = compute
        self._settings = settings
        self._folder = folder
        self._used = 0  # bytes, read or written
        self._prune_at = 0.0

    def __call__(self, image: Floats) -> NDArray[np.float16]:
        digest = hashlib.sha256(f"{self._settings} {image.shape}".encode())
        digest.update(np.ascontiguousarray(image).data)
        path = cache_folder(self._folder.name) / digest.hexdigest()[:32]
        with suppress(OSError, zstandard.ZstdError):  # the checksum finds a file that was cut short
            features = np.load(io.BytesIO(zstandard.decompress(packed := path.read_bytes())))
            path.touch()
            self._used += len(packed)
            return features
        features = self._compute(image).astype(np.float16, copy=False)
        if self._folder.reread or self._used < 0.9 * MOST_BYTES:
            with suppress(OSError):  # a full disk only makes the next map slower
                self._write(features, path)
        return features

    def _write(self, features: NDArray[np.float16], path: Path) -> None:
        if self._used >= self._prune_at:
            self._prune_at = self._used + MOST_BYTES / PRUNINGS
            _prune(path.parent)
        np.save(packed := io.BytesIO(), features)
        partial = path.with_name(uuid.uuid4().hex)
        self._used += partial.write_bytes(
            zstandard.ZstdCompressor(1, write_checksum=True).compress(packed.getbuffer())
        )
        partial.replace(path)


def _prune(folder: Path) -> None:
    """Delete the files that were used longest ago, down to `MOST_BYTES`."""
    files = {path: path.stat() for path in folder.iterdir()}
    held = 0
    for path in sorted(files, key=lambda path: -files[path].st_mtime_ns):
        held += files[path].st_size
        if held > MOST_BYTES:
            path.unlink(missing_ok=True)
