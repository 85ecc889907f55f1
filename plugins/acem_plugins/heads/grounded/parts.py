"""Finding the parts that objects of all classes have in common.

Segment features say mostly what the object is. Less the mean of their own image's object they say
where on it they lie, so clustering these residuals gives heads and wings, not species.
"""

import numpy as np
import torch
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn.functional import normalize

from acem_core.api import ConceptBank, Features, Ints, Task
from acem_plugins.heads.grounded.gates import fit_gate
from acem_plugins.heads.grounded.sampling import even_sample, thin

MOST_IMAGES = 1500
POINTS_AN_IMAGE = 40
MOST_CLUSTERED = 15_000
MOST_GATED = 20_000
"""Of object segments, and as many again of background."""


def find_parts(task: Task, bank: ConceptBank, count: int, salient: float) -> Tensor:
    """(P, D + 1) gates for up to `count` parts, learnt from the bank's salient members."""
    members = np.concatenate([cluster.members for cluster in bank.clusters])
    rows = np.unique(members[:, 0])
    rows = rows[even_sample(task.train.labels[rows], MOST_IMAGES)]
    objects, residuals, background = [], [], []
    for batch, features in task.train.features.batches(rows):
        chosen, unremarkable = _by_salience(features, salient)
        means = (chosen[:, None].float() @ features.segments) / chosen.sum(1).clamp(1)[
            :, None, None
        ]
        chosen &= _membership(members, batch, chosen.shape[1])
        some = thin(int(chosen.sum()), POINTS_AN_IMAGE * len(batch))
        objects.append(features.segments[chosen][some])
        residuals.append(normalize(objects[-1] - means[chosen.nonzero()[some, 0], 0]))
        rest = unremarkable.nonzero()[thin(int(unremarkable.sum()), POINTS_AN_IMAGE * len(batch))]
        background.append(features.segments[rest[:, 0], rest[:, 1]])
    points, offsets, others = torch.cat(objects), torch.cat(residuals), torch.cat(background)
    count = min(count, len(offsets[thin(len(offsets), 1000)].unique(dim=0)))
    if not count:
        return torch.empty(0, points.shape[1] + 1)
    with threadpool_limits(1):
        clusters = KMeans(count, n_init=5, random_state=task.seed)
        clusters.fit(offsets[thin(len(offsets), MOST_CLUSTERED)].numpy())
    some = thin(len(points), MOST_GATED)
    kinds = (offsets[some] @ normalize(torch.from_numpy(clusters.cluster_centers_)).T).argmax(1)
    others = others[thin(len(others), MOST_GATED)]
    kinds = torch.cat([kinds, torch.full((len(others),), count)])
    return fit_gate(torch.cat([points[some], others]), kinds, count)


def _by_salience(features: Features, share: float) -> tuple[Tensor, Tensor]:
    """(B, S) twice: the most salient segments, and those that are far from being among them."""
    salience = features.salience.masked_fill(~features.valid, -torch.inf)
    # Equal saliences share the best rank, so a space without any makes every segment salient.
    ranks = (salience[:, None] > salience[..., None]).sum(2)
    wanted = (share * features.valid.sum(1, keepdim=True)).clamp(min=2)
    return (ranks < wanted) & features.valid, (ranks >= 2 * wanted) & features.valid


def _membership(members: Ints, rows: Ints, segments: int) -> Tensor:
    """(B, S) whether each segment of these sorted rows is among the (M, 2) members."""
    inside = members[np.isin(members[:, 0], rows)]
    found = torch.zeros(len(rows), segments, dtype=torch.bool)
    found[np.searchsorted(rows, inside[:, 0]), inside[:, 1]] = True
    return found
