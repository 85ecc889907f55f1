"""Splitting a class that holds unlike things, such as the breeds of `dog`, into varieties."""

from collections.abc import Callable
from dataclasses import replace

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from acem_plugins.clusterers.kmeans import KMeans
from acem_plugins.heads.grounded.detectors import Prototypes
from acem_plugins.heads.grounded.prototypes import Seen

LEAST_IMAGES = 6
"""A variety has this many on average."""
MOST_A_CLASS, MOST_VARIETIES = 32, 512


def plan_varieties(counts: Tensor) -> Tensor:
    """(V,) the class of each variety, in order, from the (C,) numbers of images."""
    most = min(MOST_A_CLASS, MOST_VARIETIES // len(counts))
    sizes = torch.minimum(counts.sqrt().long(), counts // LEAST_IMAGES)
    return torch.repeat_interleave(sizes.clamp(max=most).clamp(min=1))


def by_variety(seen: Seen, owners: Tensor, fit: Callable[[Seen, int], Prototypes]) -> Prototypes:
    """`fit`, given the varieties in place of the classes, and their number."""
    varieties, sizes = torch.searchsorted(owners, seen.labels), owners.bincount()
    if len(owners) > len(sizes):
        points = seen.standard_whole()
        with threadpool_limits(1):
            for label in (sizes > 1).nonzero()[:, 0]:
                own = seen.labels == label
                numbers = KMeans(k=int(sizes[label])).cluster(points[own].numpy(), 0)
                varieties[own] += torch.from_numpy(numbers)
    return fit(replace(seen, labels=varieties), len(owners))._replace(owners=owners)
