"""Turn painted shapes into examples for a head."""

from collections.abc import Callable

import numpy as np
import shapely
from numpy.typing import NDArray

from ..inputs.grid import Shapes
from ..runtimes.runtime import STREAMS
from ..workers import in_threads
from .features import FeatureCache, Pixels
from .layer import Paint
from .refit import Examples

MOST_WORTH = 8  # examples that one shape is worth, however large
ROWS_AN_EXAMPLE = 8
MOST_TEACHING = 2000  # shapes, picked at random from more; all of them are still painted


class StrokeExamples:
    """Samples pixels under each shape, and remembers their features by the shape.

    Args:
        features: Those of the imagery that is painted on.
    """

    def __init__(self, features: FeatureCache) -> None:
        self._features = features
        self._seen: dict[bytes, tuple[Pixels, float]] = {}

    def of(self, paint: Paint, classes: int, advance: Callable[[float], None]) -> Examples:
        """Return the examples that some corrections give.

        Args:
            paint: The corrections.
            classes: How many classes there are.
            advance: Is told the share that is done.
        """
        grid = self._features.view.work
        shapes = grid.to_pixels(paint.shapes, paint.grid.crs)
        inside = shapely.clip_by_rect(shapes, 0, 0, grid.width, grid.height)
        teaching = np.flatnonzero(shapely.area(inside) > 0)
        if len(teaching) > MOST_TEACHING:
            teaching = np.random.default_rng(0).choice(teaching, MOST_TEACHING, replace=False)
        corners = shapely.bounds(inside[teaching]) // self._features.side
        teaching = teaching[np.lexsort(corners.T[:2])]  # so that each cell is computed once
        keys = shapely.to_wkb(inside[teaching])
        new = {k: s for k, s in zip(keys, inside[teaching], strict=True) if k not in self._seen}
        sampled = in_threads(self._sampled, new.values(), STREAMS)
        for done, (key, found) in enumerate(zip(new, sampled, strict=True), 1):
            self._seen[key] = found
            advance(done / len(new))
        self._seen = {key: self._seen[key] for key in keys}

        nothing = self._features.at(np.array([], np.intp), np.array([], np.intp))
        pixels = Pixels.joined([nothing, *(self._seen[key][0] for key in keys)])
        counts = [len(self._seen[key][0].rows) for key in keys]
        owners = np.repeat(teaching, counts)
        weights = np.repeat([self._seen[key][1] for key in keys], counts).astype(np.float32)
        allowed = paint.numbers[owners, None] == np.arange(1, classes + 1)
        # Dabs that lie together say little more than one of them.
        patches = [pixels.rows // self._features.patch, pixels.cols // self._features.patch]
        together = np.unique([*patches, paint.numbers[owners]], axis=1, return_inverse=True)[1]
        weights /= np.bincount(together, weights)[together].clip(min=1)
        examples = Examples(pixels.features, allowed, weights)
        return examples[~_painted_over(pixels, owners, shapes, paint.numbers)]

    def _sampled(self, shape: shapely.Geometry) -> tuple[Pixels, float]:
        """Some of a shape's pixels, and the weight of each. Its worth grows with its length."""
        extent = max(np.sqrt(shape.area), shape.length / 4)
        worth = np.clip(extent / self._features.patch, 1, MOST_WORTH)
        count = round(worth * ROWS_AN_EXAMPLE)
        cols, rows = _points_in(shape, count).astype(np.intp).T
        return self._features.at(rows, cols), float(worth / count)


def _points_in(shape: shapely.Geometry, count: int) -> NDArray[np.float64]:
    """Spread evenly over a polygon however thin it is, by picking among its triangles."""
    rng = np.random.default_rng(0)
    valid = shapely.make_valid(shape, method="structure", keep_collapsed=False)
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(valid))
    reach = np.cumsum(shapely.area(triangles))
    picked = np.searchsorted(reach, (np.arange(count) + 0.5) / count * reach[-1])
    corners = shapely.get_coordinates(triangles[picked]).reshape(count, 4, 2)[:, :3]
    return np.einsum("nc,ncx->nx", rng.dirichlet([2, 2, 2], count), corners)


def _painted_over(
    pixels: Pixels, owners: NDArray[np.intp], shapes: Shapes, numbers: NDArray[np.uint8]
) -> NDArray[np.bool_]:
    """Which pixels lie under a later shape of another class."""
    centres = shapely.points(pixels.cols + 0.5, pixels.rows + 0.5)
    above, pixel = shapely.STRtree(centres).query(shapes, "intersects")
    hidden = (above > owners[pixel]) & (numbers[above] != numbers[owners[pixel]])
    return np.isin(np.arange(len(owners)), pixel[hidden])
