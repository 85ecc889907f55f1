"""Quicker forms of the two layers that cost a convolutional network most on a CPU."""

from functools import cache, cached_property

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

TILE = 4
"""Outputs along a side of a tile, which has two more inputs."""
POINTS = (1.0, 0.0, -1.0, 0.5, -2.0)
"""Where Winograd's polynomials are evaluated, besides infinity. These keep rounding errors low."""
LEAST_CHANNELS = 32
LEAST_TILES = 32
MOST_PADDED = 1.4
"""With fewer channels or tiles in a batch, or tiles that cover more than this times the map, the
transforms cost more than they save."""
MOST_TILES = 200
"""Transformed at a time, unless one image has more, so that they stay in the processor's cache."""


def swap_layers(network: nn.Module) -> None:
    """In place. A layer changes only its class, so it keeps its weights, hooks and attributes."""
    for module in network.modules():
        if type(module) is nn.Conv2d and WinogradConv.suits(module):
            module.__class__ = WinogradConv
        elif type(module) is nn.MaxPool2d and SeparableMaxPool.suits(module):
            module.__class__ = SeparableMaxPool


def _cpu_inference(maps: Tensor) -> bool:
    return maps.is_cpu and maps.ndim == 4 and not torch.is_grad_enabled()


class WinogradConv(nn.Conv2d):
    """A 3x3 convolution with a quarter of the multiplications, by Winograd's F(4x4, 3x3).
    Only in float32: its transforms would magnify the rounding errors of half precision."""

    @staticmethod
    def suits(conv: nn.Conv2d) -> bool:
        form = conv.kernel_size, conv.stride, conv.padding, conv.dilation, conv.groups
        plain = form == ((3, 3), (1, 1), (1, 1), (1, 1), 1) and conv.padding_mode == "zeros"
        return plain and min(conv.in_channels, conv.out_channels) >= LEAST_CHANNELS

    @cached_property
    def kernels(self) -> Tensor:
        """(36, inputs, outputs)"""
        weights = self.weight.permute(2, 3, 1, 0).reshape(9, -1)
        return (_transforms()[1] @ weights).view(-1, self.in_channels, self.out_channels)

    def forward(self, input: Tensor) -> Tensor:
        count, (height, width) = len(input), input.shape[-2:]
        rows, columns = -(-height // TILE), -(-width // TILE)
        few = count * rows * columns < LEAST_TILES
        ragged = rows * columns * TILE**2 > MOST_PADDED * height * width
        if few or ragged or input.dtype != torch.float32 or not _cpu_inference(input):
            return super().forward(input)
        of_inputs, _, of_outputs = _transforms()
        margins = (0, 0, 1, columns * TILE + 1 - width, 1, rows * TILE + 1 - height)
        tiles = pad(input.permute(0, 2, 3, 1), margins)
        tiles = tiles.unfold(1, TILE + 2, TILE).unfold(2, TILE + 2, TILE)
        out = input.new_empty(count, rows, TILE, columns, TILE, self.out_channels)
        step = max(1, MOST_TILES // (rows * columns))
        for sources, targets in zip(tiles.split(step), out.split(step), strict=True):
            sources = of_inputs @ sources.permute(4, 5, 0, 1, 2, 3).reshape(len(of_inputs), -1)
            products = sources.unflatten(1, (-1, self.in_channels)) @ self.kernels
            if self.bias is not None:
                products[0] += self.bias  # The point (1, 1) counts once in every output.
            targets = targets.permute(2, 4, 0, 1, 3, 5)
            targets.copy_((of_outputs @ products.flatten(1)).view_as(targets))
        out = out.view(count, rows * TILE, columns * TILE, -1)[:, :height, :width]
        return out.contiguous().permute(0, 3, 1, 2)


@cache
def _transforms() -> list[Tensor]:
    """For flattened tiles: of the inputs (36, 36), the kernels (36, 9), the outputs (16, 36)."""

    def evaluation(terms: int) -> Tensor:
        finite = torch.tensor(POINTS, dtype=torch.float64)[:, None] ** torch.arange(terms)
        return torch.cat([finite, torch.eye(terms)[-1:]])

    sides = evaluation(TILE + 2).inverse().T, evaluation(3), evaluation(TILE).T
    return [torch.kron(side.contiguous(), side.contiguous()).float() for side in sides]


class SeparableMaxPool(nn.MaxPool2d):
    """Maxima down the columns, then along the rows. torch's layer also finds where each lies."""

    kernel_size: int
    stride: int
    padding: int

    @staticmethod
    def suits(pool: nn.MaxPool2d) -> bool:
        square = all(type(each) is int for each in (pool.kernel_size, pool.stride, pool.padding))
        return square and pool.dilation == 1 and not pool.return_indices

    def forward(self, input: Tensor) -> Tensor:
        plain, stride = super().forward, self.stride
        if _cpu_inference(input):
            sides = plain(input[:0]).shape[2:]
            # Each window starts from its first place that would exist without padding.
            if all((n - 1) * stride < side for n, side in zip(sides, input.shape[2:], strict=True)):
                return self._along(self._along(input, 2, sides[0]), 3, sides[1])
        maxima: Tensor = plain(input)
        return maxima

    def _along(self, maps: Tensor, axis: int, count: int) -> Tensor:
        lines, stride = maps.movedim(axis, 0), self.stride
        maxima = lines[::stride][:count].clone()
        for shift in {*range(-self.padding, self.kernel_size - self.padding)} - {0}:
            first = max(0, -(shift // stride))
            others = lines[first * stride + shift :: stride][: max(0, count - first)]
            reached = maxima[first : first + len(others)]
            torch.maximum(reached, others, out=reached)
        return maxima.movedim(0, axis)
