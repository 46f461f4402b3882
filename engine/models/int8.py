"""Turn a graph's convolutions to 8-bit integers, fitted to a sample of the imagery to be mapped."""

from dataclasses import dataclass, field

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from numpy.typing import NDArray
from scipy import linalg

from .graphs import compiled
from .rewrite import constant

Floats = NDArray[np.float32]
LARGEST = 63  # seven bits: without VNNI, a processor's sum of two 8-bit products can overflow
HEADROOM = 1.4  # on the sample's range; one clipped value costs more than many rounded ones
ROWS = 768  # places in each chip from which a layer's input is learnt
LEAST_INPUTS = 128
BLOCK = 64


@dataclass
class Layer:
    """What one convolution is given: each channel's range, and some of the patches under its kernel."""

    low: list[Floats] = field(default_factory=list)
    high: list[Floats] = field(default_factory=list)
    patches: list[Floats] = field(default_factory=list)

    def see(self, values: Floats, kernel: tuple[int, ...], rng: np.random.Generator) -> None:
        self.low.append(values.min(axis=(1, 2)))
        self.high.append(values.max(axis=(1, 2)))
        views = np.lib.stride_tricks.sliding_window_view(values, kernel, (1, 2))
        rows, cols = np.divmod(rng.permutation(views[0, ..., 0, 0].size)[:ROWS], views.shape[2])
        self.patches.append(views[:, rows, cols].transpose(1, 0, 2, 3).reshape(len(rows), -1))


def convolutions(graph: ov.Model) -> list[ov.Node]:
    """Those with many inputs, which gain the most time and average away the most error."""
    found = [node for node in graph.get_ordered_ops() if node.get_type_name() == "Convolution"]
    return [
        node
        for node in found[1:]
        if (weights := constant(node, 1)) is not None and weights[0].size >= LEAST_INPUTS
    ]


def quantised(graph: ov.Model, chips: list[Floats]) -> ov.Model:
    graph, rng = graph.clone(), np.random.default_rng(0)
    nodes = convolutions(graph)
    watcher = ov.Model([node.input_value(0) for node in nodes], graph.get_parameters())
    request, layers = compiled(watcher).create_infer_request(), [Layer() for _ in nodes]
    for chip in chips:
        request.infer(chip[None], share_outputs=True)
        for node, layer, tensor in zip(nodes, layers, request.output_tensors, strict=True):
            layer.see(tensor.data[0], tuple(node.get_input_shape(1))[2:], rng)
    for node, layer in zip(nodes, layers, strict=True):
        _quantise(node, layer)
    graph.validate_nodes_and_infer_types()
    return graph


def _quantise(node: ov.Node, layer: Layer) -> None:
    """Each input channel gets a range of its own, and the weights make up for that."""
    weights = node.input_value(1).get_node().get_data()
    low, high = HEADROOM * np.min(layer.low, axis=0), HEADROOM * np.max(layer.high, axis=0)
    low, high, zero = low.clip(max=0), high.clip(min=0), 0
    if any(node.get_attributes()["pads_begin"]) and low.any():  # padding must stay zero
        high, zero = np.maximum(high, -low), 128
        low = -high * 128 / 127
    step = np.maximum(high - low, 1e-6 + 1e-3 * np.median(high - low)) / 255
    taps, patches = weights[0, 0].size, np.concatenate(layer.patches)
    mean, flat = patches.mean(axis=0), weights.reshape(len(weights), -1)
    whole, scale = _rounded(flat * step.repeat(taps), (patches - mean) / step.repeat(taps))
    centre = (mean - (0 if zero else low.repeat(taps))) / step.repeat(taps)
    bias = flat @ mean - (whole * scale) @ centre

    def by_channel(values: Floats | int) -> Floats:
        return np.asarray(values, np.float32).reshape(1, -1, 1, 1)

    limits = map(by_channel, (low, low + 255 * step, -zero, 255 - zero))
    node.input(0).replace_source_output(
        ops.fake_quantize(node.input_value(0), *limits, 256).output(0)
    )
    kernel = ops.convert(ops.constant(whole.astype(np.int8).reshape(weights.shape)), "f32")
    node.input(1).replace_source_output(ops.multiply(kernel, scale.reshape(-1, 1, 1, 1)).output(0))
    ports = node.output(0).get_target_inputs()
    corrected = ops.add(node, by_channel(bias))
    for port in ports:
        port.replace_source_output(corrected.output(0))


def _rounded(weights: Floats, inputs: Floats) -> tuple[Floats, Floats]:
    """Whole weights and each row's scale. Later columns make up for the rounding of earlier ones.

    This is GPTQ (Frantar et al. 2022); plain rounding changes several times as many pixels.
    """
    scale = (np.abs(weights).max(axis=1, keepdims=True) / LARGEST).clip(min=1e-20)
    spread = inputs.T @ inputs
    order = np.argsort(-spread.diagonal(), kind="stable")
    spread = spread[np.ix_(order, order)]
    spread += np.eye(len(spread), dtype=np.float32) * (0.003 * spread.diagonal().mean() + 1e-6)
    carry = linalg.cholesky(spread[::-1, ::-1], lower=True, check_finite=False)[::-1, ::-1]
    carry = np.ascontiguousarray((carry / carry.diagonal()).T)
    wanted = np.ascontiguousarray((weights / scale).T[order])
    errors = np.zeros_like(wanted)
    for start in range(0, len(wanted), BLOCK):
        block = slice(start, start + BLOCK)
        owed = wanted[block] + carry[block, :start] @ errors[:start]
        for column, target in enumerate(owed, start):
            target += carry[column, start:column] @ errors[start:column]
            errors[column] = wanted[column] - target.round().clip(-LARGEST, LARGEST)
    return (wanted - errors).round()[np.argsort(order)].T, scale
