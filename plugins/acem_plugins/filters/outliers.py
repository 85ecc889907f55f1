"""ACE's rules for which clusters are concepts."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from pydantic import Field

from acem_core.api import Cluster, Dropped, Filter

if TYPE_CHECKING:
    from acem_core.api import FilterContext


class Outliers(Filter):
    """ACE's rules: drop clusters that are small or come from few images, and trim the rest."""

    name = "outliers"

    min_members: int | None = Field(
        None,
        ge=0,
        description="A cluster needs more members than this. By default, the number of its "
        "class's discovery images, which is ACE's 40 for a class that has that many.",
    )
    min_images: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Keep any cluster found in more than this share of its class's images, and "
        "where none is, those found in the most. ACE's rules also want few members an image, which "
        "a fine grid never gives.",
    )
    keep: int = Field(40, ge=1, description="Keep this many members, the nearest to the centre.")

    def apply(self, clusters: list[Cluster], context: FilterContext) -> list[Cluster | Dropped]:
        # The clusters of a class with few images can each follow one image.
        widest: Counter[int] = Counter()
        for cluster in clusters:
            widest[cluster.label] = max(widest[cluster.label], len(cluster.images))
        rows = context.discovery_rows
        return [self._judge(c, len(rows[c.label]), widest[c.label]) for c in clusters]

    def _judge(self, cluster: Cluster, seen: int, widest: int) -> Cluster | Dropped:
        members, images = len(cluster), len(cluster.images)
        least = seen if self.min_members is None else self.min_members
        if members <= least:
            return cluster.drop(f"only {members} segments, and it needs more than {least}")
        common = images > 0.5 * members
        fairly_common = images > 0.25 * members and images > 0.25 * seen
        popular = images > 0.1 * members and images > 0.5 * seen
        widespread = self.min_images is not None and (
            images > self.min_images * seen or images == widest
        )
        if common or fairly_common or popular or widespread:
            return cluster.nearest(self.keep)
        return cluster.drop(f"its {members} segments come from only {images} of {seen} images")
