"""The torch modules of the heads without concepts."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from acem_core.api import Bottleneck, Detection, Features, Shape
from acem_plugins.heads.layers import predictor, standardiser


class BlackBoxModule(Bottleneck):
    def __init__(self, shape: Shape, bottleneck: int | None, hidden: Sequence[int]) -> None:
        super().__init__(shape)
        self.standardise = standardiser(shape.image)
        self.units = nn.Linear(shape.image, bottleneck) if bottleneck else nn.Identity()
        self.predictor = predictor(bottleneck or shape.image, hidden, shape.classes)

    def detect(self, features: Features) -> Detection:
        return Detection(features.image[:, :0], self.units(self.standardise(features.image)))

    def classify(self, detection: Detection, interventions: Tensor | None = None) -> Tensor:
        scores: Tensor = self.predictor(detection.state)
        return scores

    def represent(self, detection: Detection) -> Tensor:
        return detection.state[:, None]


class OwnClassifierModule(Bottleneck):
    outputs: Tensor
    """(classes,) the network's output for each of the data's classes."""

    def __init__(self, shape: Shape, outputs: Sequence[int] = ()) -> None:
        super().__init__(shape)
        self.register_buffer("outputs", torch.tensor(outputs or range(shape.classes)))

    def detect(self, features: Features) -> Detection:
        """The state is the class scores, then the encoder's vector."""
        state = torch.cat([features.logits[:, self.outputs], features.image], 1)
        return Detection(state[:, :0], state)

    def classify(self, detection: Detection, interventions: Tensor | None = None) -> Tensor:
        return detection.state[:, : self.shape.classes]

    def represent(self, detection: Detection) -> Tensor:
        return detection.state[:, None, self.shape.classes :]
