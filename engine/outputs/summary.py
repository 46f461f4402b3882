"""`summary.json`: the headline figures, and what is needed to make them again."""

import json
import math
import platform
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
import pandas as pd
import rasterio
from pydantic import BaseModel, ConfigDict, Field, computed_field

from ... import __version__
from ...common.files import FORMAT, SUMMARY
from ..auditing.assess import Assessment
from ..auditing.metrics import ratio
from ..auditing.nonresponse import Nonresponse
from ..auditing.objects import SMALL_M2, Objects
from ..auditing.verdicts import FITNESS, VERDICTS
from ..inputs.field_file import Scheme
from ..inputs.landcover import Provenance
from ..inputs.legend import SEVERAL, LandClass
from ..models.card import Card
from .wording import points

Row = dict[str, Any]  # of a table, whose fields depend on the classes
Value = TypeVar("Value")
Omissible = Annotated[Value | None, Field(exclude_if=lambda value: value is None)]
LIBRARIES = ("numpy", "rasterio", "geopandas", "openvino", "torch")
# The whole area has no rest to be compared with.
COMPARATIVE = {"audit_group", "share_compared", "verdict", "verdict_raw"} | {
    f"{measure}_{gap}{bound}"
    for measure in ("miou", "recall")
    for gap in ("gap", "gap_adj")
    for bound in ("", "_lo", "_hi")
}


def _versions() -> dict[str, str | None]:
    found = {
        "evenground": __version__,
        "python": platform.python_version(),
        "gdal": rasterio.__gdal_version__,
    }
    return found | {
        name: next((d.version for d in metadata.distributions(name=name)), None)
        for name in LIBRARIES
    }


class Section(BaseModel):
    """A part of a summary."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def as_dict(self) -> dict[str, Any]:
        """Return it as JSON would hold it."""
        return jsonable(self.model_dump())


class ModelSummary(Section):
    """The model that made a map. An audit knows only the first three fields, from the map."""

    name: str
    classes: list[LandClass]
    trained_on: list[str]
    bands: Omissible[list[str]] = None
    metres_per_pixel: float | None = None
    licence: Omissible[str] = None
    credits: Omissible[list[str]] = None
    limits: Omissible[str] = None

    @classmethod
    def of(cls, card: Card) -> "ModelSummary":
        """Summarise a model's `card`."""
        fields = card.model_dump(include=set(cls.model_fields))
        fields["trained_on"] = [footprint.name for footprint in card.trained_on]
        return cls(**fields)

    @classmethod
    def behind(cls, provenance: Provenance) -> "ModelSummary":
        """Summarise the model that a map's `provenance` names."""
        trained_on = [footprint.name for footprint in provenance.trained_on]
        return cls(name=provenance.model, classes=provenance.classes, trained_on=trained_on)


class Adaptation(Section):
    """How adapting went. `objection` is why the automatic check refused it, or would have."""

    method: str
    tried: Omissible[str] = None
    kept: bool = False
    objection: str | None = None
    tutor: bool = False
    verified: bool = False  # on held-out labels
    scored: bool = False  # by the audit that follows
    groups: dict[str, Row] = {}
    worst: Omissible[str] = None
    seconds: Omissible[float] = None
    changed: Omissible[list[Row]] = None
    device: str = Field(default="cpu", exclude=True)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def sentence(self) -> str:
        """What happened, for the headline."""
        if not self.kept and not self.tried:
            return f"The original model was kept: {self.objection}."
        if not self.kept:
            return f"The original model was kept. An adapted one was refused, because {self.objection}."
        doubt = ""
        if self.objection:
            doubt = f" The automatic check would have refused it, because {self.objection}."
        if not self.verified and self.scored:
            return f"The model was adapted without the labels, which only score it.{doubt}"
        if not self.verified or not self.worst:
            return f"The model was adapted, but with no labels to check it on, any gain is unverified.{doubt}"
        if self.scored:  # the audit gives the before and after
            return f"The model was adapted, and is scored on labels that were held out.{doubt}"
        row = self.groups[self.worst]
        where = (
            f"the group with the lowest mean IoU, {self.worst},"
            if len(self.groups) > 2
            else "the area"
        )
        return (
            f"The model was adapted: on held-out labels, {where} went from "
            f"{points(row['before'])} to {points(row['after'])} points.{doubt}"
        )


class Summary(Section):
    """What every results folder says of itself."""

    format: int = FORMAT
    command: str
    made: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    settings: dict[str, Any]
    versions: dict[str, str | None] = Field(default_factory=_versions)
    device: str = "cpu"
    notes: list[str]
    model: Omissible[ModelSummary] = None
    adaptation: Omissible[Adaptation] = None
    headline: list[str] = []

    def about_the_model(self) -> list[str]:
        """Return the headline's sentences on which model made the map, and how adapting it went."""
        named = [f"The map was made by the model “{self.model.name}”."] if self.model else []
        return named + ([self.adaptation.sentence] if self.adaptation else [])

    def save(self, folder: Path) -> None:
        """Write `summary.json` in `folder`."""
        text = json.dumps(self.as_dict(), indent=1, ensure_ascii=False, allow_nan=False)
        (folder / SUMMARY).write_text(text + "\n", "utf-8")


class FieldSummary(Section):
    """A field sample's points with no sure answer, and the land that it does not cover."""

    groups: Nonresponse
    not_covered: dict[str, float]
    not_offered: list[str] = Field(default_factory=list)
    focus: Row | None


class ObjectsSummary(Section):
    """What the counts of a one-class reference's shapes leave out."""

    small_m2: int = SMALL_M2
    not_checked: int
    candidates: int | None

    @classmethod
    def of(cls, objects: Objects) -> "ObjectsSummary":
        """Summarise `objects`."""
        candidates = None if objects.candidates is None else len(objects.candidates)
        return cls(not_checked=objects.shapes["found"].isna().sum(), candidates=candidates)


class AuditSummary(Summary):
    """Of `run` and `audit`. The manual describes each field."""

    overall: Row
    groups: dict[str, Row]
    gap: Row
    measure: str
    pass_mark: float
    fitness: dict[str, int]
    verdicts: dict[str, int]
    gap_basis: str | None
    accounting: Row
    alignment: dict[str, float] | None
    unquotable: dict[str, float | None]
    classes: list[str]
    map_classes: list[str]
    built_classes: list[str]
    reference_classes: dict[str, str | None]
    objects: ObjectsSummary | None
    grouping: str
    learnt_set_aside: int
    error_clump: float | None
    far_from_home: bool | None
    changes: Omissible[dict[str, int]] = None
    held_out: bool
    only_class: str | None
    name_field: str | None
    field: Omissible[FieldSummary] = None

    @property
    def has_points(self) -> bool:
        """Whether the reference is points."""
        return self.accounting["overall"]["points"] is not None


class Validation(Section):
    """Scores on the labels that training held back."""

    miou_all: float
    iou: dict[str, float]


class TrainingSummary(Summary):
    """Of `train`."""

    curve: list[Row]
    validation: Validation
    groups: dict[str, Validation]


class SampleSummary(Summary):
    """Of `sample`."""

    forecast: Row
    round: int
    packs: Omissible[list[str]] = None


def audit_fields(assessment: Assessment) -> dict[str, Any]:
    """Return the fields of an `AuditSummary` that come from the `assessment` alone."""
    *groups, overall = assessment.groups.to_dict("records")
    verdicts = assessment.districts["verdict"].value_counts()
    fitness = assessment.districts["fitness"].value_counts()
    shift = assessment.shift
    changes = assessment.districts.get("verdict_change")
    signals = assessment.signals
    return jsonable(
        {
            "overall": {name: value for name, value in overall.items() if name not in COMPARATIVE},
            "groups": {group.pop("audit_group"): group for group in groups},
            "gap": assessment.findings.gap,
            "measure": assessment.findings.measure,
            "verdicts": {verdict: verdicts.get(verdict, 0) for verdict in VERDICTS},
            "pass_mark": assessment.pass_mark,
            "fitness": {word: fitness.get(word, 0) for word in FITNESS},
            "gap_basis": assessment.findings.gap_basis,
            "accounting": assessment.accounting.summary(),
            "alignment": shift
            and {"metres": shift.metres, "east": shift.east, "north": shift.north},
            "unquotable": assessment.unquotable,
            "classes": assessment.class_names,
            "map_classes": assessment.map_classes,
            "built_classes": assessment.built_classes,
            "grouping": assessment.grouping.rule,
            "learnt_set_aside": assessment.learnt,
            "error_clump": assessment.findings.clump,
            "far_from_home": signals.far_from_home if signals else None,
            "changes": None if changes is None else changes.value_counts().to_dict(),
        }
    )


def field_summary(scheme: Scheme, nonresponse: Nonresponse, assessment: Assessment) -> FieldSummary:
    """Summarise a field sample.

    Args:
        scheme: Its design.
        nonresponse: Its points with no sure answer, by group.
        assessment: The audit that it served.
    """
    shares = ratio(np.array(scheme.ruled_out, float), scheme.block_sizes() + scheme.ruled_out)
    classes = assessment.classes
    rows = classes[(classes["class"] == scheme.focus) & (classes["level"] == "group")]
    missed = {
        row.name: {
            "missed": 1 - row.recall,
            "missed_lo": 1 - row.recall_hi,
            "missed_hi": 1 - row.recall_lo,
        }
        for row in rows.itertuples()
    }
    offered = {n.casefold() for c in scheme.classes for n in (c.name, *(c.counts_as or ()))}
    unseen = classes.query("level == 'overall' and n_ref == 0 and map_area_ha > 0")["class"]
    return FieldSummary(
        not_offered=[n for n in unseen if not offered & set(n.casefold().split(SEVERAL))],
        groups=nonresponse,
        not_covered={name: s for name, s in zip(scheme.blocks, shares, strict=True) if s >= 0.005},
        focus={"class": scheme.focus, "groups": missed} if scheme.focus else None,
    )


def jsonable(value: Any) -> Any:
    """Return `value` with plain Python numbers, and None for each that is missing or not finite."""
    if isinstance(value, dict):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return (
        None if value is pd.NA or (isinstance(value, float) and not math.isfinite(value)) else value
    )
