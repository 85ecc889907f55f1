"""Where present concepts lie: how large, how much on the object, and on which part."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from acem_core.arrays import Floats, Ints
from acem_core.data.dataset import Split
from acem_core.features.readout import geometry
from acem_core.features.table import FeatureTable
from acem_core.model.model import Model

MIN_REGIONS = 5
"""A concept seen less often has no meaningful commonest part: seen once, it would be pure."""


@dataclass(frozen=True)
class Sighting:
    """The P concepts that are present in one image."""

    row: int
    concepts: Ints
    """(P,) positions among the head's K."""
    probabilities: Floats
    """(P,)"""
    masks: Tensor
    """(P, h, w) bool"""


def sightings(model: Model, table: FeatureTable, rows: Ints | None = None) -> Iterator[Sighting]:
    for batch, features in table.batches(rows, masks=True):
        detection = model.detect(features)
        regions = model.locate(features, detection)
        if regions is None:
            return
        probabilities = detection.probabilities
        for index, row in enumerate(batch.tolist()):
            present = ((probabilities[index] > 0.5) & regions[index].any(1)).nonzero()[:, 0]
            masks = union(regions[index, present], features.masks[index])
            yield Sighting(row, present.numpy(), probabilities[index, present].numpy(), masks)


def union(regions: Tensor, masks: Tensor) -> Tensor:
    """(P, h, w) from (P, S) choices among (S, h, w) masks."""
    used = regions.any(0)
    return torch.einsum("ps,shw->phw", regions[:, used].float(), masks[used].float()) > 0


def share_in_box(masks: Tensor, box: Floats) -> Floats:
    """(P,) the share of each (P, h, w) mask inside a box (left, top, right, bottom)."""
    cover = []
    for cells, low, high in ((masks.shape[2], box[0], box[2]), (masks.shape[1], box[1], box[3])):
        edges = torch.arange(cells + 1).clamp(float(low) * cells, float(high) * cells)
        cover.append(edges.diff())
    weights = masks.float()
    return (weights @ cover[0] @ cover[1] / weights.sum((1, 2))).numpy()


def region_metrics(
    seen: Iterator[Sighting], split: Split, part_names: tuple[str, ...], concepts: int
) -> dict[str, float]:
    areas: list[float] = []
    inside: list[float] = []
    parts, part_of = np.unique(part_names, return_inverse=True)
    votes = np.zeros((concepts, len(parts)))
    for sighting in seen:
        area, centres = geometry(sighting.masks.float())
        areas += area.tolist()
        if split.boxes is not None:
            inside += share_in_box(sighting.masks, split.boxes[sighting.row]).tolist()
        if split.parts is not None and np.isfinite(split.parts[sighting.row]).any():
            distances = np.linalg.norm(centres.numpy()[:, None] - split.parts[sighting.row], axis=2)
            votes[sighting.concepts, part_of[np.nan_to_num(distances, nan=np.inf).argmin(1)]] += 1
    votes = votes[votes.sum(1) >= MIN_REGIONS]
    metrics = {}
    if areas:
        metrics["concepts/area"] = float(np.mean(areas))
    if inside:
        metrics["concepts/in_box"] = float(np.mean(inside))
    if len(votes):
        metrics["concepts/part_purity"] = float((votes.max(1) / votes.sum(1)).mean())
        metrics["concepts/top_part_share"] = float(np.bincount(votes.argmax(1)).max() / len(votes))
    return metrics
