"""k-means, the paper's clusterer."""

import warnings

import numpy as np
from pydantic import Field

from acem_core.api import Clusterer, Floats, Ints

LEAST_AXES = 32
AXES_A_CLUSTER = 2
"""k centres span only k - 1 directions, and those lie near the points' principal axes."""
AXES_SAMPLE = 1000
FULL_STEPS = 2
MANY_CLUSTERS = 1000
"""From here, k-means++ draws one candidate a centre: comparing several takes most of the time."""


class KMeans(Clusterer):
    """k-means, as in ACE and the paper."""

    name = "kmeans"

    k: int = Field(25, ge=1, description="Clusters a class. Aggregation uses `concepts.count`.")
    restarts: int = Field(1, ge=1, description="Keep the best of this many starts.")

    def cluster(self, points: Floats, seed: int, count: int | None = None) -> Ints:
        count = min(count or self.k, len(points))
        axes = max(LEAST_AXES, AXES_A_CLUSTER * count)
        if 2 * axes > points.shape[1] or len(points) <= AXES_SAMPLE:
            return self._lloyd(points, count, seed, 1e-4)
        # Nearly all the steps are taken along a few axes, and only the last in the whole space.
        numbers = self._lloyd(points @ _principal_axes(points, axes, seed), count, seed, 1e-2)
        for _ in range(FULL_STEPS):
            numbers = _step(points, numbers)
        return numbers

    def _lloyd(self, points: Floats, count: int, seed: int, tolerance: float) -> Ints:
        from sklearn import cluster, exceptions

        def starts(centred: Floats, count: int, random_state: np.random.RandomState) -> Floats:
            # Given float32, scikit-learn's k-means++ converts all points again for each centre.
            wide = centred.astype(np.float64)
            trials = 1 if count >= MANY_CLUSTERS else None
            _, rows = cluster.kmeans_plusplus(
                wide, count, random_state=random_state, n_local_trials=trials
            )
            return np.asarray(centred[rows])

        method = cluster.KMeans(
            count, init=starts, n_init=self.restarts, tol=tolerance, random_state=seed
        )
        with warnings.catch_warnings():
            # Equal points, as from blank images, just give fewer clusters.
            warnings.simplefilter("ignore", exceptions.ConvergenceWarning)
            return np.asarray(method.fit_predict(points), np.int64)


def _principal_axes(points: Floats, count: int, seed: int) -> Floats:
    """(D, count) orthonormal, spanning about the same as the first principal components."""
    from sklearn.utils.extmath import randomized_range_finder

    sample = points[np.random.default_rng(seed).choice(len(points), AXES_SAMPLE, replace=False)]
    sample -= sample.mean(0)
    return np.asarray(randomized_range_finder(sample.T, size=count, n_iter=1, random_state=seed))


def _step(points: Floats, numbers: Ints) -> Ints:
    """Move each centre to its members' mean, and each point to its nearest centre."""
    members = (np.unique(numbers)[:, None] == numbers).astype(points.dtype)
    centres = members @ points / members.sum(1, keepdims=True)
    # Measured from their own mean, so that a far origin does not swamp them in float32.
    origin = centres.mean(0)
    centres -= origin
    lengths = np.square(centres).sum(1) / 2 + centres @ origin
    return np.asarray((lengths - points @ centres.T).argmin(1))
