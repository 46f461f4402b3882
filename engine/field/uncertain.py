"""Extra points where the model is least sure. They teach it the most, and can never score it."""

from pathlib import Path

import numpy as np
import pandas as pd
from rasterio.windows import Window

from ..errors import InputError
from ..inputs.field_file import Stratum
from ..inputs.landcover import LandCover
from ..inputs.raster import Raster
from ..outputs.names import CONFIDENCE
from .drawing import anywhere
from .frame import Frame

CANDIDATES = 8  # for each point; with more, all would lie on edges, where people cannot tell either


def least_sure(
    frame: Frame,
    strata: list[Stratum],
    landcover: LandCover | None,
    count: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """The least confident of some random points, with each stratum keeping its share."""
    path = (
        Path(landcover.path).with_name(CONFIDENCE) if landcover and landcover.provenance else None
    )
    if not path or not path.exists():
        raise InputError(
            f"--extra needs one of our maps, with its {CONFIDENCE} beside it.",
            "Give that map, or leave --extra out.",
        )
    confidence, found = Raster(path, "confidence"), anywhere(frame, strata, CANDIDATES * count, rng)
    found = found.drop_duplicates().sort_values(["row", "col"])
    spots = (
        frame.grid.part(Window(col, row, 1, 1)) for row, col in found[["row", "col"]].to_numpy()
    )
    found["sure"] = [confidence.read_on(spot, [1])[0].item() + rng.random() for spot in spots]
    return found.iloc[np.argsort(found.groupby("stratum")["sure"].rank(pct=True))[:count]]
