"""Look at a run's inputs without running it."""

import base64
import io
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
from PIL import Image

from ..errors import InputError
from ..inputs.districts import Districts
from ..inputs.imagery import Imagery
from ..inputs.landcover import LandCover
from ..inputs.legend import Legend
from ..inputs.matching import classes_to_learn, match
from ..inputs.raster import close_rasters, gdal_session
from ..inputs.reference import Reference
from ..inputs.source import Source
from ..models.model import Model
from ..models.preprocess import Preprocessor, is_usable
from ..options import InspectOptions
from ..outputs.summary import jsonable
from ..progress import Progress
from ..runtimes.devices import open_runtime
from ..runtimes.runtime import STREAMS
from ..segmentation.plan import Plan
from ..workers import CORES
from . import load

THUMBNAIL = 192  # pixels a side
TIMED = 512
START_SECONDS = 4
LEARNT_RATE = 3e6  # pixels a second
AUDIT_RATE = 3e7
# What adapting costs, as so many pixels of mapping: for a network, and at most for a head.
ADAPTING = 8e7
HEAD_SAMPLE = 2e7
FROM_CACHE = 0.3  # of the time of a first map, where its features are cached
OVERLAP = 1.4  # the cost of whole tiles of tokens that overlap, beside one small window's
LEARNING_SECONDS = 60
Findings = dict[str, Any]


def inspect_inputs(options: InspectOptions) -> Findings:
    """Read the inputs that `options` names. `problems` says, by input, what would stop a run."""
    found: Findings = {"ok": True, "problems": {}}
    districts = labels = legend = None
    with gdal_session():
        with _noting(found, "districts"):
            if options.districts:
                districts = load.districts(options.districts, options, options.encoding)
        with _noting(found, "reference"):
            unnamed = options.model_copy(update={"classes": None})  # a bad table is its own problem
            if labels := load.labels(unnamed, districts, options.encoding, Progress()):
                found["codes"] = labels.reference.codes
        with _noting(found, "raster"):
            look = _map if options.is_map else _imagery
            legend = look(options.raster, districts, options, found)
        with _noting(found, "classes"):
            if labels and "raster" not in found["problems"]:
                table = load.class_table(options.classes, options.encoding) or labels.table
                _matches(labels.reference, table, legend, found)
        close_rasters()
    return jsonable(found)


@contextmanager
def _noting(found: Findings, name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        found["problems"][name] = str(error)


def _map(
    source: Source, districts: Districts | None, options: InspectOptions, found: Findings
) -> Legend | None:
    if districts is None:
        return None
    landcover = LandCover(
        source, districts, load.class_table(options.map_classes, options.encoding)
    )
    found["classes"] = list(dict.fromkeys(filter(None, landcover.names)))
    found["seconds"] = {
        "none": START_SECONDS + sum(box.area for box in landcover.coverage()) / AUDIT_RATE
    }
    return landcover.legend


def _imagery(
    source: Source, districts: Districts | None, options: InspectOptions, found: Findings
) -> Legend | None:
    """The legend of the model that would map it; None where one would be learnt."""
    imagery = load.imagery(source, options)
    found |= {
        "bands": list(imagery.bands),
        "metres": max(imagery.grid.pixel_metres()),
        "thumbnail": _thumbnail(imagery),
    }
    model = load.model(options.model)
    found["has_model"] = is_usable(imagery, model.card)
    if options.reference and not options.model and not found["has_model"]:
        pixels = sum(box.area for box in imagery.coverage())
        mapping = pixels / LEARNT_RATE
        found["seconds"] = {"none": LEARNING_SECONDS + mapping, "auto": 2 * START_SECONDS + mapping}
        if districts:
            districts.on(imagery)
        return None
    found["classes"] = [land.name for land in model.card.classes]
    plan = Plan(Preprocessor(imagery, model.card), districts)
    rate = _rate(model)
    mapping = plan.pixels * (1 / rate + 1 / AUDIT_RATE)
    again = mapping * (FROM_CACHE if model.card.encoder else 1)
    only_head = model.head or options.reference
    adapting = min(240, (min(plan.pixels, HEAD_SAMPLE) if only_head else ADAPTING) / rate)
    found["seconds"] = {
        "none": START_SECONDS + mapping,
        "auto": 3 * START_SECONDS + mapping + again + adapting,
    }
    return Legend.of(model.card.classes)


def _matches(
    reference: Reference, table: Legend | None, legend: Legend | None, found: Findings
) -> None:
    if legend is None:
        classes_to_learn(reference.codes, table, reference.name)
        return
    matching = match(reference.codes, table, [legend], reference.name)
    found["matches"] = [
        matching.classes[number - 1] if number else "" for number in matching.reference[1:]
    ]


def _rate(model: Model) -> float:
    """Pixels a second on this computer, from one small window."""
    side = model.card.tile or TIMED
    runtime = open_runtime(model, "auto", "auto")
    # Fresh noise, since the features of any image that was seen before are in the cache.
    images = np.random.default_rng().random((2, len(model.card.bands), side, side), np.float32)
    runtime.predict([images[0]])
    began = time.perf_counter()
    runtime.predict([images[1]])
    rate = side**2 / (time.perf_counter() - began) / (OVERLAP if model.card.encoder else 1)
    return rate * (min(STREAMS, CORES) if runtime.name.startswith("cpu") else 1)


def _thumbnail(imagery: Imagery) -> str:
    """A square at full resolution, in the colours that the bands were taken for."""
    windows = imagery.grid.shuffled(THUMBNAIL, np.random.default_rng(0), imagery.coverage())
    fullest = max(islice(windows, 12), key=lambda w: imagery.valid(w, (w.height, w.width)).sum())
    Image.fromarray(imagery.picture(imagery.grid.part(fullest))).save(packed := io.BytesIO(), "png")
    return base64.b64encode(packed.getvalue()).decode()
