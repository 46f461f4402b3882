"""An OpenVINO graph that several threads run at once, on windows of any size."""

from collections.abc import Callable
from queue import LifoQueue
from typing import Any, Literal

import openvino as ov
from numpy.typing import NDArray

from .graphs import compiled, core, packed, reshaped
from .rewrite import streamlined
from .runtime import CHIP, STREAM_CORES, STREAMS
from .trim import is_local, trimmed

Sizes = Literal["fixed", "local", "any"]
LARGE = 2**19  # pixels, from which any window is worth a graph compiled for its own size
LARGE_SQUARE = 384  # the same for a square, which is seldom the only one of its size


class Network:
    """Runs a graph in `STREAMS` threads, each on its share of the cores.

    A graph that is compiled for one size is a third quicker, in a third of the memory.

    Args:
        graph: Its first input is the image, which sets the size of any others.
        sizes: `fixed` if it takes only its own. `local` if it can be trimmed, as `is_local` says.
            Otherwise `any`.
    """

    def __init__(self, graph: ov.Model, sizes: Sizes) -> None:
        self.graph = graph
        self.sizes = sizes
        self._idle: LifoQueue[dict[Any, ov.InferRequest]] = LifoQueue()
        for _ in range(STREAMS):
            self._idle.put({})

    @classmethod
    def of(cls, graph: ov.Model, tile: int | None) -> "Network":
        """Rewrite a model's `graph` where that is safe. `tile` is its only size, if it has one."""
        quick = streamlined(graph, tile or CHIP)
        if tile:
            return cls(quick, "fixed")
        return cls(quick, "local") if is_local(quick) else cls(graph, "any")

    def __call__(self, *inputs: NDArray[Any], margin: int = 0) -> list[NDArray[Any]]:
        """Run the graph.

        Args:
            inputs: Each by channel, row and column.
            margin: Pixels on every side that are only context.

        Returns:
            Each output. Those as fine as the image may come with or without the margin.
        """
        requests = self._idle.get()
        try:
            request = self._request(requests, [values.shape for values in inputs], margin)
            outputs = request.infer([values[None] for values in inputs], share_inputs=True)
        finally:
            self._idle.put(requests)
        return [output[0] for output in outputs.to_tuple()]

    def first(self, image: NDArray[Any]) -> NDArray[Any]:
        """Run the graph on an `image`, and give only its first output."""
        return self(image)[0]

    def __reduce__(self) -> tuple[Callable[..., "Network"], tuple[Any, ...]]:
        return _unpacked, (packed(self.graph), self.sizes)

    def _request(
        self, requests: dict[Any, ov.InferRequest], shapes: list[tuple[int, ...]], margin: int
    ) -> ov.InferRequest:
        """A thread keeps one graph of a fixed size, since each holds on to its memory."""
        _, height, width = shapes[0]
        sized = self.sizes == "fixed" or height * width >= LARGE or height == width >= LARGE_SQUARE
        if self.sizes == "any":
            margin = 0
        key = (height, width) if sized and self.sizes != "fixed" else None, margin
        if key not in requests:
            for other in [other for other in requests if other[0] and key[0]]:
                del requests[other]
            graph = trimmed(reshaped(self.graph, shapes), margin) if margin else self.graph
            graph = reshaped(graph, shapes if sized else [(s[0], -1, -1) for s in shapes])
            requests[key] = compiled(graph, STREAM_CORES).create_infer_request()
        return requests[key]


def _unpacked(files: tuple[bytes, bytes], sizes: Sizes) -> Network:
    return Network(core().read_model(*files), sizes)
