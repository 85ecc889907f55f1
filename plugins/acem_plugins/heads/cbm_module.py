"""The torch module of the `cbm` and `hybrid` heads."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from acem_core.api import Bottleneck, Detection, Features, Shape, Targets, Task
from acem_plugins.heads.cbm import Cbm
from acem_plugins.heads.layers import predictor, standardiser

CALIBRATION_IMAGES = 5000


class CbmModule(Bottleneck):
    extremes: Tensor
    """(2, K) the logits that stand for "absent" and "present" in an intervention."""

    def __init__(self, shape: Shape, options: Cbm) -> None:
        super().__init__(shape)
        self.options = options
        width = shape.concepts * (1 + options.free_units())
        self.exact = not options.hidden and not options.free_units()
        self.standardise = standardiser(shape.image)
        self.units = nn.Linear(shape.image, width)
        self.predictor = predictor(width, options.hidden, shape.classes)
        self.register_buffer("extremes", torch.tensor([[-5.0], [5.0]]).repeat(1, shape.concepts))

    def detect(self, features: Features) -> Detection:
        """The state is the free units."""
        units = self.units(self.standardise(features.image))
        logits, free = units[:, : self.shape.concepts], units[:, self.shape.concepts :]
        return Detection(logits, leaky_relu(free) if self.options.activation == "sigmoid" else free)

    def classify(self, detection: Detection, interventions: Tensor | None = None) -> Tensor:
        inputs = torch.cat([self._inputs(detection, interventions), detection.state.float()], 1)
        scores: Tensor = self.predictor(inputs)
        return scores

    def loss(self, features: Features, targets: Targets) -> Tensor:
        detection = self.detect(features)
        concept_loss = self.options.concept_weight * targets.concept_loss(detection.logits)
        return targets.class_loss(self.classify(detection)) + concept_loss

    def represent(self, detection: Detection) -> Tensor:
        """Each concept's own number, with its share of the free units."""
        free = detection.state.unflatten(1, (self.shape.concepts, self.options.free_units()))
        return torch.cat([self._inputs(detection, None)[..., None], free], 2)

    def weights(self) -> Tensor | None:
        return self.predictor.get_parameter("0.weight") if self.exact else None

    def contributions(
        self, detection: Detection, classes: Tensor, interventions: Tensor | None = None
    ) -> Tensor:
        """Input times gradient, for what the predictor really reads: logits are not values."""
        with torch.enable_grad():
            inputs = self._inputs(detection, interventions).detach().requires_grad_()
            scores = self.predictor(torch.cat([inputs, detection.state], 1))
            (gradient,) = torch.autograd.grad(scores.gather(1, classes[:, None]).sum(), inputs)
        return inputs.detach() * gradient

    @torch.no_grad()
    def calibrate(self, task: Task) -> None:
        """Take the 5th and 95th percentile of each concept's logit over training images."""
        if self.options.activation == "logit":
            rows = np.random.default_rng(task.seed).permutation(len(task.train))
            batches = np.array_split(rows[:CALIBRATION_IMAGES], min(len(rows), 40))
            logits = torch.cat([self.detect(task.inputs(task.train, b)).logits for b in batches])
            low, high = logits.quantile(torch.tensor([0.05, 0.95]).to(logits), dim=0)
            # For a concept rarer than 5%, even the 95th percentile means "absent".
            self.extremes[0] = torch.where(low < 0, low, -5.0)
            self.extremes[1] = torch.where(high > 0, high, 5.0)

    def _inputs(self, detection: Detection, interventions: Tensor | None) -> Tensor:
        values = detection.values(interventions)
        if self.options.activation == "boolean":
            return (values > 0.5).float()
        if self.options.activation == "sigmoid":
            return values
        if interventions is None:
            return detection.logits.float()
        forced = torch.where(values == 0, self.extremes[0], values.logit(1e-7))
        forced = torch.where(values == 1, self.extremes[1], forced)
        return torch.where(interventions.isnan(), detection.logits.float(), forced)
