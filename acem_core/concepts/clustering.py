"""Clustering the segments of each class."""

import numpy as np
from threadpoolctl import ThreadpoolController

from acem_core.arrays import Ints
from acem_core.components.kinds import Clusterer
from acem_core.concepts.clusters import Cluster
from acem_core.features.parallel import in_threads
from acem_core.features.table import FeatureTable
from acem_core.progress import progress


def discovery_sample(labels: Ints, classes: int, per_class: int, seed: int) -> list[Ints]:
    """For each class, the training rows that discovery looks at."""
    generator = np.random.default_rng(seed)
    order = np.argsort(labels, kind="stable")
    groups = np.split(order, np.cumsum(np.bincount(labels, minlength=classes))[:-1])
    return [np.sort(generator.permutation(rows)[:per_class]) for rows in groups]


def cluster_classes(
    segments: FeatureTable, sample: list[Ints], clusterer: Clusterer, seed: int, workers: int
) -> list[Cluster]:
    """A class a core. Each has one thread, so its sums are the same on every machine."""
    libraries = ThreadpoolController()

    def cluster(label: int, rows: Ints) -> list[Cluster]:
        with libraries.limit(limits=1):  # OpenMP keeps a limit for each thread.
            return _cluster_class(segments, rows, label, clusterer, seed)

    clusters = []
    # Not OpenMP here: torch would take that limit for its own setting, and keep it afterwards.
    with progress("Clustering", len(sample)) as advance, libraries.limit(limits=1, user_api="blas"):
        for found in in_threads(cluster, enumerate(sample), workers):
            clusters += found
            advance(1)
    return clusters


def _cluster_class(
    segments: FeatureTable, rows: Ints, label: int, clusterer: Clusterer, seed: int
) -> list[Cluster]:
    features = segments.take(rows)
    chosen = features.valid
    points, areas = features.segments[chosen].numpy(), features.areas[chosen].numpy()
    members = chosen.nonzero().numpy()
    members[:, 0] = rows[members[:, 0]]
    if not len(points):
        return []
    numbers = clusterer.cluster(points, seed)
    groups = (numbers == number for number in np.unique(numbers[numbers >= 0]))
    return [Cluster.around(label, points[each], members[each], areas[each]) for each in groups]
