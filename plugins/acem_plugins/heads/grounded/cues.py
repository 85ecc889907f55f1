"""Small cues that are no part of the common object, such as a defect, a watermark or a ruler.

A network's summary of an image can rank such a cue last and still be swayed by it, so salience does
not find it. What gives it away is that it stands out twice: from the rest of its own image, and
from all of most other classes' images.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from acem_core.api import ConceptBank, Features, Task
from acem_plugins.heads.grounded.detectors import respond
from acem_plugins.heads.grounded.sampling import even_sample, thin

CONTRAST = 0.45
"""How far a cue must stand out both ways, in units of the segments' spread."""
POOR_RECALL = 0.8
OWN_IMAGES = 48
OTHER_IMAGES = 48
ROUNDS = 3
REPULSION = 0.7
"""How hard a cue's direction is pushed from its best matches in other classes."""
DUPLICATE = 0.6
"""The cosine above which two directions are one cue."""
CERTAINTY = 8.0
"""The logit of a typical image with the cue; that of a typical image without is its negative."""


@dataclass(frozen=True)
class Cue:
    direction: Tensor
    """(D,) at unit length."""
    present: float
    absent: float
    """The typical best score in an image of its class, and in one of another."""
    contrast: float


def find_cues(task: Task, bank: ConceptBank, parts: Tensor, recall: Tensor) -> Tensor:
    """(Q, D + 1) gates for the bank's clusters that stand out, the clearest first.

    A cue that lies on one of the `parts` (P, D + 1) is already part of a look. It is kept only if
    the looks' `recall` (C,) of its class is poor, as with a defect too small to change them.
    """
    labels, table = task.train.labels, task.train.features
    rows = even_sample(labels, max(2 * OTHER_IMAGES, task.shape.classes))
    rows = rows[thin(len(rows), 2 * OTHER_IMAGES)]
    pool = table.take(rows)
    origin = pool.segments[pool.valid].mean(0)
    spread = pool.segments[pool.valid].var(0).sum().sqrt().clamp(min=1e-6)

    def standard(features: Features) -> Features:
        return replace(features, segments=(features.segments - origin) / spread)

    pool, found = standard(pool), []
    for label in np.unique(bank.classes):
        own, foreign = np.flatnonzero(labels == label), np.flatnonzero(labels[rows] != label)
        if min(len(own), len(foreign)) >= 4:
            starts = normalize(torch.from_numpy(bank.centres[bank.classes == label]) - origin)
            images = table.take(own[thin(len(own), OWN_IMAGES)])
            on_parts = respond(images, parts).sum(1) > 0.5
            images, others = standard(images), foreign[thin(len(foreign), OTHER_IMAGES)]
            for cue in _search(starts, images, pool, others.tolist()):
                best = _scores(images, cue.direction[None]).argmax(1)
                if recall[label] < POOR_RECALL or on_parts.gather(1, best).float().mean() < 0.5:
                    found.append(cue)
    cues: list[Cue] = []
    for cue in sorted(found, key=lambda cue: -cue.contrast):
        if all(cue.direction @ other.direction < DUPLICATE for other in cues):
            cues.append(cue)
    gates = [_gate(cue, origin, spread) for cue in cues]
    return torch.stack(gates) if gates else torch.empty(0, len(origin) + 1)


def _search(directions: Tensor, own: Features, pool: Features, foreign: list[int]) -> list[Cue]:
    """Sharpen each of (Q, D) directions on half of the images, and judge it on the other half."""
    taught, others = own[::2], pool[torch.tensor(foreign[::2])]
    for _ in range(ROUNDS):
        pull, push = _best_match(taught, directions), _best_match(others, directions)
        directions = normalize(pull - REPULSION * push)
    scores = _scores(own[1::2], directions)
    best = scores.amax(1)
    present = best.median(0).values
    absent = _scores(pool[torch.tensor(foreign[1::2])], directions).amax(1).median(0).values
    rest = scores.masked_fill(scores.isinf(), torch.nan).nanquantile(0.9, 1)
    contrasts = torch.minimum(present - absent, (best - rest).nanmedian(0).values)
    return [
        Cue(directions[i], float(present[i]), float(absent[i]), float(contrasts[i]))
        for i in range(len(directions))
        if contrasts[i] >= CONTRAST and absent[i].isfinite()
    ]


def _scores(images: Features, directions: Tensor) -> Tensor:
    """(B, S, Q)"""
    return (images.segments @ directions.T).masked_fill(~images.valid[..., None], -torch.inf)


def _best_match(images: Features, directions: Tensor) -> Tensor:
    """(Q, D) the mean of each image's best segment."""
    best = _scores(images, directions).argmax(1)
    return images.segments[torch.arange(len(best))[:, None], best].mean(0)


def _gate(cue: Cue, origin: Tensor, spread: Tensor) -> Tensor:
    sharpness = 2 * CERTAINTY / (cue.present - cue.absent)
    slopes = sharpness * cue.direction / spread
    bias = -slopes @ origin - sharpness * (cue.present + cue.absent) / 2
    return torch.cat([slopes, bias[None]])
