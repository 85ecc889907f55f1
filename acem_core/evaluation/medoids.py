"""Alternating k-medoids at many cluster counts, sharing the work between them."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist, squareform

from acem_core.arrays import Bools, Floats, Ints

Doubles: TypeAlias = NDArray[np.float64]
MAX_ITERATIONS = 300


def clusterings(points: Floats, counts: Sequence[int]) -> Iterator[Ints]:
    """(N,) cluster numbers of (N, m) points for each of the rising `counts`.

    Each starts from the points with the least summed distance to all others. Equal points count
    as one, with a weight: tied medoids would otherwise leave clusters empty.
    """
    unique, inverse, repeats = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    weights = repeats.astype(np.float64)
    if points.shape[1] == 1:
        yield from (each[inverse] for each in _on_a_line(unique[:, 0], weights, counts))
        return
    distances = _distances(unique)
    central = np.argsort(distances @ weights, kind="stable")
    # The starts are nested, so each first assignment extends the one before.
    medoid_of, reach = np.zeros(len(unique), np.int64), np.full(len(unique), np.inf)
    placed = 0
    for count in counts:
        if count >= len(unique):
            yield inverse
            continue
        _offer(distances, central[placed:count], medoid_of, reach)
        placed = count
        yield _refine(distances, weights, medoid_of.copy(), reach.copy())[inverse]


def _on_a_line(values: Floats, weights: Doubles, counts: Sequence[int]) -> Iterator[Ints]:
    """The same for sorted scalars, where clusters are intervals and medoids are medians. It needs
    many more rounds there, but no distance matrix."""
    line = values.astype(np.float64)
    below = np.concatenate([[0], weights.cumsum()])
    moments = (weights * line).cumsum()
    summed = line * (2 * below[1:] - below[-1]) + moments[-1] - 2 * moments
    central = np.argsort(summed, kind="stable")
    for count in counts:
        medoids = np.sort(central[:count])
        edges = np.full(len(medoids) + 1, len(line))
        edges[0] = 0
        for _ in range(MAX_ITERATIONS):
            edges[1:-1] = line.searchsorted((line[medoids[1:]] + line[medoids[:-1]]) / 2, "right")
            half = (below[edges[:-1]] + below[edges[1:]]) / 2
            # Where two members tie as the median, a medoid that is one of them stays.
            beaten = (below[medoids + 1] < half) | (below[medoids] > half)
            if not beaten.any():
                break
            medoids[beaten] = below.searchsorted(half[beaten]) - 1
        yield np.repeat(np.arange(len(medoids)), np.diff(edges))


def _distances(points: Floats) -> Doubles:
    if points.shape[1] <= 32:
        return np.asarray(squareform(pdist(points)), np.float64)
    centred = points - points.mean(0, dtype=np.float64)
    squares = np.square(centred).sum(1)
    matrix = np.sqrt((squares[:, None] + squares - 2 * centred @ centred.T).clip(min=1e-24))
    np.fill_diagonal(matrix, 0)
    return np.asarray(matrix, np.float64)


def _offer(
    distances: Doubles,
    medoids: Ints,
    medoid_of: Ints,
    reach: Doubles,
) -> None:
    """Hand each point to the nearest of `medoids` if that beats its own, in place."""
    if len(medoids):
        rows = distances[medoids]
        nearest = rows.min(0)
        won = np.flatnonzero(nearest < reach)
        medoid_of[won], reach[won] = medoids[rows[:, won].argmin(0)], nearest[won]


def _refine(
    distances: Doubles,
    weights: Doubles,
    medoid_of: Ints,
    reach: Doubles,
) -> Ints:
    """Only clusters whose members changed can get a new medoid, and only moved medoids can win
    or lose points, so each round touches little."""
    size = len(medoid_of)
    stirred = np.ones(size, bool)
    for _ in range(MAX_ITERATIONS):
        old, new = _better_medoids(distances, weights, medoid_of, stirred)
        if not len(old):
            break
        before = np.arange(size)
        before[old] = new
        before = before[medoid_of]
        orphans = np.flatnonzero(before != medoid_of)
        medoid_of[orphans] = before[orphans]
        # A point that its moved medoid came closer to cannot prefer one that stayed.
        moved = distances[before[orphans], orphans]
        loose = orphans[moved > reach[orphans]]
        reach[orphans] = moved
        medoids = np.flatnonzero(medoid_of == np.arange(size))
        block = distances.take(loose[:, None] * size + medoids)
        medoid_of[loose], reach[loose] = medoids[block.argmin(1)], block.min(1)
        _offer(distances, new, medoid_of, reach)
        changed = medoid_of != before
        stirred[:] = False
        stirred[medoid_of[changed]] = stirred[before[changed]] = True
    return medoid_of


def _better_medoids(
    distances: Doubles,
    weights: Doubles,
    medoid_of: Ints,
    stirred: Bools,
) -> tuple[Ints, Ints]:
    """Among the stirred clusters, the medoids that a member strictly beats, and those members."""
    members = np.flatnonzero(stirred[medoid_of])
    members = members[np.argsort(medoid_of[members], kind="stable")]
    if not len(members):
        return members, members
    owners = medoid_of[members]
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    sizes = np.diff(starts, append=len(members))
    costs = np.empty(len(members))
    large = sizes > 48
    for start, count in zip(starts[large].tolist(), sizes[large].tolist(), strict=True):
        group = members[start : start + count]
        costs[start : start + count] = distances[group].take(group, 1) @ weights[group]
    # The small clusters all at once, as one flat list of their pairs.
    small = np.flatnonzero(np.repeat(~large, sizes))
    if len(small):
        lengths = np.repeat(sizes, sizes)[small]
        offsets = np.cumsum(lengths) - lengths
        shifts = np.repeat(np.repeat(starts, sizes)[small] - offsets, lengths)
        partners = members[shifts + np.arange(len(shifts))]
        pairs = distances.take(np.repeat(members[small] * len(distances), lengths) + partners)
        costs[small] = np.add.reduceat(pairs * weights[partners], offsets)
    least = np.minimum.reduceat(costs, starts)
    tied = np.flatnonzero(costs <= np.repeat(least, sizes) * (1 + 1e-9))
    winners = members[tied[np.searchsorted(tied, starts)]]
    beaten = costs[members == owners] > least * (1 + 1e-9)
    return owners[starts][beaten], winners[beaten]
