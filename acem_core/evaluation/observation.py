"""A head's answers on a whole split."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from acem_core.arrays import Floats, Ints
from acem_core.features.table import FeatureTable
from acem_core.heads.bottleneck import Bottleneck, Detection


@dataclass(frozen=True)
class Observed:
    predicted: Ints
    """(N,)"""
    confidence: Floats
    """(N,) the probability of the predicted class."""
    probabilities: Floats
    """(N, K)"""
    contributions: Floats
    """(N, K) to the score of the predicted class."""


def detections(
    module: Bottleneck, table: FeatureTable, rows: Ints | None = None
) -> Iterator[tuple[Ints, Detection]]:
    for batch, features in table.batches(rows):
        with torch.no_grad():
            detection = module.detect(features)
        yield batch, detection


def observe(module: Bottleneck, table: FeatureTable) -> Observed:
    columns = []
    for _, detection in detections(module, table):
        confidence, predicted = module.classify(detection).float().softmax(1).max(1)
        values = detection.probabilities
        parts = module.contributions(detection, predicted) if values.shape[1] else values
        columns.append([part.numpy() for part in (predicted, confidence, values, parts)])
    return Observed(*map(np.concatenate, zip(*columns, strict=True)))


def balanced_accuracy(labels: Ints, predicted: Ints) -> float:
    """The mean recall of the classes that occur."""
    counts = np.bincount(labels)
    return float((np.bincount(labels, labels == predicted)[counts > 0] / counts[counts > 0]).mean())
