"""Gathering what detectors say of the images, and weighing concepts that belong to no part."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from acem_core.api import Ints, Task
from acem_plugins.heads.grounded.bottleneck import GroundedBottleneck
from acem_plugins.heads.grounded.detectors import SegmentDetectors, SphereDetectors
from acem_plugins.heads.grounded.predictor import (
    Evidence,
    Predictor,
    fewest_per_class,
    fit_predictor,
)
from acem_plugins.heads.grounded.sampling import even_sample

if TYPE_CHECKING:
    from acem_plugins.heads.grounded import Grounded

MOST_EVIDENCE = 6000
MOST_SUPPORT = 32
FEW_IMAGES, FIRM = 1000, 3.0
"""On fewer images, a prior of this deviation is tried too. Under a loose one, a concept that is
present in a handful of mistakes by chance can get as large a weight as a real reason."""


def evidence_rows(task: Task) -> tuple[Ints, Ints]:
    """The training and the validation images that class weights are fitted and chosen on."""
    most = max(MOST_EVIDENCE, 3 * task.shape.classes)
    return even_sample(task.train.labels, most), even_sample(task.val.labels, most // 3)


def gather_evidence(task: Task, detectors: SegmentDetectors | SphereDetectors) -> Evidence:
    values, labels = [], []
    for examples, rows in zip((task.train, task.val), evidence_rows(task), strict=True):
        labels.append(torch.from_numpy(examples.labels[rows]))
        if len(detectors):
            values += [detectors(f).probabilities for _, f in examples.features.batches(rows)]
        else:
            values.append(torch.empty(len(rows), 0))
    sizes = torch.from_numpy(np.bincount(task.train.labels, minlength=task.shape.classes))
    totals = task.class_weights.cpu() * sizes.clamp(min=1)
    return Evidence(torch.cat(values), torch.cat(labels), len(labels[0]), totals)


def weigh(module: GroundedBottleneck, options: Grounded, task: Task) -> Predictor:
    evidence = gather_evidence(task, module.spheres if len(module.spheres) else module.segments)
    return sparse_predictor(evidence, module.rejected, options.per_class)


def sparse_predictor(evidence: Evidence, rejected: Tensor, per_class: int | str) -> Predictor:
    def fewest(evidence: Evidence) -> Predictor:
        # A weight matters as much as it is large, and its concept varies.
        priority = roomy_predictor(evidence, rejected).weight * evidence.values.std(0)
        return fewest_per_class(evidence, priority, per_class)[1]

    loose = fewest(evidence)
    if len(evidence.labels) >= FEW_IMAGES:
        return loose
    firm = fewest(replace(evidence, deviation=FIRM))
    return loose if loose.clearly_beats(firm) else firm


def roomy_predictor(evidence: Evidence, rejected: Tensor) -> Predictor:
    """A predictor in which each class may use the many concepts that are most typical of it."""
    values, labels = evidence.values[: evidence.fitted], evidence.labels[: evidence.fitted]
    classes = len(evidence.class_weights)
    means = torch.zeros(classes, values.shape[1]).index_add_(0, labels, values)
    means /= labels.bincount(minlength=classes).clamp(min=1)[:, None]
    priority = (2 + means - means.mean(0)).index_fill_(1, rejected, 0)
    return fit_predictor(evidence, priority, MOST_SUPPORT)
