"""Whether parts are learnt from the most salient thing in an image, or from all of it.

Scenes, textures and faults of a whole picture have no object, and a few salient segments say too
little of them. But regions are then several times larger, so the gain has to be beyond doubt.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from scipy.stats import hmean
from sklearn.metrics import balanced_accuracy_score
from torch import Tensor

from acem_core.api import ConceptBank, Task
from acem_plugins.heads.grounded.appearance import fit_appearance, see
from acem_plugins.heads.grounded.bottleneck import GroundedBottleneck
from acem_plugins.heads.grounded.composing import compose
from acem_plugins.heads.grounded.parts import find_parts
from acem_plugins.heads.grounded.predictor import CLEAR_GAIN, Predictor
from acem_plugins.heads.grounded.weighing import evidence_rows

if TYPE_CHECKING:
    from acem_plugins.heads.grounded import Grounded

OBJECT = 0.12
"""The share of an image's segments that are taken for its object."""
WIDENED = (
    "The classes differ in more than the most salient thing in their images, so concepts were "
    f"learnt from whole images and may show the background. head.salient={OBJECT} prevents that."
)


def fit_parts(
    options: Grounded, task: Task, bank: ConceptBank, count: int
) -> tuple[GroundedBottleneck, Predictor] | None:
    """A module with up to `count` parts, and its predictor; None if the images have no parts."""

    def attempt(gate: Tensor) -> tuple[GroundedBottleneck, Predictor, list[str]]:
        module, own = GroundedBottleneck(task.shape), replace(task, notes=[])
        module.parts.gate = gate
        return module, compose(module, options, own), own.notes

    gate = find_parts(task, bank, count, OBJECT if options.salient == "auto" else options.salient)
    if not len(gate):
        return None
    module, predictor, notes = attempt(gate)
    images = _effective_images(task)
    if options.salient == "auto" and _worth_widening(task, predictor.accuracy, images):
        wide, weighed, remarks = attempt(find_parts(task, bank, count, 1))
        errors = ((1 - each.accuracy) * images for each in (weighed, predictor))
        if surely_fewer(*errors) and weighed.loss < predictor.loss:
            module, predictor, notes = wide, weighed, [WIDENED, *remarks]
    task.notes += notes
    return module, predictor


def surely_fewer(errors: float, usual: float) -> bool:
    """By a clear share, and by more than such counts vary by chance."""
    return usual - errors > max(CLEAR_GAIN * usual, 1 + math.sqrt(max(usual + errors, 0)))


def _effective_images(task: Task) -> float:
    """How many images the accuracy is as sure as. It is less where a few stand for a rare class."""
    train, val = evidence_rows(task)
    counts = np.bincount(np.concatenate([task.train.labels[train], task.val.labels[val]]))
    return float(len(counts) * hmean(counts[counts > 0]))


def _worth_widening(task: Task, accuracy: float, images: float) -> bool:
    """Whether one vector of each image, as a single part, does clearly better: the mean of its
    segments, or the network's own. That takes a fraction of the time of a second fit."""
    rows, _ = evidence_rows(task)
    # Without saliences, every segment has been used already.
    ranked = task.train.features.take(rows[:8]).salience.any()
    if not ranked or not surely_fewer(0, (1 - accuracy) * images):
        return False
    means = see(task.train, rows, torch.zeros(1, task.shape.segment + 1))
    for seen in (means, replace(means, vectors=means.standard_whole()[:, None])):
        looks = fit_appearance(seen, torch.arange(len(rows)), task.shape.classes).held_out
        wrong = 1 - balanced_accuracy_score(seen.labels, looks[:, 0].argmax(1))
        if wrong < (1 - CLEAR_GAIN) * (1 - accuracy):
            return True
    return False
