"""The filter's options, and its verdict on each cluster."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from acem_core.api import Cluster, Dropped, Filter, Floats, progress

if TYPE_CHECKING:
    from acem_core.api import FilterContext


class Tcav(Filter):
    """Keeps the clusters that the black box is more sensitive to than to random ones (TCAV)."""

    name = "tcav"

    method: Literal["region", "ace"] = Field(
        "region",
        description="`region` takes the derivative where the concept lies, with one pass an image. "
        "`ace` is ACE's procedure, with one pass a patch.",
    )
    layer: str | None = Field(
        None, description="An inner layer of the encoder; by default, one three quarters along."
    )
    examples: int = Field(40, ge=2, description="The most members, or random examples, in a CAV.")
    counterparts: int = Field(20, ge=2, description="Random sets, each of which gives a CAV.")
    alpha: float = Field(0.05, gt=0, lt=1, description="The level of the one-sided paired t-test.")

    def apply(self, clusters: list[Cluster], context: FilterContext) -> list[Cluster | Dropped]:
        scores = self.scores(clusters, context)
        return [self._judge(c, *pair) for c, pair in zip(clusters, scores, strict=True)]

    def scores(self, clusters: list[Cluster], context: FilterContext) -> Floats:
        """(clusters, 2, counterparts): each one's TCAV scores, and those of random concepts."""
        from acem_tcav.scorers import AceScorer, RegionScorer

        scorer = (RegionScorer if self.method == "region" else AceScorer)(self, context)
        labels = np.array([cluster.label for cluster in clusters])
        scores = np.empty((len(clusters), 2, self.counterparts), np.float32)
        with progress("TCAV", len(clusters)) as advance:
            for label in np.unique(labels).tolist():
                own = np.flatnonzero(labels == label)
                scores[own, 0], scores[own, 1] = scorer.score(label, [clusters[i] for i in own])
                advance(len(own))
        return scores

    def _judge(self, cluster: Cluster, scores: Floats, random: Floats) -> Cluster | Dropped:
        from scipy.stats import t

        gains = scores - random
        error = max(float(gains.std(ddof=1)) / len(gains) ** 0.5, 1e-9)
        p = float(t.sf(gains.mean() / error, len(gains) - 1))
        if p < self.alpha:
            return cluster
        return cluster.drop(
            f"its TCAV score of {scores.mean():.2f} is not clearly above the {random.mean():.2f} "
            f"of random concepts (p = {p:.2f})"
        )
