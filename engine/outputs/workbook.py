"""`results.xlsx`: the tables in plain words and with their units, for a spreadsheet."""

import io
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import xlsxwriter

from ..auditing.assess import Assessment
from ..inputs.districts import Districts
from ..inputs.matching import field_names
from .names import CSV, WORKBOOK
from .summary import AuditSummary

MOST_ROWS = 10_000  # on one sheet; a cell takes a hundred times as long as in the CSV file
HECTARES = "#,##0.00"
PER_CENT = "0.0"
WHOLE = "#,##0"


class Column(NamedTuple):
    """A field as the workbook shows it. One with no `meaning` is explained by the one before."""

    field: str
    title: str
    meaning: str = ""
    number_format: str = ""
    scale: int = 1


def _share(field: str, title: str, meaning: str = "") -> Column:
    return Column(field, title, meaning, PER_CENT, 100)


AREAS = [
    Column("total_ha", "Area (ha)", "Its area on the ground. A hectare is 10,000 m².", HECTARES),
    Column("mapped_ha", "Mapped (ha)", "The part of it that the map covers.", HECTARES),
    Column("built_ha", "Built land (ha)", "The map's built classes together.", HECTARES),
    Column("built_pct", "Built land (%)", "The same, out of the mapped land.", PER_CENT),
]
SCORES = [
    _share("accuracy", "Map is right (%)", "Of the land that was checked."),
    _share("accuracy_lo", "Right, low (%)", "Low and high bound a 95% interval. Blank means too little evidence."),
    _share("accuracy_hi", "Right, high (%)"),
    _share("recall", "Recall (%)", "The share of the reference's class that the map covers."),
    _share("precision", "Precision (%)", "The share of what the map calls this class that really is."),
    Column("objects", "Shapes checked", "The reference's footprints or points.", WHOLE),
    Column("objects_found", "Shapes found", "Those that the map covers half of, or more.", WHOLE),
    Column("fitness", "Pass mark", "Whether enough of it is mapped right."),
    Column("caveat", "Caveat", "Why a pass or a verdict was withheld."),
    Column("confused_class", "Largest error: really", "The class that most of its errors really are."),
    Column("confused_as", "Largest error: mapped as", "What the map calls them."),
    _share("miou", "Mean IoU (points)", "How well each class on the map overlaps the real one, out of 100."),
    _share("miou_expected", "Expected IoU (points)", "What a typical district would score with the same classes."),
    Column("verdict", "Against expected", "Whether it is mapped worse than that. Undecided does not mean equal."),
    _share("miou_baseline", "Mean IoU before (points)", "The score of the earlier map, or baseline."),
    _share("miou_change", "Change (points)", "This map's score minus that."),
    Column("n_ref", "Labels used", "Reference pixels or points.", WHOLE),
]  # fmt: skip
AGREEMENT = [
    _share("accuracy", "Agreement (%)", "With the other map, which has errors of its own."),
    _share("recall", "Agreement (%)", "The share of the other map's class that this one covers."),
]
CLASSES = [
    Column("name", "Place"),
    Column("level", "Level", "Whether the place is the whole area (overall), a group or a district."),
    Column("class", "Class"),
    _share("share_mapped", "Mapped (%)"),
    Column("map_area_ha", "On the map (ha)", "The area that the map gives the class.", HECTARES),
    Column("area_ha", "Corrected (ha)", "In the mapped land alone, by full labels or a sample.", HECTARES),
    Column("area_ha_lo", "Corrected, low (ha)", "Low and high bound a sample's 95% interval.", HECTARES),
    Column("area_ha_hi", "Corrected, high (ha)", "", HECTARES),
    Column("quote", "Quote the map's area?", "No, if it is clearly over 15% out. Yes needs 90% mapped."),
    _share("recall", "Recall (%)"),
    _share("precision", "Precision (%)", "The share of what the map calls this class that really is."),
    _share("iou", "IoU (points)"),
]  # fmt: skip


def write_workbook(
    folder: Path,
    summary: AuditSummary,
    assessment: Assessment,
    ranked: pd.DataFrame,
    districts: Districts,
) -> None:
    """Write the sheets Districts, Groups, Classes where there are labels, and About.

    Args:
        folder: Where to write.
        summary: Gives the headline.
        assessment: The audit.
        ranked: Its districts, worst first, with their `name`.
        districts: The user's layer, whose own fields end each row so that it can be joined.
    """
    classes = assessment.map_classes
    by_class = [
        Column(f"{prefix}_{field}", f"{name} ({unit})", "", number_format)
        for prefix, unit, number_format in (("ha", "ha", HECTARES), ("pct", "%", PER_CENT))
        for field, name in zip(field_names(classes), classes, strict=True)
    ]
    scores = AGREEMENT if summary.overall["evidence"] == "agreement" else SCORES
    columns = [*AREAS, *by_class, *(scores if summary.overall["n_ref"] else [])]
    own = pd.DataFrame(districts.layer.frame[districts.layer.fields]).reset_index(drop=True)
    own_columns = [
        Column(f"own {f}", f) for f in own if f not in (districts.name_field, districts.group_field)
    ]
    group = Column("audit_group", "Group")
    groups = assessment.groups.fillna({"audit_group": "Whole area"})
    groups["verdict"] = groups["verdict"].iloc[:-1]  # the whole area has no rest to be set against
    sheets = {
        "Districts": (
            ranked[:MOST_ROWS].join(own.add_prefix("own ")),
            [Column("name", "District"), group, *columns, *own_columns],
        ),
        "Groups": (groups, [group, *columns]),
    }
    if summary.overall["n_ref"]:
        sheets["Classes"] = (_class_rows(assessment, ranked)[:MOST_ROWS], CLASSES)

    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        shown = [c for name, sheet in sheets.items() for c in _write_sheet(book, name, *sheet)]
        about = [
            *(("What was found" * (not row), text) for row, text in enumerate(summary.headline)),
            ("Made", f"{summary.made[:10]}, by EvenGround {summary.versions['evenground']}."),
            (
                "Districts",
                f"A row for each district, worst first, up to {MOST_ROWS:,}. {CSV} has every row and field.",
            ),
            ("Groups", f"The same for each group, and for the whole area. {summary.grouping}"),
            *[("Classes", "Each class's area on the map beside its corrected area.")]
            * ("Classes" in sheets),
            ("A class (ha)", "The area that the map gives it, uncorrected."),
            ("A class (%)", "The same, out of the mapped land."),
            *{column.title: column.meaning for column in shown if column.meaning}.items(),
        ]
        table = pd.DataFrame(about, columns=["topic", "text"])
        _write_sheet(
            book, "About", table, [Column("topic", "Topic"), Column("text", "Explanation")]
        )
    (folder / WORKBOOK).write_bytes(packed.getvalue())


def _class_rows(assessment: Assessment, ranked: pd.DataFrame) -> pd.DataFrame:
    """The whole area, the groups, and then the districts from the worst."""
    table = assessment.classes
    ranks = (table["row"] - 1).map(ranked["worst_rank"])
    table = table.assign(
        share_mapped=assessment.share_mapped,
        order=table["level"].map({"overall": -1, "group": 0}).fillna(ranks),
        quote=table["area_quotable"].astype(object).map({True: "yes", False: "no"}),
    )
    if assessment.groups["evidence"].iloc[-1] != "sample":  # the areas are then counted
        table = table.drop(columns=["area_ha_lo", "area_ha_hi"])
    return table.sort_values("order", kind="stable")


def _write_sheet(
    book: xlsxwriter.Workbook, name: str, table: pd.DataFrame, columns: list[Column]
) -> list[Column]:
    """Write those of `columns` that hold anything, and return them."""
    columns = [c for c in columns if c.field in table and table[c.field].notna().any()]
    sheet = book.add_worksheet(name)
    heading = book.add_format({"bold": True, "text_wrap": True, "valign": "top", "bottom": 1})
    sheet.set_row(0, 32)
    for at, column in enumerate(columns):
        values = table[column.field].reset_index(drop=True).dropna()
        sheet.write_string(0, at, _as_text(column.title), heading)
        if pd.api.types.is_any_real_numeric_dtype(values) and values.abs().max() < 1e15:
            sheet.set_column(
                at, at, 14, book.add_format({"num_format": column.number_format or "General"})
            )
            for row, value in values.items():
                sheet.write_number(row + 1, at, value * column.scale)
        else:
            texts = values.map(_as_text)
            width = min(max(texts.str.len().max() + 2, 14), 100)
            sheet.set_column(at, at, width, book.add_format({"text_wrap": True, "valign": "top"}))
            for row, text in texts.items():
                sheet.write_string(row + 1, at, text)
    sheet.freeze_panes(1, 1)
    if name != "About":
        sheet.autofilter(0, 0, len(table), len(columns) - 1)
    return columns


def _as_text(value: object) -> str:
    """XlsxWriter takes a string in <r> tags for its own markup."""
    return f"{value} " if str(value).endswith("</r>") else str(value)
