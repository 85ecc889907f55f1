"""Carrying a model's detectors over to features from which rejected cues have been erased."""

import copy
from dataclasses import replace

import torch
from torch import Tensor

from acem_core.api import AcemError, Bottleneck, Task
from acem_plugins.heads.grounded.bottleneck import GroundedBottleneck
from acem_plugins.heads.grounded.detectors import respond
from acem_plugins.heads.grounded.gates import fit_gate
from acem_plugins.heads.grounded.sampling import even_sample, thin

MOST_IMAGES = 1000
POINTS_AN_IMAGE = 50


def inherit(parent: Bottleneck, kept: Tensor, task: Task) -> GroundedBottleneck:
    """A copy of the parent with only its `kept` concepts chosen, and the others barred."""
    if not isinstance(parent, GroundedBottleneck):
        raise AcemError("Only a grounded model can be refitted with head.use=grounded.")
    module = copy.deepcopy(parent).cpu()
    staying = module.chosen[kept]
    dropped = module.chosen[~torch.isin(module.chosen, staying)]
    module.chosen, module.rejected = staying, torch.cat([module.rejected, dropped])
    if task.train.features.erasure is not None:
        if len(module.parts):
            module.parts.gate = _relearn(module.parts.gate, task)
        if module.segments.compete:
            module.segments.gate = _relearn(module.segments.gate, task)
    return module


def _relearn(gate: Tensor, task: Task) -> Tensor:
    """Gates that pick the same segments as before, from what is left of their features.

    Erasing one bird's head takes with it the direction in which all heads lie, and the old gate
    would lose the heads of every other class.
    """
    erased = task.train.features
    whole = replace(erased, erasure=None)
    points, kinds = [], []
    for rows, features in erased.batches(even_sample(task.train.labels, MOST_IMAGES)):
        responses = respond(whole.take(rows), gate)
        picks = torch.cat([responses, 1 - responses.sum(1, keepdim=True)], 1).argmax(1)
        some = thin(int(features.valid.sum()), POINTS_AN_IMAGE * len(rows))
        points.append(features.segments[features.valid][some])
        kinds.append(picks[features.valid][some])
    return fit_gate(torch.cat(points), torch.cat(kinds), len(gate))
