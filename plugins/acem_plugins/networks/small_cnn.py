"""A small convolutional network, trained from scratch."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from acem_core.api import Activations, Network, Size
from acem_plugins.networks.folding import fold_batch_norm


class SmallCnn(Network):
    def __init__(
        self, size: Size, channels: Sequence[int], halvings: int, flatten: int | None, shift: int
    ) -> None:
        super().__init__()
        self.shift = shift
        self.blocks = nn.Sequential()
        for index, (before, after) in enumerate(zip([3, *channels], channels, strict=False)):
            block = nn.Sequential(nn.Conv2d(before, after, 3, padding=1, bias=False))
            block.append(nn.BatchNorm2d(after))
            if index < halvings:  # Before the ReLU, which then has a quarter of the work.
                block.append(nn.MaxPool2d(2, ceil_mode=True))
                size = -(-size[0] // 2), -(-size[1] // 2)
            self.blocks.append(block.append(nn.ReLU()))
        self.linear = nn.Linear(channels[-1] * size[0] * size[1], flatten) if flatten else None

    def forward(self, images: Tensor) -> Activations:
        if self.training and self.shift:
            top, left = torch.randint(2 * self.shift + 1, (2,)).tolist()
            padded = pad(images, [self.shift] * 4, "replicate")
            images = padded[..., top : top + images.shape[2], left : left + images.shape[3]]
        features = self.blocks(images.contiguous(memory_format=torch.channels_last))
        if self.linear is None:
            return Activations(features, features.mean((2, 3)))
        return Activations(features, self.linear(features.flatten(1)))

    def speed_up(self, size: Size) -> None:
        fold_batch_norm(self, size)
