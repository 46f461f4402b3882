"""Compute the features that a head classifies, for any model."""

from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from ..models.card import STEP, Card, EncoderSpec
from ..models.head import Features, Floats, Head
from ..models.model import Model
from ..models.preprocess import Preprocessor, with_margin
from ..workers import CORES, in_threads
from .feature_store import TOKENS, FeatureStore
from .mosaic import TokenMosaic
from .runtime import CALLERS, STREAMS, Prediction, Source

SIDE = 512  # of a window that is worth asking for by itself


class Backbone(Protocol):
    """A model's networks, on one device."""

    @property
    def name(self) -> str:
        """The device, library and precision, for the summary."""

    def tokens(self, image: Floats) -> Floats:
        """Run the frozen encoder, and give its tokens by row, column and channel."""

    def outputs(self, image: Floats) -> tuple[Floats, Floats | None]:
        """Run the folder's network. Give its output and any features of its own, channels first."""


class Extractor:
    """Gives a window's features, apart from the head.

    A model with a frozen encoder has that encoder's tokens, and its edge network's detail. For any
    other network, the tokens are its own encoder's features and the detail is its logits.

    Args:
        model: Any model.
        backbone: Its networks.
    """

    def __init__(self, model: Model, backbone: Backbone) -> None:
        self.card: Card = model.card
        self.backbone = backbone
        self._head = model.head
        self._mosaic: TokenMosaic | None = None
        settings = f"{self.card.encoder and self.card.encoder.model_dump_json()} {backbone.name}"
        self._encode = FeatureStore(backbone.tokens, settings, TOKENS)

    @property
    def side(self) -> int:
        """A good side for windows. A model with a fixed tile takes none that is larger."""
        tile = self.card.tile
        return max(STEP, (tile - 2 * self.card.margin) // STEP * STEP) if tile else SIDE

    @cached_property
    def head(self) -> Head:
        """The model's head. A network that has none gets the one that passes its logits on."""
        if self._head:
            return self._head
        side = self.card.tile or 2 * STEP
        blank = self.of_image(np.zeros((len(self.card.bands), side, side), np.float32))
        count = len(self.card.classes)
        picked = np.eye(len(blank.detail), dtype=np.float32)[:, self.card.outputs or range(count)]
        unused = np.zeros((blank.tokens.shape[2], count), np.float32)
        return Head(unused, picked, np.zeros(count, np.float32))

    def features(self, view: Preprocessor, window: Window) -> Features:
        """Compute the features of a window.

        Args:
            view: The imagery, prepared for this model.
            window: Of `view.work`, starting on multiples of `STEP`.

        Returns:
            Features that start at the window's corner, and may reach a little beyond its far sides.
        """
        context = with_margin(window, self.card.margin, self.card.tile)
        return self.of_image(view.read(context)[0], self.card.margin, Source(view, context))

    def at(
        self,
        view: Preprocessor,
        rows: NDArray[np.integer],
        cols: NDArray[np.integer],
        *,
        turned: bool = False,
        advance: Callable[[float], None] | None = None,
    ) -> NDArray[np.float16]:
        """Compute the features of scattered pixels, reading only the imagery round them.

        Args:
            view: The imagery, prepared for this model.
            rows: The pixels' rows on `view.work`.
            cols: Their columns.
            turned: Turn the imagery over first, and show the encoder nothing beyond the margin.
            advance: Is told the share that is done.

        Returns:
            One row for each pixel, as `Features.at` gives them.
        """
        found = np.empty((len(rows), len(self.head.weights)), np.float16)
        cells = rows // self.side * 2**31 + cols // self.side
        order = np.argsort(cells, kind="stable")
        parts = np.split(order, np.flatnonzero(np.diff(cells[order])) + 1)

        def compute(part: NDArray[np.intp]) -> None:
            top, left = (int(axis[part].min()) // STEP * STEP for axis in (rows, cols))
            down = rows[part] - top
            across = cols[part] - left
            window = Window(left, top, int(across.max()) + 1, int(down.max()) + 1)
            if turned:
                image = view.read(with_margin(window, self.card.margin, self.card.tile))[0]
                features = self.of_image(image[:, ::-1, ::-1].copy(), self.card.margin)
                down = features.detail.shape[1] - 1 - down
                across = features.detail.shape[2] - 1 - across
            else:
                features = self.features(view, window)
            found[part] = features.at(down, across)

        for done, _ in enumerate(in_threads(compute, parts, STREAMS), 1):
            if advance:
                advance(done / len(parts))
        return found

    def of_image(self, image: Floats, margin: int = 0, source: Source | None = None) -> Features:
        """Compute the features of an image that has been read.

        Args:
            image: As `Preprocessor.read` gives it.
            margin: Pixels on every side that are only context.
            source: Where it was read. Without this, the encoder sees the image alone.
        """
        detail, own = self.backbone.outputs(image)
        if spec := self.card.encoder:
            tokens = self._tokens(spec, source) if source else self._encode(image)
        else:
            tokens = np.zeros((1, 1, 0), np.float32) if own is None else own.transpose(1, 2, 0)
        if short := (image.shape[-1] - detail.shape[-1]) // 2:  # the graph gives only the centre
            detail = np.pad(detail, [(0, 0), (short, short), (short, short)], "edge")
        inner = slice(margin, -margin or None)
        return Features(tokens, self._as_logits(detail[:, inner, inner]), margin)

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_mosaic": None}

    def _tokens(self, spec: EncoderSpec, source: Source) -> Floats:
        mosaic = self._mosaic
        if mosaic is None or mosaic.view is not source.view:
            mosaic = TokenMosaic(source.view, spec, self._encode, len(self.head.tokens))
            self._mosaic = mosaic
        return mosaic.read(source.window)

    def _as_logits(self, output: Floats) -> Floats:
        if len(output) == 1:  # one class against all else
            output = np.concatenate([1 - output if self.card.probabilities else 0 * output, output])
        return np.log(output.clip(min=1e-12)) if self.card.probabilities else output


class HeadRuntime:
    """Maps with a model that has a head.

    Args:
        extractor: The model's features.
        batch: Windows that it is given at once.
    """

    def __init__(self, extractor: Extractor, batch: int = 1) -> None:
        self.extractor = extractor
        self.batch = batch
        # Neighbouring windows wait for the same tile of tokens, so others must look further ahead.
        least = 2 * STREAMS if extractor.card.encoder else CALLERS
        on_cpu = extractor.backbone.name.startswith("cpu")
        self.callers = least if on_cpu else min(max(CORES, least), 16)

    @property
    def name(self) -> str:
        """The device, library and precision, for the summary."""
        return self.extractor.backbone.name

    def predict(
        self, images: list[Floats], margin: int = 0, sources: list[Source] | None = None
    ) -> list[Prediction]:
        """Map windows, as `Runtime.predict` describes."""
        found = []
        for index, image in enumerate(images):
            features = self.extractor.of_image(image, margin, sources[index] if sources else None)
            decided = self.extractor.head.classify(features, self.extractor.card.calibration)
            tokens = features.tokens if features.tokens.size else None
            found.append(Prediction(*decided, tokens, features))
        return found
