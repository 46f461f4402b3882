"""Labelled ground held in memory, ready to be cut into crops."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Patch:
    """A piece of imagery, scaled as the network takes it, with what is known of each pixel."""

    image: NDArray[np.float16]
    labels: NDArray[np.uint8]  # 0 is unlabelled; the rest are rows of `Examples.allowed`
    folds: NDArray[np.uint8]  # from 1 where there is a label
    groups: NDArray[np.uint8]  # from 1; 0 is in no group
    weight: float = 1.0  # how much more often than others its pixels are drawn
    corner: tuple[int, int] = (0, 0)  # its first row and column, on the grid that it was read from


@dataclass(frozen=True)
class Examples:
    """Patches, and the classes that each label allows: one, or several for a coarser legend."""

    patches: list[Patch]
    allowed: NDArray[np.bool_]

    @classmethod
    def exact(cls, patches: list[Patch], classes: int) -> "Examples":
        """Examples in which label n means the network's output n - 1 and nothing else."""
        return cls(patches, np.eye(classes + 1, classes, -1, dtype=bool))

    def label_counts(self) -> NDArray[np.int64]:
        """Labelled pixels, by patch and label."""
        size = len(self.allowed)
        counts = np.array([np.bincount(p.labels.ravel(), minlength=size) for p in self.patches])
        counts[:, 0] = 0
        return counts

    def in_folds(self, folds: set[int]) -> "Examples":
        """The same imagery, with the labels of every other fold rubbed out."""
        kept = np.isin(np.arange(256), list(folds))
        patches = [replace(p, labels=p.labels * kept[p.folds]) for p in self.patches]
        return Examples(patches, self.allowed)
