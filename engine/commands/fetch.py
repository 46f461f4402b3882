"""`evenground fetch`"""

from pathlib import Path

from ..models.hub import TUTOR, TUTOR_REVISION, download, tutor_file


def fetch() -> Path:
    """Download the tutor, with which adaptation gains far more. It is 88 MB, and is kept."""
    if not (path := tutor_file()).exists():
        download(f"timm/{TUTOR}", TUTOR_REVISION, [path.name], path.parent)
    return path
