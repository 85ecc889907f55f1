"""Segment features of made-up creatures, whose parts and looks are known.

An image is an 8x8 grid. A creature is three 2x2 blocks in a row, its parts, on a noisy ground.
A part's features are the sum of three directions: the creature's, the part's and its look's.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch

from acem_core.api import Cluster, Examples, FeatureTable, Shape, Task
from acem_core.concepts.aggregation import aggregate
from acem_core.features.runtime import Runtime
from acem_core.features.table import MemoryRows
from acem_core.recipe.model import load_recipe
from acem_plugins.clusterers.kmeans import KMeans

SIDE, WIDTH, PARTS = 8, 48, 3
CODES = [(0, 0, 0), (0, 1, 1), (1, 0, 1), (1, 1, 0)]
"""The look of each part in each class. Any two classes have exactly one look in common."""
BODY, MARK, FIRST_PART, FIRST_LOOK = 0, 1, 2, 5


@dataclass(frozen=True)
class Flock:
    examples: Examples
    parts: np.ndarray
    """(N, S) the part that each segment shows, or -1."""

    @property
    def features(self):
        return self.examples.features.take(np.arange(len(self.examples)))


def flock(counts, codes=CODES, marked=(), seed=0):
    """`counts` images of each class. Those of the `marked` classes have a mark in segment 0."""
    generator, axes = np.random.default_rng(seed), np.eye(WIDTH, dtype=np.float32)
    labels = np.repeat(np.arange(len(codes)), counts)
    grid = generator.normal(0, 0.1, (len(labels), SIDE, SIDE, WIDTH)).astype(np.float32)
    parts = np.full(grid.shape[:3], -1)
    for image, label in enumerate(labels):
        top, left = generator.integers(1, SIDE - 1), generator.integers(3)
        for part, look in enumerate(codes[label]):
            block = np.s_[image, top : top + 2, left + 2 * part : left + 2 * part + 2]
            grid[block] += axes[[BODY, FIRST_PART + part, FIRST_LOOK + 2 * part + look]].sum(0)
            parts[block] = part
        grid[image, 0, 0] += 2 * axes[MARK] * (label in marked)
    centres = (np.indices((SIDE, SIDE), np.float32)[::-1].reshape(2, -1).T + 0.5) / SIDE
    arrays = {
        "segments": grid.reshape(len(labels), -1, WIDTH),
        "vector": np.tile(axes[BODY], (len(labels), 1)),
        "areas": np.full((len(labels), SIDE**2), SIDE**-2, np.float32),
        "positions": np.tile(centres, (len(labels), 1, 1)),
    }
    truth = np.eye(2, dtype=bool)[np.array(codes)[labels]].reshape(len(labels), -1)
    table = FeatureTable(segment_rows=MemoryRows(arrays))
    return Flock(Examples(table, labels, truth), parts.reshape(len(labels), -1))


def kennel(count, seed=0):
    """Two classes of two breeds, `count` images of each. A class's breeds have opposite looks, so
    its mean look says nothing. The true concepts are the breeds."""
    plain, axes = flock(count, [CODES[0]] * 4, seed=seed), np.eye(WIDTH, dtype=np.float32)
    breeds, arrays = plain.examples.labels, plain.examples.features.segment_rows.arrays
    looks = 1.5 * np.stack([axes[-1], -axes[-1], axes[-2], -axes[-2]])[breeds]
    arrays["segments"] += looks[:, None] * (plain.parts >= 0)[..., None]
    arrays["vector"] += looks / 4
    truth = np.eye(4, dtype=bool)[breeds]
    return replace(plain, examples=replace(plain.examples, labels=breeds // 2, concepts=truth))


def habitats(count, strength, seed=0):
    """One creature in four classes, which differ by `strength` in all of the ground. The image's
    vector attends to the creature alone."""
    plain = flock(count, [CODES[0]] * 4, seed=seed)
    arrays = plain.examples.features.segment_rows.arrays
    grounds = strength * np.eye(WIDTH, dtype=np.float32)[-1 - plain.examples.labels]
    arrays["segments"] += grounds[:, None] * (plain.parts < 0)[..., None]
    return plain


def habitat_task(strength):
    return _task(habitats(20, strength).examples, habitats(4, strength, seed=1).examples, 0, 8)


def kennel_task():
    return _task(kennel(10).examples, kennel(4, seed=1).examples, 0, 8)


def task(counts=20, codes=CODES, marked=(), seed=0, concepts=8):
    train, val = flock(counts, codes, marked).examples, flock(4, codes, marked, seed=1).examples
    return _task(train, val, seed, concepts)


def _task(train, val, seed, concepts):
    recipe = load_recipe({"extends": "quickstart", "concepts": {"count": concepts}})
    classes = int(train.labels.max()) + 1
    clusters = [each for label in range(classes) for each in _clusters(train, label, seed)]
    bank = aggregate(clusters, train.features, recipe.concepts, seed)
    shape = Shape(classes, len(bank), segment=WIDTH, whole=WIDTH)
    torch.manual_seed(seed)
    runtime = Runtime.choose(recipe.compute.model_copy(update={"device": "cpu"}))
    return Task(shape, train, val, recipe.training, runtime, seed, bank=bank)


def _clusters(examples, label, seed):
    rows = np.flatnonzero(examples.labels == label)[:20]
    features = examples.features.take(rows)
    points, areas = features.segments.flatten(0, 1).numpy(), features.areas.flatten().numpy()
    members = np.array([(row, segment) for row in rows for segment in range(SIDE**2)])
    numbers = KMeans(k=6).cluster(points, seed)
    for inside in numbers == np.unique(numbers)[:, None]:
        yield Cluster.around(label, points[inside], members[inside], areas[inside]).nearest(60)


def accuracy(module, unseen):
    predicted = module.classify(module.detect(unseen.features)).argmax(1).numpy()
    return (predicted == unseen.examples.labels).mean()
