"""Draw a sample of points, and pack it for the field."""

import secrets
import string
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ..auditing.metrics import tally
from ..errors import InputError
from ..field import allocation, drawing, packs, store
from ..field.forecast import forecast, forecast_headline
from ..field.frame import RULED_OUT
from ..field.uncertain import least_confident
from ..inputs.field_file import CHECK, FIELD_FILE, TRAIN, FieldFile, Scheme, read_field_file
from ..job import Job
from ..options import SampleOptions
from ..outputs.summary import SampleSummary, jsonable
from .sampling_frame import SamplingArea, read_sampling_area
from .write import write_page

SITE_PIXELS = (12, 2048)  # the shortest and longest side of a site
TAG_LETTERS = sorted(set(string.ascii_uppercase) - set("IO"))  # those two look like digits


def draw_sample(options: SampleOptions, job: Job) -> SampleSummary:
    """Draw points, and pack them for people to label. A top-up keeps every earlier answer.

    Args:
        options: The `sample` command's.
        job: Takes the field file, the lists, the zips and the report.

    Returns:
        The summary, with the forecast.

    Raises:
        InputError: If no such sample can be drawn, or it would replace a field file that is in use.
    """
    _refuse_many((options.points or 0) + options.extra)
    path = job.draft.out / FIELD_FILE
    earlier = read_field_file(path) if options.top_up else None
    if path.exists() and not earlier:
        _refuse_if_in_use(read_field_file(path))
        job.draft.claim(FIELD_FILE)
    area = read_sampling_area(
        options, earlier.scheme if earlier else None, job.progress.part(0, 0.3)
    )
    with job.progress.part(0.3, 0.7).stage("Drawing the points"):
        sizes = area.frame.sizes(len(area.blocks))
        count = _count(sizes, area.stable, options, earlier)
        scheme = earlier.scheme if earlier else _design(area, sizes, count, options)
        _require_same_frame(scheme, area.blocks, sizes)
        visit = int(earlier.points["round"].max()) + 1 if earlier else 1
        new = _draw(area, scheme, count, visit, options, earlier)
    points = pd.concat([earlier.points, new], ignore_index=True) if earlier else new
    checked = points[points["purpose"] == CHECK]
    counts = tally(checked["stratum"].astype(int), len(scheme.strata))
    found = jsonable(forecast(scheme, sizes, counts, area.points_by_district(checked), area.stable))
    with job.progress.part(0.7, 1).stage("Packing the points"):
        zips = _pack(area, scheme, points, visit, options.people or [], job.folder)
    summary = SampleSummary(
        **job.header(),
        forecast=found,
        headline=forecast_headline(found),
        round=visit,
        packs=zips or None,
    )
    write_page("sample.html", summary, job)
    if earlier is None:
        store.create(job.folder / FIELD_FILE, scheme, new)
    elif len(new):
        store.append(path, new)
    return summary


def _refuse_if_in_use(earlier: FieldFile) -> None:
    points = earlier.points
    if points["person"].notna().any() or points[["observed", *store.TEXTS]].notna().any(axis=None):
        raise InputError(
            f"The {FIELD_FILE} there has answers, or was given out to people, so it is never replaced.",
            "Add to it with --top-up, or choose another folder.",
        )


def _count(
    sizes: list[dict[int, int]],
    stable: set[int] | None,
    options: SampleOptions,
    earlier: FieldFile | None,
) -> int:
    """How many points to add to the probability sample."""
    if options.points is None and options.interval is None:
        raise InputError(
            "It is not clear how large the sample should be.", "Give --points or --interval."
        )
    count = options.points or 0
    if options.interval:
        per_site = earlier.scheme.per_site if earlier else options.per_site
        drawn = int((earlier.points["purpose"] == CHECK).sum()) if earlier else 0
        [needed] = allocation.sample_sizes(sizes, [options.interval], per_site, stable)
        count = max(0, needed - drawn)
        _refuse_many(count + options.extra)
    return count


def _refuse_many(points: int) -> None:
    if points > allocation.MAX_POINTS:
        raise InputError(
            f"That is {points:,} points; the limit is {allocation.MAX_POINTS:,}.",
            "Ask for fewer, or for a wider --interval.",
        )


def _design(
    area: SamplingArea, sizes: list[dict[int, int]], count: int, options: SampleOptions
) -> Scheme:
    strata = allocation.stratify(sizes, count, area.stable)
    # Their numbers are in the file, and must not give the map's class away.
    shuffled = np.random.default_rng(options.seed).permutation(len(strata))
    side = round(options.site_size / min(area.frame.grid.pixel_metres()))
    return Scheme(
        tag="".join(secrets.choice(TAG_LETTERS) for _ in range(4)),
        seed=options.seed,
        classes=area.classes,
        blocks=area.blocks,
        strata=[strata[number] for number in shuffled],
        ruled_out=[kinds.get(RULED_OUT, 0) for kinds in sizes],
        by=options.by,
        group_field=area.districts.group_field,
        per_site=options.per_site,
        site_pixels=options.per_site and int(np.clip(side, *SITE_PIXELS)),
        focus=area.focus,
        images=[str(Path(i.path).resolve()) for i in area.images]
        if len(area.images) == 2
        else None,
    )


def _require_same_frame(scheme: Scheme, blocks: list[str], sizes: list[dict[int, int]]) -> None:
    if blocks != scheme.blocks or any(
        sum(sizes[s.block].get(kind, 0) for kind in s.kinds) != s.size for s in scheme.strata
    ):
        raise InputError(
            "This sample was drawn from other ground, so it cannot be topped up from this.",
            "Give the map, districts, groups, reachable area and focus source of the first round.",
        )


def _draw(
    area: SamplingArea,
    scheme: Scheme,
    count: int,
    visit: int,
    options: SampleOptions,
    earlier: FieldFile | None,
) -> gpd.GeoDataFrame:
    frame = area.frame
    rng = np.random.default_rng([scheme.seed, visit])
    old = earlier.points if earlier else pd.DataFrame(columns=["stratum", "site", "number"])
    if scheme.per_site and scheme.site_pixels and count:
        drawn = drawing.clustered(
            frame, scheme.strata, count, scheme.per_site, scheme.site_pixels, rng
        )
        drawn["site"] += 1 + max(old["site"].dropna(), default=0)
    else:
        have = np.bincount(old["stratum"].dropna().astype(int), minlength=len(scheme.strata))
        drawn = drawing.scattered(frame, scheme.strata, count, scheme.seed, have)
    drawn["purpose"] = CHECK
    if extra := options.extra:
        unsure = least_confident(frame, scheme.strata, area.landcover, extra, rng)
        drawn = pd.concat([drawn, unsure.assign(stratum=pd.NA, site=pd.NA, purpose=TRAIN)])
    drawn = drawn.reset_index(drop=True)
    places = drawn[["col", "row"]].to_numpy(float) + 0.5
    trips = drawn["site"].astype("Float64").fillna(-1.0 - drawn.index.to_series())
    drawn["person"] = None
    if people := options.people:
        _, first, trip = np.unique(trips.to_numpy(float), return_index=True, return_inverse=True)
        drawn["person"] = drawing.assign_people(places[first], list(people))[trip]
    points = gpd.GeoDataFrame(
        drawn[["purpose", "stratum", "site", "person"]],
        geometry=frame.grid.to_ground(shapely.points(places)),
        crs=frame.grid.crs.to_wkt(),
    )
    return store.blank_points(points, scheme, max(old["number"], default=0) + 1, visit)


def _pack(
    area: SamplingArea,
    scheme: Scheme,
    points: gpd.GeoDataFrame,
    visit: int,
    people: list[str],
    folder: Path,
) -> list[str]:
    """Return the zips' names. Each is new, so that no list that someone has filled in is replaced."""
    if (new := points[points["round"] == visit]).empty:
        return []
    packs.write_lists(folder, f"{scheme.tag}-round{visit}", new)
    names = []
    for number, person in enumerate(people, 1):
        if len(own := new[new["person"] == person]):
            names.append(f"{packs.pack_name(scheme, visit, number, person)}.zip")
            packs.write_pack(folder / names[-1], scheme, person, own, area.images)
    return names
