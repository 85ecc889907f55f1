"""The torch module of the `cem` head."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from acem_core.api import Bottleneck, Detection, Features, Shape, Targets
from acem_plugins.heads.cem import Cem
from acem_plugins.heads.cem_layers import Embed, Mix, narrow_down
from acem_plugins.heads.layers import predictor, standardiser


class CemModule(Bottleneck):
    def __init__(self, shape: Shape, options: Cem) -> None:
        super().__init__(shape)
        self.options = options
        width = options.embedding_size
        self.standardise = standardiser(shape.image)
        # All the concepts' generators as one matrix product.
        self.embed = nn.Linear(shape.image, shape.concepts * 2 * width)
        self.score = nn.Linear(2 * width, 1)
        self.predictor = predictor(shape.concepts * width, options.hidden, shape.classes)

    def detect(self, features: Features) -> Detection:
        """The state is (B, K, 2m): each concept's embedding when present, then when absent."""
        images, embed, score = self.standardise(features.image), self.embed, self.score
        return Detection(*Embed.apply(images, embed.weight, embed.bias, score.weight, score.bias))

    def classify(self, detection: Detection, interventions: Tensor | None = None) -> Tensor:
        first, *others = self.predictor
        scores = narrow_down(first, self._mix(detection, interventions).flatten(1))
        for layer in others:
            scores = layer(scores)
        return scores

    def loss(self, features: Features, targets: Targets) -> Tensor:
        detection = self.detect(features)
        forced = targets.random_interventions(self.options.randint) if self.training else None
        class_loss = targets.class_loss(self.classify(self._swapped(detection), forced))
        return class_loss + self.options.concept_weight * targets.concept_loss(detection.logits)

    def represent(self, detection: Detection) -> Tensor:
        return self._mix(detection, None)

    def _swapped(self, detection: Detection) -> Detection:
        """A share of the images keep their probabilities but get another image's embeddings."""
        if not self.options.swap:
            return detection
        state = detection.state
        count = round(self.options.swap * len(state))
        # Not the next image: a validation batch may list each class's images together.
        others = state.roll(len(state) // 2, 0)
        return replace(detection, state=torch.cat([others[:count], state[count:]]))

    def _mix(self, detection: Detection, interventions: Tensor | None) -> Tensor:
        mixed: Tensor = Mix.apply(detection.state, detection.values(interventions))
        return mixed
