"""`evenground audit`"""

from pathlib import Path
from typing import Unpack

from ..errors import InputError
from ..inputs.landcover import LandCover
from ..inputs.raster import Source
from ..outputs.names import AUDIT_FILES
from .checking import Check, table_of
from .options import AuditOptions, Result, imagery_of, job


def audit(
    landcover: Source,
    districts: Source,
    /,
    *,
    out: Source,
    imagery: Source | None = None,
    **options: Unpack[AuditOptions],
) -> Result:
    """Score anyone's map by district and group. `imagery` only illustrates the report."""
    inputs = {"map": landcover, "districts": districts, "imagery": imagery}
    with job("audit", out, AUDIT_FILES, inputs, options, AuditOptions) as work:
        check = Check.prepare(districts, options, work.progress)
        mapped = LandCover(
            landcover,
            check.districts,
            table_of(options.get("map_classes"), options.get("encoding")),
            mask=options.get("mask"),
        )
        check.write(mapped, imagery_of(imagery, options) if imagery else None, work, work.progress)
        if work.summary["learnt_set_aside"] and not work.summary["overall"]["n_ref"]:
            raise InputError(
                f"The model behind {mapped.name} learnt from all of this reference, which therefore cannot score it.",
                "Audit against labels from other ground, or use `run --learn`, which holds each part out in turn.",
            )
    return Result(Path(out), work.summary)
