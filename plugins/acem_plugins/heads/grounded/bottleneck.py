"""The grounded module: detectors, then non-negative class weights and a bias."""

import torch
from torch import Tensor

from acem_core.api import Bottleneck, Detection, Features, Shape
from acem_plugins.heads.grounded.detectors import (
    Fitted,
    Found,
    PartDetectors,
    SegmentDetectors,
    SphereDetectors,
)


class GroundedBottleneck(Fitted, Bottleneck):
    """The detectors offer candidates, of which K are in use. A refit can call on the others."""

    exact = True
    chosen: Tensor
    """(K,) the candidate behind each concept."""
    rejected: Tensor
    """Candidates that a user has rejected, in this model or an ancestor."""
    weight: Tensor
    """(classes, K), none negative."""
    bias: Tensor
    """(classes,)"""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.parts = PartDetectors()
        self.segments = SegmentDetectors()
        self.spheres = SphereDetectors()
        self.keep(
            chosen=torch.arange(shape.concepts),
            rejected=torch.arange(0),
            weight=torch.zeros(shape.classes, shape.concepts),
            bias=torch.zeros(shape.classes),
        )

    def candidates(self, features: Features) -> Found:
        found = [each(features) for each in (self.parts, self.segments, self.spheres) if len(each)]
        return Found(
            torch.cat([each.probabilities for each in found], 1),
            torch.cat([each.regions for each in found], 1),
        )

    def detect(self, features: Features) -> Detection:
        found = self.candidates(features)
        logits = found.probabilities[:, self.chosen].logit(eps=1e-7)
        return Detection(logits, regions=found.regions[:, self.chosen])

    def classify(self, detection: Detection, interventions: Tensor | None = None) -> Tensor:
        return detection.values(interventions) @ self.weight.T + self.bias

    def weights(self) -> Tensor:
        return self.weight
