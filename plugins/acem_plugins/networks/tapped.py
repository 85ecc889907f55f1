"""Any image classifier as a `Network`, read at one of its layers."""

from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn

from acem_core.api import AcemError, Activations, Network, Size, nearest
from acem_plugins.networks.folding import fold_batch_norm
from acem_plugins.networks.pooling import SeparableMaxPool
from acem_plugins.networks.winograd import WinogradConv

_tapped: ContextVar[Tensor] = ContextVar("tapped")
"""The layer's latest output. Threads share a network, so this cannot live on it."""


class _Reached(Exception):
    """Ends the forward pass at the layer, when nothing after it is needed."""


def _record(module: nn.Module, inputs: Any, output: Tensor) -> Tensor:
    _tapped.set(output)
    return output.clone()  # The next layer may work in place.


def _record_and_stop(module: nn.Module, inputs: Any, output: Tensor) -> None:
    _tapped.set(output)
    raise _Reached


class TappedNetwork(Network):
    mean: Tensor
    std: Tensor

    def __init__(
        self,
        model: Any,
        layer: str | None,
        mean: Sequence[float],
        std: Sequence[float],
        *,
        classifies: bool,
        by_name: bool,
    ) -> None:
        super().__init__()
        self.model, self.layer, self.classifies, self.by_name = model, layer, classifies, by_name
        self.register_buffer("mean", torch.tensor(mean).view(1, -1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).view(1, -1, 1, 1), persistent=False)
        if layer is not None:
            _find(model, layer).register_forward_hook(_record if classifies else _record_and_stop)

    def forward(self, images: Tensor) -> Activations:
        logits = None
        with suppress(_Reached):
            logits = self.model(self.normalised(images))
        output = _tapped.get()
        _tapped.set(torch.empty(0))
        if isinstance(logits, tuple):  # With auxiliary classifiers, while training.
            logits = logits[0]
        return Activations(*self.arrange(output, images), logits)

    def normalised(self, images: Tensor) -> Tensor:
        # As whole rows of pixels: torch does not vectorise over three channels at a time.
        row = torch.ones_like(images[:1, :, :1])
        return (images - row * self.mean).div_(row * self.std)

    def arrange(self, output: Tensor, images: Tensor) -> tuple[Tensor, Tensor]:
        """A layer's output as a feature map and a vector."""
        if output.ndim == 2:
            return output[..., None, None], output
        if output.ndim == 3:  # A transformer's tokens: perhaps a few of its own, then the patches.
            patch = getattr(self.model, "patch_size", None) or self.model.patch_embed.patch_size[0]
            rows, columns = images.shape[2] // patch, images.shape[3] // patch
            patches = output[:, -rows * columns :]
            vector = output[:, 0] if output.shape[1] > rows * columns else patches.mean(1)
            return patches.unflatten(1, (rows, columns)).permute(0, 3, 1, 2), vector
        if getattr(self.model, "output_fmt", None) == "NHWC":
            output = output.permute(0, 3, 1, 2)
        return output, output.mean((2, 3))

    def speed_up(self, size: Size) -> None:
        fold_batch_norm(self, size)
        swap_layers(self)


def swap_layers(network: nn.Module) -> None:
    """In place. A layer changes only its class, so it keeps its weights, hooks and attributes."""
    for module in network.modules():
        if type(module) is nn.Conv2d and WinogradConv.suits(module):
            module.__class__ = WinogradConv
        elif type(module) is nn.MaxPool2d and SeparableMaxPool.suits(module):
            module.__class__ = SeparableMaxPool


def _find(model: nn.Module, layer: str) -> nn.Module:
    modules: dict[str, nn.Module] = {name: module for name, module in model.named_modules() if name}
    if layer in modules and not isinstance(modules[layer], nn.ModuleList):
        return modules[layer]
    outer = [name for name in modules if name.count(".") < 2]
    outer = outer if len(outer) <= 60 else [name for name in outer if "." not in name]
    hint = nearest(layer, set(modules) - {layer})
    hint = f"{hint} " if hint.endswith("?") else ""
    raise AcemError(f"The network has no layer '{layer}'. {hint}Its layers: {', '.join(outer)}.")
