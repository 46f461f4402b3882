"""Corrected areas of change, from a probability sample of a map of change (Olofsson et al. 2014)."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..inputs.districts import distinct
from ..inputs.field_file import FieldClass
from ..inputs.strata import Design
from .areas import judged_areas
from .assess import Assessment
from .counts import Counts
from .fitness import LEAST_MAPPED
from .metrics import class_share
from .samples import SampleEvidence

ALL_CHANGE = "all change"
AREAS = ["area_ha", "area_ha_lo", "area_ha_hi"]
LEVELS = ["overall", "group", "district"]


def corrected_change(
    found: Assessment, transitions: list[FieldClass], design: Design | None
) -> pd.DataFrame:
    """Set the corrected hectares of change beside the map's.

    Args:
        found: The audit of a map of change.
        transitions: That map's classes.
        design: The sample's design. Without one, totals have no interval.

    Returns:
        For the whole area, each group and each district: all change, and each transition that the
        map or the sample has. The whole area and the groups also have each class's net change.
    """
    known = {t.name: (t.before, t.after) for t in transitions}
    ends = [known.get(name, (name, name)) for name in found.class_names]
    before, after = np.array(ends, object).T
    changed = (before != after) | pd.isna(before)
    nets = {
        f"net {name}": (after == name).astype(int) - (before == name)
        for name in dict.fromkeys(filter(None, after[changed]))
    }
    each = {found.class_names[i]: np.eye(len(ends), dtype=int)[i] for i in np.flatnonzero(changed)}
    signs = {ALL_CHANGE: changed.astype(int)} | nets | each
    count = len(found.districts)
    groups = [*found.grouping.members(), np.ones(count, bool)]
    totals: dict[str, Total] = {}
    rows = []
    classes = _named_apart(found)
    for scope, start in enumerate(range(0, len(found.classes), len(ends))):
        table = classes.iloc[start : start + len(ends)]
        level, place = table[["level", "name"]].iloc[0]
        mapped, seen, areas = table[["map_area_ha", "n_ref", "area_ha"]].to_numpy(float).T
        present = np.array(found.class_names)[changed & ((mapped > 0) | (seen > 0))]
        for name in [ALL_CHANGE, *(nets if scope >= count else ()), *present]:
            corrected = np.full(3, np.nan)
            if design and np.isfinite(areas).any():
                if name not in totals:
                    totals[name] = Total(found.counts, signs[name], design, count)
                inside = groups[scope - count] if scope >= count else np.arange(count) == scope
                corrected = mapped.sum() * totals[name].share(inside)
            elif np.isfinite(areas).any():
                corrected[0] = np.nan_to_num(areas) @ signs[name]
            pair = known[name] if name in each else (None, None)
            rows.append((level, place, name, *pair, mapped @ signs[name], *corrected))
    rows.sort(key=lambda row: LEVELS.index(str(row[0])))
    return pd.DataFrame(rows, columns=["level", "name", "change", "from", "to", "map_ha", *AREAS])


def with_change_intervals(found: Assessment, change: pd.DataFrame) -> Assessment:
    """Give each transition in an audit's tables the interval that it has in the table of change.

    Args:
        found: The audit of a map of change.
        change: What `corrected_change` made of it.
    """
    classes = found.classes.copy()
    keys = ["level", "name", "class"]
    each = change.dropna(subset="from").rename(columns={"change": "class"}).drop_duplicates(keys)
    theirs = _named_apart(found)[keys].merge(each, how="left", on=keys)
    both = classes["area_ha_lo"].notna() & theirs["area_ha_lo"].notna()
    land = classes.groupby(["level", "row"])["map_area_ha"].transform("sum")
    for end in ("_lo", "_hi"):
        classes.loc[both, f"area_ha{end}"] = theirs[f"area_ha{end}"]
        classes.loc[both, f"share{end}"] = theirs[f"area_ha{end}"] / land
    right, wrong = judged_areas(*classes[["map_area_ha", *AREAS]].to_numpy(float).T)
    right &= found.share_mapped >= LEAST_MAPPED
    quotable = pd.Series(right, dtype="boolean").where(right | wrong)
    classes["area_quotable"] = classes["area_quotable"].mask(both, quotable)
    return replace(found, classes=classes)


def _named_apart(found: Assessment) -> pd.DataFrame:
    """The table of classes, with namesake districts numbered."""
    size = len(found.class_names)
    names = found.classes["name"].tolist()[::size]
    count = len(found.districts)
    return found.classes.assign(name=np.repeat([*distinct(names[:count]), *names[count:]], size))


class Total:
    """A sum of transitions' shares of the land, as a sample measures it.

    Args:
        counts: The sample's points, with their `reference` and `map` classes from 1.
        signs: For each class: 1 if it adds to the total, -1 if it takes from it, and else 0.
        design: The sample's design.
        districts: The number of districts.
    """

    def __init__(
        self, counts: Counts, signs: NDArray[np.int_], design: Design, districts: int
    ) -> None:
        three = {side: signs[counts.rows[side] - 1] + 2 for side in ("reference", "map")}
        self._lowest = signs.min(initial=0)
        self._evidence = SampleEvidence(
            counts.where(counts.rows["n"] > 0, **three), ["map"], 3, design, districts
        )

    def share(self, inside: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Return the share of the districts `inside`, and the two ends of its interval."""
        replicates = self._evidence.between(inside, np.zeros_like(inside))
        shares = class_share(replicates.counts[:, :, 0, 0])
        estimate = replicates.estimate(shares[..., 2] - shares[..., 0])
        if (unseen := replicates.unseen) is not None:
            estimate = estimate.reaching(estimate.value + unseen[:, 2])
            if self._lowest:
                estimate = estimate.reaching(estimate.value - unseen[:, 0])
        return np.concatenate([estimate.value, *estimate.bounds()]).clip(self._lowest, 1)
