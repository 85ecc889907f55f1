"""How each part looks in each class: prototypes in a whitened space, checked on held-out folds."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from acem_core.api import Examples, Ints
from acem_plugins.heads.grounded.detectors import locate, resemblance, share_out, whiten
from acem_plugins.heads.grounded.sampling import turns

FOLDS = 5
SHARPNESSES = tuple(4 * 1.3**step for step in range(13))
COMMON = 0.25
"""A class has a part if at least this share of its images shows it."""


@dataclass(frozen=True)
class Shrinkage:
    """Two remedies for having few images a class, each from 0 to 1."""

    covariance: float
    """Towards a sphere."""
    prototypes: float
    """Towards what sets the class apart in all its parts."""


SHRINKAGES = [Shrinkage(*pair) for pair in ((0.15, 0), (0.15, 0.5), (0.5, 0), (0.5, 0.5))]


@dataclass(frozen=True)
class Seen:
    """P parts in N images."""

    vectors: Tensor
    """(N, P, D)"""
    presence: Tensor
    """(N, P)"""
    labels: Tensor
    """(N,)"""

    def __getitem__(self, rows: Tensor) -> "Seen":
        return Seen(self.vectors[rows], self.presence[rows], self.labels[rows])

    def means(self, vectors: Tensor, classes: int) -> Tensor:
        """(C, P, D) of (N, P, D) vectors, each counting as much as its part is present."""
        totals = vectors.new_zeros(classes, *vectors.shape[1:])
        totals.index_add_(0, self.labels, vectors * self.presence[..., None])
        mass = torch.zeros(totals.shape[:2]).index_add_(0, self.labels, self.presence)
        return totals / mass.clamp(min=1e-6)[..., None]


@dataclass(frozen=True)
class Appearance:
    whitening: Tensor
    """(P, D + 1, D)"""
    prototypes: Tensor
    """(P, C, D)"""
    exists: Tensor
    """(P, C) whether the class has the part."""
    held_out: Tensor
    """(n, P, C) the looks of the checked images, each by prototypes fitted without it."""

    def looks(self, seen: Seen) -> Tensor:
        """(N, P, C)"""
        scores = resemblance(seen.vectors, self.whitening, self.prototypes)
        return share_out(scores, seen.presence, self.exists)


def see(examples: Examples, rows: Ints, gate: Tensor) -> Seen:
    found = [locate(features, gate) for _, features in examples.features.batches(rows)]
    return Seen(
        torch.cat([each.vectors for each in found]),
        torch.cat([each.presence for each in found]),
        torch.from_numpy(examples.labels[rows]),
    )


def fit_appearance(seen: Seen, checked: Tensor, classes: int) -> Appearance:
    """`checked` (n,) names the images whose held-out looks are wanted."""
    counts = seen.labels.bincount(minlength=classes)
    shown = torch.zeros(classes, seen.presence.shape[1]).index_add_(0, seen.labels, seen.presence)
    exists = (shown > COMMON * counts[:, None]).T
    sample = seen[checked]
    importance = 1 / sample.labels.bincount(minlength=classes)[sample.labels]
    best: tuple[float, Shrinkage, Tensor, Tensor] | None = None
    for shrinkage in SHRINKAGES:
        cosines = _cross_validate(seen, checked, classes, shrinkage)
        sharpness, loss = _calibrate(cosines, sample, exists, importance)
        if best is None or loss < best[0]:
            best = loss, shrinkage, sharpness, cosines
    assert best is not None
    _, shrinkage, sharpness, cosines = best
    whitening, prototypes = _prototypes(seen, classes, shrinkage)
    held_out = share_out(cosines * sharpness[:, None], sample.presence, exists)
    return Appearance(whitening, prototypes * sharpness[:, None, None], exists, held_out)


def _prototypes(seen: Seen, classes: int, shrinkage: Shrinkage) -> tuple[Tensor, Tensor]:
    """Linear discriminant analysis of each part: its whitening, and its prototypes."""
    means = seen.means(seen.vectors, classes)
    maps = []
    for part, weights in enumerate(seen.presence.T):
        residuals = (seen.vectors[:, part] - means[seen.labels, part]) * weights.sqrt()[:, None]
        scatter = (residuals.T @ residuals / weights.sum().clamp(min=1e-6)).double()
        sphere = scatter.diagonal().mean().clamp(min=1e-6) * torch.eye(len(scatter))
        root = torch.linalg.cholesky(scatter.lerp(sphere.double(), shrinkage.covariance))
        linear = torch.linalg.solve_triangular(root, torch.eye(len(root)).double(), upper=False)
        linear = linear.T.float()
        maps.append(torch.cat([linear, -means[:, part].mean(0, keepdim=True) @ linear]))
    whitening = torch.stack(maps)
    offsets = means - means.mean(0)
    borrowed = means.mean(0) + offsets.lerp(offsets.mean(1, keepdim=True), shrinkage.prototypes)
    prototypes = whiten(borrowed, whitening)
    return whitening, prototypes.transpose(0, 1).contiguous()


def _cross_validate(seen: Seen, checked: Tensor, classes: int, shrinkage: Shrinkage) -> Tensor:
    """(n, P, C) cosines between each checked image and the other folds' prototypes."""
    folds = torch.from_numpy(turns(seen.labels.numpy()) % FOLDS)
    # A class's only image is never held out: nothing would be left to recognise it by.
    alone = seen.labels.bincount()[seen.labels] == 1
    cosines = torch.zeros(len(checked), seen.vectors.shape[1], classes)
    for fold in folds[checked].unique():
        fitted = _prototypes(seen[(folds != fold) | alone], classes, shrinkage)
        here = folds[checked] == fold
        cosines[here] = resemblance(seen.vectors[checked[here]], *fitted)
    return cosines


def _calibrate(
    cosines: Tensor, sample: Seen, exists: Tensor, importance: Tensor
) -> tuple[Tensor, float]:
    """(P,) the factors that turn cosines into the likeliest probabilities, and the total loss."""
    factors, total = [], 0.0
    for part, has in enumerate(exists):
        weights = importance * sample.presence[:, part] * has[sample.labels]
        scores = cosines[:, part].masked_fill(~has, -1e3)
        losses = [
            float(cross_entropy(factor * scores, sample.labels, reduction="none") @ weights)
            for factor in SHARPNESSES
        ]
        factors.append(SHARPNESSES[losses.index(min(losses))])
        total += min(losses)
    return torch.tensor(factors), total
