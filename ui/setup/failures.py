"""Name the cause of a failed download, from what uv, pip or QGIS said about it."""

from __future__ import annotations

import re
from pathlib import Path

from ..resources import tr
from .builds import torch_build
from .choices import choices
from .systems import System

ADDRESS = re.compile(r"\w+://\S+")  # a word in one is no evidence of a cause
# A system's own messages are in the user's language, so its errors are known by their numbers.
FULL_DISK = re.compile(r"os error (28|39|112|122)\b|Errno (28|122)\b|WinError (39|112)\b")
NO_WHEEL = re.compile(r"No solution found|No download found|only has wheels|\(from versions: \d")
PROXY_LOGIN = re.compile(r"proxy (authentication|authorization|requires auth)", re.IGNORECASE)
PROXY = re.compile(r"\bproxy\b|ProxyError|tunnel error|SOCKS error", re.IGNORECASE)
CERTIFICATE = re.compile(r"certificate|SSL handshake failed", re.IGNORECASE)
TORCH_SITE = re.compile(r"Failed to (fetch|download).*://[\w.-]*pytorch\.org/")
CONNECTION = re.compile(
    r"Failed to (fetch|download)|error sending request|connection|timed out|Host \S+ not found",
    re.IGNORECASE,
)


def download_failure(output: str, folder: Path) -> str:
    """Say why a download failed, and what to do next.

    Args:
        output: All that the downloading program wrote.
        folder: Where the engine is being set up.

    Returns:
        A translated message. It blames the connection only if the output does.
    """
    output = ADDRESS.sub("", output)
    if FULL_DISK.search(output):
        return full_disk(folder)
    if NO_WHEEL.search(output):
        return tr(
            "A library that the engine needs has no build for this computer. Update EvenGround. "
            "If that does not help, report it with these details."
        )
    if PROXY_LOGIN.search(output):
        cause = tr(
            "The proxy wants a user name and password that it accepts. "
            "Enter them under Settings > Options > Network."
        )
    elif CERTIFICATE.search(output):
        cause = tr(
            "The download site's certificate is not trusted. Check this computer's date, and ask "
            "whoever runs your network to install its certificate on this computer."
        )
    elif PROXY.search(output):
        cause = tr(
            "The proxy did not answer, or refused the download. "
            "Check it under Settings > Options > Network."
        )
    elif CONNECTION.search(output):
        cause = tr(
            "The download site could not be reached, or the connection broke. Check the connection."
        )
    else:
        cause = tr("Set-up failed, for the reason below.")
    return f"{cause} {_try_again()}"


def torch_site_failure(output: str, system: System) -> str | None:
    """Say how to do without PyTorch's own site, where that is what failed.

    Args:
        output: All that uv wrote.
        system: This computer.

    Returns:
        A translated message; None if the output shows any other cause.
    """
    words = ADDRESS.sub("", output)
    other_causes = FULL_DISK, NO_WHEEL, PROXY_LOGIN, CERTIFICATE
    if not TORCH_SITE.search(output) or any(cause.search(words) for cause in other_causes):
        return None
    titles = choices(system)
    choice = next(one for one in titles if torch_build(system, one) == system.index_build)
    cause = tr(
        "PyTorch's own site, download.pytorch.org, could not be reached. If your network blocks it, "
        "choose “{}” in the list above, which does not use it."
    )
    return f"{cause.format(titles[choice])} {_try_again()}"


def full_disk(folder: Path) -> str:
    """Return the message for a disk that filled up while `folder` was being written."""
    cause = tr("The disk that holds {} is full. Make room on it.").format(folder)
    return f"{cause} {_try_again()}"


def _try_again() -> str:
    return tr("Then press Set up again: it goes on from where it stopped.")
