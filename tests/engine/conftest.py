import os
from types import SimpleNamespace

import numpy as np
import pytest
import scenes
from hypothesis import settings

from evenground import engine

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    os.environ["EVENGROUND_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def data():
    if not scenes.data_folder():
        pytest.skip("EVENGROUND_DATA does not name the folder of real data")
    return scenes.data_folder()


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """Eight wards of 60 pixels, fully labelled. The map is much worse in the lower, rural four."""
    folder, truth = tmp_path_factory.mktemp("town"), scenes.landscape((120, 240))
    mapped = scenes.spoilt(truth, np.repeat([0.05, 0.3], 60)[:, None])
    return SimpleNamespace(
        truth=truth,
        mapped=mapped,
        map=scenes.raster(folder / "map.tif", mapped),
        reference=scenes.raster(folder / "labels.tif", truth),
        imagery=scenes.raster(folder / "imagery.tif", scenes.spectra(truth)),
        districts=scenes.wards(
            folder / "wards.gpkg", 60, 4, 2, setting=["urban"] * 4 + ["rural"] * 4
        ),
        classes=scenes.table(folder / "classes.csv", "code,name\n1,building\n2,tree\n3,crop\n"),
    )


@pytest.fixture
def audit(town, tmp_path_factory):
    """Audit the town, with any of its inputs replaced."""

    def run(landcover=town.map, districts=town.districts, **options):
        options = {"reference": town.reference, "group_field": "setting"} | options
        return engine.audit(landcover, districts, out=tmp_path_factory.mktemp("out"), **options)

    return run


@pytest.fixture(scope="session")
def learnt(town, tmp_path_factory):
    out = tmp_path_factory.mktemp("learnt")
    return engine.run(
        town.imagery,
        town.districts,
        out=out,
        reference=town.reference,
        classes=town.classes,
        steps=40,
    )


@pytest.fixture(scope="session")
def photo(tmp_path_factory):
    return scenes.raster(tmp_path_factory.mktemp("photo") / "photo.tif", scenes.photo(), pixel=0.4)
