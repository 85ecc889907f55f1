"""Concept labels for images."""

import numpy as np
import torch

from acem_core.arrays import Bools, Ints
from acem_core.concepts.bank import ConceptBank
from acem_core.features.table import FeatureTable
from acem_core.progress import progress


def label(bank: ConceptBank, segments: FeatureTable, own_classes: Ints | None = None) -> Bools:
    """(N, K) whether any segment of an image lies in any sphere of a concept.

    With `own_classes` (N,), only the spheres of the image's class are tested, as in the paper.
    Those labels contain the class, so they are for training and never for a test image.
    """
    labels = np.zeros((len(segments), len(bank)), bool)
    size = int(np.clip(2**12 // len(bank.centres), 4, 256))
    with progress("Labelling", len(segments)) as advance:
        for rows, features in segments.batches(size=size):
            own = None if own_classes is None else torch.from_numpy(own_classes[rows])
            labels[rows] = (bank.reach(features, own).amin(2) <= 1).numpy()
            advance(len(rows))
    return labels
