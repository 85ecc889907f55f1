"""Pairing one set of concepts with another by when they are present."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment

from acem_core.arrays import Bools, Floats, Ints


def f1_matrix(first: Bools, second: Bools) -> Floats:
    """(A, B) the F1 between each column of (N, A) and each of (N, B); 0 if both are never on."""
    both = first.T.astype(np.float32) @ second.astype(np.float32)
    scores: Floats = 2 * both / np.maximum(first.sum(0)[:, None] + second.sum(0), 1)
    return scores


@dataclass(frozen=True)
class Matching:
    true: Ints
    """(P,) the true concepts that have a partner."""
    found: Ints
    """(P,) their partners: no concept serves twice."""
    closest: Ints
    """(true concepts,) the partner or, for those without one, the best match of all."""

    @classmethod
    def best(cls, truth: Bools, present: Bools) -> Self:
        """The one-to-one pairing with the highest total F1."""
        scores = f1_matrix(truth, present)
        true, found = linear_sum_assignment(scores, maximize=True)
        closest = scores.argmax(1)
        closest[true] = found
        return cls(true, found, closest)

    def mean_f1(self, truth: Bools, present: Bools) -> float:
        """Over the true concepts that occur; one without a partner scores 0."""
        scores = np.zeros(truth.shape[1])
        scores[self.true] = f1_matrix(truth, present)[self.true, self.found]
        return float(scores[truth.any(0)].sum() / max(truth.any(0).sum(), 1))
