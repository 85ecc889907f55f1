"""Fitting a prototype of each part in each class."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from acem_core.api import Ints
from acem_plugins.heads.grounded.detectors import Prototypes, kernel, whiten
from acem_plugins.heads.grounded.sampling import even_sample


@dataclass(frozen=True)
class Shrinkage:
    """Two remedies for having few images a class, each from 0 to 1."""

    covariance: float
    """Towards a sphere."""
    prototypes: float
    """Towards what sets the class apart in all its parts."""


SHRINKAGES = [Shrinkage(*pair) for pair in ((0.15, 0), (0.15, 0.5), (0.5, 0), (0.5, 0.5))]
MOST_EXAMPLES = 2000
RIDGE = 0.1
TEACHER = 0.5
"""The share of an example's target that comes from its own image, and not from its class."""


@dataclass(frozen=True)
class Seen:
    """P parts in N images."""

    vectors: Tensor
    """(N, P, D)"""
    presence: Tensor
    """(N, P)"""
    labels: Tensor
    """(N,)"""
    whole: Tensor
    """(N, W) the network's vector of each image. It only teaches: no detector reads it."""

    def __getitem__(self, rows: Tensor) -> "Seen":
        return Seen(*(each[rows] for each in vars(self).values()))

    def standard_whole(self) -> Tensor:
        """(N, W) standardised, at unit length."""
        spread = self.whole.std(0, correction=0).clamp(min=1e-6)
        return normalize((self.whole - self.whole.mean(0)) / spread)

    def mass(self, classes: int) -> Tensor:
        """(C, P) how often each class shows each part."""
        return torch.zeros(classes, self.presence.shape[1]).index_add_(
            0, self.labels, self.presence
        )

    def means(self, vectors: Tensor, classes: int) -> Tensor:
        """(C, P, D) of (N, P, D) vectors, each counting as much as its part is present."""
        totals = vectors.new_zeros(classes, *vectors.shape[1:])
        totals.index_add_(0, self.labels, vectors * self.presence[..., None])
        return totals / self.mass(classes).clamp(min=1e-6)[..., None]


def averaged(seen: Seen, classes: int, shrinkage: Shrinkage) -> Prototypes:
    """Linear discriminant analysis of each part."""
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
    prototypes = whiten(borrowed, whitening).transpose(0, 1).contiguous()
    examples, corrections = prototypes[:, :0], torch.empty(len(maps), 0, classes)
    return Prototypes(whitening, prototypes, examples, corrections, torch.arange(classes))


def corrected(seen: Seen, classes: int, shrinkage: Shrinkage) -> Prototypes:
    """The same, with kernel ridge regression of what it misses: how much each whole image resembles
    each class. That says more than a label does about which differences between regions matter."""
    plain = averaged(seen, classes, shrinkage)
    rows = even_sample(seen.labels.numpy(), MOST_EXAMPLES)
    targets, seen = _targets(seen, classes, rows), seen[torch.from_numpy(rows)]
    examples = whiten(seen.vectors, plain.whitening).transpose(0, 1).contiguous()
    corrections = []
    for own, prototypes, presence in zip(examples, plain.prototypes, seen.presence.T, strict=True):
        root = torch.linalg.cholesky(kernel(own, own) + (RIDGE / presence.clamp(min=1e-6)).diag())
        corrections.append(torch.cholesky_solve(targets - own @ prototypes.T, root))
    return plain._replace(examples=examples, corrections=torch.stack(corrections))


def _targets(seen: Seen, classes: int, rows: Ints) -> Tensor:
    """(rows, C) cosines with each class, from the same analysis of the whole images."""
    vectors = seen.standard_whole()[:, None]
    images = replace(seen, vectors=vectors, presence=torch.ones(vectors.shape[:2]))
    teacher = averaged(images, classes, SHRINKAGES[0])
    centres = teacher.prototypes[0]
    own = whiten(vectors[rows], teacher.whitening)[:, 0]
    return centres[seen.labels[rows]].lerp(own, TEACHER) @ centres.T
