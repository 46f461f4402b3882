"""Finished windows, kept on disk so that a long job can go on after a kill or a power cut."""

import hashlib
import io
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

Pieces = dict[str, tuple[Window, NDArray[np.uint8]]]


class Spool:
    """Each file carries a checksum, so one that was cut short is simply made again."""

    def __init__(self, parent: Path, fingerprint: bytes) -> None:
        self._folder = parent / hashlib.sha256(fingerprint).hexdigest()[:16]
        self._folder.mkdir(parents=True, exist_ok=True)

    def write(self, number: int, results: list[Pieces]) -> None:
        packed = io.BytesIO()
        rows = [(name, *piece) for pieces in results for name, piece in pieces.items()]
        np.save(packed, [name for name, *_ in rows])
        for _, window, values in rows:
            np.save(packed, window.flatten())
            np.save(packed, values)
        packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
        data = packer.compress(packed.getbuffer()) + packer.flush()
        (self._folder / str(number)).write_bytes(data)

    def read(self, number: int) -> list[Pieces] | None:
        try:
            packed = io.BytesIO(zlib.decompress((self._folder / str(number)).read_bytes()))
        except (FileNotFoundError, zlib.error):
            return None
        names = np.load(packed).tolist()
        return [{name: (Window(*np.load(packed).tolist()), np.load(packed))} for name in names]
