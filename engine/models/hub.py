"""Downloads from Hugging Face. Each is one that the user asked for."""

from pathlib import Path

from ..errors import InputError
from ..paths import cache_folder
from .card import WEIGHTS

TUTOR = "vit_small_patch14_reg4_dinov2.lvd142m"
TUTOR_REVISION = "c04b5193082a8d5b0c4856c7937384a48136c5de"  # pragma: allowlist secret
TUTOR_SHA256 = (
    "dca70548ecd7b03ffba6172c4db403014511b5ee6073f9fca72ba9e6e602a25d"  # pragma: allowlist secret
)
FETCH = "In the EvenGround panel, choose Engine > Download the tutor, or run `evenground fetch`."


def download(repository: str, revision: str, files: list[str], into: Path | None = None) -> Path:
    """The folder that then holds them. A download that was cut short goes on from there."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

    try:
        return Path(
            snapshot_download(repository, revision=revision, allow_patterns=files, local_dir=into)
        )
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        raise InputError(
            f"{repository} could not be downloaded from Hugging Face.",
            f"Check its name and the connection, or download {files[0]} elsewhere and "
            + (f"put it in {into}." if into else "give its path."),
        ) from error


def tutor_file() -> Path:
    """Where the tutor's weights are, once they have been fetched."""
    return cache_folder("tutor") / WEIGHTS
