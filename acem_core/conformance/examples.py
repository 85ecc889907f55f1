"""The small problem that the checks use: each class is a square of its own colour."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from acem_core.arrays import Bools, Ints, Pixels
from acem_core.components.kinds import Segmenter
from acem_core.concepts.bank import ConceptBank
from acem_core.concepts.clustering import discovery_sample
from acem_core.concepts.clusters import Cluster
from acem_core.concepts.filtering import FilterContext
from acem_core.features.batch import Features
from acem_core.features.extractor import Extractor
from acem_core.features.network import Activations, Network
from acem_core.features.preparation import Preparer
from acem_core.features.runtime import Runtime
from acem_core.features.table import FeatureTable, MemoryRows
from acem_core.heads.blackbox import BlackBox
from acem_core.heads.bottleneck import Bottleneck, Detection, Shape
from acem_core.heads.task import Examples, Task
from acem_core.recipe.sections import TrainingSettings

SIZE = (64, 64)
CLASSES = ("blue", "green", "red")
WIDTH = 6
CPU = Runtime(torch.device("cpu"), torch.float32, 1, "threads")


def squares(count: int, seed: int) -> tuple[Pixels, Ints]:
    generator = np.random.default_rng(seed)
    pixels = generator.integers(0, 30, (count, *SIZE, 3), dtype=np.uint8)
    labels = np.arange(count) % len(CLASSES)
    for image, label in zip(pixels, labels, strict=True):
        top, left = 32 * generator.integers(2, size=2)
        image[top : top + 32, left : left + 32, 2 - label] += generator.integers(
            180, 220, dtype=np.uint8
        )
    return pixels, labels


class _Quarters(Segmenter):
    def segment(self, image: Pixels) -> Bools:
        return np.eye(4, dtype=bool).reshape(4, 2, 2)


class _Colours(Network):
    """Blue, green, red, and their opposites; its classifier picks the strongest colour."""

    def __init__(self) -> None:
        super().__init__()
        colours = torch.eye(3).flip(0)
        mix = nn.Conv2d(3, WIDTH, 1, bias=False)
        mix.weight.data = torch.cat([colours, -colours])[..., None, None]
        self.layers = nn.Sequential(nn.AvgPool2d(8), mix, nn.Tanh(), nn.AvgPool2d(2))

    def forward(self, images: Tensor) -> Activations:
        features = self.layers(images)
        vector = features.mean((2, 3))
        return Activations(features, vector, 20 * vector[:, :3])


class _OwnLogits(Bottleneck):
    def detect(self, features: Features) -> Detection:
        return Detection(features.logits[:, :0], features.logits)

    def classify(self, detection: Detection, interventions: Tensor | None = None) -> Tensor:
        return detection.state

    def represent(self, detection: Detection) -> Tensor:
        return detection.state[:, None]


def blackbox() -> BlackBox:
    return BlackBox(_Colours(), _OwnLogits(Shape(len(CLASSES), 0))).requires_grad_(False)


@dataclass(frozen=True)
class Sample:
    pixels: Pixels
    labels: Ints
    table: FeatureTable


@cache
def sample(seed: int) -> Sample:
    pixels, labels = squares(60, seed)
    rows = MemoryRows(Extractor(Preparer(SIZE, _Quarters()), CPU, _Colours())(list(pixels)))
    return Sample(pixels, labels, FeatureTable(rows, rows))


def filter_context() -> FilterContext:
    train = sample(0)
    rows = discovery_sample(train.labels, len(CLASSES), 20, 0)
    return FilterContext(
        CLASSES, list(train.pixels), train.labels, train.table, rows, SIZE, 0, blackbox
    )


def clusters() -> list[Cluster]:
    """For each class, its squares and then its background."""
    train, found = sample(0), []
    segments = train.table.take(np.arange(len(train.labels))).segments.numpy()
    for label in range(len(CLASSES)):
        square = segments[..., label] > 0.5
        for chosen in (square, ~square):
            members = np.argwhere(chosen & (train.labels == label)[:, None])
            points = segments[tuple(members.T)]
            found.append(
                Cluster.around(label, points, members, np.full(len(points), 0.25, np.float32))
            )
    return found


def task(reads: frozenset[str], has_concepts: bool) -> Task:
    """The concepts are the three colours."""
    coloured = clusters()[::2]
    centres, numbers = np.stack([cluster.centre for cluster in coloured]), np.arange(len(CLASSES))
    bank = ConceptBank(centres, np.full(3, 0.3, np.float32), numbers, numbers, tuple(coloured))
    count = len(bank) * has_concepts
    train, val = (
        Examples(each.table.only(reads), each.labels, np.eye(3, dtype=bool)[each.labels, :count])
        for each in (sample(0), sample(1))
    )
    image, segment = (WIDTH * (name in reads) for name in ("image", "segments"))
    shape = Shape(len(CLASSES), count, image, segment, segment)
    settings = TrainingSettings(epochs=12, learning_rate=0.03)
    return Task(
        shape,
        train,
        val,
        settings,
        CPU,
        0,
        classes=CLASSES,
        bank=bank if count else None,
        blackbox=blackbox,
    )
