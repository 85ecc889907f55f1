"""Logistic regression on a frozen encoder, with its penalty chosen on validation data."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from acem_core.api import Examples, Features, Targets, Task
from acem_plugins.heads.blackbox_module import BlackBoxModule

PENALTIES = (100.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1)
"""The weight of half the squared norm against the loss summed over images, strongest first."""
CHUNK = 4096


def fit_probe(task: Task) -> BlackBoxModule:
    module = BlackBoxModule(task.shape, None, ()).to(task.runtime.device).eval()
    _standardise(module, task)
    weight = module.predictor.get_parameter("0.weight")
    torch.nn.init.zeros_(weight)
    best, least = module.state_dict(), math.inf
    for penalty in PENALTIES:  # Each starts from the solution before it.
        training_loss = _solve(module, weight, task, penalty)
        loss = correct = 0.0
        with torch.no_grad():
            for features, targets in _chunks(task, task.val):
                scores = module.classify(module.detect(features))
                loss += float(targets.class_loss(scores)) * len(scores) / len(task.val)
                correct += float((scores.argmax(1) == targets.labels).sum()) / len(task.val)
        task.curve.append({"train/loss": training_loss, "val/loss": loss, "val/accuracy": correct})
        if loss >= least:
            break
        best, least = {name: value.clone() for name, value in module.state_dict().items()}, loss
    module.load_state_dict(best)
    return module


def _chunks(task: Task, examples: Examples) -> Iterator[tuple[Features, Targets]]:
    for rows in np.array_split(np.arange(len(examples)), math.ceil(len(examples) / CHUNK)):
        yield task.inputs(examples, rows), task.targets(examples, rows)


def _standardise(module: BlackBoxModule, task: Task) -> None:
    images = (features.image.double() for features, _ in _chunks(task, task.train))
    sums = torch.stack([torch.stack([x.sum(0), x.square().sum(0)]) for x in images]).sum(0)
    mean, squares = sums / len(task.train)
    module.standardise.running_mean = mean.float()
    module.standardise.running_var = (squares - mean.square()).clamp(min=0).float()


def _solve(module: BlackBoxModule, weight: Tensor, task: Task, penalty: float) -> float:
    optimiser = torch.optim.LBFGS(
        module.parameters(), max_iter=40, history_size=10, line_search_fn="strong_wolfe"
    )
    losses = []

    def objective() -> float:
        optimiser.zero_grad()
        total = penalty / 2 * weight.square().sum() / len(task.train)
        total.backward()
        losses.append(total.item())
        for features, targets in _chunks(task, task.train):
            loss = module.loss(features, targets) * len(targets.labels) / len(task.train)
            loss.backward()
            losses[-1] += loss.item()
        return losses[-1]

    optimiser.step(objective)
    return min(losses)
