"""Giving each of a class's unlike looks of a part a concept that a person can recognise.

The class weighs them all as it weighed their sum, so separating them changes no score.
"""

from dataclasses import replace
from itertools import product

import torch
from scipy.cluster.hierarchy import fclusterdata
from torch import Tensor
from torch.nn.functional import normalize

from acem_plugins.heads.grounded.prototypes import Seen
from acem_plugins.heads.grounded.sharing import LIKENESS
from acem_plugins.heads.grounded.varieties import Varieties

LEAST_SIGHTINGS = 4
"""A variety that shows a part less often joins the one that it is most like."""


def group_looks(seen: Seen, varieties: Varieties) -> Tensor:
    """(P, V) numbers that join a class's varieties in which a part looks alike. Its first has 0."""
    owners, seen = varieties.owners, replace(seen, labels=varieties.members)
    means, sightings = (
        normalize(seen.means(seen.vectors, len(owners)), dim=2),
        seen.mass(len(owners)),
    )
    groups = torch.zeros(sightings.shape, dtype=torch.long)
    for part, label in product(range(groups.shape[1]), (owners.bincount() > 1).nonzero()[:, 0]):
        own = owners == label
        common = means[own & (sightings[:, part] >= LEAST_SIGHTINGS), part]
        if len(common) > 1:
            numbers = fclusterdata(common, 1 - LIKENESS, "distance", "cosine", method="complete")
            joined = torch.from_numpy(numbers).long()[(means[own, part] @ common.T).argmax(1)]
            groups[own, part] = joined * (joined != joined[0])
    return groups.T


def separate(concepts: Tensor, groups: Tensor, owners: Tensor) -> Tensor:
    """(P, V) from the (P, C) concepts of classes. Group 0 keeps its number; the others follow."""
    numbers = concepts[:, owners]
    others = (groups > 0) & (numbers >= 0)
    pairs = (numbers * (groups.max() + 1) + groups)[others]
    numbers[others] = concepts.max() + 1 + pairs.unique(return_inverse=True)[1]
    return numbers


def rejoin(separated: Tensor, owners: Tensor, cues: int) -> tuple[Tensor, Tensor]:
    """The (P, C) concepts before `separate`, and (K,) what each candidate, cues last, was then."""
    concepts = separated[:, torch.searchsorted(owners, owners.unique())]
    sources = torch.empty(int(separated.max()) + 1, dtype=torch.long)
    sources[separated[separated >= 0]] = concepts[:, owners][separated >= 0]
    return concepts, torch.cat([sources, concepts.max() + 1 + torch.arange(cues)])
