"""The questions that the table of districts can answer, and the columns for each."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...common import palette
from ..resources import tr
from .records import NAME, Records
from .table import Chart, Column


class View(NamedTuple):
    """The columns that answer one question, and a note on how to read them."""

    columns: list[Column]
    note: str


def views_of(rows: Records, fields: list[str], summary: dict[str, Any]) -> dict[str, View]:
    """Choose the views that an audit has figures for.

    Args:
        rows: Its districts.
        fields: The fields of their layer, in order.
        summary: Its summary.json.

    Returns:
        Views by their titles, the most useful first.
    """
    filled = rows.filled()
    if len(summary["built_classes"]) < 2:  # the total would repeat the one class
        filled -= {"built_ha", "built_pct"}
    classes = summary["map_classes"]
    # The user's own fields come first, and may start in the same way.
    slugs = [field[3:] for field in fields if field.startswith("ha_")][-len(classes) :]
    marked = [name + "*" * (name in summary["unquotable"]) for name in classes]
    titles = dict(zip(slugs, marked))
    caution = tr("* Clearly over 15% out against the reference: do not quote it.")
    caution *= bool(summary["unquotable"])
    candidates = {
        tr("How many buildings were found?"): _objects(),
        tr("Is the map good enough?"): _fitness(summary, "accuracy" in filled),
        tr("Is it worse than it should be?"): _disparity(
            rows, summary, "miou" if "miou" in filled else "recall"
        ),
        tr("What is mistaken for what?"): _mistakes(),
        tr("Hectares on the map"): View(
            [
                Column(tr("All built"), "built_ha", hectares),
                *(Column(title, f"ha_{slug}", hectares) for slug, title in titles.items()),
                Column(tr("Total"), "total_ha", hectares),
            ],
            caution,
        ),
        tr("Per cent of the mapped land"): View(
            [
                Column(tr("All built"), "built_pct", "{:.0f}%".format),
                *(Column(title, f"pct_{slug}", "{:.0f}%".format) for slug, title in titles.items()),
            ],
            caution,
        ),
        tr("Corrected hectares"): View(
            [Column(name, f"corrected_ha_{slug}", hectares) for slug, name in zip(slugs, classes)],
            tr("Corrected by the reference. For a sample, point at one to see its 95% interval."),
        ),
    }
    name = Column(tr("District"), NAME)
    found = {}
    for title, (columns, note) in candidates.items():
        columns = [column for column in columns if column.field in filled]
        if any(column.field not in ("verdict", "fitness") for column in columns):
            found[title] = View([name, *columns], note)
    return found or {tr("Districts"): View([name], "")}


def transitions_view() -> dict[str, View]:
    """Return the one view of a change, whose rows are those of transitions.csv."""
    columns = [
        Column(tr("District"), "district"),
        Column(tr("From"), "from"),
        Column(tr("To"), "to"),
        Column(tr("Hectares"), "hectares", hectares),
    ]
    note = tr(
        "Unverified: most differences between two maps are errors. Draw points under Check to "
        "measure the real change."
    )
    return {tr("What changed?"): View(columns, note)}


def hectares(area: float) -> str:
    """Word an `area` to a tenth, or to a hundredth where it is small."""
    if 0 < area < 0.005:
        return "<0.01"
    return f"{area:.2f}" if 0 < area < 1 else f"{area:,.1f}"


def per_cent(share: float) -> str:
    """Word a `share` of 1 as a whole per cent."""
    return f"{share:.0%}"


def _points(share: float) -> str:
    return f"{100 * share:.0f}"


def _objects() -> View:
    columns = [
        Column(tr("Found"), "objects_found", "{:,.0f}".format),
        Column(tr("Of"), "objects", "{:,.0f}".format),
        Column(tr("Small found"), "objects_small_found", "{:,.0f}".format),
        Column(tr("Of"), "objects_small", "{:,.0f}".format),
    ]
    return View(columns, tr("A footprint is found where at least half of it is mapped."))


def _mistakes() -> View:
    columns = [
        Column(tr("Really"), "confused_class"),
        Column(tr("Mapped as"), "confused_as"),
        Column(tr("Share"), "confused_share", per_cent),
    ]
    return View(columns, tr("Each district's largest error, and its share of the scored land."))


def _fitness(summary: dict[str, Any], has_accuracy: bool) -> View:
    mark = summary["pass_mark"]
    field = "accuracy" if has_accuracy else "recall"
    chart = Chart((0, 1), (mark, 1), "fitness", palette.FITNESS_COLOURS)
    columns = [
        Column(tr("Right") if has_accuracy else tr("Recall"), field, per_cent),
        Column(tr("0 to 100%"), field, per_cent, chart),
        Column(tr("Result"), "fitness", lambda word: tr(palette.FITNESS_LABELS[word])),
    ]
    note = tr("The line is the 95% interval. The band is above the pass mark, {}.")
    return View(columns, note.format(per_cent(mark)))


def _disparity(rows: Records, summary: dict[str, Any], score: str) -> View:
    tolerance = summary["settings"]["tolerance"]
    gap = f"{score}_gap_adj"
    ends = [abs(value) for end in ("", "_lo", "_hi") for value in rows.known(gap + end)]
    reach = max([2 * tolerance, *ends])
    chart = Chart((-reach, reach), (-tolerance, tolerance), "verdict", palette.VERDICT_COLOURS)
    columns = [
        Column(tr("Score"), score, _points),
        Column(tr("Expected"), f"{score}_expected", _points),
        Column(tr("Gap to it"), gap, _points, chart),
        Column(tr("Verdict"), "verdict", lambda word: tr(palette.VERDICT_LABELS[word])),
    ]
    note = tr(
        "Score is mean IoU. Expected is what a typical district would score on the same classes. "
        "The line is the 95% interval of the gap, and the band is “as good”."
    )
    if summary["gap_basis"] == "others":
        note = tr("Too few districts to say what is typical: this is the raw gap to the others.")
    return View(columns, note)
