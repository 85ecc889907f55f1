"""Describing each class by the looks of its parts, and by any cues beside them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from acem_core.api import Bottleneck, Task
from acem_plugins.heads.grounded.appearance import Appearance, fit_appearance, see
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
from acem_plugins.heads.grounded.prototypes import Seen
from acem_plugins.heads.grounded.sampling import even_sample
from acem_plugins.heads.grounded.separating import group_looks, rejoin, separate
from acem_plugins.heads.grounded.sharing import Merge, merge_path, number_concepts
from acem_plugins.heads.grounded.varieties import Varieties
from acem_plugins.heads.grounded.weighing import evidence_rows, gather_evidence

if TYPE_CHECKING:
    from acem_plugins.heads.grounded import Grounded

MOST_IMAGES = 30_000
NONE = torch.arange(0)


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

    def priority(self, concepts: Tensor, rejected: Tensor = NONE) -> Tensor:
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
    parts, classes, refit = module.parts, task.shape.classes, task.parent is not None
    rows, val_rows = evidence_rows(task)
    taught = np.union1d(rows, even_sample(task.train.labels, MOST_IMAGES))
    seen, checked = (
        see(task.train, taught, parts.gate),
        torch.from_numpy(np.searchsorted(taught, rows)),
    )
    known = Varieties(parts.owners, parts.members if len(parts.members) else seen.labels)
    appearance = fit_appearance(seen, checked, classes, known if refit else None)
    owners, members = appearance.varieties
    parts.keep(**appearance.prototypes._asdict())
    parts.members = members if len(owners) > classes else torch.arange(0)
    looks = torch.cat([appearance.held_out, appearance.looks(see(task.val, val_rows, parts.gate))])
    labels = seen.labels[checked]
    hits = (appearance.held_out.sum(1).argmax(1) == labels).float()
    recall = labels.bincount(hits, classes) / labels.bincount(minlength=classes).clamp(min=1)
    if task.bank is not None and not refit:
        module.segments = SegmentDetectors(find_cues(task, task.bank, parts.gate, recall))
    votes, cues = Votes(looks, gather_evidence(task, module.segments)), len(module.segments)
    least = _least(len(looks), cues, recall)
    if task.parent is not None:
        predictor = _weigh_again(module, task.parent.module, votes, options.per_class, least)
    else:
        parts.concepts, predictor = _choose(seen, appearance, votes, least, options, task)
    _, sources = rejoin(parts.concepts, owners, cues)
    return replace(
        predictor, weight=predictor.weight[:, sources].index_fill_(1, module.rejected, 0)
    )


def _choose(
    seen: Seen, appearance: Appearance, votes: Votes, least: int, options: Grounded, task: Task
) -> tuple[Tensor, Predictor]:
    """(P, V) the concepts, and their predictor from before they were separated."""
    concepts, owners = number_concepts(appearance.exists, []), appearance.varieties.owners
    priority = votes.priority(concepts)
    size, _ = fewest_per_class(votes.evidence(concepts), priority, options.per_class, least)
    ranks = priority.argsort(dim=1, descending=True, stable=True).argsort(1)
    used = appearance.exists & (size > ranks.gather(1, concepts.T.clamp(min=0)).T)
    # Separating adds concepts, so a stated number of them rules it out.
    may_separate = options.per_class == "auto" and task.count is None
    groups = group_looks(seen, appearance.varieties) * may_separate
    used &= torch.zeros_like(concepts).index_add_(1, owners, groups) == 0
    path = merge_path(seen.means(seen.vectors, task.shape.classes).transpose(0, 1), used)

    def after(steps: int) -> tuple[Tensor, Predictor]:
        merged = number_concepts(appearance.exists, path[:steps])
        return merged, fit_predictor(votes.evidence(merged), votes.priority(merged), size)

    stops = _stops(path, int(used.sum()), votes.cues.values.shape[1], options.shared, task)
    concepts, predictor = simplest(map(after, stops))
    return separate(concepts, groups, owners), predictor


def _weigh_again(
    module: GroundedBottleneck, parent: Bottleneck, votes: Votes, limit: int | str, least: int
) -> Predictor:
    """For a refit. The concepts that a user has seen and kept stay, and come before any new one."""
    concepts, sources = rejoin(module.parts.concepts, module.parts.owners, len(module.segments))
    barred = (
        sources[module.rejected].bincount(minlength=int(sources.max()) + 1) == sources.bincount()
    )
    priority = votes.priority(concepts, barred.nonzero()[:, 0])
    priority[:, sources[module.chosen].unique()] *= priority.max() + 1
    before = sources[parent.get_buffer("chosen").cpu()]
    had = max(len(before[weights > 0].unique()) for weights in module.weight)
    return fewest_per_class(votes.evidence(concepts), priority, limit, max(least, had))[1]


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
