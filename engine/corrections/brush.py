"""One image that is being corrected: the head that its strokes give, and any view of the map."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.warp import reproject
from rasterio.windows import Window

from ..inputs.districts import Districts
from ..inputs.grid import Grid
from ..inputs.legend import LandClass
from ..learn.gather import Groups
from ..models.head import Features, Floats, Head
from ..progress import Progress
from ..workers import in_threads
from .features import FeatureCache, Pixels
from .layer import Corrections, Paint
from .strokes import StrokeExamples
from .suggest import doubt, usefulness

MOST_PIXELS = 8_000_000  # of the working grid, in one view
MOST_STRIDE = 8
SCOUTED = 3  # further chips of a large image that each suggestion looks at
MOST_CANDIDATES = 20_000
NEXT_SIDE = 16  # patches across the view that is suggested
FAVOURED = 3  # of so many suggestions, all but one go to the worst-served group


class SupersededError(Exception):
    """A newer request is waiting, so this one was given up."""


@dataclass(frozen=True)
class Suggestion:
    """A square of land to look at, in the imagery's coordinate system, and its group."""

    square: shapely.Polygon
    group: str | None


class Brush:
    """Follows the corrections as they change. It keeps nothing that they do not determine.

    Args:
        features: Those of the imagery.
        known: The model's classes; none where the strokes are to make the first model.
        districts: Give the groups that suggestions are shared among.
    """

    def __init__(
        self, features: FeatureCache, known: list[LandClass], districts: Districts | None
    ) -> None:
        self.features = features
        self.classes = known
        self.head: Head = features.head
        self._known = known
        self._groups = Groups(districts, features.view.work)
        self._strokes = StrokeExamples(features)
        self._paint: Paint | None = None
        self._learnt: object = None
        self._taught = np.zeros((0, len(self.head.weights)), np.float32)
        self._suggested: list[Floats] = []
        self._scouted: list[Pixels] = []

    @property
    def has_map(self) -> bool:
        """Whether there is a model yet. One needs two classes."""
        return len(self.classes) >= 2

    def learn(self, corrections: Corrections, progress: Progress) -> bool:
        """Refit the head to `corrections`, telling `progress`. Return whether they had changed."""
        self.classes, numbers = corrections.legend(self._known)
        state = (list(shapely.to_wkb(corrections.shapes)), numbers.tobytes(), corrections.crs)
        if state == self._learnt:
            return False
        self._paint = Paint(corrections, numbers, self.features.view.grid) if len(numbers) else None
        self.head = self.features.head
        self._taught = self._taught[:0]
        if self._paint and self.has_map:
            with progress.stage("Learning from the strokes") as advance:
                examples = self._strokes.of(self._paint, len(self.classes), advance)
                self.head = self.features.refitter.fit(examples)
                self._taught = examples.features
        self._learnt = state
        return True

    def draw(
        self, screen: Grid, progress: Progress, superseded: Callable[[], bool] = bool
    ) -> NDArray[np.uint8] | None:
        """Map what is in view.

        Args:
            screen: The view, in any coordinate system.
            progress: Is told how far the encoding is.
            superseded: Says whether to give up.

        Returns:
            Class codes on `screen`, with 0 for no data; None where it shows too much land.

        Raises:
            SupersededError: It gave up. What it had encoded is kept.
        """
        work = self.features.view.work
        side = self.features.side
        outline = shapely.segmentize(screen.outline, screen.outline.length / 64)
        seen = shapely.clip_by_rect(
            work.to_pixels(np.array([outline]), screen.crs), 0, 0, work.width, work.height
        )
        cells = work.windows((side, side), seen, self.features.view.coverage())
        if sum(cell.width * cell.height for cell in cells) > MOST_PIXELS:
            return None
        places = np.zeros(screen.shape, np.uint8)
        if cells:
            zoom = np.sqrt(work.to_pixels(np.array([outline]), screen.crs)[0].area / places.size)
            stride = int(np.clip(2 ** np.floor(np.log2(max(zoom, 1))), 1, MOST_STRIDE))
            mosaic, grid = self._mosaic(cells, stride, progress, superseded)
            source = {"src_transform": grid.transform, "src_crs": grid.crs}
            reproject(mosaic, places, dst_transform=screen.transform, dst_crs=screen.crs, **source)
        return np.array([0, *(land.code for land in self.classes)], np.uint8)[places]

    def suggest(self, worst: str | None) -> Suggestion:
        """Say where to paint next, favouring the group `worst`, or else the least confident one."""
        refitter = self.features.refitter
        self._scouted = [*self._scouted, *self.features.scout(SCOUTED)]
        pixels = Pixels.joined([self.features.survey, *self._scouted])
        kept = slice(None, None, len(pixels.rows) // MOST_CANDIDATES + 1)
        centres = shapely.points(pixels.cols[kept] + 0.5, pixels.rows[kept] + 0.5)
        features = pixels.features[kept]
        logits = self.head.on(features)
        taught = refitter.embed(np.vstack([self._taught, *self._suggested]))
        scores = usefulness(logits, refitter.embed(features), taught)

        groups = self._group_at(centres)
        if present := [name for name in dict.fromkeys(groups) if name]:
            if worst not in present:
                worst = max(present, key=lambda name: doubt(logits[groups == name]).mean())
            if (len(self._suggested) + 1) % FAVOURED:
                scores = np.where(groups == worst, scores, -1)
        best = int(np.where(groups == None, -2, scores).argmax())  # noqa: E711
        self._suggested.append(features[best : best + 1])
        square = shapely.buffer(
            centres[best], NEXT_SIDE * self.features.patch / 2, cap_style="square"
        )
        return Suggestion(self.features.view.work.to_ground(square), groups[best] or None)

    def _group_at(self, centres: NDArray[np.object_]) -> NDArray[np.object_]:
        """Each point's group: empty where it has none, and None outside the districts."""
        groups = np.full(len(centres), None if self._groups.region else "", object)
        named = [(name, self._groups.within(n)) for n, name in enumerate(self._groups.names, 1)]
        for name, within in [("", self._groups.within()), *named]:
            for shapes in within:
                groups[shapely.STRtree(centres).query(shapes, "intersects")[1]] = name
        return groups

    def _mosaic(
        self, cells: list[Window], stride: int, progress: Progress, superseded: Callable[[], bool]
    ) -> tuple[NDArray[np.uint8], Grid]:
        """The classes of some cells, from 1, at every `stride`th pixel."""
        side = self.features.side // stride
        corners = np.array([(cell.row_off, cell.col_off) for cell in cells]) // stride
        top, left = corners.min(axis=0)
        mosaic = np.zeros(np.ptp(corners, axis=0) + side, np.uint8)
        with progress.stage("Looking at the imagery") as advance:
            mapped = in_threads(lambda cell: self._classes(cell, stride), cells, 2)
            for done, ((y, x), places) in enumerate(
                zip(corners - (top, left), mapped, strict=True), 1
            ):
                mosaic[y : y + side, x : x + side] = places
                advance(done / len(cells))
                if superseded():
                    raise SupersededError
        work = self.features.view.work
        transform = work.transform @ Affine.scale(stride) @ Affine.translation(left, top)
        grid = Grid(work.crs, transform, mosaic.shape[1], mosaic.shape[0])
        if self._paint:
            painted = self._paint(grid)
            np.copyto(mosaic, painted, where=(painted > 0) & (mosaic > 0))
        return mosaic, grid

    def _classes(self, cell: Window, stride: int) -> NDArray[np.uint8]:
        features, valid = self.features.cell(cell)
        every = np.s_[stride // 2 :: stride]
        detail = np.ascontiguousarray(features.detail[:, every, every])
        classes, _ = self.head.classify(
            Features(features.tokens, detail, features.margin // stride)
        )
        side = self.features.side // stride
        return (classes[:side, :side] + 1) * valid[every, every]
