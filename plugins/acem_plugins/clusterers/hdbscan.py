"""Density-based clustering, which finds its own number of clusters."""

import numpy as np
from pydantic import Field

from acem_core.api import Clusterer, Floats, Ints


class Hdbscan(Clusterer):
    """HDBSCAN: dense groups become clusters, and the segments between them are left out."""

    name = "hdbscan"

    min_cluster_size: int = Field(15, ge=2, description="The fewest points in a cluster.")
    min_samples: int = Field(3, ge=1, description="Higher calls more points noise.")
    dimensions: int = Field(
        12, ge=1, description="Principal components to cluster in; density needs few dimensions."
    )
    leaves: bool = Field(
        True, description="Take the smallest stable clusters, instead of the most persistent."
    )

    def cluster(self, points: Floats, seed: int, count: int | None = None) -> Ints:
        from hdbscan import HDBSCAN
        from sklearn.decomposition import PCA

        # Aggregation merges cluster centres, where two that are alike already make a concept.
        least, samples = (2, 1) if count else (self.min_cluster_size, self.min_samples)
        if len(points) <= max(least, samples):
            return np.full(len(points), -1)
        if not np.ptp(points, axis=0).any():
            return np.zeros(len(points), np.int64)
        if min(points.shape) > self.dimensions:
            points = PCA(self.dimensions, random_state=seed).fit_transform(points)
        method = HDBSCAN(
            least,
            samples,
            cluster_selection_method="leaf" if self.leaves else "eom",
            core_dist_n_jobs=1,
        )
        return np.asarray(method.fit_predict(points.astype(np.float64)), np.int64)
