"""The sentences that open an audit, for a director who has one minute."""

from collections.abc import Iterator

import pandas as pd

from ...common.palette import AS_GOOD, BETTER, FAILS, NOT_MEASURED, PASSES, UNDECIDED, WORSE
from ..auditing.assess import Assessment
from ..auditing.fitness import LEAST_MAPPED
from ..auditing.nonresponse import MOST_MISSING
from ..auditing.verdicts import OVERMAPPED, PARTLY_UNMAPPED, TOO_FEW_POINTS
from ..inputs.matching import field_names
from .names import UNADAPTED
from .summary import AuditSummary, Row
from .wording import class_name, counted, hectares, listed, percent, points

MOST_LOSERS = 40  # that are named; the report's table has them all
THINGS = ("building", "house", "roof", "village", "settlement", "pond", "field", "tree")
BIN_PHRASES = {
    "unmapped": "not mapped",
    "unlabelled": "not labelled",
    "left_out": "left out by the legend",
    "learnt": "learnt from, and so not scored",
    "unanswered": "not answered",
    "unreached": "not reached",
}


def headline(
    summary: AuditSummary, assessment: Assessment, ranked: pd.DataFrame, change: list[str]
) -> list[str]:
    """Say what an audit found, with what matters most first.

    Args:
        summary: The audit's figures, which the sentences repeat.
        assessment: The audit.
        ranked: Its districts, worst first, with their `name` and their `score`.
        change: For a map of change, what is said of the corrected areas, in place of its accuracy.

    Returns:
        The sentences.
    """
    if change:
        return [*change, *(s[0].upper() + s[1:] for s in _not_scored(summary, assessment))]
    if not summary.overall["n_ref"]:
        opening = [*_without_labels(summary, ranked)]
    elif summary.overall["evidence"] == "agreement":
        opening = [*_against_a_map(summary, ranked)]
    else:
        opening = [
            *(_one_class(summary, assessment) if summary.only_class else _how_right(summary)),
            _how_many_fail(summary, ranked),
            *_the_worst(summary, ranked),
            *_worse_than_expected(summary, ranked),
            *_between_groups(summary, assessment),
            *_unquotable(summary),
        ]
    sentences = [
        *_focus(summary),
        *opening,
        *_not_scored(summary, assessment),
        *_before_and_after(summary, ranked),
        *summary.about_the_model(),
        _what_next(summary, ranked),
    ]
    return [sentence[0].upper() + sentence[1:] for sentence in sentences]


def _interval(row: Row, field: str) -> str:
    if row[f"{field}_lo"] is None:
        return ""
    return f" (95% interval {percent(row[f'{field}_lo'])} to {percent(row[f'{field}_hi'])})"


def _much_is_missing(summary: AuditSummary) -> bool:
    """Whether so much of a sample has no answer, overall or in a group, that intervals span it."""
    for scope in (summary.accounting["overall"], *summary.accounting["groups"].values()):
        land = scope["hectares"]
        missing = land["unanswered"] + land["unreached"]
        if missing > MOST_MISSING * (missing + land["scored"]):
            return True
    return False


def _focus(summary: AuditSummary) -> Iterator[str]:
    """What a sample that was drawn to find one class's misses found."""
    if not summary.field or not (focus := summary.field.focus):
        return
    shares = [
        f"{percent(row['missed'])} in the {name} districts{_interval(row, 'missed')}"
        for name, row in focus["groups"].items()
        if row["missed"] is not None
    ]
    if shares:
        yield f"Of the land that is really {focus['class']}, the map misses {listed(shares, 6)}."
    else:
        yield f"Too few answers so far are {focus['class']} to say how much of it the map misses."


def _how_right(summary: AuditSummary) -> Iterator[str]:
    overall = summary.overall
    right = percent(overall["accuracy"], summary.pass_mark)
    labels = counted(overall["n_ref"], "point" if summary.has_points else "labelled pixel")
    whole = summary.accounting["overall"]["shares"]["scored"] >= 0.95
    land = "the land" if whole else "the land that could be checked"
    if overall["accuracy"] is None:
        yield f"With only {labels}, it is too early to say how much of the map is right."
    elif overall["evidence"] == "sample" and _much_is_missing(summary):
        yield f"The map is right on about {right} of {land}, by a sample of {labels}."
        if overall["accuracy_lo"] is not None:
            yield (
                "Allowing for the land with no answer, the 95% interval is "
                f"{percent(overall['accuracy_lo'])} to {percent(overall['accuracy_hi'])}."
            )
    elif overall["evidence"] == "sample":
        yield (
            f"The map is right on about {right} of {land}{_interval(overall, 'accuracy')}, "
            f"by a sample of {labels}."
        )
    elif overall["evidence"] == "census":
        yield f"The map is right on {right} of {land}."
    else:
        where = (
            f"at {right} of the {labels}"
            if summary.has_points
            else f"on {right} of the labelled patches"
        )
        yield f"The map is right {where}, which are not a random sample and may not speak for the rest."


def _one_class(summary: AuditSummary, assessment: Assessment) -> Iterator[str]:
    name = assessment.class_names[0]
    overall = summary.overall
    if objects := summary.objects:
        kind = "points" if summary.has_points else "shapes"
        things = (
            f"{name}s" if name.casefold() in THINGS and not summary.has_points else f"{name} {kind}"
        )
        groups = [
            f"{row['objects_found']:,} of {row['objects']:,} in the {group} districts"
            for group, row in summary.groups.items()
            if 0 < row["objects"] < overall["objects"]
        ]
        share = percent(overall["objects_found"] / max(overall["objects"], 1))
        found = f"The map found {overall['objects_found']:,} of {overall['objects']:,} {things} ({share})"
        yield f"{found}: {listed(groups, 4)}." if groups else f"{found}."
        if 0 < (small := overall.get("objects_small", 0)) < overall["objects"]:
            small_found = overall["objects_small_found"]
            yield (
                f"It found {small_found:,} of the {small:,} under {objects.small_m2} m², and "
                f"{overall['objects_found'] - small_found:,} of the {overall['objects'] - small:,} larger ones."
            )
        if objects.not_checked:
            yield f"Another {objects.not_checked:,} could not be checked: unmapped, learnt from or in no district."
        if objects.candidates:
            yield f"It shows {name} in {counted(objects.candidates, 'place')} where the reference has none."
    table = assessment.districts
    if bought := (table["caveat"] == OVERMAPPED).sum():
        yield f"In {counted(bought, 'district')} it calls far too much {name}, so finding them there proves little."
    precision = assessment.classes["precision"].iloc[-1]
    if overall["recall"] is None:
        yield f"There is too little {name} in the reference to give the map a score."
    elif pd.isna(precision):
        yield (
            f"The map's recall of {name}, the share of the reference that it covers, is "
            f"{percent(overall['recall'], summary.pass_mark)}; false detections were not measured."
        )
    else:
        yield (
            f"The map covers {percent(overall['recall'], summary.pass_mark)} of the real {name} area "
            f"(recall), and {percent(precision, summary.pass_mark)} of what it calls {name} is right (precision)."
        )


def _how_many_fail(summary: AuditSummary, ranked: pd.DataFrame) -> str:
    total = len(ranked)
    count = summary.fitness
    mark = f"the {summary.pass_mark * 100:g}% pass mark"
    if summary.only_class and summary.measure != "recall":
        mark += " for recall and precision together"
    few = {1: f"The one district, {ranked['name'].iloc[0]},", 2: "Both districts"}
    each = few.get(total, f"All {total:,} districts")
    if count[FAILS] == total:
        return f"{each} {'fails' if total == 1 else 'fail'} {mark}."
    if count[PASSES] == total:
        return f"{each} {'meets' if total == 1 else 'meet'} {mark}."
    caveats = ranked["caveat"][ranked["fitness"] == UNDECIDED]
    unmapped = (caveats == PARTLY_UNMAPPED).sum()
    thin = (caveats == TOO_FEW_POINTS).sum()
    if not (count[FAILS] or count[PASSES] or unmapped):
        which = "the one district" if total == 1 else f"any one of the {total:,} districts"
        return f"The labels cannot yet say whether {which} meets {mark}."
    if total == 1:
        return f"{each} is too little mapped to meet {mark}."
    others = [
        (count[PASSES], "passes", "pass"),
        (unmapped, "is too little mapped to pass", "are too little mapped to pass"),
        (count[UNDECIDED] - unmapped - thin, "is undecided", "are undecided"),
        (thin, "has too few points to say", "have too few points to say"),
        (count[NOT_MEASURED], "was not measured", "were not measured"),
    ]
    rest = listed([counted(*other) for other in others if other[0]], len(others))
    failing = counted(count[FAILS], "fails", "fail") if count[FAILS] else "none is shown to fail"
    return f"Of {counted(total, 'district')}, {failing} {mark}; {rest}."


def _the_worst(summary: AuditSummary, ranked: pd.DataFrame) -> Iterator[str]:
    scored = ranked.dropna(subset="score")
    failing = scored[scored["fitness"] == FAILS].drop_duplicates(["name", "score", "n_ref"])
    worst = failing[:3] if len(failing) else scored[scored["score"] < 1].nsmallest(1, "score")
    if len(ranked) > 1 and len(worst):
        unit = "recall" if summary.only_class else "right"
        by_error: dict[str, list[str]] = {}
        for row in worst.itertuples():
            error = (
                ""
                if pd.isna(row.confused_class)
                else f", where {_error(row._asdict(), 'is mapped')}"
            )
            score = percent(row.score, summary.pass_mark) + ("" if by_error else f" {unit}")
            if summary.only_class and pd.notna(row.precision):
                both = (percent(share, summary.pass_mark) for share in (row.score, row.precision))
                score = "{} recall, {} precision".format(*both)
            by_error.setdefault(error, []).append(f"{row.name} ({score})")
        *others, last = (listed(names) + error for error, names in by_error.items())
        among = "" if len(scored) == len(ranked) else "Of those with enough labels, "
        subject = (
            "the worst are"
            if len(worst) > 1
            else "the worst is"
            if len(failing)
            else "the weakest is"
        )
        if len(failing) and (scored["score"] < worst["score"].max()).sum() >= len(worst):
            among = "Of those that clearly fail, "
        yield f"{among}{subject} {'; '.join([*others, f'and {last}']) if others else last}."
    overall = summary.overall
    if overall["confused_class"] and (len(ranked) == 1 or len(scored) < len(ranked) / 2):
        yield (
            f"The largest error is {_error(overall, 'mapped')}, "
            f"on {percent(overall['confused_share'])} of what was checked."
        )


def _error(row: Row, verb: str) -> str:
    return f"{class_name(row['confused_class'])} {verb} as {class_name(row['confused_as'])}"


def _worse_than_expected(summary: AuditSummary, ranked: pd.DataFrame) -> Iterator[str]:
    if names := list(ranked["name"][ranked["verdict"] == WORSE]):
        than = "a typical district would be with the same classes"
        if summary.gap_basis == "others":
            than = "the others (a raw gap: there are too few districts to say what is typical)"
        yield f"{counted(len(names), 'district is', 'districts are')} mapped worse than {than}: {listed(names)}."


def _between_groups(summary: AuditSummary, assessment: Assessment) -> Iterator[str]:
    gap = summary.gap
    if not gap["pair"]:
        blank = [name for name, row in summary.groups.items() if row[summary.measure] is None]
        if 0 < len(blank) < len(summary.groups):
            yield f"The groups cannot be compared, because the {listed(blank)} districts have no score."
        return
    ahead, behind = gap["pair"][:: -1 if gap["verdict"] == BETTER else 1]
    field = "recall" if summary.only_class else "accuracy"
    first, second = (percent(summary.groups[name][field]) for name in (behind, ahead))
    scores = f"Recall is {first}" if summary.only_class else f"The map is {first} right"
    scores += f" in the {behind} districts and {second} in the {ahead} ones"
    if gap["verdict"] in (WORSE, BETTER):
        low, high = sorted((abs(gap["adjusted_lo"]), abs(gap["adjusted_hi"])))
        measure = "recall" if summary.measure == "recall" else "IoU"
        finding = (
            f"Like for like, the {behind} ones are served worse, by {points(gap['adjusted'])} "
            f"points of {measure} (95% interval {points(low)} to {points(high)})"
        )
    elif gap["verdict"] == AS_GOOD:
        finding = "Like for like, they are served about equally well"
    elif gap["caveat"]:
        finding = f"That gap has no verdict ({gap['caveat']})"
    elif gap["adjusted_lo"] is None:
        finding = "There is too little evidence to compare them like for like"
    else:
        finding = "Like for like, neither is clearly served worse"
    if (name := gap["largest_clear_class"]) and not summary.only_class:
        weaker = gap["pair"][gap["classes"][name]["adjusted"] > 0]
        finding += f"; {class_name(name)} is clearly mapped worse in the {weaker} ones"
        rows = assessment.classes[assessment.classes["level"] == "group"]
        recall = rows.set_index(["name", "class"])["recall"][weaker, name]
        if recall < 0.5:
            finding += f", where the map finds {percent(recall)} of it"
    yield f"{scores}. {finding}."


def _unquotable(summary: AuditSummary) -> Iterator[str]:
    def how(error: float | None) -> str:
        if error is None:
            return "the reference has none"
        if error == -1:
            return "the map has none"
        if error >= 1:
            return f"{error + 1:,.{int(error < 9)}f} times the real one"
        return f"{percent(abs(error))} too {'large' if error > 0 else 'small'}"

    unasked = summary.field.not_offered if summary.field else []
    errors = {name: error for name, error in summary.unquotable.items() if name not in unasked}
    if classes := [f"{class_name(name)} ({how(error)})" for name, error in errors.items()]:
        yield f"Do not quote the map's area of {listed(classes, 8)}: use the corrected hectares."
    if unasked:
        yield (
            f"People could not answer {listed([class_name(name) for name in unasked])} in this sample, so all "
            "such land on the map counts as wrong. To measure it, draw a new sample from this map."
        )


def _against_a_map(summary: AuditSummary, ranked: pd.DataFrame) -> Iterator[str]:
    overall = summary.overall
    share = percent(overall["recall" if summary.only_class else "accuracy"])
    land = f"its {summary.only_class}" if summary.only_class else "the land"
    yield (
        f"The map agrees with the reference on {share} of {land}. "
        "That is only another map, with errors of its own, so no district has a verdict."
    )
    least = ranked.dropna(subset="score")[:3]
    if len(ranked) > 1 and len(least):
        places = [f"{row.name} ({percent(row.score)})" for row in least.itertuples()]
        yield f"The two maps agree least in {listed(places)}, but that does not show which is wrong."


def _without_labels(summary: AuditSummary, ranked: pd.DataFrame) -> Iterator[str]:
    overall = summary.overall
    why = (
        "the model learnt from all the labels"
        if summary.learnt_set_aside
        else "there are no labels"
    )
    yield f"Nobody can yet say how much of the map is right, because {why}: no district has been measured."
    if summary.far_from_home:
        yield "The imagery is unlike what the model learnt from, so the map may be poor."
    shares = {
        name: (overall[f"pct_{field}"] or 0) / 100
        for name, field in zip(summary.map_classes, field_names(summary.map_classes), strict=True)
    }
    largest = sorted((name for name in shares if shares[name]), key=lambda name: -shares[name])[:3]
    cover = listed([f"{class_name(name)} ({percent(shares[name])})" for name in largest])
    built = ""
    if overall.get("built_ha"):
        built = (
            f"; {hectares(overall['built_ha'])} ha ({percent(overall['built_pct'] / 100)}) is built"
        )
    if largest:
        yield f"Unchecked, it shows {hectares(overall['mapped_ha'])} ha, mostly {cover}{built}."


def _not_scored(summary: AuditSummary, assessment: Assessment) -> Iterator[str]:
    for found in assessment.accounting.notable():
        if found.bin == "unlabelled" and summary.measure == "recall":
            continue  # all the land between the shapes, as the sentence on recall has said
        groups = [
            f"{percent(share)} in the {name} districts" for name, share in found.groups.items()
        ]
        extremes = f": {groups[0]} and {groups[-1]}" if len(groups) > 1 else ""
        rim = found.bin == "left_out" and summary.only_class and found.unit == "land"
        phrase = "on the edge of a shape, and not scored" if rim else BIN_PHRASES[found.bin]
        verb = "are" if found.unit == "points" else "is"
        yield f"{percent(found.share)} of the {found.unit} {verb} {phrase}{extremes}."
    if outside := summary.accounting["points_outside"]:
        yield f"{counted(outside, 'point lies', 'points lie')} in no district, counting any with no coordinates."
    if summary.field and summary.field.not_covered:
        left = [f"{percent(share)} of {name}" for name, share in summary.field.not_covered.items()]
        yield f"The sample does not cover {listed(left)}."
    if shift := assessment.shift:
        metres = f"{shift.metres:.3g}" if shift.metres < 100 else f"{shift.metres:,.0f}"
        yield f"The reference lies {metres} m from the map, so the two were aligned before scoring."
    if assessment.coarser:
        yield (
            f"The reference is coarser ({assessment.coarser:,.0f} m), so the map was coarsened to "
            "match it. Smaller things, and the map's hectares, are unchecked."
        )
    if assessment.repeated:
        repeat = counted(assessment.repeated, "district repeats", "districts repeat")
        yield f"{repeat} the land of others, which counts once."


def _before_and_after(summary: AuditSummary, ranked: pd.DataFrame) -> Iterator[str]:
    if summary.changes is None:
        return
    improved = summary.settings["baseline"] == UNADAPTED
    opening = "Against the map before" if improved else "Against the baseline"
    measure = {"miou": "IoU" if summary.only_class else "mean IoU", "recall": "recall"}[
        summary.measure
    ]
    groups = summary.groups if len(summary.groups) > 1 else {}
    moves = [
        f"from {points(before)} to {points(before + row[f'{summary.measure}_change'])} {where}"
        for where, row in {
            "overall": summary.overall,
            **{f"in the {n} districts": r for n, r in groups.items()},
        }.items()
        if (before := row[f"{summary.measure}_baseline"]) is not None
    ]
    if summary.overall["evidence"] == "agreement":
        measure += " against the other map"
    if moves:
        yield f"{opening}, {measure} went {listed(moves, 4)}."
    lost = ranked[ranked["verdict_change"] == "lost"]
    fell = ranked[ranked["fell"].notna() & (ranked["verdict_change"] != "lost")]
    lost, fell = (
        [f"{row.name} ({row.fell})" for row in rows.itertuples()] for rows in (lost, fell)
    )
    if lost:
        yield f"{counted(len(lost), 'district')} clearly lost: {listed(lost, MOST_LOSERS)}."
    if fell:
        yield f"Perhaps lost, though it may be chance: {listed(fell, MOST_LOSERS)}."
    if not lost and not fell:
        yield "No district's score fell by a point or more, where there are labels to tell."


def _what_next(summary: AuditSummary, ranked: pd.DataFrame) -> str:
    kind = summary.overall["evidence"]
    count = summary.fitness
    if not summary.overall["n_ref"] or kind == "agreement":
        first = listed(list(ranked["name"][ranked["check_rank"].notna()][:3]))
        least_sure = f"; the model is least sure in {first}" * bool(
            first and kind != "agreement" and len(ranked) > 1
        )
        return f"Next, label a random sample of a few hundred points and audit again{least_sure}."
    if summary.measure == "recall":
        return "Next, mark an area where the reference is complete, so that false detections count too."
    if count[FAILS] or summary.overall["fitness"] == FAILS:
        return "Next, correct the map where it is worst, and audit it again before it is used for decisions."
    if count[PASSES] == len(ranked):
        if summary.changes and summary.changes.get("lost"):
            return "Next, look at the districts that lost, before the earlier map is replaced."
        if summary.verdicts[WORSE] or summary.unquotable or summary.gap["largest_clear_class"]:
            weakest = class_name(summary.overall["worst_class"])
            return f"Next, improve the weakest class, {weakest}, if it matters for the purpose."
        purpose = f" for {summary.only_class}" if summary.only_class else ""
        if kind == "patches" or (summary.field and summary.field.not_covered):
            return f"Where it was checked, the map meets this pass mark{purpose}. The rest is unchecked."
        return f"The map is fit to use{purpose} at this pass mark."
    not_passing = ranked[(ranked["fitness"] != PASSES) & (ranked["total_ha"] > 0)]
    if (not_passing["share_mapped"] < LEAST_MAPPED).mean() >= 0.5:
        return "Next, map the land that is missing, and audit again."
    if _much_is_missing(summary):
        return "Next, check the land that has no answer, from imagery if need be: points elsewhere will not help."
    if kind == "sample":
        return "Next, top the sample up; to judge single districts, draw it by district."
    return "Next, label a random sample of points in the districts that have no verdict."
