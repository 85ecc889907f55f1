"""Checks for clusterers and filters."""

import numpy as np

from acem_core.arrays import Floats
from acem_core.components.kinds import Clusterer, Filter
from acem_core.concepts.clusters import Cluster, Dropped
from acem_core.conformance import examples
from acem_core.conformance.check import Check, require


def _blobs() -> Floats:
    """100 points near one corner, then 100 near another."""
    points = np.random.default_rng(0).normal(size=(200, 8)).astype(np.float32)
    points[:100, 0] += 30
    points[100:, 1] += 30
    return points


def numbers_every_point(clusterer: Clusterer) -> None:
    numbers = clusterer.cluster(_blobs(), 0)
    require(numbers.shape == (200,) and numbers.dtype.kind == "i", "Return an integer a point.")
    require(numbers.min() >= -1, "Cluster numbers start at 0, and -1 is noise.")


def keeps_distant_groups_apart(clusterer: Clusterer) -> None:
    for count in (None, 2):
        first, second = (set(h) - {-1} for h in np.split(clusterer.cluster(_blobs(), 0, count), 2))
        require(first and second and not first & second, "Two far-apart groups must be told apart.")


def takes_few_or_equal_points(clusterer: Clusterer) -> None:
    for points in (_blobs()[:1], _blobs()[:2], np.ones((50, 8), np.float32)):
        require(len(clusterer.cluster(points, 0)) == len(points), "Return an integer a point.")


def clusters_the_same_twice(clusterer: Clusterer) -> None:
    first, second = (clusterer.cluster(_blobs(), 7) for _ in range(2))
    require(np.array_equal(first, second), "The same seed must give the same clusters.")


def _results(each: Filter) -> list[Cluster | Dropped]:
    return each.apply(examples.clusters(), examples.filter_context())


def answers_for_every_cluster(each: Filter) -> None:
    given, results = examples.clusters(), _results(each)
    require(len(results) == len(given), "Return one result a cluster; use `cluster.drop(reason)`.")
    for before, result in zip(given, results, strict=True):
        after = result.cluster if isinstance(result, Dropped) else result
        members = set(map(tuple, after.members)) <= set(map(tuple, before.members))
        require(len(after) and members, "Each result is its cluster, in order, or a part of it.")


def gives_reasons(each: Filter) -> None:
    reasons = [result.reason for result in _results(each) if isinstance(result, Dropped)]
    require(all(reason.strip() for reason in reasons), "The report shows why each was dropped.")


def filters_the_same_twice(each: Filter) -> None:
    first, second = (
        [r.reason if isinstance(r, Dropped) else r.members.tolist() for r in _results(each)]
        for _ in range(2)
    )
    require(first == second, "Draw random numbers from `context.seed`.")


CLUSTERER: list[Check] = [
    numbers_every_point,
    keeps_distant_groups_apart,
    takes_few_or_equal_points,
    clusters_the_same_twice,
]
FILTER: list[Check] = [answers_for_every_cluster, gives_reasons, filters_the_same_twice]
