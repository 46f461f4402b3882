"""The command line's options, each declared once."""

from typing import Any, get_args

import click

from .learn.settings import Balance, Fairness, Method


def option(
    name: str, value: str | tuple[str, ...] | None, description: str, **settings: Any
) -> click.Option:
    """`value` is a placeholder, a set of choices, or None for a flag."""
    if isinstance(value, tuple):
        return click.Option([f"--{name}"], type=click.Choice(value), help=description)
    return click.Option(
        [f"--{name}"], metavar=value, is_flag=value is None, help=description, **settings
    )


def _split(
    _context: click.Context, _parameter: click.Parameter, text: str | None
) -> list[str] | None:
    return text.replace(",", " ").split() if text else None


def _names(
    _context: click.Context, _parameter: click.Parameter, text: str | None
) -> list[str] | None:
    return [name.strip() for name in text.split(",") if name.strip()] if text else None


_POSITIVE = click.FloatRange(0, min_open=True)
OUT = option("out", "DIR", "The folder for the results.", required=True)
OUT_FILE = option("out", "FILE", "The file to write.", required=True)
DEMO_OUT = option("out", "DIR", "The folder for the results.  [default: evenground-demo]")
OVERWRITE = option("overwrite", None, "Replace earlier results.")
SCHEDULER = option("scheduler", "ADDRESS", "Run the windows on this Dask cluster.")
IS_MAP = option("is-map", None, "The raster is a map to audit, not imagery.")
JSON = option("json", None, "Print progress and the result as JSON lines.")
DISTRICTS = option("districts", "FILE", "Use only the ground in these polygons.")
IMAGERY = option("imagery", "FILE", "Imagery to show beside the worst errors in the report.")
LABELS = option(
    "reference", "FILE", "Labels: a raster, polygons, points, or a folder of masks.", required=True
)
LEARN = option("learn", None, "Learn from the reference even where a model could be used as it is.")
PIXEL_SIZE = option(
    "pixel-size", "METRES", "Of a folder of images that are not georeferenced.", type=_POSITIVE
)

ENCODING = option("encoding", "NAME", "Of tables and shapefiles, where it is not UTF-8 or stated.")
COMMON = (
    option(
        "bands", "NAMES", "The imagery's bands in order, as in blue,green,red,nir.", callback=_split
    ),
    option("mask", "FILE", "Cloud and shadow, as polygons or a raster: left out as no data."),
    ENCODING,
    option("seed", "N", "Fixes every random choice.  [default: 0]", type=click.IntRange(0)),
    OVERWRITE,
)
FIELDS = (
    option(
        "group-field", "FIELD", "The district field that says urban or rural, or any other group."
    ),
    option("name-field", "FIELD", "The district field that holds names."),
    option("class-field", "FIELD", "The field of a vector reference that holds the class."),
    option(
        "classes", "CSV", "The reference's code,name[,class]; or worldcover, dynamicworld, corine."
    ),
)
AUDIT = (
    SCHEDULER,
    option("reference", "FILE", "What is really there: a raster, polygons or points."),
    *FIELDS,
    option(
        "reference-kind",
        ("labels", "sample", "map"),
        "Labels, a random sample of points, or only another map.",
    ),
    option("strata", "CSV", "The stratum,size of a stratified sample."),
    option(
        "stratum-field", "FIELD", "The field that holds each point's stratum.  [default: stratum]"
    ),
    option("only-class", "CLASS", "The reference shows this map class alone, as footprints do."),
    option(
        "complete", "FILE", "Polygons where that reference misses nothing, or the word everywhere."
    ),
    option(
        "overhang",
        "METRES",
        "The rim round its shapes that is not scored.  [default: 1 for buildings]",
        type=click.FloatRange(0, 100),
    ),
    option("map-classes", "CSV", "Names the map's own codes, in the form of --classes."),
    option("baseline", "MAP", "An earlier map, to see who gained and who lost."),
    option(
        "baseline-classes", "CSV", "Names the baseline's codes, where they differ from the map's."
    ),
    option("population", "RASTER", "People a pixel, from which to derive urban and rural."),
    option("settlement", "RASTER", "Settled ground, from which to derive urban and rural."),
    option("tolerance", "SHARE", "A gap within this is as good.  [default: 0.05]", type=float),
)
SAMPLE = (
    option("points", "N", "How many points to draw.", type=click.IntRange(0)),
    option(
        "interval",
        "SHARE",
        "Instead, enough to measure the gap to within this, as in 0.07.",
        type=click.FloatRange(0.001, 1),
    ),
    option(
        "by", ("group", "district"), "What gets an equal share of the points.  [default: group]"
    ),
    option(
        "classes",
        "CSV",
        "The code,name[,definition] that people choose from.  [default: the map's]",
    ),
    option(
        "focus", "CLASS", "Look hardest where the map lacks this class and a second source has it."
    ),
    option("focus-source", "FILE", "That source: another map, footprints or village points."),
    option("focus-classes", "CSV", "Names that other map's codes, in the form of --classes."),
    option(
        "per-site", "N", "Cluster the points into sites of so many.", type=click.IntRange(2, 100)
    ),
    option("site-size", "METRES", "The side of a site.  [default: 400]", type=_POSITIVE),
    option("reachable", "FILE", "Draw only within these polygons; the rest is not covered."),
    option(
        "people",
        "NAMES",
        "Share the points out, with a phone project each, as in Ana,Ben.",
        callback=_names,
    ),
    option("imagery", "FILE", "For the pictures in those projects."),
    option(
        "extra",
        "N",
        "Add points where the model is least sure, for training only.",
        type=click.IntRange(0),
    ),
    option("top-up", None, "Add to the sample that is already in the folder."),
)
MODEL = (
    option(
        "model", "MODEL", "starter, flair, a model folder, an .onnx or .pth file, or hf:OWNER/NAME."
    ),
    option("device", ("auto", "cpu", "cuda", "mps"), "Where the model runs.  [default: auto]"),
)
PACE = (
    option("fairness", get_args(Fairness), "A loss term that narrows the gap between groups."),
    option(
        "fairness-weight",
        "W",
        "Trades accuracy against the gap.  [default: 1]",
        type=click.FloatRange(0),
    ),
    option("steps", "N", "Training steps for each fit.", type=click.IntRange(1)),
    option("minutes", "M", "A time budget for all of the training.", type=_POSITIVE),
)
METHOD = (
    *MODEL,
    option(
        "adapt", get_args(Method), "How to adapt the model to the place. auto checks the result."
    ),
    option("source", "FILE", "Imagery that the model first learnt from, to go on learning from."),
    option("source-reference", "FILE", "The labels of that imagery."),
    option("source-classes", "CSV", "Names their codes, in the form of --classes."),
    *PACE,
)
MAP = (
    *METHOD,
    option("precision", ("auto", "full"), "auto allows int8 where it agrees, and float16 on CUDA."),
    option(
        "window",
        "PIXELS",
        "The side of a window; smaller needs less memory.",
        type=click.IntRange(32, 8192),
    ),
)
TRAINING = (
    option("architecture", "NAME", "spectral, or any of smp's, such as unet or deeplabv3plus."),
    option("encoder", "NAME", "Any of smp's or timm's, such as resnet50."),
    option(
        "encoder-weights",
        "NAME",
        "imagenet, none, pass, pass-swav, or a file.  [default: imagenet]",
    ),
    option("balance", get_args(Balance), "How rare classes are made up for."),
    option("unlabelled", None, "Also learn from confident predictions on unlabelled ground."),
)


def named(*names: str) -> list[click.Option]:
    """Some of the options above, for a command that shares only those."""
    return [shared for shared in (*AUDIT, *MODEL, *COMMON) if shared.name in names]
