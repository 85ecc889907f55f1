"""k-means, the paper's clusterer."""

import warnings

import numpy as np
from pydantic import Field

from acem_core.api import Clusterer, Floats, Ints


class KMeans(Clusterer):
    """k-means, as in ACE and the paper."""

    name = "kmeans"

    k: int = Field(25, ge=1, description="Clusters a class. Aggregation uses `concepts.count`.")
    restarts: int = Field(1, ge=1, description="Keep the best of this many starts.")

    def cluster(self, points: Floats, seed: int, count: int | None = None) -> Ints:
        from sklearn import cluster, exceptions

        def starts(centred: Floats, count: int, random_state: np.random.RandomState) -> Floats:
            # Given float32, scikit-learn's k-means++ converts all points again for each centre.
            wide = centred.astype(np.float64)
            _, rows = cluster.kmeans_plusplus(wide, count, random_state=random_state)
            return np.asarray(centred[rows])

        method = cluster.KMeans(
            min(count or self.k, len(points)), init=starts, n_init=self.restarts, random_state=seed
        )
        with warnings.catch_warnings():
            # Equal points, as from blank images, just give fewer clusters.
            warnings.simplefilter("ignore", exceptions.ConvergenceWarning)
            return np.asarray(method.fit_predict(points), np.int64)
