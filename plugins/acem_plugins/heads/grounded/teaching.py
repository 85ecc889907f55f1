"""Training a detector for each concept, from its cluster's members or from image-level labels."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from acem_core.api import Bottleneck, ConceptBank, Detection, Features, Targets, Task
from acem_plugins.heads.grounded.detectors import SegmentDetectors, respond
from acem_plugins.heads.grounded.gates import fit_gate
from acem_plugins.heads.grounded.predictor import Predictor
from acem_plugins.heads.grounded.sampling import thin
from acem_plugins.heads.grounded.weighing import gather_evidence, roomy_predictor

MOST_MEMBERS = 20_000
START_IMAGES = 2000
SAMPLE_IMAGES = 64
SHARPENINGS = (4, 1)
"""Under the large weights of a rule such as a sum, a value of 0.97 for 1 can change the class."""
IMAGES_SEEN = 30_000
SCHEDULE = {"patience": 3, "batch_size": 128, "learning_rate": 0.02, "weight_decay": 0.0}
"""The recipe's `training` block is for networks; linear gates need no tuning."""


def from_bank(task: Task, bank: ConceptBank) -> SegmentDetectors:
    """Taught by the concepts' members, then corrected by the class labels."""
    members = np.concatenate([cluster.members for cluster in bank.clusters])
    concepts = np.repeat(bank.concepts, [len(cluster) for cluster in bank.clusters])
    some = thin(len(members), MOST_MEMBERS)
    (images, segments), concepts = members[some].T, concepts[some]
    points, kinds = [], []
    for rows, features in task.train.features.batches(np.unique(images)):
        here = np.isin(images, rows)
        points.append(features.segments[np.searchsorted(rows, images[here]), segments[here]])
        kinds.append(torch.from_numpy(concepts[here]))
    start = SegmentDetectors(fit_gate(torch.cat(points), torch.cat(kinds), len(bank)), True)
    predictor = roomy_predictor(gather_evidence(task, start), torch.arange(0))
    trained = _train(task, _ByClass(task, start, predictor))
    return max(
        (SegmentDetectors(trained.gate * factor, True) for factor in SHARPENINGS),
        key=lambda each: roomy_predictor(gather_evidence(task, each), torch.arange(0)).accuracy,
    )


def from_labels(task: Task) -> SegmentDetectors:
    """For annotated or random concepts, whose labels say whether but not where."""
    # From a blank start a detector settles on whichever segment it meets first. The difference
    # between the mean features of images with and without the concept points at the right one.
    rows = thin(len(task.train), START_IMAGES)
    batches = task.train.features.batches(rows)
    means = torch.cat([normalize(f.areas, p=1)[:, None] @ f.segments for _, f in batches])[:, 0]
    truth = torch.from_numpy(task.train.concepts[rows]).float()
    sample = task.train.features.take(thin(len(task.train), SAMPLE_IMAGES))
    slopes = normalize((truth - truth.mean(0)).T @ means) * _scale(sample)
    best = (sample.segments @ slopes.T).masked_fill(~sample.valid[..., None], -torch.inf).amax(1)
    gate = torch.cat([slopes, -best[sample.valid.any(1)].mean(0)[:, None]], 1)
    return _train(task, _ByConcept(task, SegmentDetectors(gate)))


class _ByConcept(Bottleneck):
    start: Tensor
    centre: Tensor

    def __init__(self, task: Task, start: SegmentDetectors) -> None:
        super().__init__(replace(task.shape, concepts=len(start)))
        sample = task.train.features.take(thin(len(task.train), SAMPLE_IMAGES))
        self.compete = bool(start.compete)
        self.register_buffer("start", start.gate)
        # The change is learnt on standardised features, so that one rate serves all spaces.
        self.register_buffer("centre", sample.segments[sample.valid].mean(0))
        self.scale = _scale(sample)
        self.change = nn.Parameter(torch.zeros_like(start.gate))

    def gate(self) -> Tensor:
        slopes = self.change[:, :-1] * self.scale
        bias = self.change[:, -1] - slopes @ self.centre
        return self.start + torch.cat([slopes, bias[:, None]], 1)

    def detect(self, features: Features) -> Detection:
        return Detection(respond(features, self.gate(), self.compete).amax(2).logit(eps=1e-6))

    def classify(self, detection: Detection, interventions: Tensor | None = None) -> Tensor:
        return detection.logits.new_zeros(len(detection.logits), self.shape.classes)

    def loss(self, features: Features, targets: Targets) -> Tensor:
        return targets.concept_loss(self.detect(features).logits)


class _ByClass(_ByConcept):
    """The predictor stays fixed, which ties each detector to the meaning it started with."""

    weight: Tensor
    bias: Tensor

    def __init__(self, task: Task, start: SegmentDetectors, predictor: Predictor) -> None:
        super().__init__(task, start)
        self.register_buffer("weight", predictor.weight)
        self.register_buffer("bias", predictor.bias)

    def classify(self, detection: Detection, interventions: Tensor | None = None) -> Tensor:
        return detection.values(interventions) @ self.weight.T + self.bias

    def loss(self, features: Features, targets: Targets) -> Tensor:
        return targets.class_loss(self.classify(self.detect(features)))


def _scale(sample: Features) -> float:
    return 4 / float(sample.segments[sample.valid].var(0).sum().sqrt().clamp(min=1e-6))


def _train(task: Task, module: _ByConcept) -> SegmentDetectors:
    epochs = int(np.clip(IMAGES_SEEN / len(task.train), 6, 40))
    with torch.enable_grad():
        task.train_module(module, task.settings.model_copy(update=SCHEDULE | {"epochs": epochs}))
    return SegmentDetectors(module.gate().detach().cpu(), module.compete)
