"""Describing each class by the looks of its parts, and by any cues beside them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from acem_core.api import Task
from acem_plugins.heads.grounded.appearance import fit_appearance, see
from acem_plugins.heads.grounded.bottleneck import GroundedBottleneck
from acem_plugins.heads.grounded.cues import POOR_RECALL, find_cues
from acem_plugins.heads.grounded.detectors import SegmentDetectors, add_up
from acem_plugins.heads.grounded.predictor import (
    ACCURACY_SLACK,
    Evidence,
    Predictor,
    fewest_per_class,
    fit_predictor,
    simplest,
)
from acem_plugins.heads.grounded.sampling import even_sample
from acem_plugins.heads.grounded.sharing import Merge, merge_path, number_concepts
from acem_plugins.heads.grounded.weighing import evidence_rows, gather_evidence

if TYPE_CHECKING:
    from acem_plugins.heads.grounded import Grounded

MOST_IMAGES = 30_000


@dataclass(frozen=True)
class Votes:
    """What the detectors say of N held-out images, before looks are merged into concepts."""

    looks: Tensor
    """(N, P, C)"""
    cues: Evidence

    def evidence(self, concepts: Tensor) -> Evidence:
        values = torch.cat([add_up(self.looks, concepts), self.cues.values], 1)
        parts = torch.full((values.shape[1],), -1)
        parts[concepts[concepts >= 0]] = (concepts >= 0).nonzero()[:, 0]
        return replace(self.cues, values=values, parts=parts)

    def part_order(self) -> Tensor:
        """(P,) from 1 for the part that is worst at telling the classes apart."""
        right = self.looks[torch.arange(len(self.looks)), :, self.cues.labels]
        return (self.cues.importance(slice(None)) @ right).argsort().argsort() + 1.0

    def priority(self, concepts: Tensor, rejected: Tensor) -> Tensor:
        """(C, K) a class takes its clearest cue, its parts from the most telling, other cues."""
        parts, classes = concepts.shape
        order = self.part_order().expand(classes, parts)
        looks = torch.zeros(classes, int(concepts.max()) + 2).scatter_(1, concepts.T + 1, order)
        labels, values = self.cues.labels, self.cues.values
        shown = torch.zeros(classes, values.shape[1]).index_add_(0, labels, values)
        shown /= labels.bincount(minlength=classes).clamp(min=1)[:, None]
        priority = torch.cat([looks[:, 1:], shown / 2 * (shown > 0.25)], 1)
        cues = priority.index_fill_(1, rejected, 0)[:, looks.shape[1] - 1 :]
        if cues.numel():
            cues[torch.arange(classes), cues.argmax(1)] += parts * cues.any(1)
        return priority


def compose(module: GroundedBottleneck, options: Grounded, task: Task) -> Predictor:
    """Complete the module's part detectors, whose gate is set, and weigh all candidates."""
    parts, classes = module.parts, task.shape.classes
    rows, val_rows = evidence_rows(task)
    taught = np.union1d(rows, even_sample(task.train.labels, MOST_IMAGES))
    seen = see(task.train, taught, parts.gate)
    appearance = fit_appearance(seen, torch.from_numpy(np.searchsorted(taught, rows)), classes)
    parts.keep(**appearance.prototypes._asdict())
    looks = torch.cat([appearance.held_out, appearance.looks(see(task.val, val_rows, parts.gate))])
    refit = task.parent is not None
    labels = seen.labels[np.searchsorted(taught, rows)]
    hits = (appearance.held_out.sum(1).argmax(1) == labels).float()
    recall = labels.bincount(hits, classes) / labels.bincount(minlength=classes).clamp(min=1)
    if task.bank is not None and not refit:
        module.segments = SegmentDetectors(find_cues(task, task.bank, parts.gate, recall))
    votes = Votes(looks, gather_evidence(task, module.segments))
    concepts = parts.concepts if refit else number_concepts(appearance.exists, [])
    priority = votes.priority(concepts, module.rejected)
    least = _least(len(looks), len(module.segments), recall)
    if refit:  # The concepts that a user has seen and kept stay, and come before any new one.
        priority[:, module.chosen] *= priority.max() + 1
        least = max(least, int((module.weight > 0).sum(1).max()))
    size, predictor = fewest_per_class(votes.evidence(concepts), priority, options.per_class, least)
    if refit:
        return predictor
    ranks = priority.argsort(dim=1, descending=True, stable=True).argsort(1)
    used = appearance.exists & (size > ranks.gather(1, concepts.T.clamp(min=0)).T)
    path = merge_path(seen.means(seen.vectors, classes).transpose(0, 1), used)

    def after(steps: int) -> tuple[Tensor, Predictor]:
        merged = number_concepts(appearance.exists, path[:steps])
        priority = votes.priority(merged, module.rejected)
        return merged, fit_predictor(votes.evidence(merged), priority, size)

    stops = _stops(path, int(used.sum()), len(module.segments), options.shared, task)
    parts.concepts, predictor = simplest(map(after, stops))
    return predictor


def _least(images: int, cues: int, recall: Tensor) -> int:
    """The fewest concepts a class that `auto` may choose."""
    if cues and recall.mean() < POOR_RECALL:
        return 1
    if images < 1 / ACCURACY_SLACK:  # Too few to show that a part or two lose nothing.
        return 3
    # A cue may be a watermark, so where parts tell the classes apart, none rests on a cue alone.
    return 2 if cues else 1


def _stops(path: list[Merge], looks: int, cues: int, shared: float | str, task: Task) -> list[int]:
    """How many merges to try, the most first."""
    if task.count is not None:
        return [int(np.clip(looks + cues - task.count, 0, len(path)))]
    if isinstance(shared, float):
        reached = [0.0, *(merge.shared for merge in path)]
        if reached[-1] < shared:
            task.notes.append(
                f"head.shared is {shared}, but only {reached[-1]:.0%} of the looks of parts can "
                "serve several classes. The others are too unlike each other to merge."
            )
        return [next((i for i, share in enumerate(reached) if share >= shared), len(path))]
    return sorted({round(len(path) * step / 5) for step in range(6)}, reverse=True)
