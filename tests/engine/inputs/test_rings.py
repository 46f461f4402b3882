import numpy as np
import pytest
import shapely
from rasterio import features
from rasterio.windows import Window

from evenground.engine.inputs.grid import burn
from evenground.engine.inputs.rings import from_geojson, to_geojson


@pytest.mark.filterwarnings("ignore:Invalid or empty shape")
@pytest.mark.parametrize("touching", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_any_mix_of_shapes_burns_as_rasterio_alone_burns_it(seed, touching):
    rng = np.random.default_rng(seed)
    spots = shapely.points(rng.uniform(0, 60, (6, 2)))
    discs = shapely.buffer(spots, 4)
    rings = shapely.difference(shapely.buffer(spots, 9), discs)
    others = [
        shapely.multipolygons(rings[:3]),
        shapely.from_wkt("MULTIPOLYGON (((1 1, 9 1, 9 9, 1 1)), EMPTY)"),
        shapely.GeometryCollection([discs[0], spots[1]]),
        shapely.shortest_line(*spots[:2]),
        shapely.Polygon(),
        shapely.MultiPolygon(),
    ]
    shapes = rng.permutation(np.concatenate([spots, discs, rings, others]))
    values = np.arange(1, len(shapes) + 1)
    expected = features.rasterize(zip(shapes, values, strict=True), (60, 60), all_touched=touching)
    for given in (shapes, to_geojson(shapes)):
        assert (burn(given, values, Window(0, 0, 60, 60), touching=touching) == expected).all()


@pytest.mark.parametrize("share", [0, 0.2, 0.8])
def test_traced_patches_keep_their_holes_and_vertices(share):
    land = np.random.default_rng(0).random((30, 30)) < share
    traced = [outline for outline, _ in features.shapes(land.view(np.uint8), land)]
    expected = [shapely.geometry.shape(outline).wkb for outline in traced]
    assert [shape.wkb for shape in from_geojson(traced)] == expected
