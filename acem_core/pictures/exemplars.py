"""Choosing the training images that show each concept."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import TypeAlias

import numpy as np
from PIL import Image

from acem_core.arrays import Bools, Floats, Ints
from acem_core.concepts.clusters import Cluster
from acem_core.concepts.filtering import FilterContext
from acem_core.data.dataset import ImageSource
from acem_core.data.images import open_image
from acem_core.evaluation.observation import detections
from acem_core.evaluation.regions import union
from acem_core.evaluation.scoring import features
from acem_core.features.parallel import in_threads
from acem_core.model.model import Model
from acem_core.pictures.tiles import strip, tile
from acem_core.runs.workspace import Workspace

COUNT = 6
CANDIDATES = 5000
Showing: TypeAlias = list[tuple[int, Bools | None]]
"""Training rows, each with the region to outline."""


def concept_pictures(work: Workspace, model: Model) -> dict[int, bytes]:
    """What each trained detector fires on or, for a head without regions, its clusters."""
    if not model.concepts:
        return {}
    if model.bank is None:
        showings = _detected(work, model)
    else:
        groups: list[list[Cluster]] = [[] for _ in model.concepts.ids]
        for concept, cluster in zip(model.bank.concepts, model.bank.clusters, strict=True):
            groups[concept].append(cluster)
        showings = (members(group, work.filter_context) for group in groups)
    pictures = draw(showings, work.data.train.images, work.runtime.workers)
    return {id: data for id, data in zip(model.concepts.ids, pictures, strict=True) if data}


def members(clusters: Sequence[Cluster], context: FilterContext) -> Showing:
    """The most central members, from each cluster in turn and from different images."""
    by_image: dict[int, int] = {}
    for member in chain.from_iterable(zip_longest(*(c.members.tolist() for c in clusters))):
        if member is not None and len(by_image) < COUNT:
            by_image.setdefault(*member)
    return list(zip(by_image, context.masks(np.array(list(by_image.items()))), strict=True))


def draw(showings: Iterator[Showing], images: Sequence[ImageSource], workers: int) -> list[bytes]:
    """A strip for each showing. Each image is decoded once for a few hundred strips."""
    pictures = []
    while chunk := list(islice(showings, 256)):
        wanted = defaultdict(list)
        for index, showing in enumerate(chunk):
            for place, (row, mask) in enumerate(showing):
                wanted[row].append(((index, place), mask))
        jobs = [(images[row], masks) for row, masks in wanted.items()]
        tiles = dict(chain.from_iterable(in_threads(_tiles, jobs, workers)))
        pictures += [
            strip([tiles[index, place] for place in range(len(showing))]) if showing else b""
            for index, showing in enumerate(chunk)
        ]
    return pictures


def _tiles(
    source: ImageSource, masks: list[tuple[tuple[int, int], Bools | None]]
) -> list[tuple[tuple[int, int], Image.Image]]:
    image = open_image(source, at_least=320)
    return [(key, tile(image, mask)) for key, mask in masks]


def _detected(work: Workspace, model: Model) -> Iterator[Showing]:
    table, labels = features(work, model, "train"), work.data.train.labels
    _, distinct = np.unique(work.checked.digests["train"], return_index=True)
    rows = np.sort(np.random.default_rng(0).permutation(distinct)[:CANDIDATES])
    found = detections(model.module, table, rows)
    logits = np.concatenate([detection.logits.float().numpy() for _, detection in found])
    chosen = [rows[_clearest(column, labels[rows])] for column in logits.T]
    wanted = defaultdict(list)
    for concept, picks in enumerate(chosen):
        for row in picks.tolist():
            wanted[row].append(concept)
    masks: dict[tuple[int, int], Bools] = {}
    if "segments" in model.classifier.head.reads:
        for batch, shown in table.batches(np.array(sorted(wanted), np.int64), masks=True):
            regions = model.locate(shown, model.detect(shown))
            for index, row in enumerate(batch.tolist() if regions is not None else []):
                assert regions is not None
                outlines = union(regions[index, wanted[row]], shown.masks[index]).numpy()
                masks |= {(row, c): mask for c, mask in zip(wanted[row], outlines, strict=True)}
    for concept, picks in enumerate(chosen):
        yield [(row, masks.get((row, concept))) for row in picks.tolist()]


def _clearest(logits: Floats, labels: Ints) -> Ints:
    """The strongest detections, with each class shown as often as the concept fires in it."""
    order = np.argsort(-logits, kind="stable")[: max(int((logits > 0).sum()), 1)]
    turns = np.empty(len(order))
    for label in np.unique(labels[order]):
        own = np.flatnonzero(labels[order] == label)
        turns[own] = (np.arange(len(own)) + 0.5) / len(own)
    return order[np.argsort(turns, kind="stable")[:COUNT]]
