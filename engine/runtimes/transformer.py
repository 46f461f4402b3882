"""DINOv2 as an OpenVINO graph on its published weights, so that mapping needs no torch."""

import math

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from numpy.typing import NDArray

from ..models.card import STEP, EncoderSpec
from ..models.foundation import FOUNDATIONS, PATCH

HEAD_WIDTH = 64  # channels in each attention head
SIDES = np.array([2, 3])


def encoder_stages(spec: EncoderSpec, count: int) -> list[ov.Model]:
    """Build the encoder of a model, in stages that take equally long.

    Args:
        spec: Which encoder, and which of its blocks make a token.
        count: How many stages.

    Returns:
        Graphs that each feed the next. The first takes one image, with sides in multiples of
        `STEP`. The last gives its tokens in reading order.

    Raises:
        InputError: The weights have not been fetched, or are damaged.
    """
    layers = _Layers(FOUNDATIONS[spec.name].weights())
    stages = []
    given = [ops.parameter([1, 3, -1, -1], np.float32)]
    tokens = layers.embedded(given[0])
    kept: list[ov.Node] = []
    for stage, blocks in enumerate(np.array_split(range(max(spec.layers) + 1), count)):
        if stage:
            stages.append(ov.Model([tokens, *kept], given))
            given = [ops.parameter([1, -1, layers.width], np.float32) for _ in (tokens, *kept)]
            tokens, *kept = given
        for block in blocks:
            tokens = layers.block(tokens, f"blocks.{block}")
            if block in spec.layers:
                kept.append(layers.norm(tokens, "norm"))
    ends = (np.array([end]) for end in (layers.prefix.shape[1], 2**31, 1, 1))
    return [*stages, ov.Model([ops.slice(ops.concat(kept, 2), *ends)], given)]


class _Layers:
    def __init__(self, weights: dict[str, NDArray[np.float32]]) -> None:
        self.weights = weights
        self.prefix = np.concatenate([weights["cls_token"], weights["reg_token"]], 1)
        self.width = self.prefix.shape[2]

    def embedded(self, image: ov.Node) -> ov.Node:
        """The class token and registers, then one token for each cell of the image."""
        cells = ops.divide(ops.gather(ops.shape_of(image), SIDES, 0), np.int64(STEP))
        halved = ops.avg_pool(image, [2, 2], [0, 0], [0, 0], [2, 2], True)
        size = ops.multiply(cells, np.int64(PATCH))
        shrunk = ops.interpolate(halved, size, "cubic", "sizes", axes=SIDES)
        kernel = self.weights["patch_embed.proj.weight"]
        patches = ops.convolution(shrunk, kernel, [PATCH] * 2, [0, 0], [0, 0], [1, 1])
        learnt = self.weights["pos_embed"][0] + self.weights["patch_embed.proj.bias"]
        side = math.isqrt(len(learnt))
        learnt = np.ascontiguousarray(learnt.T).reshape(1, self.width, side, side)
        positions = ops.interpolate(
            learnt, cells, "bicubic_pillow", "sizes", cube_coeff=-0.5, axes=SIDES
        )
        flat = ops.reshape(ops.add(patches, positions), np.array([1, self.width, -1]), False)
        return ops.concat([ops.constant(self.prefix), ops.transpose(flat, np.array([0, 2, 1]))], 1)

    def block(self, tokens: ov.Node, name: str) -> ov.Node:
        attended = self.attention(self.norm(tokens, f"{name}.norm1"), f"{name}.attn.qkv")
        tokens = ops.add(tokens, self.linear(attended, f"{name}.attn.proj", f"{name}.ls1"))
        hidden = self.linear(self.norm(tokens, f"{name}.norm2"), f"{name}.mlp.fc1")
        hidden = ops.gelu(hidden, "erf")
        return ops.add(tokens, self.linear(hidden, f"{name}.mlp.fc2", f"{name}.ls2"))

    def attention(self, tokens: ov.Node, name: str) -> ov.Node:
        swap = np.array([0, 2, 1, 3])
        by_head = np.array([1, -1, self.width // HEAD_WIDTH, HEAD_WIDTH])
        kernels = np.split(self.weights.pop(f"{name}.weight"), 3)
        biases = np.split(self.weights[f"{name}.bias"], 3)
        query, key, value = (
            ops.transpose(ops.reshape(_affine(tokens, kernel, bias), by_head, False), swap)
            for kernel, bias in zip(kernels, biases, strict=True)
        )
        attended = ops.transpose(ops.scaled_dot_product_attention(query, key, value), swap)
        return ops.reshape(attended, np.array([1, -1, self.width]), False)

    def linear(self, tokens: ov.Node, name: str, layer_scale: str | None = None) -> ov.Node:
        gain = self.weights[f"{layer_scale}.gamma"] if layer_scale else np.ones(1, np.float32)
        kernel = self.weights.pop(f"{name}.weight") * gain[:, None]
        return _affine(tokens, kernel, self.weights[f"{name}.bias"] * gain)

    def norm(self, tokens: ov.Node, name: str) -> ov.Node:
        normed = ops.mvn(tokens, np.array([2]), True, 1e-6, "inside_sqrt")
        scaled = ops.multiply(normed, self.weights[f"{name}.weight"])
        return ops.add(scaled, self.weights[f"{name}.bias"])


def _affine(tokens: ov.Node, kernel: NDArray[np.float32], bias: NDArray[np.float32]) -> ov.Node:
    return ops.add(ops.matmul(tokens, kernel, False, True), bias)
