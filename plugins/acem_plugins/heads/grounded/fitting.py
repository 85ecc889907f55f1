"""Fitting the grounded head: detectors first, then the choice of concepts and their weights."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from acem_core.api import AcemError, Task
from acem_plugins.heads.grounded.bottleneck import GroundedBottleneck
from acem_plugins.heads.grounded.composing import compose
from acem_plugins.heads.grounded.detectors import SphereDetectors
from acem_plugins.heads.grounded.predictor import NO_CONCEPT, Predictor
from acem_plugins.heads.grounded.refitting import inherit
from acem_plugins.heads.grounded.sampling import thin
from acem_plugins.heads.grounded.scope import fit_parts
from acem_plugins.heads.grounded.teaching import from_bank, from_labels
from acem_plugins.heads.grounded.weighing import weigh

if TYPE_CHECKING:
    from acem_plugins.heads.grounded import Grounded

PARTS = 6
SEGMENTS_FOR_PARTS = 16


@torch.no_grad()
def fit(options: Grounded, task: Task) -> GroundedBottleneck:
    module = GroundedBottleneck(task.shape)
    kept, predictor = torch.arange(0), None
    if task.parent is not None:
        module = inherit(task.parent.module, torch.from_numpy(task.parent.kept), task)
        kept = module.chosen
        if len(module.parts.gate):
            predictor = compose(module, options, task)
    elif task.bank is None:
        if options.detectors == "fixed":
            raise AcemError(
                "head.detectors is 'fixed', but only discovered concepts have clusters to be fixed "
                "at. Set head.detectors=trained or concepts.source=discovered."
            )
        module.segments = from_labels(task)
        kept = torch.arange(len(module.segments))
    elif options.detectors == "fixed":
        module.spheres = SphereDetectors(task.bank)
    elif (count := _count_parts(options, task)) and (
        found := fit_parts(options, task, task.bank, count)
    ):
        module, predictor = found
    else:
        module.segments = from_bank(task, task.bank)
    _keep_used(module, predictor or weigh(module, options, task), kept)
    return module.to(task.runtime.device).eval()


def _count_parts(options: Grounded, task: Task) -> int:
    if options.parts != "auto":
        return options.parts
    sample = task.train.features.take(thin(len(task.train), 32))
    return PARTS if sample.valid.sum(1).median() >= SEGMENTS_FOR_PARTS else 0


def _keep_used(module: GroundedBottleneck, predictor: Predictor, kept: Tensor) -> None:
    """The concepts are the `kept` candidates, in order, then any others that a class weighs."""
    used = predictor.weight.any(0).nonzero()[:, 0]
    module.chosen = torch.cat([kept, used[~torch.isin(used, kept)]])
    if not len(module.chosen):
        raise AcemError(NO_CONCEPT)
    module.weight, module.bias = predictor.weight[:, module.chosen], predictor.bias
    module.shape = replace(module.shape, concepts=len(module.chosen))
