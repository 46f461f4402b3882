"""Every command's options: the only place where one is declared.

The command line and the Python functions are built from these. So are Processing's parameters and
the manual's tables: run `make reference` after a change.
"""

import codecs
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from .declare import Options, option
from .errors import InputError
from .learn.settings import Balance, Fairness, Method, Training
from .progress import Listener

Source = str | Path


def _split_on(*separators: str) -> BeforeValidator:
    """Let a list of names be given as one piece of text."""

    def split(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        for separator in separators:
            value = value.replace(separator, "\n")
        return [name.strip() for name in value.splitlines() if name.strip()]

    return BeforeValidator(split)


# fmt: off
Imagery = Annotated[Source, option("Imagery", "The imagery to map.", "raster")]
LandCover = Annotated[Source, option("Land-cover map", "A map of land cover, ours or anyone's.", "raster")]
Raster = Annotated[Source, option("Map or imagery", "A map of land cover, or imagery.", "raster")]
Districts = Annotated[Source, option(
    "Districts", "The polygons to report by; or grid, or grid:500 for squares of 500 m.", "polygons")]
OutFile = Annotated[Source, option("Output file", "The file to write.", "file_out")]
MapClasses = Annotated[Source | None, option(
    "The map's own classes", "Names the map's own codes, in the form of --classes.", "text", advanced=True)]


class Encoding(Options):
    encoding: Annotated[str | None, option(
        "Text encoding", "The encoding of tables and shapefiles, where it is not UTF-8 or stated.", "text",
        advanced=True)] = None

    @model_validator(mode="after")
    def _is_an_encoding(self) -> Self:
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"There is no encoding '{self.encoding}'.", "Give --encoding one such as cp1252, latin1 or gbk."
            ) from None
        return self


class Overwrite(Options):
    overwrite: Annotated[bool, option("Replace earlier results", "Replace earlier results.", "flag")] = False


class Events(Options):
    on_event: SkipJsonSchema[Listener | None] = Field(
        default=None, description="Called with each `Event` of progress, and each message.")


class Results(Overwrite, Encoding, Events):
    out: Annotated[Source, option("Results folder", "The folder for the results.", "folder_out")]
    seed: Annotated[int, option("Random seed", "Fixes every random choice.", "integer", advanced=True, ge=0)] = 0


class Bands(Options):
    bands: Annotated[list[str] | None, _split_on(",", " "), option(
        "Band order", "The imagery's bands in order, as in blue,green,red,nir.", "names", advanced=True)] = None
    mask: Annotated[Source | None, option(
        "Cloud and shadow, to leave out",
        "Cloud and shadow, to leave out as no data: polygons, a raster, or an SCL or QA_PIXEL file.", "layer",
        advanced=True)] = None


class Groups(Options):
    group_field: Annotated[str | None, option(
        "Group field, such as urban or rural", "The district field that says urban or rural, or any other group.",
        "district_field", needs=("districts",))] = None


class OptionalDistricts(Groups):
    districts: Annotated[Source | None, option("Districts", "Use only the land in these polygons.", "polygons")] = None


class DistrictFields(Groups):
    name_field: Annotated[str | None, option(
        "Name field", "The district field that holds names.", "district_field")] = None
    population: Annotated[Source | None, option(
        "Population raster, to derive groups", "People a pixel, from which to derive urban and rural.", "raster",
        advanced=True, excludes=("group_field",))] = None
    settlement: Annotated[Source | None, option(
        "Settlement raster, to derive groups", "Settled land, from which to derive urban and rural.", "raster",
        advanced=True, excludes=("group_field", "population"))] = None


class Labels(Options):
    reference: Annotated[Source | None, option(
        "Reference: a raster, polygons or points",
        "What is really there: a raster, polygons or points, which may be in a table.",
        "layer")] = None
    class_field: Annotated[str | None, option(
        "The reference's class field", "The field of a vector reference that holds the class.", "text",
        needs=("reference",))] = None
    classes: Annotated[Source | None, option(
        "The reference's classes",
        "Names the reference's codes: a table of code,name[,class], or worldcover, dynamicworld, corine or starter.",
        "text",
        needs=("reference",))] = None


class Scoring(DistrictFields, Labels):
    reference_kind: Annotated[Literal["labels", "sample", "map"] | None, option(
        "The reference is", "What the reference is: labels, a random sample of points, or only another map. "
        "By default it is labels, or a map where --classes is worldcover, dynamicworld or corine.", "choice",
        needs=("reference",))] = None
    strata: Annotated[Source | None, option(
        "Sizes of a sample's strata", "For a stratified sample: a table of stratum,size.", "file",
        advanced=True, needs=("reference",))] = None
    stratum_field: Annotated[str, option(
        "The reference's stratum field", "The field that holds each point's stratum.", "text",
        advanced=True, needs=("strata",))] = "stratum"
    only_class: Annotated[str | None, option(
        "The one map class that the reference shows", "The reference shows this map class alone, as footprints do.",
        "text", advanced=True, needs=("reference",))] = None
    complete: Annotated[Source | None, option(
        "Where that one class is complete",
        "Polygons in which a reference of one class misses nothing, or the word everywhere.",
        "polygons", advanced=True, needs=("reference",))] = None
    overhang: Annotated[float | None, option(
        "Roof overhang, in metres",
        "Metres round the reference's shapes that are not scored: by default 1 for buildings, otherwise 0.",
        "number", advanced=True, needs=("complete",), ge=0, le=100)] = None
    map_classes: MapClasses = None
    baseline: Annotated[Source | None, option(
        "Baseline map to compare with", "An earlier map, to see who gained and who lost.", "raster",
        advanced=True, needs=("reference",), excludes=("adapt",))] = None
    baseline_classes: Annotated[Source | None, option(
        "The baseline's classes", "Names the baseline's codes, where they differ from the map's.", "text",
        advanced=True, needs=("baseline",))] = None
    tolerance: Annotated[float, option(
        "Gap that still counts as good", "A gap in mean IoU within this counts as good: 0.05 is five points. "
        "With no reference it is only recorded, since no gap is measured.", "number",
        advanced=True, gt=0, lt=1)] = 0.05
    pass_mark: Annotated[float, option(
        "Share that must be mapped right", "The share of a district that must be mapped right for it to pass. "
        "With no reference it is only recorded, since no district is measured.",
        "number", advanced=True, gt=0, le=1)] = 0.85


class Cluster(Options):
    scheduler: Annotated[str | None, option(
        "Address of a Dask scheduler", "Share the work out on the Dask cluster at this address.", "text",
        advanced=True)] = None


class ModelName(Options):
    model: Annotated[Source | None, option(
        "Model", "standard, large, starter, flair, a model folder, an .onnx or .pth file, or hf:OWNER/NAME. "
        "By default it is standard, once that has been fetched, and until then starter.", "text",
        advanced=True)] = None


class Device(ModelName):
    device: Annotated[Literal["auto", "cpu", "cuda", "mps"], option(
        "Device", "Where the model runs.", "choice", advanced=True)] = "auto"


class Mapping(Device, Cluster):
    precision: Annotated[Literal["auto", "full"], option(
        "Precision", "auto allows quicker arithmetic: int8 where it agrees with float32, and float16 on CUDA.",
        "choice", advanced=True)] = "auto"
    window: Annotated[int | None, option(
        "Window size, in pixels", "Pixels a side that are mapped at once. Smaller needs less memory.", "integer",
        advanced=True, ge=32, le=8192)] = None


class Fitting(Options):
    fairness: Annotated[Fairness, option(
        "Fairness term", "A loss term that narrows the gap between groups.", "choice",
        advanced=True)] = Training.fairness
    fairness_weight: Annotated[float, option(
        "Weight of the fairness term", "Higher gives up more accuracy to narrow the gap between groups.", "number",
        advanced=True, needs=("fairness",), ge=0)] = Training.fairness_weight
    steps: Annotated[int | None, option(
        "Training steps", "Training steps for each fit.", "integer", advanced=True, ge=1)] = None
    minutes: Annotated[float | None, option(
        "Time budget, in minutes", "A time budget for all of the training, in minutes.", "number",
        advanced=True, gt=0)] = None

    def training(self) -> Training:
        """Return the options that the training loop takes."""
        return Training(**self.model_dump(include={field.name for field in fields(Training)}))


class NewNetwork(Options):
    architecture: Annotated[str | None, option(
        "Architecture", "The network to train: spectral, or any in segmentation_models_pytorch, such as unet.", "text",
        advanced=True, excludes=("model",))] = None
    encoder: Annotated[str | None, option(
        "Encoder", "The network's encoder: any in segmentation_models_pytorch or timm, such as resnet50.", "text",
        advanced=True, excludes=("model",))] = None
    encoder_weights: Annotated[Source, option(
        "Encoder weights", "What the encoder starts from: imagenet, none, pass, pass-swav, or a file.", "text",
        advanced=True, needs=("architecture", "encoder"))] = Training.encoder_weights
    balance: Annotated[Balance, option(
        "Balancing of rare classes", "How rare classes are made up for.", "choice", advanced=True)] = Training.balance
    unlabelled: Annotated[bool, option(
        "Also learn from unlabelled land", "Also learn from confident predictions on unlabelled land.", "flag",
        advanced=True)] = False

    @model_validator(mode="after")
    def _spectral_has_no_encoder(self) -> Self:
        if (self.architecture or "").casefold() == "spectral":
            self.refuse("encoder", "encoder_weights", because="on the spectral network, which has no encoder")
        return self


class Adapting(Fitting):
    corrections: Annotated[Source | None, option(
        "Corrections", "Points, lines or polygons with a class field. They teach the model and are painted on the map.",
        "layer")] = None
    adapt: Annotated[Method, option(
        "Adapt the model to this place", "How to adapt the model to the place. auto checks the result.",
        "choice")] = "none"
    source: Annotated[Source | None, option(
        "Imagery that the model first learnt from", "Imagery that the model first learnt from, to go on learning from.",
        "raster", advanced=True, needs=("source_reference",))] = None
    source_reference: Annotated[Source | None, option(
        "That imagery's labels", "The labels of the --source imagery.", "layer",
        advanced=True, needs=("source",))] = None
    source_classes: Annotated[Source | None, option(
        "Those labels' classes", "Names the codes of --source-reference, in the form of --classes.", "text",
        advanced=True, needs=("source",))] = None

    @property
    def trains_network(self) -> bool:
        """Whether these options ask for torch's training loop, and not only for a new head."""
        settings = self.uses("source", *Fitting.model_fields, *NewNetwork.model_fields)
        return self.adapt not in ("none", "auto") or bool(settings)

    @model_validator(mode="after")
    def _method_uses_them(self) -> Self:
        if self.corrections and self.trains_network:
            raise InputError(
                "--corrections refits the model's head, so it takes no training options, and no --adapt but auto.",
                "Train or adapt first, then give that folder as --model with --corrections.",
            )
        if self.adapt == "none":
            self.refuse("source", because="without --adapt", fix="Add --adapt auto, or leave it out.")
        if self.adapt == "norm":
            self.refuse("source", "steps", "minutes", because="with --adapt norm, which does not train")
        if self.adapt in ("norm", "cbst", "iast"):
            self.refuse("fairness", because=f"with --adapt {self.adapt}", fix="Use --adapt auto or fair.")
        return self


class RunOptions(Scoring, Adapting, Mapping, NewNetwork, Bands, Results):
    """Map the imagery within the districts, and audit the map in each of them. Colour imagery of
    about 1 m or finer needs no labels to be mapped; any other is learnt from the reference."""

    command = "run"
    title = "Map land cover and audit it"
    imagery: Imagery = Field(kw_only=False)
    districts: Districts = Field(kw_only=False)
    learn: Annotated[bool, option(
        "Learn from the reference, even where a model would do",
        "Learn from the reference even where a model could be used as it is.", "flag")] = False

    @property
    def asks_to_learn(self) -> bool:
        """Whether a model is to be learnt from the reference, whatever the imagery."""
        return self.adapt == "none" and bool(self.uses("learn", *NewNetwork.model_fields, *Fitting.model_fields))

    @model_validator(mode="after")
    def _learns_or_adapts(self) -> Self:
        if self.adapt != "none":
            self.refuse("learn", *NewNetwork.model_fields, because="with --adapt", fix="Give only one of them.")
        if self.asks_to_learn and not self.reference:
            raise InputError("There are no labels to learn from.", "Add --reference.")
        return self


class SegmentOptions(OptionalDistricts, Adapting, Mapping, Bands, Results):
    """Map the land cover of the imagery, within the districts if any are given."""

    command = "segment"
    title = "Map land cover"
    imagery: Imagery = Field(kw_only=False)

    @model_validator(mode="after")
    def _only_adapting_trains(self) -> Self:
        if self.adapt == "none" and not self.corrections:
            self.refuse("group_field", *Fitting.model_fields, because="without --adapt")
        return self


class AuditOptions(Scoring, Cluster, Bands, Results):
    """Score anyone's land-cover map in each district and group, with intervals, verdicts and a report."""

    command = "audit"
    title = "Audit a map by district"
    map: LandCover = Field(kw_only=False)
    districts: Districts = Field(kw_only=False)
    imagery: Annotated[Source | None, option(
        "Imagery", "Imagery to show beside the worst errors in the report.", "raster")] = None

    @model_validator(mode="after")
    def _bands_are_the_imagerys(self) -> Self:
        if not self.imagery:
            self.refuse("bands", because="without --imagery")
        return self


class TrainOptions(OptionalDistricts, Labels, Device, NewNetwork, Fitting, Bands, Results):
    """Learn a model from imagery and labels, or from folders of images and masks. The results
    folder is the model. Run again after a stop, it goes on from its last checkpoint."""

    command = "train"
    title = "Train a model"
    imagery: Imagery = Field(kw_only=False)
    reference: Annotated[Source, option(
        "Labels: a raster, polygons or points", "Labels: a raster, polygons, points, or a folder of masks.", "layer")]
    pixel_size: Annotated[float | None, option(
        "Pixel size, in metres", "Metres a pixel, for a folder of images that are not georeferenced.", "number",
        advanced=True, gt=0)] = None


class AdaptOptions(OptionalDistricts, Labels, Adapting, Device, Bands, Results):
    """Adapt a model to the imagery, with or without labels. The results folder is the model, or a
    copy of the original where the adapted one is no better."""

    command = "adapt"
    title = "Adapt a model to a place"
    imagery: Imagery = Field(kw_only=False)
    adapt: Annotated[Literal["auto", "norm", "cbst", "iast", "fair"], option(
        "Method", "How to adapt the model to the place. auto checks the result.", "choice")] = "auto"

    @model_validator(mode="after")
    def _baselines_take_no_labels(self) -> Self:
        if self.adapt not in ("auto", "fair"):
            self.refuse("reference", because=f"with --adapt {self.adapt}", fix="Use --adapt auto or fair.")
        return self


class ChangeOptions(Mapping, Bands, Results):
    """Compare two maps, or map two images with one model, and give the hectares from and to each
    class by district. The change is unverified until change.tif has been sampled and audited."""

    command = "change"
    title = "Compare two dates"
    before: Annotated[Source, option("Before: a map or imagery", "The earlier map or image.", "raster")] = Field(
        kw_only=False)
    after: Annotated[Source, option("After: a map or imagery", "The later map or image.", "raster")] = Field(
        kw_only=False)
    districts: Districts = Field(kw_only=False)
    name_field: Annotated[str | None, option(
        "Name field", "The district field that holds names.", "district_field")] = None
    map_classes: Annotated[Source | None, option(
        "The maps' classes", "Names both maps' codes: a table of code,name, or worldcover, dynamicworld or corine.",
        "text")] = None
    before_classes: Annotated[Source | None, option(
        "The earlier map's classes", "Names the earlier map's codes, where they differ from the later one's.", "text",
        advanced=True)] = None


class SampleOptions(DistrictFields, Bands, Results):
    """Draw a random sample of points to check, from a map or from imagery alone. Name people to
    get a project for QField or Mergin Maps each. The report estimates what the sample will buy."""

    command = "sample"
    title = "Draw points to check"
    raster: Raster = Field(kw_only=False, serialization_alias="map")
    districts: Districts = Field(kw_only=False)
    points: Annotated[int | None, option("Number of points", "How many points to draw.", "integer", ge=0)] = None
    interval: Annotated[float | None, option(
        "Or the wanted margin of the gap",
        "Draw enough points to measure the gap between groups to within this: 0.07 is seven points.",
        "number", excludes=("points",), ge=0.001, le=1)] = None
    by: Annotated[Literal["group", "district"], option(
        "Give equal shares to each", "What gets an equal share of the points.", "choice")] = "group"
    classes: Annotated[Source | None, option(
        "The classes to label",
        "The classes that people choose from, if not the map's: a table of code,name[,class][,definition].",
        "text")] = None
    map_classes: MapClasses = None
    people: Annotated[list[str] | None, _split_on(","), option(
        "People to share the points among", "Share the points out, with a phone project each, as in Ana,Ben.",
        "names")] = None
    imagery: Annotated[Source | None, option(
        "Imagery", "Imagery for the pictures and the basemap in the phone projects.", "raster")] = None
    before_imagery: Annotated[Source | None, option(
        "Earlier imagery, for a map of change", "For a map of change: the earlier image. --imagery is the later.",
        "raster", advanced=True)] = None
    top_up: Annotated[bool, option(
        "Add to the sample that is in the folder", "Add to the sample that is already in the folder.", "flag")] = False
    focus: Annotated[str | None, option(
        "A class that the map may be missing",
        "Look hardest where the map lacks this class and --focus-source has it.", "text", advanced=True)] = None
    focus_source: Annotated[Source | None, option(
        "A second source of that class", "A second source of the --focus class: a map, footprints or village points.",
        "layer", advanced=True)] = None
    focus_classes: Annotated[Source | None, option(
        "That source's classes", "Names the codes of --focus-source, in the form of --classes.", "text",
        advanced=True, needs=("focus_source",))] = None
    per_site: Annotated[int | None, option(
        "Points at each site, for teams that travel", "Cluster the points into sites of so many.", "integer",
        advanced=True, ge=2, le=100)] = None
    site_size: Annotated[float, option(
        "The side of a site, in metres", "The side of a site, in metres.", "number",
        advanced=True, needs=("per_site",), gt=0)] = 400
    reachable: Annotated[Source | None, option(
        "Reachable area", "Draw only within these polygons. The rest is reported as not covered.", "polygons",
        advanced=True)] = None
    extra: Annotated[int, option(
        "Extra points, for training", "Add so many points where the model is least sure, for training only.",
        "integer", advanced=True, ge=0)] = 0


class MergeOptions(Encoding, Events):
    """Add the answers that people returned to field.gpkg, with their photos. Merging a file again
    does no harm. Disagreements are listed beside it."""

    command = "merge"
    title = "Merge field answers"
    field_file: Annotated[Source, option(
        "The sample's field.gpkg", "The sample's field.gpkg.", "file")] = Field(kw_only=False)
    returned: Annotated[list[Source], option(
        "Returned files", "Zips, folders, GeoPackages and tables.", "files")] = Field(kw_only=False)


class ExportOptions(Overwrite):
    """Write a model as one ONNX file, with the metadata that the Deepness plugin reads."""

    command = "export"
    title = "Export a model as ONNX"
    model: Annotated[Source, option("Model", "A model's name or folder.", "text")] = Field(kw_only=False)
    out: OutFile


class PolygonsOptions(Overwrite, Encoding, Events):
    """Trace each patch of a class as a polygon, with its class and hectares, in a styled GeoPackage.
    Name one class to get separate, tidy shapes: buildings are parted and given straight sides."""

    command = "polygons"
    title = "Land cover as polygons"
    map: LandCover = Field(kw_only=False)
    out: OutFile
    only_class: Annotated[str | None, option(
        "Only this class, as tidy shapes", "One class, such as building, as separate, tidy shapes.", "text")] = None
    districts: Annotated[Source | None, option(
        "Districts", "Give each shape its district, and count the shapes in each.", "polygons")] = None
    name_field: Annotated[str | None, option(
        "Name field", "The district field that holds names.", "district_field", needs=("districts",))] = None
    min_area: Annotated[float | None, option(
        "Smallest shape, in square metres", "The smallest shape to keep, in square metres: by default 10 for "
        "buildings, otherwise 4 pixels.", "number", needs=("only_class",), ge=0)] = None
    outlines: Annotated[Literal["auto", "buildings", "patches"], option(
        "Outlines", "buildings parts and squares the shapes. auto does so for buildings on a map of 2 m or finer.",
        "choice", advanced=True, needs=("only_class",))] = "auto"
    map_classes: MapClasses = None


class InspectOptions(OptionalDistricts, Labels, ModelName, Bands, Encoding):
    """Say how a run's bands and classes would be read, what would stop it, and about how long it would take."""

    command = "inspect"
    title = "Check a run's inputs"
    raster: Raster = Field(kw_only=False)
    is_map: Annotated[bool, option(
        "It is a map, not imagery", "The raster is a map to audit, not imagery.", "flag")] = False
    map_classes: MapClasses = None


class BrushOptions(OptionalDistricts, Device, Bands, Encoding, Events):
    """Serve the brush in QGIS: read requests as JSON lines, and answer each with a view of the corrected map."""

    command = "brush"
    title = "Serve the brush"
    processing = False
    imagery: Imagery = Field(kw_only=False)
    corrections: Annotated[Source, option("Corrections", "The GeoPackage that the strokes are saved to.", "file")]


class DemoOptions(Overwrite, Events):
    """Run the main job on the bundled sample. It needs no network."""

    command = "demo"
    title = "Try the sample"
    out: Annotated[Source, option("Results folder", "The folder for the results.", "folder_out")] = "evenground-demo"


class FetchOptions(Options):
    """Download the standard model's encoder (88 MB, once). It is then the default, and maps far better."""

    command = "fetch"
    title = "Download the standard model"
    processing = False
    model: Annotated[Literal["standard", "large"], option(
        "Model", "Whose encoder to download.", "choice")] = "standard"


class DoctorOptions(Options):
    """Test the installation, and print what a bug report needs."""

    command = "doctor"
    title = "Test the installation"
    processing = False
# fmt: on


COMMANDS: tuple[type[Options], ...] = (
    RunOptions,
    SegmentOptions,
    AuditOptions,
    TrainOptions,
    AdaptOptions,
    ChangeOptions,
    SampleOptions,
    MergeOptions,
    InspectOptions,
    PolygonsOptions,
    ExportOptions,
    BrushOptions,
    DemoOptions,
    FetchOptions,
    DoctorOptions,
)
