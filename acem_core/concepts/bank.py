"""The concept bank: each concept is the union of its clusters' hyperspheres."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from acem_core.arrays import Floats, Ints
from acem_core.concepts.clusters import Cluster
from acem_core.features.batch import Features
from acem_core.storage.blobs import Arrays


@dataclass(frozen=True)
class ConceptBank:
    """M spheres in the activation space, which make up K concepts."""

    centres: Floats
    """(M, D)"""
    radii: Floats
    """(M,)"""
    classes: Ints
    """(M,) the class in which each sphere was found."""
    concepts: Ints
    """(M,) the concept that each sphere belongs to, from 0 to K - 1."""
    clusters: tuple[Cluster, ...] = ()
    """The cluster behind each sphere. A saved model does not keep them."""

    def __len__(self) -> int:
        return int(self.concepts.max()) + 1

    def arrays(self) -> Arrays:
        return {name: getattr(self, name) for name in ("centres", "radii", "classes", "concepts")}

    @classmethod
    def from_arrays(cls, arrays: Arrays, clusters: tuple[Cluster, ...] = ()) -> Self:
        return cls(
            arrays["centres"], arrays["radii"], arrays["classes"], arrays["concepts"], clusters
        )

    def select(self, concepts: Ints) -> Self:
        """Only these concepts, numbered in the order given."""
        numbers = np.full(len(self), -1)
        numbers[concepts] = np.arange(len(concepts))
        kept = np.flatnonzero(numbers[self.concepts] >= 0)
        return replace(
            self,
            centres=self.centres[kept],
            radii=self.radii[kept],
            classes=self.classes[kept],
            concepts=numbers[self.concepts[kept]],
            clusters=tuple(self.clusters[index] for index in kept) if self.clusters else (),
        )

    def reach(self, features: Features, labels: Tensor | None = None) -> Tensor:
        """(B, K, S) each segment's distance to each concept's nearest sphere, in radii: at most 1
        inside it. With `labels` (B,), only the spheres of each image's own class count."""
        centres = torch.from_numpy(self.centres).to(features.segments)
        # Measuring from the middle of the bank keeps cdist's matrix products accurate.
        origin = centres.mean(0)
        distances = torch.cdist(features.segments.flatten(0, 1) - origin, centres - origin)
        slack = 1e-3 * float((centres - origin).norm(dim=1).mean()) + 1e-6
        distances /= torch.from_numpy(self.radii).to(distances) + slack
        distances = distances.unflatten(0, features.valid.shape)
        distances.masked_fill_(~features.valid[..., None], torch.inf)
        if labels is not None:
            foreign = labels[:, None, None] != torch.from_numpy(self.classes)
            distances.masked_fill_(foreign, torch.inf)
        index = torch.from_numpy(self.concepts).to(distances.device).expand_as(distances)
        nearest = distances.new_full((*features.valid.shape, len(self)), torch.inf)
        return torch.scatter_reduce(nearest, 2, index, distances, "amin").transpose(1, 2)

    def regions(self, features: Features) -> Tensor:
        """(B, K, S) bool: the one segment that looks most like each concept."""
        reach = self.reach(features)
        best = torch.zeros_like(reach, dtype=torch.bool).scatter_(2, reach.argmin(2, True), True)
        return best & features.valid[:, None]
