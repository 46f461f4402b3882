"""A model folder."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError

from ..errors import InputError
from .card import CARD, CONFIG, FEATURE_STATISTICS, FORMAT, GRAPH, HEAD, WEIGHTS, Card
from .domain_shift import FeatureStatistics
from .head import Head

FILES = (CARD, CONFIG, WEIGHTS, GRAPH, HEAD, FEATURE_STATISTICS)


@dataclass(frozen=True)
class Model:
    """A model folder, with its small files read.

    Attributes:
        folder: Where its files are.
        card: What it maps, and from what.
        feature_statistics: Those of its training imagery, for detecting domain shift.
        head: The classifier on its features; None where its network gives the classes itself.
        note: What the user should be told wherever it maps.
    """

    folder: Path
    card: Card
    feature_statistics: FeatureStatistics | None
    head: Head | None = None
    note: str | None = None

    @classmethod
    def read(cls, folder: Path) -> "Model":
        """Open a model folder.

        Args:
            folder: One that holds a card.

        Raises:
            InputError: A file is missing or damaged.
        """
        card = Card.parse((folder / CARD).read_bytes(), str(folder))
        path = folder / FEATURE_STATISTICS
        try:
            statistics = FeatureStatistics.read(path) if path.exists() else None
            path = folder / HEAD
            head = Head.read(folder) if card.has_head else None
        except (SafetensorError, FileNotFoundError, TypeError) as error:
            raise damaged(path, error) from error
        if head and len(head.bias) != len(card.classes):
            raise damaged(path, ValueError("its classes are not those on the card"))
        return cls(folder, card, statistics, head)

    @property
    def has_weights(self) -> bool:
        """Whether torch can load its network, to train it or to run it on a GPU."""
        return (self.folder / WEIGHTS).exists()

    def fingerprint(self, names: tuple[str, ...] = (GRAPH, HEAD)) -> str:
        """Give a checksum of the weights that the model maps with, or of the files with `names`."""
        files = [self.folder / name for name in names if (self.folder / name).exists()]
        return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()

    def copy(self, folder: Path) -> None:
        """Copy the model's files into `folder`, which is made if need be."""
        folder.mkdir(parents=True, exist_ok=True)
        for name in FILES:
            if (self.folder / name).exists():
                shutil.copyfile(self.folder / name, folder / name)

    def with_head(self, head: Head, card: Card, folder: Path) -> "Model":
        """Save a model that has this one's features and another head. It needs no torch.

        Args:
            head: The new head, with an output for each class on `card`.
            card: This model's card, with a new name, classes, calibration and so on.
            folder: Where to save it.

        Returns:
            The saved model.
        """
        self.copy(folder)
        head.save(folder)
        card.model_copy(update={"format": FORMAT, "outputs": None}).save(folder)
        return Model.read(folder)


def damaged(path: Path, error: Exception) -> InputError:
    """Make the message for the model file at `path`, from the `error` that loading it raised."""
    reason = str(error).strip().splitlines() or [type(error).__name__]
    return InputError(
        f"The model file {path} cannot be loaded: {reason[0][:200]}",
        "Copy or download the model again.",
    )
