"""The torch module of the `cem` head."""

from torch import Tensor, nn

from acem_core.api import Bottleneck, Detection, Features, Shape, Targets
from acem_plugins.heads.cem import Cem
from acem_plugins.heads.cem_layers import TrainingPass, as_rows, embed, mix, weigh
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
        logits, pairs = embed(self.standardise(features.image), *self._embedding())
        return Detection(logits, pairs.permute(2, 0, 1))

    def classify(self, detection: Detection, interventions: Tensor | None = None) -> Tensor:
        return self._finish(weigh(self._mix(detection, interventions), *self._weighing()))

    def loss(self, features: Features, targets: Targets) -> Tensor:
        images, options = self.standardise(features.image), self.options
        forced = targets.random_interventions(options.randint) if self.training else None
        swapped = round(options.swap * len(images))
        parameters = self._embedding() + self._weighing()
        logits, outputs = TrainingPass.apply(images, forced, swapped, *parameters)
        class_loss = targets.class_loss(self._finish(outputs))
        return class_loss.add(targets.concept_loss(logits), alpha=options.concept_weight)

    def represent(self, detection: Detection) -> Tensor:
        return self._mix(detection, None).permute(2, 0, 1)

    def _embedding(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        return self.embed.weight, self.embed.bias, self.score.weight, self.score.bias

    def _weighing(self) -> tuple[Tensor, Tensor]:
        weight, bias = self.predictor[0].parameters()
        return weight, bias

    def _mix(self, detection: Detection, interventions: Tensor | None) -> Tensor:
        pairs = detection.state.permute(1, 2, 0)
        return mix(pairs, as_rows(detection.values(interventions), pairs))

    def _finish(self, outputs: Tensor) -> Tensor:
        """The predictor after its first layer."""
        _, *others = self.predictor
        for layer in others:
            outputs = layer(outputs)
        return outputs
