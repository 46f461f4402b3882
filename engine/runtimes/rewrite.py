"""Rewrite a convolutional graph so that it gives the same answer with less work."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from numpy.typing import NDArray
from openvino import passes


def streamlined(graph: ov.Model, side: int) -> ov.Model:
    """Rewrite a graph for one square image.

    Args:
        graph: It is left unchanged.
        side: Of the image, unless the graph has a size of its own.
    """
    graph = graph.clone()
    _, bands, rows, _ = graph.input(0).partial_shape
    side = rows.get_length() if rows.is_static else side
    graph.reshape([1, bands.get_length(), side, side])
    return _rewritten(graph)


def _rewritten(graph: ov.Model) -> ov.Model:
    manager = passes.Manager()
    manager.register_pass(passes.ConstantFolding())
    manager.run_passes(graph)
    for node in graph.get_ordered_ops():
        if node.get_type_name() == "Convolution":
            _skip_upsampling(node)
            _fold_into_upsampling(node)
        elif node.get_type_name() == "MVN":
            _norm_in_place(node)
    graph.validate_nodes_and_infer_types()
    return graph


def halves(graph: ov.Model) -> tuple[ov.Model, ov.Model]:
    """Cut an edge network where its decoder last doubles a feature map.

    Those features take a tenth of the room of its output, and most of its time.

    Args:
        graph: It takes any size of image. It is left unchanged.

    Returns:
        A graph from the image to those features, in float16; and one from both to the output.
    """
    graph = graph.clone()
    graph.reshape([1, graph.input(0).partial_shape[1].get_length(), 64, 64])
    last = [node for node in graph.get_ordered_ops() if doubles(node)][-1]
    features = last.input_value(0)
    coarse = ov.Model([ops.convert(features, "f16")], graph.get_parameters()).clone()
    given = ops.parameter(features.get_shape(), np.float16)
    last.input(0).replace_source_output(ops.convert(given, "f32").output(0))
    fine = ov.Model([graph.get_results()[0].input_value(0)], [*graph.get_parameters(), given])
    return _rewritten(coarse), _rewritten(fine)


def source(node: ov.Node, index: int = 0) -> ov.Node:
    """Give the node that feeds input `index` of `node`."""
    return node.input_value(index).get_node()


def users(node: ov.Node) -> list[ov.Node]:
    """List the nodes that take the output of `node`."""
    return [port.get_node() for port in node.output(0).get_target_inputs()]


def constant(node: ov.Node, index: int) -> NDArray[np.float32] | None:
    """Give the value of input `index` of `node`, if it is a constant."""
    found = source(node, index)
    return found.get_data() if found.get_type_name() == "Constant" else None


def doubles(node: ov.Node) -> bool:
    """Say whether `node` repeats each pixel twice, across and down."""
    if node.get_type_name() != "Interpolate":
        return False
    settings = node.get_attributes()
    before = list(node.get_input_shape(0))
    return (
        (settings["mode"], settings["coordinate_transformation_mode"], settings["nearest_mode"])
        == ("nearest", "asymmetric", "floor")
    ) and list(node.get_output_shape(0)) == [*before[:2], 2 * before[2], 2 * before[3]]


def _skip_upsampling(node: ov.Node) -> None:
    """A 3 by 3 kernel on doubled pixels sees only 2 by 2 real ones, so it is run on those."""
    settings = node.get_attributes()
    weights = constant(node, 1)
    wanted = {"strides": [1, 1], "dilations": [1, 1], "pads_begin": [1, 1], "pads_end": [1, 1]}
    if weights is None or weights.shape[2:] != (3, 3) or settings | wanted != settings:
        return
    parts = [node.input_value(0)]
    if (joined := source(node)).get_type_name() == "Concat" and joined.get_attributes()[
        "axis"
    ] == 1:
        parts = [part for part in joined.input_values() if part.get_shape()[1]]
    if not doubles(doubled := parts[0].get_node()):
        return
    width = parts[0].get_shape()[1]
    one = [1, 1]
    fold = np.array([[0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]], np.float32)
    kernel = np.einsum("oiyx,ay,bx->ioab", weights[:, :width], fold, fold)
    result = ops.convolution_backprop_data(
        doubled.input_value(0), np.ascontiguousarray(kernel), [2, 2], None, one, one, one
    )
    if rest := parts[1:]:
        skip = rest[0] if len(rest) == 1 else ops.concat(rest, 1)
        kernel = np.ascontiguousarray(weights[:, width:])
        result = ops.add(ops.convolution(skip, kernel, one, one, one, one), result)
    node.output(0).replace(result.output(0))


def _fold_into_upsampling(node: ov.Node) -> None:
    """A 1 by 1 convolution straight after a transposed one becomes part of it."""
    weights = constant(node, 1)
    biased = source(node)
    if weights is None or weights.shape[2:] != (1, 1) or biased.get_type_name() != "Add":
        return
    transposed = source(biased)
    if transposed.get_type_name() != "ConvolutionBackpropData" or transposed.get_input_size() > 2:
        return
    kernel = constant(transposed, 1)
    bias = constant(biased, 1)
    if kernel is None or bias is None or bias.shape != (1, weights.shape[1], 1, 1):
        return
    if list(node.get_output_shape(0))[2:] != list(node.get_input_shape(0))[2:]:
        return
    mix = weights[:, :, 0, 0]
    settings = transposed.get_attributes()
    names = ("pads_begin", "pads_end", "dilations", "auto_pad", "output_padding")
    result = ops.convolution_backprop_data(
        transposed.input_value(0),
        np.ascontiguousarray(np.einsum("imyx,om->ioyx", kernel, mix)),
        settings["strides"],
        **{name: settings[name] for name in names},
    )
    node.output(0).replace(ops.add(result, (mix @ bias.ravel()).reshape(1, -1, 1, 1)).output(0))


def _norm_in_place(node: ov.Node) -> None:
    """A layer norm over channels, without turning the tensor round and back again."""
    chain = [source(node), node]
    while len(chain) < 5 and len(following := users(chain[-1])) == 1:
        chain += following
    if [n.get_type_name() for n in chain] != ["Transpose", "MVN", "Multiply", "Add", "Transpose"]:
        return
    values = [value for n in chain if (value := constant(n, 1)) is not None]
    if len(values) < len(chain):
        return
    there, axes, scale, shift, back = (np.ravel(v) for v in values)
    if (there.tolist(), (axes % 4).tolist(), back.tolist()) != ([0, 2, 3, 1], [3], [0, 3, 1, 2]):
        return
    channels = np.array([1])
    image = chain[0].input_value(0)
    mean = ops.reduce_mean(image, channels, True)
    length = ops.reduce_l2(image, channels, True)
    power = ops.multiply(ops.multiply(length, length), np.float32(1 / image.get_shape()[1]))
    variance = ops.relu(ops.subtract(power, ops.multiply(mean, mean)))
    spread = ops.sqrt(ops.add(variance, np.float32(node.get_attributes()["eps"])))
    scaled = ops.multiply(
        ops.multiply(ops.subtract(image, mean), ops.divide(np.float32(1), spread)),
        scale.reshape(1, -1, 1, 1),
    )
    result = ops.add(scaled, shift.reshape(1, -1, 1, 1))
    chain[-1].output(0).replace(result.output(0))
