"""The recipe's classifier without concepts, as spaces, filters and metrics see it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from acem_core.arrays import Pixels, Size
from acem_core.errors import AcemError, nearest
from acem_core.features.batch import Features
from acem_core.features.network import Activations, Network, as_input
from acem_core.heads.bottleneck import Bottleneck, Detection


class BlackBox(Network):
    """The trained encoder and head as one network, whose `logits` are the class scores."""

    def __init__(self, encoder: Network, head: Bottleneck) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head
        self.eval()

    def forward(self, images: Tensor) -> Activations:
        activations = self.encoder(images)
        scores = self.head.classify(self.detect(activations))
        return Activations(activations.map, activations.vector, scores)

    def speed_up(self, size: Size) -> None:
        self.encoder.speed_up(size)

    def detect(self, activations: Activations) -> Detection:
        logits = torch.empty(0) if activations.logits is None else activations.logits
        return self.head.detect(Features(image=activations.vector, logits=logits))

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def layers(self) -> dict[str, nn.Module]:
        """The encoder's layers, by the names that `activations` and `gradients` take. For a
        wrapper around one model, these are that model's own names."""
        children = list(self.encoder.children())
        wraps = len(children) == 1 and not isinstance(children[0], nn.Sequential)
        modules = (children[0] if wraps else self.encoder).named_modules()
        return {name: module for name, module in modules if name}

    @torch.no_grad()
    def activations(self, pixels: Pixels, layer: str) -> Tensor:
        """The output of an inner layer for (B, H, W, 3) images. Later layers do not run."""
        with self._tap(layer, stop=True) as seen:
            self.encoder(as_input(pixels, self.device))
        return seen[0]

    @torch.no_grad()
    def gradients(
        self, pixels: Pixels, labels: Tensor, layer: str, of: str = "loss"
    ) -> tuple[Tensor, Tensor]:
        """An inner layer's output and, in the same shape, the gradient there of each image's
        cross-entropy for its label or, with `of="logit"`, of that class's score."""
        with self._tap(layer, stop=False) as seen:
            scores = self(as_input(pixels, self.device)).logits
            scores = scores if of == "logit" else -scores.log_softmax(1)
            total = scores.gather(1, labels.to(self.device)[:, None]).sum()
        if not total.requires_grad:
            raise AcemError(f"The class scores do not depend on '{layer}'. Name an earlier layer.")
        return seen[0].detach(), torch.autograd.grad(total, seen[0])[0]

    @contextmanager
    def _tap(self, layer: str, stop: bool) -> Iterator[list[Tensor]]:
        if layer not in self.layers():
            raise AcemError(f"The encoder has no layer '{layer}'. {nearest(layer, self.layers())}")
        seen: list[Tensor] = []

        def record(module: object, inputs: object, output: Tensor) -> Tensor:
            seen.append(output.detach())
            if stop:
                raise _Reached
            # Only the layers from here on need a graph.
            torch.set_grad_enabled(True)
            return seen[-1].requires_grad_().clone()

        try:
            with self.layers()[layer].register_forward_hook(record):
                yield seen
        except _Reached:
            pass
        if not seen:
            raise AcemError(f"The encoder's layer '{layer}' does not run. Name another.")


class _Reached(Exception):
    """Ends a forward pass early."""
