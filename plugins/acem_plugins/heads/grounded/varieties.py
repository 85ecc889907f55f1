"""Splitting a class that holds unlike things, such as the breeds of `dog`, into varieties."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from acem_plugins.clusterers.kmeans import KMeans
from acem_plugins.heads.grounded.detectors import Prototypes, evened
from acem_plugins.heads.grounded.prototypes import Seen

LEAST_IMAGES = 6
"""A variety has this many on average."""
MOST_A_CLASS, MOST_VARIETIES = 32, 1000


class Varieties(NamedTuple):
    owners: Tensor
    """(V,) the class of each, in order."""
    members: Tensor
    """(N,) the variety of each image."""

    def fit(self, seen: Seen, method: Callable[[Seen, int], Prototypes]) -> Prototypes:
        """`method` is given the varieties in place of the classes, and their number."""
        fitted = method(replace(seen, labels=self.members), len(self.owners))
        return fitted._replace(owners=self.owners)


def plan_varieties(counts: Tensor) -> Tensor:
    """(V,) their owners, from the (C,) numbers of images."""
    most = min(MOST_A_CLASS, MOST_VARIETIES // len(counts))
    sizes = torch.minimum(counts.sqrt().long(), counts // LEAST_IMAGES)
    return torch.repeat_interleave(sizes.clamp(max=most).clamp(min=1))


def find_varieties(seen: Seen, owners: Tensor) -> Varieties:
    members, sizes = torch.searchsorted(owners, seen.labels), owners.bincount()
    if len(owners) > len(sizes):
        points = seen.standard_whole()
        with threadpool_limits(1):
            for label in (sizes > 1).nonzero()[:, 0]:
                own = seen.labels == label
                numbers = KMeans(k=int(sizes[label])).cluster(points[own].numpy(), 0)
                members[own] += torch.from_numpy(numbers)
    return Varieties(owners, members)


def by_class(scores: Tensor, owners: Tensor) -> Tensor:
    """(..., C) from (..., V) scores: a class is as likely as its varieties together."""
    if len(owners) == (classes := int(owners[-1]) + 1):
        return scores
    scores, zeros = evened(scores, owners), scores.new_zeros(*scores.shape[:-1], classes)
    peaks = zeros.scatter_reduce(-1, owners.expand_as(scores), scores, "amax", include_self=False)
    return peaks + zeros.index_add(-1, owners, (scores - peaks[..., owners]).exp()).log()
