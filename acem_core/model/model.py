"""A trained model, from image files to predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from acem_core.arrays import Bools, Pixels
from acem_core.components.registry import Registry
from acem_core.concepts.bank import ConceptBank
from acem_core.data.images import AnyImage, UnreadableImage
from acem_core.features.batch import Features
from acem_core.features.erasure import Erasure
from acem_core.features.extractor import Extractor
from acem_core.features.parallel import in_threads
from acem_core.features.preparation import Prepared
from acem_core.features.projection import Projection
from acem_core.features.table import FeatureTable, MemoryRows
from acem_core.heads.bottleneck import Bottleneck, Detection
from acem_core.model.classifier import Classifier
from acem_core.model.concepts import Concepts, Interventions
from acem_core.model.inputs import Inputs, Source, expand, read
from acem_core.model.prediction import ConceptValue, Prediction

if TYPE_CHECKING:
    from acem_core.explaining.explanation import Explanation


@dataclass
class Model:
    name: str
    classes: tuple[str, ...]
    concepts: Concepts
    classifier: Classifier
    registry: Registry = field(repr=False)
    projection: Projection | None = None
    """Present when the model has a segmenter and a space."""
    bank: ConceptBank | None = None
    """Gives approximate regions to a head that has none of its own."""
    erasure: Erasure | None = None
    blackbox: Classifier | None = None
    """Present when the space is built from it."""
    precision: str = "auto"
    learnt_from: frozenset[str] = frozenset()
    """The content digests of its training and validation images."""

    def __repr__(self) -> str:
        return f"<Model {self.name}: {len(self.classes)} classes, {len(self.concepts)} concepts>"

    @property
    def module(self) -> Bottleneck:
        return self.classifier.module

    def predict(
        self, images: Inputs, interventions: Interventions | None = None
    ) -> list[Prediction]:
        """One prediction an image. That of an unreadable file has only `path` and `error`."""
        return list(self.stream(images, interventions))

    def stream(
        self, images: Inputs, interventions: Interventions | None = None
    ) -> Iterator[Prediction]:
        """Like `predict`, but yields each as it is ready."""
        values = self.concepts.interventions(interventions)
        backbones = self.classifier.backbones
        sources = expand(images, backbones.size)
        step = min(each.batch_size(backbones.size) for each in self.extractors().values())
        jobs = ((batch, values) for batch in iter(lambda: list(islice(sources, step)), []))
        if len(first := list(islice(jobs, 2))) == 1:
            yield from self._predict(*first[0])
            return
        for batch in in_threads(self._predict, chain(first, jobs), backbones.runtime.workers):
            yield from batch

    def explain(
        self, image: str | AnyImage, interventions: Interventions | None = None
    ) -> "Explanation":
        """Why one image gets its class. In a notebook, the result shows as a picture."""
        from acem_core.explaining.explanation import explain

        return explain(self, image).intervene(interventions)

    def extractors(self, regions: bool = False) -> dict[str, Extractor]:
        """Those that the head reads, ready to run; with `regions`, the space's too."""
        backbones, reads = self.classifier.backbones, self.classifier.head.reads
        found = {}
        if "segments" in reads or (regions and self.projection is not None):
            found["segments"] = backbones.segments
        if "image" in reads:
            found["image"] = backbones.image
        for extractor in found.values():
            _ = extractor.fast
        return found

    def embed(
        self, pixels: Sequence[Pixels], regions: bool = False, masks: list[Bools] | None = None
    ) -> Features:
        """The features of images at the working size; with `regions`, their masks too.
        `masks` takes the segmenter's place."""
        extractors = self.extractors(regions)
        rows = {}
        if "segments" in extractors:
            space = extractors["segments"]
            batch = space.prepare(pixels) if masks is None else Prepared(np.stack(pixels), masks)
            rows["segments"] = MemoryRows(space.embed(batch))
        if "image" in extractors:
            shared = extractors["image"] is extractors.get("segments")
            rows["image"] = (
                rows["segments"] if shared else MemoryRows(extractors["image"].vectors(pixels))
            )
        table = FeatureTable(rows.get("image"), rows.get("segments"), self.projection, self.erasure)
        return table.take(np.arange(len(pixels)), masks=regions)

    @torch.no_grad()
    def detect(self, features: Features) -> Detection:
        return self.module.detect(features)

    def locate(self, features: Features, detection: Detection) -> Tensor | None:
        """(B, K, S) the segments that show each concept: the head's own, or else approximate."""
        if detection.regions is not None:
            return detection.regions & features.valid[:, None]
        return None if self.bank is None else self.bank.regions(features)

    @torch.no_grad()
    def decide(self, detection: Detection, values: Tensor | None = None) -> list[Prediction]:
        """Predictions from what was detected and (1, K) interventions. It runs no backbone."""
        values = None if values is None else values.expand_as(detection.logits)
        scores = self.module.classify(detection, values).float()
        best, labels = scores.max(1)
        shares = detection.values(values)
        parts = self.module.contributions(detection, labels, values) if self.concepts else shares
        ids, names = self.concepts.ids, self.concepts.names
        return [
            Prediction(
                None,
                self.classes[label],
                float(probabilities[label]),
                score,
                score - sum(part),
                tuple(map(ConceptValue, ids, names, share, part)),
                probabilities,
            )
            for label, score, probabilities, share, part in zip(
                labels.tolist(),
                best.tolist(),
                scores.softmax(1).numpy(),
                shares.tolist(),
                parts.tolist(),
                strict=True,
            )
        ]

    def _predict(self, sources: Sequence[Source], values: Tensor | None) -> list[Prediction]:
        pixels, errors = [], {}
        for index, source in enumerate(sources):
            found = read(source, self.classifier.backbones.size)
            if isinstance(found, UnreadableImage):
                errors[index] = Prediction(None, error=str(found))
            else:
                pixels.append(found)
        decided = iter(self.decide(self.detect(self.embed(pixels)), values) if pixels else ())
        return [
            replace(
                errors.get(index) or next(decided),
                path=str(source) if isinstance(source, Path) else None,
            )
            for index, source in enumerate(sources)
        ]
