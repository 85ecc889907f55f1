"""torch's fused AdamW, without the bookkeeping of its `Optimizer`: a twentieth of a CEM's step."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class AdamW:
    def __init__(self, parameters: Iterable[Tensor], rate: float, weight_decay: float) -> None:
        self.parameters = [each for each in parameters if each.requires_grad]
        self.rate, self.weight_decay = rate, weight_decay
        self.state = [
            (torch.zeros_like(each), torch.zeros_like(each), torch.zeros((), device=each.device))
            for each in self.parameters
        ]
        """Each parameter's two moments, and its count of steps."""
        self._clear()

    @torch.no_grad()
    def step(self, schedule: float) -> None:
        """Use up the gradients, at that share of the rate."""
        used = [
            (each, each.grad, *state)
            for each, state in zip(self.parameters, self.state, strict=True)
            if each.grad is not None
        ]
        if not used:
            return
        parameters, gradients, means, squares, steps = map(list, zip(*used, strict=True))
        adamw(
            parameters,
            gradients,
            means,
            squares,
            [],
            steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.rate * schedule,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        self._clear()  # Now, so that the next forward pass reuses their memory.

    def _clear(self) -> None:
        for each in self.parameters:
            each.grad = None
