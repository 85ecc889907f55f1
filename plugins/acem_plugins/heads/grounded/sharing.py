"""Merging the classes in which a part looks alike, so that they share one concept."""

import heapq
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

LIKENESS = 0.6
"""The least cosine between the mean features of any two looks in one concept."""
NEIGHBOURS = 12


@dataclass(frozen=True)
class Merge:
    part: int
    classes: tuple[int, ...]
    """All that share the concept afterwards."""
    count: int
    """How many concepts are left."""
    shared: float
    """The share of them that serve several classes."""


def merge_path(means: Tensor, used: Tensor, most_common: int = 1) -> list[Merge]:
    """Ward's agglomeration of (P, C, D) mean features within each part, the most alike first.

    Only the looks that are `used` (P, C) take part. Two classes share at most `most_common`
    concepts, and never all that either has: close relatives look alike everywhere, and would
    otherwise end up with nothing to tell them apart.
    """
    means = normalize(means, dim=2)
    cosines = means @ means.transpose(1, 2)
    # Dividing by its typical distance keeps a part that varies little from taking every merge.
    typical = (1 - cosines).mean((1, 2)).clamp(min=1e-6).tolist()
    groups: dict[tuple[int, int], tuple[int, ...]] = {
        (part, label): (label,) for part, label in used.nonzero().tolist()
    }
    counts, lone = used.sum(0).numpy(), len(groups)
    # (C, C) how many more concepts two classes may share.
    room = (np.minimum.outer(counts, counts) - 1).clip(max=most_common)
    points, alike = means.numpy(), (cosines >= LIKENESS).numpy()

    def cost(part: int, left: tuple[int, ...], right: tuple[int, ...]) -> float:
        gap = points[part, left].mean(0) - points[part, right].mean(0)
        sizes = len(left) * len(right) / (len(left) + len(right))
        return float(sizes * (gap @ gap) / typical[part])

    queue = [(0.0, *pair) for pair in _neighbours(cosines, used)]
    path: list[Merge] = []
    count = len(groups)
    while queue:
        queued, part, a, b = heapq.heappop(queue)
        left, right = groups[part, a], groups[part, b]
        pairs = np.ix_(left, right)
        if left == right or room[pairs].min() < 1 or not alike[part][pairs].all():
            continue
        if (now := cost(part, left, right)) > queued:
            heapq.heappush(queue, (now, part, a, b))
        else:
            merged = tuple(sorted(left + right))
            groups.update({(part, label): merged for label in merged})
            room[pairs] -= 1
            room.T[pairs] -= 1
            count, lone = count - 1, lone - (len(left) == 1) - (len(right) == 1)
            path.append(Merge(part, merged, count, 1 - lone / count))
    return path


def number_concepts(exists: Tensor, merges: list[Merge]) -> Tensor:
    """(P, C) the concept of each look after these merges; -1 where it does not exist."""
    names = torch.arange(exists.numel()).view_as(exists)
    for merge in merges:
        names[merge.part, list(merge.classes)] = int(names[merge.part, merge.classes[0]])
    numbers = torch.full_like(names, -1)
    numbers[exists] = names[exists].unique(return_inverse=True)[1]
    return numbers


def _neighbours(cosines: Tensor, used: Tensor) -> list[tuple[int, int, int]]:
    """Sorted (part, class, class) for the pairs worth trying."""
    allowed = used[:, :, None] & used[:, None] & (cosines >= LIKENESS)
    nearest = cosines.masked_fill(~allowed, -2).topk(min(NEIGHBOURS, used.shape[1])).indices
    close = torch.zeros_like(allowed).scatter_(2, nearest, True) & allowed
    return [(p, a, b) for p, a, b in (close | close.transpose(1, 2)).triu(1).nonzero().tolist()]
