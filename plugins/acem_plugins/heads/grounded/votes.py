"""The looks and cues of held-out images, as evidence for any way of merging looks."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from acem_plugins.heads.grounded.detectors import add_up
from acem_plugins.heads.grounded.predictor import (
    Evidence,
)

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
