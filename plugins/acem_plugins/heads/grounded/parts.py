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

REACH = 1.15
"""In radii. Which segments a trimmed cluster keeps depends on the seed; its vicinity much less."""
MOST_IMAGES = 1500
POINTS_AN_IMAGE = 40
MOST_CLUSTERED = 15_000
MOST_GATED = 20_000
"""Of object segments, and as many again of background."""


def find_parts(task: Task, bank: ConceptBank, count: int, salient: float) -> Tensor:
    """(P, D + 1) gates for up to `count` parts, learnt from salient segments in the bank."""
    rows = even_sample(task.train.labels, MOST_IMAGES)
    objects, residuals, background = [], [], []
    for batch, features in task.train.features.batches(rows):
        chosen, unremarkable = _by_salience(features, salient)
        means = (chosen[:, None].float() @ features.segments) / chosen.sum(1).clamp(1)[
            :, None, None
        ]
        chosen = _in_bank(features, chosen, task.train.labels[batch], bank)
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
    # More background than object would teach the gates that any part is unlikely.
    others = others[thin(len(others), len(some))]
    kinds = torch.cat([kinds, torch.full((len(others),), count)])
    return fit_gate(torch.cat([points[some], others]), kinds, count)


def _by_salience(features: Features, share: float) -> tuple[Tensor, Tensor]:
    """(B, S) twice: the most salient segments, and those that are far from being among them."""
    salience = features.salience.masked_fill(~features.valid, -torch.inf)
    # Equal saliences share the best rank, so a space without any makes every segment salient.
    ranks = torch.searchsorted((-salience).sort().values, -salience)
    wanted = (share * features.valid.sum(1, keepdim=True)).clamp(min=2)
    # An object that fills the image has segments of low rank, but not of low salience.
    least = features.salience.masked_fill(~features.valid, torch.inf).amin(1, keepdim=True)
    faint = salience < (least + salience.amax(1, keepdim=True)) / 2
    return (ranks < wanted) & features.valid, (ranks >= 2 * wanted) & faint & features.valid


def _in_bank(features: Features, chosen: Tensor, labels: Ints, bank: ConceptBank) -> Tensor:
    """(B, S) the chosen segments within reach of a cluster of their own class, and at least the
    nearer half of them: the clusters of a small class follow single images, and few are kept."""
    reach = torch.zeros_like(features.areas)
    for label in np.intersect1d(labels, bank.classes):
        own, images = bank.classes == label, torch.from_numpy(labels == label)
        classes = bank.classes[own]
        spheres = ConceptBank(bank.centres[own], bank.radii[own], classes, np.zeros_like(classes))
        reach[images] = spheres.reach(features[images])[:, 0]
    median = reach.masked_fill(~chosen, torch.nan).nanquantile(0.5, 1, keepdim=True)
    return chosen & (reach <= median.clamp(min=REACH))
