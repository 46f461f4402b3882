"""Run the networks under a head on the CPU."""

import threading
from functools import lru_cache
from pathlib import Path

import numpy as np
import openvino as ov

from ..models.card import GRAPH, STEP, EncoderSpec
from ..models.foundation import FOUNDATIONS
from ..models.head import Floats
from ..models.model import Model
from .band_features import band_features
from .extractor import SIDE
from .feature_store import EDGES, FeatureStore
from .graphs import compiled, feature_outputs, graph_error, read_graph
from .network import Network
from .rewrite import halves
from .runtime import STREAM_CORES, STREAMS
from .transformer import encoder_stages

_BUILDING = threading.Lock()


class CpuBackbone:
    """A model's graph, and its encoder if it has one, in OpenVINO.

    Args:
        model: Any model with a graph.

    Raises:
        InputError: The graph is damaged, or the encoder has not been fetched.
    """

    name = "cpu (OpenVINO, float32)"

    def __init__(self, model: Model) -> None:
        self._card = model.card
        graph = read_graph(model)
        self._coarse: FeatureStore | None = None
        try:
            outputs = [graph.get_results()[0].input_value(0), *feature_outputs(graph)]
            graph = ov.Model(outputs, graph.get_parameters())
            if spec := self._card.encoder:
                FOUNDATIONS[spec.name].require()
                coarse, self._network = (Network(half, "any") for half in halves(graph))
                self._coarse = FeatureStore(coarse.first, model.fingerprint((GRAPH,)), EDGES)
            else:
                self._network = Network.of(graph, self._card.tile)
        except RuntimeError as error:
            raise graph_error(model, error) from error

    def tokens(self, image: Floats) -> Floats:
        """Encode an image, as `Backbone.tokens` describes."""
        if not (spec := self._card.encoder):
            raise TypeError("This model has no encoder.")
        with _BUILDING:
            encoder = _encoder(spec.model_dump_json(), FOUNDATIONS[spec.name].file)
        return encoder.encode(image)

    def outputs(self, image: Floats) -> tuple[Floats, Floats | None]:
        """Run the network, as `Backbone.outputs` describes."""
        if not self._coarse:
            output, *features = self._network(image)
            return output, features[0] if features else None
        _, height, width = image.shape
        # A graph for any size would take more time than the usual one, and hold more memory.
        if (usual := SIDE + 2 * self._card.margin) == max(height, width) and height != width:
            image = np.pad(image, [(0, 0), (0, usual - height), (0, usual - width)])
        return self._network(image, self._coarse(image))[0][:, :height, :width], None


class BandBackbone:
    """Stands in for the networks of a model that has none."""

    name = "cpu (NumPy, float32)"

    def tokens(self, image: Floats) -> Floats:
        """Encode an image, as `Backbone.tokens` describes."""
        return np.zeros((1, 1, 0), np.float32)

    def outputs(self, image: Floats) -> tuple[Floats, None]:
        """Run the network, as `Backbone.outputs` describes."""
        return band_features(image), None


class _Encoder:
    """Threads follow each other through its stages, so that each weight is compiled only once."""

    def __init__(self, spec: EncoderSpec) -> None:
        self._stages = [
            (threading.Lock(), compiled(stage, STREAM_CORES).create_infer_request())
            for stage in encoder_stages(spec, STREAMS)
        ]

    def encode(self, image: Floats) -> Floats:
        values = [image[None]]
        for turn, request in self._stages:
            with turn:
                values = list(request.infer(values).to_tuple())
        return values[0].reshape(image.shape[1] // STEP, image.shape[2] // STEP, -1)


@lru_cache(1)
def _encoder(spec: str, _weights: Path) -> _Encoder:
    """One command may open a model several times, and building its encoder takes a second."""
    return _Encoder(EncoderSpec.model_validate_json(spec))
