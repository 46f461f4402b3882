"""Work out how far a graph looks, and leave out the work that only a window's margin would need."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from .rewrite import constant, doubles

POINTWISE = {
    "Abs", "Add", "BatchNormInference", "Clamp", "Convert", "Divide", "Elu", "Erf", "Exp",
    "FakeQuantize", "Gelu", "HSigmoid", "HSwish", "Greater", "Log", "Maximum", "Minimum", "Multiply",
    "Power", "PRelu", "Relu", "Sigmoid", "Sqrt", "Subtract", "Swish", "Tanh",
}  # fmt: skip
BY_ATTRIBUTE = {"Concat", "Softmax", "LogSoftmax"}
BY_INPUT = {
    "ReduceMax": 1,
    "ReduceMean": 1,
    "ReduceMin": 1,
    "ReduceSum": 1,
    "ReduceL2": 1,
    "Split": 1,
}
SLIDING = {"Convolution": ops.convolution, "GroupConvolution": ops.group_convolution}
DOUBLING = "ConvolutionBackpropData"
POOLS = {"MaxPool", "AvgPool"}


def is_local(graph: ov.Model) -> bool:
    """Say whether each output of `graph` depends only on nearby pixels, so that any size will do."""
    return all(
        _is_pointwise(node)
        or doubles(node)
        or node.get_type_name() in (*SLIDING, DOUBLING, "Parameter", "Result")
        or (node.get_type_name() in POOLS and max(node.get_attributes()["kernel"]) < 8)
        for node in _on_pixels(graph)
    )


def trimmed(graph: ov.Model, margin: int) -> ov.Model:
    """Crop a graph's outputs without changing their values.

    Each layer then computes only what the next needs, so a decoder hardly touches the margin.

    Args:
        graph: A local one, of a fixed size. It is left unchanged.
        margin: Pixels to crop from every side.
    """
    graph = graph.clone()
    nodes = _on_pixels(graph)
    side = graph.input(0).shape[-1]
    spare: dict[str, int] = {}  # pixels at each side of a node's output that nothing needs
    asks: dict[str, int] = {}  # the same, of its inputs
    for node in reversed(nodes):
        own = spare.get(node.name, 0)
        if node.get_type_name() == "Result":
            own = margin * (node.get_input_shape(0)[-1] == side)
        asks[node.name], spare[node.name] = _shrink(node, own)
        for value in node.input_values():
            name = value.get_node().name
            spare[name] = min(spare.get(name, asks[node.name]), asks[node.name])
    cut = {node.name: spare[node.name] for node in nodes}
    paddings = {node.name: _padding(node) for node in nodes}  # before any shape changes
    for node in nodes:
        for port in node.inputs():
            value = port.get_source_output()
            if extra := asks[node.name] - cut.get(value.get_node().name, asks[node.name]):
                ends = (np.array([v, v]) for v in (extra, -extra, 1))
                port.replace_source_output(ops.slice(value, *ends, np.array([-2, -1])).output(0))
        if spare[node.name] and (padding := paddings[node.name]) is not None:
            new = _repadded(node, padding, asks[node.name], spare[node.name])
            cut[new.name] = cut[node.name]
            node.output(0).replace(new.output(0))
    graph.validate_nodes_and_infer_types()
    return graph


def _on_pixels(graph: ov.Model) -> list[ov.Node]:
    """The nodes that depend on the input, in order."""
    found: dict[str, ov.Node] = {}
    for node in graph.get_ordered_ops():
        if node.get_type_name() == "Parameter" or any(
            value.get_node().name in found for value in node.input_values()
        ):
            found[node.name] = node
    return list(found.values())


def _is_pointwise(node: ov.Node) -> bool:
    kind = node.get_type_name()
    if any(value.get_partial_shape().is_dynamic for value in node.input_values()):
        return False
    if kind in BY_ATTRIBUTE:
        return node.get_attributes()["axis"] in (1, -3)
    if kind in BY_INPUT:
        axes = constant(node, BY_INPUT[kind])
        return axes is not None and np.ravel(axes).tolist() in ([1], [-3])
    values = [constant(node, index) for index in range(node.get_input_size())]
    fixed = [value for value in values if value is not None]
    sides = {tuple(node.get_input_shape(i))[-2:] for i, v in enumerate(values) if v is None}
    return kind in POINTWISE and len(sides) == 1 and all(v.shape[-1:] in ((), (1,)) for v in fixed)


def _padding(node: ov.Node) -> int | None:
    """That of a convolution which keeps or doubles the size, where it is alike on every side."""
    kind = node.get_type_name()
    if kind not in (*SLIDING, DOUBLING):
        return None
    settings = node.get_attributes()
    growth = 2 if kind == DOUBLING else 1
    pads = {*settings["pads_begin"], *settings["pads_end"]}
    plain = settings["strides"] == [growth] * 2 and settings["auto_pad"] == "explicit"
    grown = node.get_output_shape(0)[-1] == growth * node.get_input_shape(0)[-1]
    return pads.pop() if plain and grown and len(pads) == 1 else None


def _shrink(node: ov.Node, spare: int) -> tuple[int, int]:
    """Return the border widths that can be cropped from a node's inputs, and from its output."""
    if node.get_type_name() == "Result" or _is_pointwise(node):
        return spare, spare
    if doubles(node):
        return spare // 2, spare // 2 * 2
    if (padding := _padding(node)) is None:
        return 0, 0
    if node.get_type_name() == DOUBLING:
        return max(0, (spare - padding) // 2), spare
    return max(0, spare - padding), spare


def _repadded(node: ov.Node, padding: int, before: int, after: int) -> ov.Node:
    settings = node.get_attributes()
    (image, kernel) = node.input_values()[:2]
    if node.get_type_name() == DOUBLING:
        pads = [padding + after - 2 * before] * 2
        return ops.convolution_backprop_data(
            image, kernel, [2, 2], None, pads, pads, settings["dilations"]
        )
    pads = [padding + before - after] * 2
    return SLIDING[node.get_type_name()](image, kernel, [1, 1], pads, pads, settings["dilations"])
