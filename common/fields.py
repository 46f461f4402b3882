"""Guess which field of a layer holds names, groups or classes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

CLASS_FIELDS = (
    "observed", "ref_class", "ref_code", "class", "label", "land_cover", "landcover", "class_name",
    "reference", "code", "land_use_category",
)  # fmt: skip

_LIKE_CLASS = re.compile(r"class|cover|label|^code_\d\d$")  # the last is CORINE's
_FROM_A_MAP = re.compile(
    r"(^|_)(map|pred|strat|pl_|smpl_)|classified|(^|_)(cloud|canopy|tree)|percent|pct"
)
_SETTING = re.compile(r"urba|rura|^town$|^country|^village$|^city$|^ville$|^campagne$", re.I)
_LIKE_GROUP = re.compile(r"^urb|_urb|rural|setting|settlement|degurba|milieu|^group$|^tipo$", re.I)
_LIKE_NAME = re.compile(r"nam|nom|^nm_|^adm\d_(?!pc|ref)..$|^libel", re.I)
_CODE = re.compile(r"\S*\d\S*|[A-Z_.-]{1,3}")
_LONGEST_NAME = 80


def name_field(values: Mapping[str, Sequence[str]]) -> str:
    """Guess which field names the districts. Names beat codes, even where some repeat.

    Args:
        values: Each text field's values, one a feature, blank where there is none.

    Returns:
        The field, or "" if none tells the features apart.
    """
    scores = {}
    for field, texts in values.items():
        distinct = set(texts) - {""}
        share = len(distinct) / max(len(texts), 1)
        named = bool(_LIKE_NAME.search(field))
        coded = sum(bool(_CODE.fullmatch(text)) for text in distinct) > len(distinct) / 2
        if not distinct or min(map(len, distinct)) > _LONGEST_NAME:
            continue
        settings = _LIKE_GROUP.search(field) or all(map(is_setting, distinct))
        if not named and (settings or _speaks_of_setting(distinct)):
            continue
        least = 0.8 if coded else 0.4 if named else 0.6
        if share >= least and (len(distinct) > 1 or len(texts) == 1):
            scores[field] = share + 0.3 * named - (coded and (0.4 if named else 1))
    return max(scores, key=lambda field: scores[field], default="")


def group_field(values: Mapping[str, Sequence[str]]) -> str:
    """Guess which field sorts districts into town and country. A wrong guess is worse than none.

    Args:
        values: Each field's values, one a feature, blank where there is none.

    Returns:
        A field whose values speak of town and country, else one whose name does, else "".
    """
    distinct = {
        field: {text.casefold() for text in texts if text} for field, texts in values.items()
    }
    few = [field for field, texts in distinct.items() if 2 <= len(texts) <= 8]
    spoken = [field for field in few if _speaks_of_setting(distinct[field])]
    return next(iter(spoken or filter(_LIKE_GROUP.search, few)), "")


def class_field(fields: Iterable[str]) -> str:
    """Guess which field holds a reference's classes.

    Args:
        fields: The layer's fields.

    Returns:
        One with a usual name, else the only one with a similar name, else "".
    """
    keys = {re.sub(r"\W+", "_", field.casefold()).strip("_"): field for field in fields}
    usual = [keys[name] for name in CLASS_FIELDS if name in keys]
    like = [
        field
        for key, field in keys.items()
        if _LIKE_CLASS.search(key) and not _FROM_A_MAP.search(key)
    ]
    return usual[0] if usual else like[0] if len(like) == 1 else ""


def is_setting(text: str) -> bool:
    """Say whether `text` is a word for town or country."""
    return bool(_SETTING.search(text))


def _speaks_of_setting(texts: set[str]) -> bool:
    return len(texts) <= 8 and sum(map(is_setting, texts)) >= 2
