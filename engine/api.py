"""Each command, as a few calls to the stages. Their options are declared in `options.py`.

A stage that few commands need is imported by them, since imports are most of a small job's time.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from . import options as declared
from .declare import command
from .inputs.districts import read_districts
from .inputs.landcover import LandCover
from .inputs.raster import gdal_session
from .job import Result, open_job
from .outputs.folder import one_file
from .outputs.names import AUDIT_FILES, CHANGE_FILES, MAP_FILES, MODEL_FILES, REPORT, SUMMARY
from .paths import SAMPLE
from .stages import load, model, write
from .stages.change import two_maps, write_change
from .stages.fetch import fetch_encoder
from .stages.predict import predict
from .stages.score import require_unseen_labels, score


@command(declared.RunOptions)
def run(options: declared.RunOptions) -> Result:
    """Returns: The results folder, and its summary."""
    with open_job(options, MAP_FILES) as job:
        part = job.progress.part
        imagery = load.imagery(options.imagery, options)
        inputs = load.audit_inputs(options, job.progress)
        place = inputs.with_imagery(imagery, load.corrections(options, options.encoding))
        given = load.model(options.model, load.class_table(options.map_classes, options.encoding))

        if model.must_learn(place, given, options):
            fitted = model.learnt(place, given, options, job, part(0, 0.8))
            made = predict(place, fitted, options, job.draft, part(0.8, 0.9))
        elif options.adapt == "none" and not place.corrections:
            fitted = model.checked(place, given, inputs.baseline)
            made = predict(place, fitted, options, job.draft, part(0, 0.9))
        else:
            from .stages.improve import improved_map

            made, grouping = improved_map(place, given, options, job, part(0, 0.9))
            before = (
                LandCover(made.before, inputs.districts, edited=False)
                if made.before
                else inputs.baseline
            )
            inputs = replace(inputs, grouping=grouping, baseline=before)

        scored = score(made.open(inputs.districts), inputs, options, job.folder, part(0.9, 0.985))
        return job.finish(write.write_audit(scored, made, imagery, job, part(0.985, 1)))


@command(declared.SegmentOptions)
def segment(options: declared.SegmentOptions) -> Result:
    """Returns: The results folder, and its summary."""
    with open_job(options, MAP_FILES) as job:
        place = load.place(options, job.progress)
        given = load.model(options.model)
        if options.adapt == "none" and not place.corrections:
            made = predict(place, model.checked(place, given), options, job.draft, job.progress)
        else:
            from .stages.improve import improved_map

            made, _ = improved_map(place, given, options, job, job.progress)
        return job.finish(write.write_map(made, job))


@command(declared.AuditOptions)
def audit(options: declared.AuditOptions) -> Result:
    """Returns: The results folder, and its summary."""
    with open_job(options, AUDIT_FILES) as job:
        part = job.progress.part
        inputs = load.audit_inputs(options, job.progress)
        landcover = load.landcover(options, inputs.districts, inputs.labels)
        imagery = load.imagery(options.imagery, options) if options.imagery else None
        scored = score(landcover, inputs, options, job.folder, part(0, 0.85))
        require_unseen_labels(scored)
        return job.finish(write.write_audit(scored, None, imagery, job, part(0.85, 1)))


@command(declared.TrainOptions)
def train(options: declared.TrainOptions) -> Result:
    """Returns: The model's folder, and its summary."""
    from .stages.train import fit, read_examples

    with open_job(options, MODEL_FILES) as job:
        trainer = read_examples(options, job.progress.part(0, 0.4))
        summary = fit(trainer, job, job.progress.part(0.4, 1))
        write.write_page("training.html", summary, job)
        return job.finish(summary)


@command(declared.AdaptOptions)
def adapt(options: declared.AdaptOptions) -> Result:
    """Returns: The model's folder, and its summary."""
    from .stages.improve import improved_model

    with open_job(options, MODEL_FILES) as job:
        place = load.place(options, job.progress)
        fitted = improved_model(place, load.model(options.model), options, job.folder, job.progress)
        return job.finish(write.write_model(fitted, job))


@command(declared.ChangeOptions)
def change(options: declared.ChangeOptions) -> Result:
    """Returns: The results folder, and its summary."""
    with open_job(options, CHANGE_FILES) as job:
        fields = {"name_field": options.name_field, "encoding": options.encoding}
        districts = read_districts(options.districts, over=options.after, **fields)
        dates = two_maps(options, districts, job, job.progress.part(0, 0.8))
        return job.finish(write_change(dates, districts, job, job.progress.part(0.8, 1)))


@command(declared.SampleOptions)
def sample(options: declared.SampleOptions) -> Result:
    """Returns: The sample's folder, and its summary."""
    from .stages.sample import draw_sample

    with open_job(options, (SUMMARY, REPORT), overwrite=options.top_up) as job:
        return job.finish(draw_sample(options, job))


@command(declared.MergeOptions)
def merge(options: declared.MergeOptions) -> Result:
    """Returns: The field file's folder, and a summary of what was merged."""
    from .stages.merge import merge_returns

    return merge_returns(options.field_file, options.returned, options.encoding, options.on_event)


@command(declared.InspectOptions)
def inspect(options: declared.InspectOptions) -> dict[str, Any]:
    """Returns: What was found. `problems` says, by input, what would stop a run."""
    from .stages.inspect import inspect_inputs

    return inspect_inputs(options)


@command(declared.PolygonsOptions)
def polygons(options: declared.PolygonsOptions) -> Path:
    """Returns: The GeoPackage."""
    from .stages.polygons import write_polygons

    with one_file(Path(options.out), Path(options.map), overwrite=options.overwrite) as path:
        write_polygons(options, path)
    return Path(options.out)


@command(declared.ExportOptions)
def export(options: declared.ExportOptions) -> Path:
    """Returns: The ONNX file."""
    from .formats.deepness import write_deepness

    found = load.model(options.model)
    with one_file(Path(options.out), found.folder, overwrite=options.overwrite) as path:
        write_deepness(found, path)
    return Path(options.out)


@command(declared.BrushOptions)
def brush(options: declared.BrushOptions) -> dict[str, Any]:
    """Returns: Only once standard input is closed."""
    from .stages.brush import serve_pipes

    with gdal_session():
        serve_pipes(options)
    return {"ok": True}


@command(declared.DemoOptions)
def demo(options: declared.DemoOptions) -> Result:
    """Returns: The results folder, and its summary."""
    return run(
        SAMPLE / "landsat.tif",
        SAMPLE / "made_up_wards.gpkg",
        reference=SAMPLE / "landcover_1996.tif",
        classes=SAMPLE / "classes.csv",
        adapt="auto",  # on imagery that no model reads, this fits a head, which needs no torch
        out=options.out,
        overwrite=options.overwrite,
        on_event=options.on_event,
    )


@command(declared.FetchOptions)
def fetch(options: declared.FetchOptions) -> Path:
    """Returns: The downloaded file."""
    return fetch_encoder(options.model)
