"""GoogLeNet, regrouped for inference so that it makes fewer passes over its maps."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.backends import mkldnn
from torch.nn.functional import pad
from torchvision.models.googlenet import Inception

from acem_core.api import Size
from acem_plugins.networks.processor import bfloat16_without_amx
from acem_plugins.networks.tapped import TappedNetwork


class GoogLeNet(TappedNetwork):
    """Read at the output of one of its inception blocks."""

    def speed_up(self, size: Size) -> None:
        super().speed_up(size)
        model = self.model
        if isinstance(model.conv1.bn, nn.BatchNorm2d):
            return  # All that follows needs the batch norms folded.
        # The ReLU of a maximum is the maximum of the ReLUs, for a quarter of the work.
        model.conv1, model.maxpool1 = _Stem(model.conv1.conv, model.maxpool1), nn.Identity()
        model.conv2 = nn.Sequential(model.conv2.conv, _OnBits(nn.ReLU(inplace=True)))
        model.conv3, model.maxpool2 = model.conv3.conv, _OnBits(model.maxpool2, nn.ReLU(True))
        model.maxpool3, model.maxpool4 = _OnBits(model.maxpool3), _OnBits(model.maxpool4)
        for name, block in model.named_children():
            if isinstance(block, Inception):
                _Inception.adopt(block)
            if name == self.layer:
                break


def _bits(maps: Tensor) -> Tensor:
    """For maxima and ReLUs. torch compares bfloat16 by way of float32. Read as integers, the bits
    compare four times as fast, and in the same order except among negative numbers."""
    return maps.view(torch.int16) if maps.is_cpu and maps.dtype == torch.bfloat16 else maps


class _OnBits(nn.Sequential):
    """Max-pooling and ReLUs, after which no number may be negative."""

    def forward(self, input: Tensor) -> Tensor:
        values = _bits(input)
        for layer in self:
            values = layer(values)
        return values.view(input.dtype)


class _Stem(nn.Module):
    """The first convolution, its pooling and its ReLU. Three channels fill a CPU's registers
    badly, and each precision has its own way round that."""

    def __init__(self, conv: nn.Conv2d, pool: nn.MaxPool2d) -> None:
        super().__init__()
        self.conv, self.pool, self.finish = conv, pool, _OnBits(pool, nn.ReLU(inplace=True))
        self.by_pairs = nn.Parameter(_pairs(pad(conv.weight, (1, 0))), requires_grad=False)

    def forward(self, images: Tensor) -> Tensor:
        if images.is_cpu and images.dtype == torch.float32 and mkldnn.is_available():
            dense = images, *self.conv.parameters()  # The large map stays in oneDNN's own layout.
            inputs, weight, bias = (each.contiguous().to_mkldnn() for each in dense)
            maps = torch.conv2d(inputs, weight, bias, self.conv.stride, self.conv.padding)
            pooled: Tensor = nn.MaxPool2d.forward(self.pool, maps).to_dense().relu_()
        elif bfloat16_without_amx(images):
            pairs = _pairs(pad(images, (2, images.shape[3] % 2)))
            pooled = self.finish(torch.conv2d(pairs, self.by_pairs, self.conv.bias, (2, 1), (3, 1)))
        else:
            pooled = self.finish(self.conv(images))
        return pooled.contiguous(memory_format=torch.channels_last)


def _pairs(maps: Tensor) -> Tensor:
    """Every two neighbours in a row as one position. Channels-last maps need no copy for this."""
    count, _, height, width = maps.shape
    return maps.permute(0, 2, 3, 1).reshape(count, height, width // 2, -1).permute(0, 3, 1, 2)


class _Inception(nn.Module):
    """The three 1x1 convolutions of the block's input as one, and one ReLU for all its outputs."""

    first: nn.Conv2d
    rest: nn.ModuleList
    widths: list[int]

    @classmethod
    def adopt(cls, block: Any) -> None:
        """In place, so that the block keeps its hooks."""
        one, two, three, (pool, four) = block.children()
        firsts = [one.conv, two[0].conv, three[0].conv]
        del block.branch1, block.branch2, block.branch3, block.branch4
        block.__class__, block.widths = cls, [conv.out_channels for conv in firsts]
        block.first = nn.Conv2d(one.conv.in_channels, sum(block.widths), 1, device="meta")
        block.first.weight = nn.Parameter(torch.cat([conv.weight for conv in firsts]), False)
        block.first.bias = nn.Parameter(torch.cat([conv.bias for conv in firsts]), False)
        pooled = nn.Sequential(_OnBits(pool), four.conv)
        block.rest = nn.ModuleList([two[1].conv, three[1].conv, pooled])

    def forward(self, maps: Tensor) -> Tensor:
        first = self.first(maps)
        _bits(first).relu_()
        direct, *reduced = first.split(self.widths, 1)
        others = (layer(source) for layer, source in zip(self.rest, [*reduced, maps], strict=True))
        return _bits(torch.cat([direct, *others], 1)).relu_().view(maps.dtype)
