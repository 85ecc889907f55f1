"""Describing each class by the looks of its parts, and by any cues beside them."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from acem_core.api import Bottleneck, Task
from acem_plugins.heads.grounded.appearance import fit_appearance, see
from acem_plugins.heads.grounded.bottleneck import GroundedBottleneck
from acem_plugins.heads.grounded.choosing import choose_concepts
from acem_plugins.heads.grounded.cues import POOR_RECALL, find_cues
from acem_plugins.heads.grounded.detectors import SegmentDetectors
from acem_plugins.heads.grounded.predictor import (
    ACCURACY_SLACK,
    Predictor,
    fewest_per_class,
)
from acem_plugins.heads.grounded.sampling import even_sample
from acem_plugins.heads.grounded.separating import rejoin
from acem_plugins.heads.grounded.varieties import Varieties
from acem_plugins.heads.grounded.votes import Votes
from acem_plugins.heads.grounded.weighing import evidence_rows, gather_evidence

if TYPE_CHECKING:
    from acem_plugins.heads.grounded import Grounded

MOST_IMAGES = 30_000


def compose(module: GroundedBottleneck, options: Grounded, task: Task) -> Predictor:
    """Complete the module's part detectors, whose gate is set, and weigh all candidates."""
    parts, classes, refit = module.parts, task.shape.classes, task.parent is not None
    rows, val_rows = evidence_rows(task)
    taught = np.union1d(rows, even_sample(task.train.labels, MOST_IMAGES))
    seen = see(task.train, taught, parts.gate)
    checked = torch.from_numpy(np.searchsorted(taught, rows))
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
        parts.concepts, predictor = choose_concepts(seen, appearance, votes, least, options, task)
    _, sources = rejoin(parts.concepts, owners, cues)
    weight = predictor.weight[:, sources].index_fill_(1, module.rejected, 0)
    return replace(predictor, weight=weight)


def _weigh_again(
    module: GroundedBottleneck, parent: Bottleneck, votes: Votes, limit: int | str, least: int
) -> Predictor:
    """For a refit. The concepts that a user has seen and kept stay, and come before any new one."""
    concepts, sources = rejoin(module.parts.concepts, module.parts.owners, len(module.segments))
    left = sources.bincount(torch.ones(len(sources)).index_fill_(0, module.rejected, 0))
    priority = votes.priority(concepts, (left == 0).nonzero()[:, 0])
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
