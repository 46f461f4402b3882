"""What adapting did, in a sentence and in figures for the report."""

import pandas as pd

from .headline import points
from .summary import Summary, jsonable

MOST_DISTRICTS = 12


def sentence(found: Summary) -> str:
    if not found["kept"]:
        return f"The original model was kept. An adapted one was refused, because {found['objection']}."
    doubt = (
        f" The automatic check would have refused it, because {found['objection']}."
        if found["objection"]
        else ""
    )
    if not found["verified"] and found.get("scored"):
        return f"The model was adapted without the labels, which only score it.{doubt}"
    if not found["verified"] or not found["worst"]:
        return f"The model was adapted, but with no labels to check it on, any gain is unverified.{doubt}"
    row = found["groups"][found["worst"]]
    where = f"the worst-served group, {found['worst']}," if len(found["groups"]) > 2 else "the area"
    return (
        f"The model was adapted: on held-out labels, {where} went from "
        f"{points(row['before'])} to {points(row['after'])} points.{doubt}"
    )


def of_changes(table: pd.DataFrame) -> Summary:
    """The share of ground whose class changed, in each group and in the districts where it is most."""
    scopes = table.groupby(table.index // table["class"].nunique())
    shares = (
        scopes[["level", "name"]]
        .first()
        .assign(changed=scopes["left_ha"].sum() / scopes["before_ha"].sum())
    )
    districts = shares[shares["level"] == "district"].nlargest(MOST_DISTRICTS, "changed")
    return jsonable(
        {
            "changed": pd.concat([shares[shares["level"] != "district"], districts])
            .dropna()
            .to_dict("records")
        }
    )
