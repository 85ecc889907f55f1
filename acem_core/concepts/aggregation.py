"""From the clusters of all classes to one bank of concepts."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
from sklearn.metrics import silhouette_score
from threadpoolctl import threadpool_limits

from acem_core.arrays import Floats, Ints
from acem_core.concepts.bank import ConceptBank
from acem_core.concepts.clusters import Cluster
from acem_core.features.table import FeatureTable
from acem_core.recipe.model import ConceptSettings

CLEAR_SILHOUETTE = 0.5
MOST_CLEAR_GROUPS = 40


def aggregate(
    clusters: list[Cluster], segments: FeatureTable, settings: ConceptSettings, seed: int
) -> ConceptBank:
    centres, radii = zip(*_spheres(clusters, segments, settings.radius_quantile), strict=True)
    classes = np.array([cluster.label for cluster in clusters])
    with threadpool_limits(1):
        numbers = _merge(np.stack(centres), len(set(classes)), settings, seed)
    # A cluster that the aggregator calls noise is simply like no other.
    numbers = np.where(numbers < 0, numbers.max() + 1 + np.arange(len(numbers)), numbers)
    concepts = np.unique(numbers, return_inverse=True)[1]
    return ConceptBank(
        np.stack(centres), np.array(radii, np.float32), classes, concepts, tuple(clusters)
    )


def _spheres(
    clusters: list[Cluster], segments: FeatureTable, quantile: float
) -> Iterator[tuple[Floats, float]]:
    """The centroid of the members that the filters kept, and how far they reach from it."""
    for _, group in groupby(clusters, lambda cluster: cluster.label):
        members = [cluster.members for cluster in group]
        rows = np.unique(np.concatenate(members)[:, 0])
        features = segments.take(rows).segments.numpy()
        for images, places in (each.T for each in members):
            points = features[np.searchsorted(rows, images), places]
            centre = points.mean(0)
            yield centre, float(np.quantile(np.linalg.norm(points - centre, axis=1), quantile))


def _merge(centres: Floats, classes: int, settings: ConceptSettings, seed: int) -> Ints:
    if settings.count != "auto":
        return settings.aggregator.cluster(centres, seed, min(settings.count, len(centres)))
    # Where the clusters fall into a few clear groups, as digits do, those are the concepts.
    best, clearest = None, CLEAR_SILHOUETTE
    if len(centres) <= 25 * MOST_CLEAR_GROUPS:
        for count in range(2, min(MOST_CLEAR_GROUPS, len(centres) // 2) + 1):
            numbers = settings.aggregator.cluster(centres, seed, count)
            if len(set(numbers)) > 1 and (score := silhouette_score(centres, numbers)) > clearest:
                best, clearest = numbers, score
    if best is not None:
        return best
    return settings.aggregator.cluster(centres, seed, min(len(centres), max(32, 3 * classes)))
