"""The published weights of the frozen encoders, which are downloaded and never shipped."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file

from ...common.downloads import ENCODER_FILE, ENCODER_FOLDER, ENCODER_MB
from ..errors import InputError
from ..paths import cache_folder
from .hub import download

PATCH = 14  # pixels that DINOv2 takes for one token


@dataclass(frozen=True)
class Foundation:
    """One DINOv2 with registers, as timm publishes it on Hugging Face.

    Attributes:
        name: timm's name for it.
        revision: The commit that is downloaded.
        sha256: The checksum of its weights.
        megabytes: Their size.
        folder: Where in the cache they are kept.
        command: What a user types to download them.
    """

    name: str
    revision: str
    sha256: str
    megabytes: int
    folder: str
    command: str

    @property
    def file(self) -> Path:
        """Where the weights are, once they have been fetched."""
        return cache_folder(self.folder) / ENCODER_FILE

    @property
    def how_to_fetch(self) -> str:
        """One sentence for the user."""
        panel = "choose Engine > Download the standard model in the EvenGround panel, or "
        return f"To get it ({self.megabytes} MB), {panel * (self == SMALL)}run `{self.command}`."

    def fetch(self) -> Path:
        """Download the weights, unless a whole copy is here.

        Returns:
            Their file.

        Raises:
            InputError: The download failed.
        """
        if self.file.exists():
            with self.file.open("rb") as stream:
                if hashlib.file_digest(stream, "sha256").hexdigest() == self.sha256:
                    return self.file
            self.file.unlink()
        download(f"timm/{self.name}", self.revision, [ENCODER_FILE], self.file.parent)
        return self.file

    def require(self) -> None:
        """Check, without reading them, that the weights are here.

        Raises:
            InputError: They have not been fetched, or are damaged.
        """
        try:
            with safe_open(self.file, "numpy"):
                pass
        except (FileNotFoundError, SafetensorError) as error:
            fault = "is damaged" if self.file.exists() else "has not been downloaded"
            raise InputError(
                f"The model needs the encoder {self.file}, which {fault}.", self.how_to_fetch
            ) from error

    def weights(self) -> dict[str, NDArray[np.float32]]:
        """Read the weights, by timm's names.

        Raises:
            InputError: As `require` does.
        """
        self.require()
        return load_file(self.file)


SMALL = Foundation(
    "vit_small_patch14_reg4_dinov2.lvd142m",
    "c04b5193082a8d5b0c4856c7937384a48136c5de",  # pragma: allowlist secret
    "dca70548ecd7b03ffba6172c4db403014511b5ee6073f9fca72ba9e6e602a25d",  # pragma: allowlist secret
    megabytes=ENCODER_MB,
    folder=ENCODER_FOLDER,
    command="evenground fetch",
)
BASE = Foundation(
    "vit_base_patch14_reg4_dinov2.lvd142m",
    "3b06466a5548c52b8b98822e1390987695fcbf82",  # pragma: allowlist secret
    "c24ecfb4a1d8ca79193f6b9efcffc461872a09ddac43a0931357e4802931a006",  # pragma: allowlist secret
    megabytes=346,
    folder="large",
    command="evenground fetch --model large",
)
FOUNDATIONS = {one.name: one for one in (SMALL, BASE)}
