"""The torch module behind a head: detect concepts, then classify from what was detected."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from acem_core.features.batch import Features


@dataclass(frozen=True)
class Shape:
    """The sizes that a head needs to build its module; 0 for inputs that it does not read."""

    classes: int
    concepts: int
    image: int = 0
    segment: int = 0
    whole: int = 0


@dataclass(frozen=True)
class Detection:
    """All that a head has seen in B images. Interventions start here, so they run no network."""

    logits: Tensor
    """(B, K) of each concept's presence."""
    state: Tensor = field(default_factory=lambda: torch.empty(0))
    """(B, ...) whatever else `classify` needs, such as embeddings."""
    regions: Tensor | None = None
    """(B, K, S) bool: the segments in which each concept was detected, if the head knows."""

    @property
    def probabilities(self) -> Tensor:
        return self.logits.float().sigmoid()

    def values(self, interventions: Tensor | None) -> Tensor:
        """(B, K) the probabilities, replaced wherever `interventions` is not NaN."""
        if interventions is None:
            return self.probabilities
        return torch.where(interventions.isnan(), self.probabilities, interventions)


@dataclass(frozen=True)
class Targets:
    labels: Tensor
    """(B,)"""
    concepts: Tensor
    """(B, K) 0 or 1."""
    class_weights: Tensor
    """(classes,)"""
    concept_weights: Tensor
    """(K,) larger for rare concepts."""

    def class_loss(self, scores: Tensor) -> Tensor:
        # Not torch's weighted mean, which would cancel the weights in a batch of one class.
        total = cross_entropy(scores.float(), self.labels, self.class_weights, reduction="sum")
        return total / len(scores)

    def concept_loss(self, logits: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(logits.float(), self.concepts, self.concept_weights)

    def random_interventions(self, rate: float) -> Tensor:
        """RandInt: each concept takes its label with probability `rate`, one draw a batch."""
        drawn = torch.rand(self.concepts.shape[1], device=self.concepts.device) < rate
        return self.concepts + torch.where(drawn, 0, torch.nan)


class Bottleneck(nn.Module):
    exact: bool = False
    """True when a class's score is its contributions plus a bias that no image changes."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        """Saved with the model and passed to `Head.build` on loading. Its `concepts` is K."""

    def detect(self, features: Features) -> Detection:
        raise NotImplementedError

    def classify(self, detection: Detection, interventions: Tensor | None = None) -> Tensor:
        """(B, classes) scores. `interventions` is (B, K): a value from 0 to 1, or NaN to leave
        the concept as detected."""
        raise NotImplementedError

    def loss(self, features: Features, targets: Targets) -> Tensor:
        """What `Task.train_module` minimises, and in eval mode stops early on."""
        return targets.class_loss(self.classify(self.detect(features)))

    def represent(self, detection: Detection) -> Tensor:
        """(B, K, m) what CAS clusters for each concept, or (B, 1, m) for a head without any."""
        return detection.probabilities[..., None]

    def weights(self) -> Tensor | None:
        """(classes, K) for a head whose scores are linear in the concept values."""
        return None

    def contributions(
        self, detection: Detection, classes: Tensor, interventions: Tensor | None = None
    ) -> Tensor:
        """(B, K) what each concept adds to the score of one class an image, `classes` (B,).

        Value times gradient: for a linear predictor, just what setting it to 0 would take away.
        """
        with torch.enable_grad():
            values = detection.values(interventions).detach().requires_grad_()
            score = self.classify(detection, values).gather(1, classes[:, None]).sum()
            (gradient,) = torch.autograd.grad(score, values)
        return values.detach() * gradient
