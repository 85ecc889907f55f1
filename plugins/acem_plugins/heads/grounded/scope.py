"""Whether parts are learnt from the most salient thing in an image, or from all of it.

Scenes, textures and faults of a whole picture have no object, and a few salient segments say too
little of them. But regions are then several times larger, so the gain has to be beyond doubt.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from acem_core.api import ConceptBank, Task
from acem_plugins.heads.grounded.appearance import fit_appearance
from acem_plugins.heads.grounded.bottleneck import GroundedBottleneck
from acem_plugins.heads.grounded.composing import compose
from acem_plugins.heads.grounded.parts import find_parts
from acem_plugins.heads.grounded.predictor import CLEAR_GAIN, Predictor
from acem_plugins.heads.grounded.prototypes import Seen

if TYPE_CHECKING:
    from acem_plugins.heads.grounded import Grounded

OBJECT = 0.12
"""The share of an image's segments that are taken for its object."""
WIDENED = (
    "The classes differ in more than the most salient thing in their images, so concepts were "
    f"learnt from whole images and may show the background. head.salient={OBJECT} prevents that."
)


@dataclass(frozen=True)
class _Fit:
    module: GroundedBottleneck
    predictor: Predictor
    sample: Seen
    notes: list[str]

    @property
    def errors(self) -> float:
        return (1 - self.predictor.accuracy) * len(self.sample.labels)


def fit_parts(
    options: Grounded, task: Task, bank: ConceptBank, count: int
) -> tuple[GroundedBottleneck, Predictor] | None:
    """A module with up to `count` parts, and its predictor; None if the images have no parts."""

    def attempt(gate: Tensor, *notes: str) -> _Fit:
        module, own = GroundedBottleneck(task.shape), replace(task, notes=list(notes))
        module.parts.gate = gate
        return _Fit(module, *compose(module, options, own), own.notes)

    gate = find_parts(task, bank, count, OBJECT if options.salient == "auto" else options.salient)
    if not len(gate):
        return None
    best = attempt(gate)
    if options.salient == "auto" and _worth_widening(best, task.shape.classes):
        wide = attempt(find_parts(task, bank, count, 1), WIDENED)
        if surely_fewer(wide.errors, best.errors) and wide.predictor.loss < best.predictor.loss:
            best = wide
    task.notes += best.notes
    return best.module, best.predictor


def surely_fewer(errors: float, usual: float) -> bool:
    """By a clear share, and by more than such counts vary by chance."""
    return usual - errors > max(CLEAR_GAIN * usual, 1 + max(usual + errors, 0) ** 0.5)


def _worth_widening(narrow: _Fit, classes: int) -> bool:
    """Whether the network's vectors of the whole images, taken for one part, do clearly better."""
    if not surely_fewer(0, narrow.errors):
        return False
    vectors, labels = narrow.sample.standard_whole()[:, None], narrow.sample.labels
    images = replace(narrow.sample, vectors=vectors, presence=torch.ones(len(labels), 1))
    looks = fit_appearance(images, torch.arange(len(labels)), classes).held_out
    errors = float((looks[:, 0].argmax(1) != labels).sum())
    return errors < (1 - CLEAR_GAIN) * narrow.errors
