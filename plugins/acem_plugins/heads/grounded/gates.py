"""Fitting linear gates that sort segments into kinds, or into none."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.functional import pad

PENALTY = 1e-3
STEPS = 40


def fit_gate(points: Tensor, kinds: Tensor, count: int) -> Tensor:
    """(count, D + 1) by logistic regression on (N, D) points; a kind of `count` means none."""
    centre = points.mean(0)
    # One scale for all spaces, so that one penalty serves them.
    scale = 10 / (points - centre).square().sum(1).mean().sqrt().clamp(min=1e-6)
    inputs, rows = pad((points - centre) * scale, (0, 1), value=1), torch.arange(len(points))

    def unflatten(flat: NDArray[np.float64]) -> Tensor:
        return torch.tensor(flat, dtype=torch.float32).view(count + 1, -1)

    def objective(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        weights = unflatten(flat)
        logs = (weights @ inputs.T).log_softmax(0)
        errors = logs.clamp(min=-30).exp()
        errors[kinds, rows] -= 1
        slopes = pad(weights[:, :-1], (0, 1))
        loss = PENALTY * slopes.square().sum() - logs[kinds, rows].mean()
        gradient = 2 * PENALTY * slopes + errors @ inputs / len(inputs)
        return float(loss), gradient.flatten().double().numpy()

    start = np.zeros((count + 1) * inputs.shape[1])
    result = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": STEPS})
    weights = unflatten(result.x)
    gate = weights[:-1] - weights[-1]
    slopes = gate[:, :-1] * scale
    return torch.cat([slopes, (gate[:, -1] - slopes @ centre)[:, None]], 1)
