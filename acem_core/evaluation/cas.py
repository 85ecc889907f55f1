"""The concept alignment score of Espinosa Zarlenga et al. (2022)."""

import numpy as np
from scipy.special import xlogy

from acem_core.arrays import Bools, Floats, Ints
from acem_core.evaluation.medoids import clusterings
from acem_core.progress import progress

GRID_POINTS = 50
MAX_IMAGES = 10_000
"""Distances between all pairs must fit in memory, so a larger split is sampled."""


def cas(representations: Floats, truth: Bools, partner: Ints, seed: int = 0) -> tuple[float, float]:
    """CAS, and what it would be if the labels were shuffled among the images.

    `representations` is (N, K, m) and `truth` (N, T); true concept t is judged by representation
    `partner[t]`. Concepts that never vary are left out, since any clustering is pure for them.
    """
    shuffled = truth[np.random.default_rng(seed).permutation(len(truth))]
    varying = truth.any(0) & ~truth.all(0)
    counts = np.linspace(2, len(truth), GRID_POINTS).astype(int).tolist()
    scores = np.zeros((2, truth.shape[1]))
    used = np.unique(partner[varying])
    with progress("Concept alignment", len(used)) as advance:
        for column in used:
            judged = varying & (partner == column)
            labels = np.concatenate([truth[:, judged], shuffled[:, judged]], axis=1)
            curve = [
                homogeneity(labels, c) for c in clusterings(representations[:, column], counts)
            ]
            scores[:, judged] = (np.trapezoid(curve, axis=0) / (GRID_POINTS - 1)).reshape(2, -1)
            advance(1)
    real, chance = scores[:, varying].mean(1).tolist()
    return real, chance


def homogeneity(labels: Bools, clusters: Ints) -> Floats:
    """1 - H(label | cluster) / H(label) for each column of (N, T) labels."""
    rows, columns = labels.nonzero()
    sizes = np.bincount(clusters)[:, None]
    cells = clusters[rows] * labels.shape[1] + columns
    positives = np.bincount(cells, minlength=len(sizes) * labels.shape[1]).reshape(len(sizes), -1)
    table = xlogy(np.arange(len(labels) + 1), np.arange(len(labels) + 1))

    def entropy(on: Ints, total: Ints) -> Floats:
        summed: Floats = (table[total] - table[on] - table[total - on]).sum(0)
        return summed

    return 1 - entropy(positives, sizes) / entropy(positives.sum(0)[None], sizes.sum(0)[None])
