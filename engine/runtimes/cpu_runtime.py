"""Run a model's graph on the CPU with OpenVINO."""

import numpy as np
from numpy.typing import NDArray

from ..auditing.metrics import SCORED_SHARE, accuracy, class_iou, class_share, tally
from ..models.model import Model
from ..workers import in_threads
from .graphs import graph_error, read_graph, reshaped, with_decision
from .network import Network
from .runtime import CALLERS, Prediction, Source

LEAST_AGREEMENT = 0.995
LEAST_IOU = 0.97  # of int8 with full precision


class CpuRuntime:
    """Maps with a network that gives the classes itself.

    Args:
        model: One with no head.

    Raises:
        InputError: Its graph is damaged.
    """

    batch = 1
    callers = CALLERS

    def __init__(self, model: Model) -> None:
        self.name = "cpu (OpenVINO, float32)"
        self._classes = len(model.card.classes)
        try:
            graph = with_decision(read_graph(model), model.card)
            self._network = Network.of(graph, model.card.tile)
        except RuntimeError as error:
            raise graph_error(model, error) from error

    def predict(
        self,
        images: list[NDArray[np.float32]],
        margin: int = 0,
        sources: list[Source] | None = None,
    ) -> list[Prediction]:
        """Map windows, as `Runtime.predict` describes."""
        return [self._predict(image, margin) for image in images]

    def try_int8(self, chips: list[NDArray[np.float32]]) -> str:
        """Quantise the graph, and keep it so if it maps as it did.

        Args:
            chips: Samples of the imagery. Half fit the quantisation, and half check it.

        Returns:
            A note that says what was found; empty where the graph cannot be quantised.
        """
        from .int8 import convolutions, quantised

        full = self._network
        fitting = chips[::2]
        checking = chips[1::2]
        if full.sizes == "any" or not checking or not convolutions(full.graph):
            return ""
        exact = list(in_threads(self._predict, checking))
        graph = reshaped(full.graph, [chips[0].shape])
        edge = fitting[0] * (np.arange(chips[0].shape[-1]) < 100)  # as where the imagery ends
        self._network = Network(quantised(graph, [*fitting, edge]), full.sizes)
        rounded = in_threads(self._predict, checking)
        count = self._classes
        pairs = [
            (one.classes.astype(int) * count + other.classes)[chip.any(axis=0)]
            for one, other, chip in zip(exact, rounded, checking, strict=True)
        ]
        counts = tally(np.concatenate(pairs), count**2).reshape(count, count)
        agreement = accuracy(counts)
        iou = class_iou(counts)[class_share(counts) >= SCORED_SHARE].min(initial=1)
        found = (
            f"{agreement:.2%} of a sample matched full precision, with a lowest IoU of {iou:.3f}"
        )
        if agreement >= LEAST_AGREEMENT and iou >= LEAST_IOU:
            self.name = "cpu (OpenVINO, int8)"
            return f"The map was made in int8: {found}."
        self._network = full
        return f"int8 was tried and not used: {found}."

    def _predict(self, image: NDArray[np.float32], margin: int = 0) -> Prediction:
        classes, confidence, *features = self._network(image, margin=margin)
        classes = classes[0]
        confidence = confidence[0]
        # A graph may give all of its input, or less than was asked for.
        if extra := (classes.shape[-1] - image.shape[-1]) // 2 + margin:
            classes, confidence = (
                values[extra:-extra, extra:-extra] if extra > 0 else np.pad(values, -extra)
                for values in (classes, confidence)
            )
        return Prediction(classes, confidence, features[0].transpose(1, 2, 0) if features else None)
