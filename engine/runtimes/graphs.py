"""OpenVINO graphs: compile one, carry it to another process, and have it pick the class."""

from functools import cache, reduce
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..errors import InputError
from ..models.card import GRAPH, Card
from ..models.model import Model, damaged
from ..workers import CORES

SETTINGS = {
    # Left alone, OpenVINO picks 16 bits on some processors, and maps would differ by laptop.
    "INFERENCE_PRECISION_HINT": "f32",
    "ENABLE_CPU_PINNING": False,
    "NUM_STREAMS": 1,
    # It keeps kernels for each size of input that it has seen: megabytes each, for thousands.
    "CPU_RUNTIME_CACHE_CAPACITY": 4,
}
core = cache(ov.Core)
PLANES = "planes of classes"


def read_graph(model: Model) -> ov.Model:
    """Read a model's graph.

    Raises:
        InputError: Its file is damaged.
    """
    try:
        return core().read_model(model.folder / GRAPH)
    except RuntimeError as error:
        raise graph_error(model, error) from error


def graph_error(model: Model, error: RuntimeError) -> InputError:
    """Make the message for a `model` whose graph OpenVINO refuses, from the `error` raised."""
    return damaged(model.folder / GRAPH, RuntimeError(str(error).strip().splitlines()[-1]))


def feature_outputs(graph: ov.Model) -> list[ov.Output]:
    """Find the output that holds the encoder's features, in a graph that has one."""
    results = graph.get_results()[1:]
    return [one.input_value(0) for one in results if "features" in one.output(0).get_names()]


def reshaped(graph: ov.Model, shapes: list[tuple[int, ...]]) -> ov.Model:
    """Copy a `graph` for one image, with these `shapes` of its inputs. In them, -1 is any size."""
    graph = graph.clone()
    graph.reshape({index: [1, *shape] for index, shape in enumerate(shapes)})
    return graph


def compiled(graph: ov.Model, threads: int = CORES) -> ov.CompiledModel:
    """Compile a graph for the CPU.

    Args:
        graph: For one image. It is left unchanged.
        threads: How many cores it may use.
    """
    graph = graph.clone()
    for node in graph.get_ordered_ops():
        if node.friendly_name == PLANES:  # a split across images copies nothing
            images = ops.reshape(node.input_value(0), np.array([-1, 1, 0, 0]), True)
            node.set_arguments([images, ops.constant(np.int64(0))])
    graph.validate_nodes_and_infer_types()
    return core().compile_model(graph, "CPU", SETTINGS | {"INFERENCE_NUM_THREADS": threads})


def packed(graph: ov.Model) -> tuple[bytes, bytes]:
    """Serialise a `graph`, as the two files that `read_model` takes."""
    with TemporaryDirectory() as folder:
        ov.save_model(graph, path := Path(folder, "graph.xml"), compress_to_fp16=False)
        return path.read_bytes(), path.with_suffix(".bin").read_bytes()


def with_decision(graph: ov.Model, card: Card) -> ov.Model:
    """Add the choice of class to a graph, so that only two bytes a pixel come out of it.

    Args:
        graph: It gives logits or probabilities, and perhaps features.
        card: Its model's.

    Returns:
        A graph that gives the class, the confidence as a percentage, and any features.
    """
    one = np.float32(1)
    axis = np.int64(1)
    logits = graph.get_results()[0].input_value(0)
    count = max(card.outputs) + 1 if card.outputs else len(card.classes)
    if (channels := logits.get_partial_shape()[1]).is_static:
        count = max(2, channels.get_length())
    if channels == 1:  # one channel: that class against all else
        rest = ops.subtract(one, logits) if card.probabilities else ops.multiply(logits, 0 * one)
        logits = ops.concat([rest, logits], 1)
    if card.probabilities:
        logits = ops.log(ops.maximum(logits, np.float32(1e-12)))
    # Plane by plane, all of this fuses into one pass; sums across a few channels are far slower.
    planes = ops.split(logits, axis, count, name=PLANES).outputs()
    planes = [planes[channel] for channel in card.outputs or range(len(card.classes))]
    shifts = np.array(card.calibration.shift or [0] * len(planes), np.float32)
    best = planes[0]
    classes = ops.constant(0 * one)
    lift = ops.constant(shifts[0])
    for place, plane in enumerate(planes[1:], 1):
        wins = ops.convert(ops.greater(plane, best), "f32")
        classes = ops.maximum(classes, ops.multiply(wins, place * one))
        lift = (
            ops.add(lift, ops.multiply(wins, ops.subtract(shifts[place], lift)))
            if shifts.any()
            else lift
        )
        best = ops.maximum(best, plane)
    cool = one / card.calibration.temperature
    odds = (
        ops.exp(ops.add(ops.multiply(ops.subtract(plane, best), cool), ops.subtract(shift, lift)))
        for plane, shift in zip(planes, shifts, strict=True)
    )
    percent = ops.add(ops.divide(100 * one, reduce(ops.add, odds)), one / 2)
    results = [ops.convert(node, "u8").output(0) for node in (classes, percent)]
    return ov.Model([*results, *feature_outputs(graph)], graph.get_parameters())
