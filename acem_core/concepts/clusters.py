"""Clusters of one class's segments: the candidates for concepts."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from acem_core.arrays import Floats, Ints


@dataclass(frozen=True)
class Cluster:
    """M segments of one class that lie close together in the activation space."""

    label: int
    """The class whose images they come from."""
    centre: Floats
    """(D,) the mean of the members that the clusterer found."""
    members: Ints
    """(M, 2) each member's training image and segment, the nearest to the centre first."""
    distances: Floats
    """(M,) from the centre."""
    areas: Floats
    """(M,) the share of its image that each member covers."""

    @classmethod
    def around(cls, label: int, points: Floats, members: Ints, areas: Floats) -> Self:
        """From its members' (M, D) points, in any order."""
        centre = points.mean(0)
        offsets = points - centre
        distances = np.sqrt(np.vecdot(offsets, offsets))
        order = np.argsort(distances, kind="stable")
        return cls(label, centre, members[order], distances[order], areas[order])

    def __len__(self) -> int:
        return len(self.members)

    @property
    def images(self) -> Ints:
        """The distinct training images that the members come from."""
        return np.unique(self.members[:, 0])

    def nearest(self, count: int) -> Self:
        """The cluster trimmed to the `count` members nearest its centre."""
        return replace(
            self,
            members=self.members[:count],
            distances=self.distances[:count],
            areas=self.areas[:count],
        )

    def drop(self, reason: str) -> "Dropped":
        return Dropped(self, reason)


@dataclass(frozen=True)
class Dropped:
    cluster: Cluster
    reason: str
    by: str = ""
    """The filter's name, which the core fills in."""
