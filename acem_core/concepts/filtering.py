"""What a filter may look at, and the running of filters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from acem_core.arrays import Bools, Ints, Pixels, Size
from acem_core.components.kinds import Filter
from acem_core.concepts.clusters import Cluster, Dropped
from acem_core.data.dataset import ImageSource
from acem_core.data.images import read_pixels
from acem_core.errors import AcemError
from acem_core.features.readout import cut_patch
from acem_core.features.table import FeatureTable

if TYPE_CHECKING:
    from acem_core.heads.blackbox import BlackBox


@dataclass(frozen=True)
class FilterContext:
    """The N training images of all classes. Rows and members index into them."""

    classes: tuple[str, ...]
    images: Sequence[ImageSource]
    labels: Ints
    """(N,)"""
    segments: FeatureTable
    discovery_rows: list[Ints]
    """For each class, the images whose segments were clustered."""
    size: Size
    """The working size."""
    seed: int
    blackbox: Callable[[], BlackBox]
    """Trained when first asked for."""

    def pixels(self, rows: Ints) -> Pixels:
        """(len(rows), H, W, 3) at the working size."""
        return np.stack([read_pixels(self.images[row], self.size) for row in rows])

    def masks(self, members: Ints) -> Bools:
        """(M, h, w) for (M, 2) members."""
        masks = self.segments.take(members[:, 0], masks=True).masks.numpy()
        chosen: Bools = masks[np.arange(len(members)), members[:, 1]]
        return chosen

    def patches(self, members: Ints) -> Pixels:
        """(M, H, W, 3) each member cut out as in ACE and stretched to the working size."""
        pairs = zip(self.pixels(members[:, 0]), self.masks(members), strict=True)
        return np.stack([cut_patch(image, mask, self.size) for image, mask in pairs])


def apply_filters(
    filters: Sequence[Filter], clusters: list[Cluster], context: FilterContext
) -> tuple[list[Cluster], list[Dropped]]:
    dropped: list[Dropped] = []
    for each in filters:
        results = list(each.apply(clusters, context)) if clusters else []
        if sum(isinstance(result, Cluster | Dropped) for result in results) != len(clusters):
            raise AcemError(
                f"The filter '{each.name}' must return each cluster, or `cluster.drop(reason)` "
                "in its place."
            )
        clusters = [result for result in results if isinstance(result, Cluster)]
        dropped += [replace(r, by=each.name) for r in results if isinstance(r, Dropped)]
    return clusters, dropped
