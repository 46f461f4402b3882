"""The audit from end to end: count, account, group, measure, judge, and lay out the tables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from ..inputs.districts import Districts
from ..inputs.landcover import LandCover
from ..inputs.matching import Matching, match
from ..inputs.reference import VectorReference
from ..progress import Progress
from .accounting import BIN, Accounting, Ledger
from .alignment import Shift
from .areas import MapAreas, with_corrected_areas
from .comparison import Comparison
from .counts import Counts, Seen
from .eligibility import (
    AGREEMENT,
    CENSUS,
    CENSUS_COVER,
    PATCHES,
    SAMPLE,
    EligibleCounts,
    eligible_counts,
)
from .findings import DistrictFacts, Findings, findings
from .fitness import LEAST_MAPPED, fitness, with_caveats, worst_rank
from .grouping import Grouping, built_groups
from .label_free import LabelFree, label_free
from .metrics import Floats, Mask, ratio
from .nonresponse import Missing, Nonresponse, nonresponse
from .one_class import overmapped
from .tables import BOUNDS
from .verdicts import OVERMAPPED, PASS_MARK, UNCERTAIN_GROUPS, Words, word_where

LEAST_FOR_INTERVAL = 0.5  # of a district, that must be mapped
MOST_OVERMAPPED = 0.1  # of the labels: beyond it, no group's recall can be compared


@dataclass(frozen=True)
class Assessment:
    """All that an audit found. The manual describes each field of the tables.

    Attributes:
        districts: The audit's fields for each district.
        groups: Those for each group, and then for the whole area.
        classes: Those for each class in each of both.
        class_names: The classes that were scored.
        grouping: The districts' groups.
        findings: The gap between groups, and the confusion matrices.
        signals: What the model showed of its own trouble, for one of our maps.
        counts: The pixels or points that were scored.
        learnt: How many were set aside, because the model learnt from them.
        accounting: Where all the land and all the points went.
        pass_mark: What `fitness` was judged against.
        map_classes: The map's own classes, whose hectares are given.
        built_classes: Those of them that are totalled as built land.
        shift: Where the reference lay from the map, if the aligned pair was judged.
        coarser: The reference's pixel in metres, if the map's commonest class in each was judged.
        nonresponse: A field file's points with no sure answer, by group.
    """

    districts: pd.DataFrame
    groups: pd.DataFrame
    classes: pd.DataFrame
    class_names: list[str]
    grouping: Grouping
    findings: Findings
    signals: LabelFree | None
    counts: Counts
    learnt: int
    accounting: Accounting
    pass_mark: float
    map_classes: list[str]
    built_classes: list[str]
    shift: Shift | None
    coarser: float | None
    nonresponse: Nonresponse | None

    @property
    def repeated(self) -> int:
        """How many districts mostly repeat the land of others, and so add no evidence."""
        return self.findings.repeated

    @property
    def share_mapped(self) -> Floats:
        """For each row of `classes`, the share of its district or group that is mapped."""
        places = np.concatenate([self.districts["share_mapped"], self.groups["share_mapped"]])
        return places.repeat(len(self.classes) // len(places))

    @property
    def unquotable(self) -> dict[str, float]:
        """The `area_error` of each class whose hectares should not be quoted, furthest out first."""
        rows = self.classes[
            (self.classes["level"] == "overall") & ~self.classes["area_quotable"].fillna(True)
        ]
        out = (rows["map_area_ha"] - rows["area_ha"].fillna(0)).abs().sort_values(ascending=False)
        return rows.loc[out.index].set_index("class")["area_error"].to_dict()


def assess(
    landcover: LandCover,
    districts: Districts,
    comparison: Comparison | None,
    grouping: Grouping | None,
    tolerance: float,
    progress: Progress,
    seen: Seen | None = None,
    *,
    pass_mark: float = PASS_MARK,
) -> Assessment:
    """Audit a map.

    Args:
        landcover: The map.
        districts: What to audit it by.
        comparison: The map, or its held-out twin, beside a reference.
        grouping: The districts' groups; by default they are derived from the built share.
        tolerance: The largest gap that does not matter.
        progress: Where to report.
        seen: Is shown each window of the comparison as it is counted.
        pass_mark: The share of a district that must be mapped right.

    Returns:
        The tables, and what is needed to explain them.

    Raises:
        InputError: No label lies on mapped land, or the two sides' codes mean different things.
    """
    counts = (
        comparison.count(progress.part(0, 0.6), seen)
        if comparison
        else Counts.empty(["reference", "map"])
    )
    counted = comparison and comparison.is_on_map and comparison.maps[0] is landcover
    own = _own_classes(landcover, comparison)
    areas = MapAreas.read(
        landcover, districts, own, progress.part(0.6, 0.8), counts if counted else None
    )
    ledger = Ledger(areas, comparison, counts)
    eligible = eligible_counts(ledger, progress)
    grouping = grouping or built_groups(areas, eligible)
    members = [*grouping.members(), np.ones(len(districts), bool)]
    accounting = ledger.accounting(grouping.names, members)
    with progress.part(0.8, 1).stage("Measuring"):
        found = _judged(ledger, eligible, accounting, grouping, _by_place(districts), tolerance)
        signals = label_free(landcover, districts, progress)
    _note(grouping, ledger, accounting, found, progress)

    unlabelled = np.where(
        ledger.mapped > 0, "estimated" if landcover.provenance else "unlabelled", "none"
    )
    evidence = np.where(found.districts["n_ref"] > 0, eligible.evidence, unlabelled).astype(object)
    table = pd.DataFrame({"audit_group": grouping.groups, "evidence": evidence}).join(
        found.districts
    )
    for name in ("check_rank", "confidence", "stability", "shift"):
        table[name] = getattr(signals, name) if signals else np.nan
    table["check_rank"] = table["check_rank"].astype("Int64")
    table, district_classes = _completed(
        table, found.district_classes, accounting.land, None, ledger, pass_mark
    )
    table.insert(3, "worst_rank", worst_rank(table))

    pooled = {
        "audit_group": [*grouping.names, None],
        "evidence": [
            _weakest(evidence[inside], eligible.is_census(inside, ledger.mapped))
            for inside in members
        ],
        "n_districts": [int(inside.sum()) for inside in members],
        "n_measured": [int((table["n_ref"][inside] > 0).sum()) for inside in members],
        "shift": [_mean(table["shift"].to_numpy(), ledger.mapped * inside) for inside in members],
    }
    groups = pd.DataFrame(pooled).join(found.groups)
    groups, group_classes = _completed(
        groups, found.group_classes, accounting.group_land, members, ledger, pass_mark
    )
    levels = [
        _named(district_classes, "district", districts.names, grouping.groups),
        _named(group_classes, "group", [*grouping.names, "whole area"], [*grouping.names, None]),
    ]
    classes = pd.concat(levels, ignore_index=True)
    classes.loc[(classes["level"] == "group") & classes["audit_group"].isna(), "level"] = "overall"
    return Assessment(
        table,
        groups,
        classes,
        eligible.classes,
        grouping,
        found,
        signals,
        Counts(eligible.counts.rows.drop(columns="hectares", errors="ignore"), counts.overlaps),
        eligible.learnt,
        accounting,
        pass_mark,
        areas.classes,
        np.array(areas.classes)[areas.built].tolist(),
        comparison.shift if comparison else None,
        comparison.coarser if comparison else None,
        _nonresponse(ledger, grouping),
    )


def _own_classes(landcover: LandCover, comparison: Comparison | None) -> Matching:
    """The map's own classes. One of bare codes takes the names that its reference gives them."""
    if comparison and not landcover.legend.is_named:
        return comparison.spec.unnarrowed or comparison.matching
    return match([], None, [landcover.legend], "")


def _judged(
    ledger: Ledger,
    eligible: EligibleCounts,
    accounting: Accounting,
    grouping: Grouping,
    order: NDArray[np.intp],
    tolerance: float,
) -> Findings:
    mapped = _share_mapped(accounting.land), _share_mapped(accounting.group_land)
    bought = np.zeros(ledger.count, bool)
    if ledger.comparison and eligible.rules.one_class:
        bought = overmapped(
            eligible.counts, ledger.areas.hectares(None, ledger.comparison.matching)
        )
    missing = _missing(ledger, grouping)
    found = findings(
        eligible,
        DistrictFacts(grouping, order, mapped[0] < LEAST_FOR_INTERVAL, bought, missing),
        tolerance,
    )

    unsound: Words = np.full(len(found.groups), None)
    if grouping.uncertain:
        unsound[:-1] = UNCERTAIN_GROUPS
    if bought.any():
        labels = found.districts["n_ref"].to_numpy()
        shares = [
            ratio(labels @ (bought & inside), labels @ inside) for inside in grouping.members()
        ]
        if found.measure == "recall" and np.any(np.greater(shares, MOST_OVERMAPPED)):
            unsound[:-1] = OVERMAPPED
        bought &= (found.districts["judged_on"] == "recall").to_numpy()
    return with_caveats(found, grouping.names, mapped, (word_where(bought, OVERMAPPED), unsound))


def _completed(
    table: pd.DataFrame,
    classes: pd.DataFrame,
    land: pd.DataFrame,
    members: list[Mask] | None,
    ledger: Ledger,
    pass_mark: float,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Add what depends on the accounting, to the tables of the districts or of the groups."""
    spec = ledger.comparison.spec if ledger.comparison else None
    one_class = bool(spec and spec.one_class)
    mapped = land.drop(columns="unmapped").sum(axis=1).to_numpy()
    in_legend = mapped - land["left_out"].to_numpy()
    unlabelled = (land["unlabelled"] + land["learnt"]).to_numpy()
    covered = unlabelled <= (1 - CENSUS_COVER + 1e-9) * mapped
    evidence = table["evidence"].to_numpy(object)
    exact = covered & np.isin(evidence, [CENSUS, AGREEMENT])
    # The commonest class in a coarse pixel hides the scattered ones, so its areas are biased.
    speaks = exact & (not (ledger.comparison and ledger.comparison.coarser))
    if spec and spec.design:
        speaks = (
            covered
            & (evidence == SAMPLE)
            & (land["unlabelled"].to_numpy() == 0)
            & spec.design.covers_all
        )

    if one_class:
        table = table.assign(**{f"precision{end}": classes[f"precision{end}"] for end in BOUNDS})
    table.insert(2, "share_mapped", _share_mapped(land))
    table.insert(2, "fitness", fitness(table, classes if one_class else None, exact, pass_mark))
    hectares = ledger.areas.hectares(
        members, ledger.comparison.matching if ledger.comparison else None
    )
    hectares = hectares[:, :1] if one_class else hectares
    classes = with_corrected_areas(
        classes,
        hectares.ravel(),
        np.where(speaks, in_legend, np.nan),
        exact,
        _share_mapped(land) >= LEAST_MAPPED,
    )
    return table.join(ledger.areas.table(members)), classes


def _answers(ledger: Ledger) -> pd.Series:
    """Each point's class, or 0 where it is not scored."""
    return ledger.counts.rows["reference"] * (ledger.bins == BIN["scored"])


def _missing(ledger: Ledger, grouping: Grouping) -> Missing | None:
    unknown = np.isin(ledger.bins, [BIN["unanswered"], BIN["unreached"]])
    if not ledger.comparison or not (unknown.any() or ledger.beyond.any()):
        return None
    counts = ledger.counts
    drawn = counts.where(
        unknown | (ledger.bins == BIN["scored"]), reference=_answers(ledger), weight=ledger.amounts
    )
    beyond = counts.where(ledger.beyond > 0, reference=0, weight=ledger.beyond)
    points = Counts(pd.concat([drawn.rows, beyond.rows], ignore_index=True), counts.overlaps)
    groups = grouping.members() or [np.ones(ledger.count, bool)]
    return Missing(points, len(ledger.comparison.matching.classes), groups)


def _nonresponse(ledger: Ledger, grouping: Grouping) -> Nonresponse | None:
    comparison = ledger.comparison
    if not comparison or not isinstance(comparison.spec.reference, VectorReference):
        return None
    if not (field := comparison.spec.reference.sample):
        return None
    rows = ledger.counts.rows.assign(
        reference=_answers(ledger),
        feature=comparison.features[ledger.counts.rows["point"]],
        eligible=np.isin(
            ledger.bins, [BIN[name] for name in ("scored", "unanswered", "unreached")]
        ),
    )
    groups = dict(zip(grouping.names, grouping.members(), strict=True))
    return nonresponse(
        field, Counts(rows, ledger.counts.overlaps), len(comparison.matching.classes), groups
    )


def _note(
    grouping: Grouping, ledger: Ledger, accounting: Accounting, found: Findings, progress: Progress
) -> None:
    if blank := np.count_nonzero(pd.isna(grouping.groups) & (ledger.mapped > 0)):
        progress.note(
            f"{blank:,} mapped districts are in no group. They count only in the whole area."
        )
    if found.repeated:
        progress.note(
            f"{found.repeated:,} districts mostly repeat the land of others, so they add no evidence."
        )
    if accounting.outside:
        progress.note(
            f"{accounting.outside:,} reference points are in no district or have no coordinates, and are not scored."
        )


def _share_mapped(land: pd.DataFrame) -> Floats:
    return np.nan_to_num(1 - ratio(land["unmapped"], land.sum(axis=1)))


def _by_place(districts: Districts) -> NDArray[np.intp]:
    """Each district's rank by where it is, so that nothing depends on the order of the layer."""
    return np.argsort(np.lexsort(np.nan_to_num(shapely.bounds(districts.layer.shapes)).T))


def _weakest(evidence: Words, is_census: bool) -> str:
    """The weakest kind among the districts that have labels. Patches may add up to a census."""
    kinds = (AGREEMENT, PATCHES, SAMPLE, CENSUS, "estimated", "unlabelled")
    weakest = next((kind for kind in kinds if kind in evidence), "none")
    return CENSUS if weakest == PATCHES and is_census else weakest


def _mean(values: Floats, weights: Floats) -> float:
    return float(ratio(np.nansum(values * weights), weights[~np.isnan(values)].sum()))


def _named(
    table: pd.DataFrame, level: str, names: list[str], groups: list[str | None]
) -> pd.DataFrame:
    rows = table["row"].to_numpy()
    front = {
        "level": level,
        "name": np.array(names, object)[rows],
        "audit_group": np.array(groups, object)[rows],
    }
    return pd.DataFrame(front).join(table.assign(row=rows + 1))
