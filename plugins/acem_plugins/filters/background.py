"""The paper's suggestion for background concepts: judge by class frequencies and concept sizes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from acem_core.api import Cluster, Dropped, Filter, Floats, Ints

if TYPE_CHECKING:
    from acem_core.api import FilterContext

REFERENCE_IMAGES = 1500
"""How many discovery images, of all classes, each cluster is looked for in."""


class Background(Filter):
    """Drops clusters that other classes have too, and those that fill their images."""

    name = "background"

    max_elsewhere: float = Field(
        0.33, gt=0, description="How often other classes may have it, relative to its own class."
    )
    max_cover: float = Field(
        0.85, gt=0, le=1, description="The share of its images that its members may cover."
    )

    def apply(self, clusters: list[Cluster], context: FilterContext) -> list[Cluster | Dropped]:
        centres = np.stack([cluster.centre for cluster in clusters])
        labels = np.array([cluster.label for cluster in clusters])
        # A cluster counts as present at the distance at which half of its own class has it.
        reach, cover = np.empty(len(clusters), np.float32), np.empty(len(clusters))
        for label in np.unique(labels):
            own, rows = np.flatnonzero(labels == label), context.discovery_rows[label]
            reach[own] = np.median(_nearest(context, rows, centres[own]), axis=0)
            masks = context.segments.take(rows, masks=True).masks.numpy()
            for index in own:
                images, segments = clusters[index].members.T
                shown = (masks[rows.searchsorted(i), segments[images == i]] for i in set(images))
                cover[index] = np.mean([each.any(0).mean() for each in shown])
        everyone = np.concatenate(context.discovery_rows)
        sample = np.random.default_rng(context.seed).permutation(everyone)[:REFERENCE_IMAGES]
        foreign = context.labels[sample, None] != labels
        present = _nearest(context, sample, centres) <= reach
        elsewhere = (present & foreign).sum(0) / foreign.sum(0).clip(min=1) / 0.5
        return list(map(self._judge, clusters, elsewhere, cover))

    def _judge(self, cluster: Cluster, elsewhere: float, cover: float) -> Cluster | Dropped:
        if elsewhere > self.max_elsewhere:
            return cluster.drop(f"other classes have it {elsewhere:.0%} as often as its own")
        if cover > self.max_cover:
            return cluster.drop(f"it covers {cover:.0%} of the images that it comes from")
        return cluster


def _nearest(context: FilterContext, rows: Ints, centres: Floats) -> Floats:
    """(images, centres) the distance to each image's nearest segment."""
    import torch

    points = torch.from_numpy(centres)[None]
    parts = [
        torch.cdist(batch.segments, points).masked_fill_(~batch.valid[..., None], np.inf).amin(1)
        for _, batch in context.segments.batches(rows, size=8)
    ]
    return torch.cat(parts).numpy()
