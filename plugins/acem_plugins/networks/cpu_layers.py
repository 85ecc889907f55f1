"""Quicker forms of the two layers that cost a convolutional network most on a CPU."""

from functools import cache, cached_property
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool1d, pad

POINTS = {
    4: (1.0, 0.0, -1.0, 0.5, -2.0),
    7: (1.0, -1.0, 0.25, -0.25, 0.71875, -0.71875, 2.34375, -2.34375),
}
"""By the side of a tile of outputs: where Winograd's polynomials are evaluated, besides infinity.
These keep rounding errors low."""
LEAST_CHANNELS = 32
MOST_KERNEL_VALUES = 10_000_000
"""Of one layer, once transformed for a tile."""
KERNEL_COST = 12
"""Fetching the transformed kernels takes as long as applying them to this many tiles."""
LEAST_GAIN = 2.2
"""With multiplications cut by less than this, the transforms cost more than they save."""
MOST_PRODUCTS = 2_100_000
"""Held at a time, unless one image has more, so that they stay in the processor's cache."""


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
    """A 3x3 convolution with a quarter or a fifth of the multiplications, by Winograd's method.
    Only in float32: its transforms would magnify the rounding errors of half precision."""

    @staticmethod
    def suits(conv: nn.Conv2d) -> bool:
        form = conv.kernel_size, conv.stride, conv.padding, conv.dilation, conv.groups
        plain = form == ((3, 3), (1, 1), (1, 1), (1, 1), 1) and conv.padding_mode == "zeros"
        return plain and min(conv.in_channels, conv.out_channels) >= LEAST_CHANNELS

    @cached_property
    def kernels(self) -> dict[int, Tensor]:
        """(points, inputs, outputs) for each tile that has been used."""
        return {}

    def forward(self, input: Tensor) -> Tensor:
        tile = self._best_tile(input)
        if tile is None:
            return super().forward(input)
        (count, _, height, width), side = input.shape, tile + 2
        rows, columns = -(-height // tile), -(-width // tile)
        of_inputs, of_kernels, of_outputs = _transforms(tile)
        if tile not in self.kernels:
            kernels = _both_ways(of_kernels, self.weight.permute(2, 3, 1, 0))
            self.kernels[tile] = kernels.flatten(0, 1)
        margins = (0, 0, 1, columns * tile + 1 - width, 1, rows * tile + 1 - height)
        tiles = pad(input.permute(0, 2, 3, 1), margins).unfold(1, side, tile).unfold(2, side, tile)
        out = input.new_empty(count, rows, tile, columns, tile, self.out_channels)
        step = max(1, MOST_PRODUCTS // (rows * columns * side**2 * self.out_channels))
        for sources, targets in zip(tiles.split(step), out.split(step), strict=True):
            sources = _both_ways(of_inputs, sources.permute(4, 5, 0, 1, 2, 3))
            products = sources.view(side**2, -1, self.in_channels) @ self.kernels[tile]
            if self.bias is not None:
                products[0] += self.bias  # The point (1, 1) counts once in every output.
            targets = targets.permute(2, 4, 0, 1, 3, 5)
            targets.copy_(_both_ways(of_outputs, products.view(side, side, -1)).view_as(targets))
        out = out.view(count, rows * tile, columns * tile, -1)[:, :height, :width]
        return out.contiguous().permute(0, 3, 1, 2)

    def _best_tile(self, maps: Tensor) -> int | None:
        if maps.dtype != torch.float32 or not _cpu_inference(maps):
            return None
        count, _, height, width = maps.shape
        costs: dict[int | None, float] = {None: 9 * count * height * width / LEAST_GAIN}
        for tile in POINTS:
            points, tiles = (tile + 2) ** 2, count * -(-height // tile) * -(-width // tile)
            if points * self.in_channels * self.out_channels <= MOST_KERNEL_VALUES:
                costs[tile] = points * (tiles + KERNEL_COST)
        return min(costs, key=costs.__getitem__)


@cache
def _transforms(tile: int) -> list[Tensor]:
    """Along one side of a tile: of the inputs, the kernels and the outputs."""

    def evaluation(terms: int) -> Tensor:
        finite = torch.tensor(POINTS[tile], dtype=torch.float64)[:, None] ** torch.arange(terms)
        return torch.cat([finite, torch.eye(terms)[-1:]])

    matrices = evaluation(tile + 2).inverse().T, evaluation(3), evaluation(tile).T
    return [matrix.float().contiguous() for matrix in matrices]


def _both_ways(matrix: Tensor, squares: Tensor) -> Tensor:
    """(m, m, ...) from an (m, n) matrix, applied along the first two axes of (n, n, ...)."""
    m, n = matrix.shape
    halfway = (matrix @ squares.reshape(n, -1)).view(m, n, -1)
    return matrix.expand(m, m, n).bmm(halfway).view(m, m, *squares.shape[2:])


class SeparableMaxPool(nn.MaxPool2d):
    """Maxima down the columns, then along the rows. torch's layer also finds where each lies."""

    kernel_size: int
    stride: int
    padding: int

    @staticmethod
    def suits(pool: nn.MaxPool2d) -> bool:
        square = all(type(each) is int for each in (pool.kernel_size, pool.stride, pool.padding))
        return square and pool.kernel_size != 1 and pool.dilation == 1 and not pool.return_indices

    def forward(self, input: Tensor) -> Tensor:
        if _cpu_inference(input):
            form = self.kernel_size, self.stride, self.padding, self.ceil_mode
            down, across = (_windows(side, *form) for side in input.shape[2:])
            if down and across:
                return _maxima(_maxima(input, 2, down), 3, across)
        maxima: Tensor = super().forward(input)
        return maxima


class _Windows(NamedTuple):
    """Along one axis."""

    anchors: slice
    """Where each window would start without padding."""
    places: list[tuple[slice, slice]]
    """For each other place in a window: the windows in which it is no padding, and where it is."""


@cache
def _windows(side: int, size: int, stride: int, padding: int, ceil: bool) -> _Windows | None:
    """None if the last window has no anchor."""
    count = max_pool1d(torch.empty(1, side), size, stride, padding, ceil_mode=ceil).shape[1]
    if (count - 1) * stride >= side:
        return None
    places = []
    for shift in {*range(-padding, size - padding)} - {0}:
        first = max(0, -(shift // stride))
        lines = range(side)[first * stride + shift :: stride][: max(0, count - first)]
        places.append((slice(first, first + len(lines)), slice(lines.start, lines.stop, stride)))
    return _Windows(slice(0, count * stride, stride), places)


def _maxima(maps: Tensor, axis: int, windows: _Windows) -> Tensor:
    lines = maps.transpose(0, axis)
    anchors = lines[windows.anchors]
    maxima = torch.empty_like(anchors)
    (reached, others), *rest = windows.places
    torch.maximum(anchors[reached], lines[others], out=maxima[reached])
    for edge in (slice(reached.start), slice(reached.stop, None)):
        if range(len(anchors))[edge]:
            maxima[edge] = anchors[edge]
    for reached, others in rest:
        maxima[reached].clamp_min_(lines[others])
    return maxima.transpose(0, axis)
