"""Improve a model for a place, by whichever way the options call for, and map before and after."""

from dataclasses import replace
from pathlib import Path

from ..auditing.changes import changes
from ..auditing.grouping import Grouping, groups_on_map
from ..inputs.districts import Districts
from ..inputs.landcover import LandCover
from ..inputs.raster import close_rasters
from ..job import Job
from ..models.model import Model
from ..models.preprocess import is_usable
from ..options import AdaptOptions, RunOptions, SegmentOptions
from ..outputs.adaptation import changed_shares
from ..outputs.names import CHANGES, MODEL, UNADAPTED
from ..outputs.tables import write_csv
from ..progress import Progress
from .correct import Lesson, refitted
from .load import Place
from .model import Fitted, checked
from .predict import Map, predict

Improving = RunOptions | SegmentOptions | AdaptOptions


def improved_model(
    place: Place, given: Model, options: Improving, folder: Path, progress: Progress
) -> Fitted:
    """Refit a model's head where there are corrections or labels for it, and otherwise adapt it.

    Args:
        place: What to improve it for.
        given: The model that was named, or the default one, which may not read this imagery.
        options: How.
        folder: Where to save the result.
        progress: This stage's part of the bar.
    """
    start = _start(place, given, options)
    learn = bool(options.uses("learn"))
    wanted = place.labels and (options.adapt == "auto" or learn or not start)
    lesson = Lesson(place.labels if wanted and _can_teach(place, start) else None, learn)
    if place.corrections or (lesson.labels and not options.trains_network):
        fitted = refitted(place, start, lesson, options.device, options.seed, folder, progress)
        if not fitted.adaptation:
            return fitted
        scored = isinstance(options, RunOptions)
        return replace(fitted, adaptation=fitted.adaptation.model_copy(update={"scored": scored}))
    from .adapt import adapted

    return adapted(place, checked(place, given).model, options, folder, progress)


def improved_map(
    place: Place, given: Model, options: RunOptions | SegmentOptions, job: Job, progress: Progress
) -> tuple[Map, Grouping | None]:
    """Map with an improved model, and with the original too where the two are to be compared.

    Args:
        place: What to map.
        given: The model to start from.
        options: How to improve it, and to map.
        job: Takes the maps, the table of their differences, and the model.
        progress: This stage's part of the bar.

    Returns:
        The last map, and the groups, which are fixed before anything is improved.
    """
    job.draft.claim(MODEL)
    folder = job.folder / MODEL
    start = _start(place, given, options)
    compared = options.adapt != "none" or place.labels
    if not start or not compared or options.uses("baseline", "learn"):
        fitted = improved_model(place, given, options, folder, progress.part(0, 0.4))
        return predict(place, fitted, options, job.draft, progress.part(0.4, 1)), place.grouping

    if place.corrections:  # both maps go by the user's names
        card = start.card.model_copy(
            update={"classes": place.corrections.restyled(start.card.classes)}
        )
        start = replace(start, card=card)
    original = Fitted(start) if place.corrections else checked(place, start)
    first = predict(place, original, options, job.draft, progress.part(0, 0.35))
    if isinstance(options, RunOptions) and place.districts and not place.grouping:
        landcover = first.open(place.districts)
        grouping = groups_on_map(landcover, place.districts, progress.part(0.35, 0.37))
        place = replace(place, grouping=grouping)
    fitted = improved_model(place, given, options, folder, progress.part(0.37, 0.8))
    if fitted.model.folder != folder:
        return replace(first, adaptation=fitted.adaptation), place.grouping

    before = job.folder / UNADAPTED
    close_rasters(job.folder)
    for suffix in (".tif", ".qml"):
        first.path.with_suffix(suffix).rename(before.with_suffix(suffix))
    second = predict(place, fitted, options, job.draft, progress.part(0.8, 0.97))
    districts = place.districts or Districts.whole(place.imagery)
    grouping = place.grouping or Grouping([None] * len(districts), "")
    maps = (LandCover(before, districts, edited=False), second.open(districts))
    table = changes(*maps, districts, grouping, progress.part(0.97, 1))
    write_csv(table, job.folder / CHANGES)
    adaptation = fitted.adaptation
    if adaptation:
        adaptation = adaptation.model_copy(update={"changed": changed_shares(table)})
    return replace(second, adaptation=adaptation, before=before), place.grouping


def _start(place: Place, given: Model, options: Improving) -> Model | None:
    """None where the default model cannot read the imagery, and something can teach a new one."""
    taught = place.corrections or (place.labels and options.adapt == "auto")
    return (
        None if taught and not options.model and not is_usable(place.imagery, given.card) else given
    )


def _can_teach(place: Place, start: Model | None) -> bool:
    """Another map only scores a model. One class can correct a model, but cannot make one."""
    labels = place.labels
    if not labels or not start:
        return labels is not None and not labels.only_class
    return labels.kind != "map" and not (labels.table and labels.table.is_a_map and not labels.kind)
