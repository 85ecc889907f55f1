"""How the class responds when concept values are changed."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from acem_core.arrays import Floats, Ints
from acem_core.evaluation.matching import Matching
from acem_core.evaluation.observation import detections
from acem_core.features.table import FeatureTable
from acem_core.heads.bottleneck import Bottleneck

LEAST_SHUFFLED = 1000
"""Few test images are shuffled several times, to judge about this many: once would be noise."""
CURVE_POINTS = 13
CURVE_IMAGES = 5000


def reliance(
    module: Bottleneck, table: FeatureTable, labels: Ints, probabilities: Floats, seed: int
) -> dict[str, float]:
    order = np.random.default_rng(seed).permutation(len(labels))
    places = np.argsort(order)
    # Shifts round one cycle, so that no image keeps its own values.
    shifts = range(1, max(2, min(len(labels), 1 + math.ceil(LEAST_SHUFFLED / len(labels)))))
    shuffled = hard = 0.0
    for rows, detection in detections(module, table):
        changes = [probabilities[order[places[rows] - shift]] for shift in shifts]
        hits = []
        for values in (probabilities[rows] > 0.5, *changes):
            scores = module.classify(detection, torch.from_numpy(values).float())
            hits.append(int((scores.argmax(1).numpy() == labels[rows]).sum()))
        hard, shuffled = hard + hits[0], shuffled + sum(hits[1:]) / len(shifts)
    return {
        "trust/shuffled_accuracy": shuffled / len(labels),
        "trust/hard_accuracy": hard / len(labels),
    }


@dataclass(frozen=True)
class InterventionCurves:
    """Accuracy as more concepts are set to their true values."""

    counts: list[int]
    random: list[float]
    uncertain: list[float]
    """With the concepts closest to a probability of 0.5 first."""


def intervention_curves(
    module: Bottleneck,
    table: FeatureTable,
    labels: Ints,
    truth: Floats,
    matching: Matching,
    seed: int,
) -> InterventionCurves:
    """`truth` (N, true concepts) must come from each image, never from its class."""
    generator = np.random.default_rng(seed)
    found = torch.from_numpy(matching.found)
    counts = np.unique(np.linspace(0, len(found), CURVE_POINTS).round().astype(int)).tolist()
    sample = np.sort(generator.permutation(len(labels))[:CURVE_IMAGES])
    correct = np.zeros((2, len(counts)))
    for rows, detection in detections(module, table, sample):
        true = torch.from_numpy(truth[rows][:, matching.true]).float()
        certainty = (detection.probabilities[:, found] - 0.5).abs()
        for policy, keys in enumerate((torch.from_numpy(generator.random(true.shape)), certainty)):
            turn = keys.argsort(dim=1, stable=True).argsort(dim=1)
            for index, count in enumerate(counts):
                values = torch.full_like(detection.probabilities, torch.nan)
                values[:, found] = torch.where(turn < count, true, torch.nan)
                predicted = module.classify(detection, values).argmax(1).numpy()
                correct[policy, index] += (predicted == labels[rows]).sum()
    random, uncertain = (correct / len(sample)).tolist()
    return InterventionCurves(counts, random, uncertain)
