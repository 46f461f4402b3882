"""The audit's tables as a GeoPackage with its styles inside, and as a CSV."""

import errno
from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from ..auditing.assess import Assessment
from ..inputs.districts import Districts
from ..progress import Progress
from ..templates import render
from .names import CSV, GEOPACKAGE
from .styles import alias, shading

FORMULA = r"^(?=[=+\-@\t\r])"


def write_tables(folder: Path, districts: Districts, found: Assessment, progress: Progress) -> None:
    frame = districts.layer.frame.reset_index(drop=True)
    own = _apart(pd.DataFrame(frame[districts.layer.fields]), found.districts, progress)
    table = pd.concat([own, found.districts], axis=1)
    taken = {name.casefold() for name in table}
    columns = {"FID": _free("fid", taken), "GEOMETRY_NAME": _free("geom", taken)}
    shapes = gpd.GeoDataFrame(table, geometry=frame.geometry.rename(columns["GEOMETRY_NAME"]))
    path, groups = folder / GEOPACKAGE, found.groups.iloc[:-1]
    # QGIS 3.22's GDAL warns of any later version of the format.
    write_layer(
        shapes, path, "districts", layer_options=columns, dataset_options={"VERSION": "1.2"}
    )
    outlines = [_outline(districts, found, name) for name in groups["audit_group"]]
    write_layer(
        gpd.GeoDataFrame(groups, geometry=outlines, crs=frame.crs),
        path,
        "groups",
        geometry_type="MultiPolygon",
        promote_to_multi=True,
    )
    write_layer(found.classes, path, "classes")
    styles = [
        _style("districts", columns["GEOMETRY_NAME"], found.districts),
        _style("groups", "geom", groups),
        _style("classes", "", found.classes),
    ]
    write_layer(pd.DataFrame(styles), path, "layer_styles", layer_options={"FID": "id"})
    write_csv(table, folder / CSV)


def write_layer(table: pd.DataFrame, path: Path, layer: str, **options: object) -> None:
    try:
        pyogrio.write_dataframe(table, path, layer, **options)
    except (DataSourceError, DataLayerError) as error:
        raise OSError(errno.EIO, f"{path.name} was cut short ({str(error)[-80:]})") from error


def write_csv(table: pd.DataFrame, path: Path, ours: Sequence[str] = ()) -> None:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    texts = table.drop(columns=list(ours)).select_dtypes(["object", "string"]).astype("string")
    table = table.assign(
        **{name: texts[name].str.replace(FORMULA, "'", regex=True) for name in texts}
    )
    table.columns = table.columns.str.replace(FORMULA, "'", regex=True)
    table.to_csv(path, index=False, encoding="utf-8-sig", lineterminator="\r\n")


def _apart(own: pd.DataFrame, added: pd.DataFrame, progress: Progress) -> pd.DataFrame:
    """The user's fields, renamed where a GeoPackage could not tell them from ours or each other."""
    taken, names = {name.casefold() for name in added}, {}
    for name in own:
        names[name] = _free(name, taken)
        taken.add(names[name].casefold())
    if moved := [f"{old} is now {new}" for old, new in names.items() if old != new]:
        progress.note(f"Some district fields had names that the audit uses: {', '.join(moved)}.")
    return own.rename(columns=names)


def _free(name: str, taken: set[str]) -> str:
    while name.casefold() in taken:
        name += "_input"
    return name


def _outline(districts: Districts, found: Assessment, group: str) -> shapely.MultiPolygon:
    parts = shapely.get_parts(districts.layer.shapes[found.districts["audit_group"] == group])
    merged = shapely.union_all(parts) if len(parts) < 2000 else shapely.multipolygons(parts)
    return shapely.multipolygons(shapely.get_parts(merged))


def _style(layer: str, geometry: str, table: pd.DataFrame) -> dict[str, object]:
    rules = shading(table).shades if geometry else []
    aliases = {name: alias(name) for name in table}
    qml = render(
        "layer.qml", shades=rules, aliases=aliases, decimals=table.select_dtypes("float").columns
    )
    return style_row(layer, geometry, qml)


def style_row(layer: str, geometry: str, qml: str) -> dict[str, object]:
    """A row of `layer_styles`, from which QGIS takes a layer's style."""
    return {
        **dict.fromkeys(("f_table_catalog", "f_table_schema"), ""),
        "f_table_name": layer,
        "f_geometry_column": geometry,
        "styleName": layer,
        "styleQML": qml,
        "styleSLD": "",
        "useAsDefault": True,
        **dict.fromkeys(("description", "owner", "ui"), ""),
        "update_time": pd.Timestamp.now("UTC").floor("s"),
    }
