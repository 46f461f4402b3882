"""Forecast a sample's precision before anyone travels. None of this is a measurement."""

import numpy as np

from ..auditing.metrics import Floats
from ..auditing.nonresponse import MOST_MISSING
from ..auditing.replicates import LEAST_POINTS
from ..inputs.field_file import Scheme
from ..outputs.summary import Row
from ..outputs.wording import listed, points
from . import allocation

MARGINS = (0.15, 0.1, 0.07, 0.05, 0.03)


def forecast(
    scheme: Scheme,
    sizes: list[dict[int, int]],
    counts: Floats,
    districts: list[tuple[str, int]],
    stable: set[int] | None,
) -> Row:
    """Forecast the margins of error, and list the districts that will get no verdict.

    Args:
        scheme: The sample design.
        sizes: For each block, its number of pixels of each kind.
        counts: The points in each stratum.
        districts: The name and number of points of each district that has data.
        stable: For a map of change, the kinds that are no change.

    Returns:
        The `forecast` section of summary.json, in which a margin of error is a `reach`.
    """
    margins = allocation.margins(scheme.strata, counts, scheme.per_site)
    totals = np.bincount([s.block for s in scheme.strata], counts, len(scheme.blocks))
    whole = scheme.block_sizes() + scheme.ruled_out
    needed = allocation.sample_sizes(sizes, MARGINS, scheme.per_site, stable)
    return {
        "points": int(counts.sum()),
        "by": scheme.by,
        "of_change": stable is not None,
        "assumed_accuracy": allocation.ASSUMED_ACCURACY,
        "gap_reach": allocation.gap_margin(margins),
        "blocks": {
            name: {
                "points": int(totals[block]),
                "reach": margins.get(block),
                "not_covered": scheme.ruled_out[block] / whole[block],
            }
            for block, name in enumerate(scheme.blocks)
            if whole[block]
        },
        "needed": dict(zip(map(str, MARGINS), needed, strict=True)),
        "no_verdict": [name for name, count in districts if count < LEAST_POINTS],
        "districts": len(districts),
    }


def forecast_headline(found: Row) -> list[str]:
    """Return the sentences that sum up a forecast.

    Args:
        found: What `forecast` returned.
    """
    several = sum(block["points"] > 0 for block in found["blocks"].values()) > 1
    subject = (
        "the per cent of the land that changed" if found["of_change"] else "the map's mean IoU"
    )
    if several:
        subject = f"the gap between two {found['by']}s" + f" in {subject}" * found["of_change"]
    lines = [
        f"Estimate: {found['points']:,} answers should measure {subject} to within about "
        f"{points(found['gap_reach'])} points either way. To within 5 would take about "
        f"{found['needed']['0.05']:,} answers."
    ]
    if short := found["no_verdict"]:
        lines.append(
            f"{len(short):,} of the {found['districts']:,} districts get under {LEAST_POINTS} points, and so no verdict"
            + (" of their own." if len(short) == found["districts"] else f": {listed(short)}.")
        )
    if left := [
        f"{b['not_covered']:.0%} of {name}"
        for name, b in found["blocks"].items()
        if b["not_covered"] >= 0.005
    ]:
        lines.append(f"The sample does not cover {listed(left)}, which cannot be reached.")
    if any(block["not_covered"] > MOST_MISSING for block in found["blocks"].values()):
        lines.append(
            "The estimate is for the reachable land alone. The audit's intervals will also span whatever "
            "the rest might be, so they will be far wider, however many points are answered."
        )
    return [*lines, "Label the points in their order: stopping early still leaves a valid sample."]
