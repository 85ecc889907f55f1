"""How each part looks in each class: prototypes in a whitened space, checked on held-out folds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from acem_core.api import Examples, Ints
from acem_plugins.heads.grounded.detectors import Prototypes, locate, share_out
from acem_plugins.heads.grounded.predictor import clearly_less
from acem_plugins.heads.grounded.prototypes import SHRINKAGES, Seen, Shrinkage, averaged, corrected
from acem_plugins.heads.grounded.sampling import turns
from acem_plugins.heads.grounded.varieties import (
    Varieties,
    by_class,
    find_varieties,
    plan_varieties,
)

FOLDS = 5
SHARPNESSES = tuple(4 * 1.3**step for step in range(13))
COMMON = 0.25
"""A class has a part if at least this share of its images shows it."""
SPLIT_SHRINKAGE = Shrinkage(0.5, 0.5)
"""The strongest, since a variety has few images."""


@dataclass(frozen=True)
class Appearance:
    prototypes: Prototypes
    varieties: Varieties
    exists: Tensor
    """(P, C) whether the class has the part."""
    held_out: Tensor
    """(n, P, C) the looks of the checked images, each by prototypes fitted without it."""

    def looks(self, seen: Seen) -> Tensor:
        """(N, P, C)"""
        scores = by_class(self.prototypes.resemblance(seen.vectors), self.varieties.owners)
        return share_out(scores, seen.presence, self.exists)


class _Trial(NamedTuple):
    loss: float
    sharpness: Tensor
    cosines: Tensor
    shrinkage: Shrinkage
    owners: Tensor
    method: Callable[[Seen, int], Prototypes]


def see(examples: Examples, rows: Ints, gate: Tensor) -> Seen:
    found = []
    for _, features in examples.features.batches(rows):
        located = locate(features, gate)
        found.append((located.vectors, located.presence, features.whole))
    vectors, presence, whole = map(torch.cat, zip(*found, strict=True))
    return Seen(vectors, presence, torch.from_numpy(examples.labels[rows]), whole)


def fit_appearance(
    seen: Seen, checked: Tensor, classes: int, known: Varieties | None = None
) -> Appearance:
    """`checked` (n,) names the images whose held-out looks are wanted. A refit gives `known`."""
    counts = seen.labels.bincount(minlength=classes)
    exists = (seen.mass(classes) > COMMON * counts[:, None]).T
    sample = seen[checked]
    importance = 1 / sample.labels.bincount(minlength=classes)[sample.labels]

    def attempt(fit: Callable[..., Prototypes], shrinkage: Shrinkage, owners: Tensor) -> _Trial:
        method = partial(fit, shrinkage=shrinkage)
        cosines = _cross_validate(seen, checked, owners, method)
        sharpness, loss = _calibrate(cosines, owners, sample, exists, importance)
        return _Trial(loss, sharpness, cosines, shrinkage, owners, method)

    by_loss = attrgetter("loss")
    best = min((attempt(averaged, s, torch.arange(classes)) for s in SHRINKAGES), key=by_loss)
    if len(owners := known.owners if known else plan_varieties(counts)) > classes:
        split = attempt(averaged, SPLIT_SHRINKAGE, owners)
        if known or clearly_less(split.loss, best.loss):
            best = split
    best = min(best, attempt(corrected, best.shrinkage, best.owners), key=by_loss)
    varieties = known or find_varieties(seen, best.owners)
    prototypes = varieties.fit(seen, best.method).sharpened(best.sharpness)
    scores = by_class(best.cosines * best.sharpness[:, None], best.owners)
    return Appearance(prototypes, varieties, exists, share_out(scores, sample.presence, exists))


def _cross_validate(
    seen: Seen, checked: Tensor, owners: Tensor, method: Callable[[Seen, int], Prototypes]
) -> Tensor:
    """(n, P, V) cosines between each checked image and the other folds' prototypes."""
    folds = torch.from_numpy(turns(seen.labels.numpy()) % FOLDS)
    # A class's only image is never held out: nothing would be left to recognise it by.
    alone = seen.labels.bincount()[seen.labels] == 1
    cosines = torch.zeros(len(checked), seen.vectors.shape[1], len(owners))
    for fold in folds[checked].unique():
        others = seen[(folds != fold) | alone]
        fitted = find_varieties(others, owners).fit(others, method)
        here = folds[checked] == fold
        cosines[here] = fitted.resemblance(seen.vectors[checked[here]])
    return cosines


def _calibrate(
    cosines: Tensor, owners: Tensor, sample: Seen, exists: Tensor, importance: Tensor
) -> tuple[Tensor, float]:
    """(P,) the factors that turn cosines into the likeliest probabilities, and the mean loss."""
    factors, total = [], 0.0
    for part, has in enumerate(exists):
        weights = importance * sample.presence[:, part] * has[sample.labels]
        own = cosines[:, part].masked_fill(~has[owners], -1e3)
        scores = (by_class(factor * own, owners) for factor in SHARPNESSES)
        losses = [
            float(cross_entropy(s, sample.labels, reduction="none") @ weights) for s in scores
        ]
        factors.append(SHARPNESSES[losses.index(min(losses))])
        total += min(losses)
    return torch.tensor(factors), total / exists.numel()
