"""The class weights: sparse, never negative, and no more of them than the task needs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.functional import cross_entropy, embedding_bag

from acem_core.api import AcemError

T = TypeVar("T")

NO_CONCEPT = (
    "The grounded head found no concept that tells the classes apart. Check that the classes "
    "differ visibly, or try a larger images.size or another space."
)
ACCURACY_SLACK = 0.002
LOSS_SLACK = 0.02
"""A simpler model is taken if it is this close to the best in accuracy, and in relative loss."""
CLEAR_GAIN, CLEAR_MARGIN = 0.15, 0.02
"""Another kind of model must lower the held-out loss by this share, and by this much more."""
SPARSITY = 0.002
LOOSE = 30.0
"""The deviation of any weight's prior. A rule such as a sum takes large ones."""
ALL_PARTS, BETWEEN_PARTS, WITHIN_PART = 4.0, 0.5, 0.1
"""The same for the sum of a class that has looks, and for differences between looks. Any one part
tells a few images apart: it would get all the weight, and a trace would count as certainty."""
WORK = 2e9
"""Scores that one fit may compute, which bounds its steps on large problems."""


@dataclass(frozen=True)
class Evidence:
    """The concept values of N images: `fitted` training images, then validation images."""

    values: Tensor
    """(N, K)"""
    labels: Tensor
    """(N,)"""
    fitted: int
    class_weights: Tensor
    """(C,) how much all of a class's images count together."""
    parts: Tensor | None = None
    """(K,) the part that each concept is a look of, or -1. A class has few images to fit its
    weights on, so those of one part are held near their mean."""
    deviation: float = LOOSE

    def importance(self, rows: slice) -> Tensor:
        """What each of these images counts for, with a mean of 1."""
        labels = self.labels[rows]
        weights = self.class_weights[labels] / labels.bincount()[labels]
        return weights / weights.mean()


@dataclass(frozen=True)
class Predictor:
    weight: Tensor
    """(C, K)"""
    bias: Tensor
    """(C,)"""
    loss: float
    accuracy: float
    """Both over all the evidence."""

    def clearly_beats(self, usual: "Predictor") -> bool:
        """In errors too: turning confident mistakes into ties lowers the loss alone."""
        fewer_errors = 1 - self.accuracy <= (1 - CLEAR_GAIN) * (1 - usual.accuracy) + ACCURACY_SLACK
        return fewer_errors and clearly_less(self.loss, usual.loss)


def fit_predictor(evidence: Evidence, priority: Tensor, per_class: int) -> Predictor:
    """Each class weighs the `per_class` concepts of highest (C, K) priority, if that is above 0."""
    if not priority.numel():
        raise AcemError(NO_CONCEPT)
    ranked = priority.sort(dim=1, descending=True, stable=True)
    support, allowed = ranked.indices[:, :per_class], ranked.values[:, :per_class] > 0
    train, classes = slice(evidence.fitted), len(priority)
    columns, importance = evidence.values[train].T.contiguous(), evidence.importance(train)

    parts = torch.full_like(support, -1) if evidence.parts is None else evidence.parts[support]
    voting = allowed & (parts >= 0)
    families = [allowed & (parts == part) for part in parts[voting].unique()]

    def split(flat: Tensor) -> tuple[Tensor, Tensor]:
        return flat[classes:].view_as(support), flat[:classes]

    def score(flat: Tensor, values: Tensor) -> Tensor:
        """(C, N) from (K, N)."""
        weights, bias = split(flat)
        sums = embedding_bag(support, values, per_sample_weights=weights, mode="sum")
        return sums.add_(bias[:, None])

    def objective(point: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        flat = torch.tensor(point, dtype=torch.float32, requires_grad=True)
        weights, bias = split(flat)
        loss = _losses(score(flat, columns), evidence.labels[train]) @ importance
        loss = loss + SPARSITY * weights.sum() + flat.square().sum() / (2 * evidence.deviation**2)
        odds = weights.sum(1) - np.log(classes)  # Against all the other classes.
        loss = loss + odds[voting.any(1)].square().sum() / (2 * ALL_PARTS**2)
        loss = loss + _spread(weights[voting], BETWEEN_PARTS)
        for alike in (bias[voting.any(1)], *(weights[family] for family in families)):
            loss = loss + _spread(alike, WITHIN_PART)
        return loss.item(), torch.autograd.grad(loss, flat)[0].double().numpy()

    ceilings = np.where(allowed.flatten(), np.inf, 0)
    bounds = [(-np.inf, np.inf)] * classes + [(0, ceiling) for ceiling in ceilings]
    start = np.concatenate([np.zeros(classes), allowed.flatten().numpy()])
    steps = int(np.clip(WORK / (evidence.fitted * support.numel()), 30, 600))
    with torch.enable_grad():
        result = minimize(objective, start, jac=True, bounds=bounds, options={"maxiter": steps})
    best = torch.tensor(result.x, dtype=torch.float32)
    (weights, bias), scores = split(best), score(best, evidence.values.T.contiguous())
    shares = evidence.importance(slice(None)) / len(evidence.labels)
    return Predictor(
        torch.zeros(priority.shape).scatter_(1, support, weights),
        bias.clone(),
        float(_losses(scores, evidence.labels) @ shares),
        float((scores.argmax(0) == evidence.labels).float() @ shares),
    )


def _losses(scores: Tensor, labels: Tensor) -> Tensor:
    """(N,) from (C, N) scores as they lie: transposing them would take most of a fit's time."""
    return cross_entropy(scores[None], labels[None], reduction="none")[0]


def _spread(weights: Tensor, deviation: float) -> Tensor:
    return (weights - weights.sum() / max(len(weights), 1)).square().sum() / (2 * deviation**2)


def clearly_less(loss: float, usual: float) -> bool:
    return loss < (1 - CLEAR_GAIN) * usual - CLEAR_MARGIN


def simplest(options: Iterable[tuple[T, Predictor]]) -> tuple[T, Predictor]:
    """The first option that is as good as the best, or nearly; give the simplest first."""
    tried = list(options)
    best = min((predictor for _, predictor in tried), key=lambda predictor: predictor.loss)
    return next(
        (option, predictor)
        for option, predictor in tried
        if predictor.accuracy >= best.accuracy - ACCURACY_SLACK
        and predictor.loss <= (1 + LOSS_SLACK) * best.loss + 0.002
    )


def fewest_per_class(
    evidence: Evidence, priority: Tensor, limit: int | str, least: int = 1
) -> tuple[int, Predictor]:
    """The predictor with `limit` concepts a class, or for "auto" with the fewest that will do."""
    most = max(1, int((priority > 0).sum(1).max()))
    sizes = [min(size, most) for size in (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32) if size >= least]
    sizes = [min(limit, most)] if isinstance(limit, int) else sorted(set(sizes))
    return simplest((size, fit_predictor(evidence, priority, size)) for size in sizes)
