"""The interface of the networks that serve as spaces and encoders."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn

from acem_core.arrays import Pixels, Size

if TYPE_CHECKING:
    from acem_core.heads.blackbox import BlackBox


class Activations(NamedTuple):
    map: Tensor
    """(B, D, h, w), covering the whole image."""
    vector: Tensor
    """(B, E), a summary of the image."""
    logits: Tensor | None = None
    """(B, classes), from a network that has a classifier of its own."""


class Network(nn.Module):
    by_name: bool = False
    """True when building it again fetches the same weights, so a saved model can leave them out."""

    def forward(self, images: Tensor) -> Activations:
        """From (B, 3, H, W) RGB in [0, 1]. The network does its own normalisation."""
        raise NotImplementedError

    def speed_up(self, size: Size) -> None:
        """Rewrite this copy for inference on inputs of `size`, say by folding batch norm."""


@dataclass(frozen=True)
class NetworkContext:
    size: Size
    """Of the network's inputs."""
    blackbox: Callable[[], BlackBox]
    """The recipe's black box, which is trained when first asked for."""
    state: Mapping[str, Tensor] | None = None
    """A saved `state_dict` that is loaded straight after building: fetch no weights then."""


def as_input(pixels: Pixels | Tensor, device: torch.device) -> Tensor:
    """(B, H, W, 3) bytes to a network's input, which stays channels-last in memory."""
    images = torch.as_tensor(pixels)
    if device.type == "cuda" and not images.is_cuda:
        images = images.pin_memory()
    return images.to(device, non_blocking=True).permute(0, 3, 1, 2).float().div_(255)


def checksum(network: nn.Module) -> str:
    hasher = hashlib.sha256()
    for name, tensor in sorted(network.state_dict().items()):
        hasher.update(name.encode())
        hasher.update(tensor.cpu().contiguous().numpy())
    return hasher.hexdigest()
