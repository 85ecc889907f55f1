"""3x3 convolutions with a quarter or a fifth of the multiplications, for inference on a CPU."""

from functools import cache, cached_property

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from acem_plugins.networks.processor import bfloat16_without_amx, cpu_inference

POINTS = {
    4: (1.0, 0.0, -1.0, 0.5, -2.0),
    7: (1.0, -1.0, 0.25, -0.25, 0.71875, -0.71875, 2.34375, -2.34375),
}
"""By the side of a tile of outputs: where Winograd's polynomials are evaluated, besides infinity.
These keep rounding errors low. Only the smaller tile's transforms are exact in bfloat16."""
LEAST_CHANNELS = 32
MOST_KERNEL_VALUES = 10_000_000
"""Of one layer, once transformed for a tile."""
KERNEL_COST = 12
"""Fetching the transformed kernels takes as long as applying them to this many tiles."""
LEAST_GAIN = 2.2
"""With multiplications cut by less than this, the transforms cost more than they save."""
LEAST_BFLOAT16_SIDE, LEAST_BFLOAT16_KERNELS = 28, 64 * 192
"""Smaller maps and narrower layers gain no time in bfloat16."""
MOST_PRODUCTS = {torch.float32: 2_100_000, torch.bfloat16: 1_400_000}
"""Held at a time, unless one image has more, so that they stay in the processor's cache."""


class WinogradConv(nn.Conv2d):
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
        tile = self._best_tile(input) if cpu_inference(input) else None
        if tile is None:
            return super().forward(input)
        (count, _, height, width), side = input.shape, tile + 2
        rows, columns = -(-height // tile), -(-width // tile)
        of_inputs, of_kernels, of_outputs = _transforms(tile)
        if tile not in self.kernels:
            kernels = of_kernels(self.weight.float().permute(2, 3, 1, 0))
            self.kernels[tile] = kernels.flatten(0, 1).to(input.dtype)
        margins = (0, 0, 1, columns * tile + 1 - width, 1, rows * tile + 1 - height)
        tiles = pad(input.permute(0, 2, 3, 1), margins).unfold(1, side, tile).unfold(2, side, tile)
        out = input.new_empty(count, rows, tile, columns, tile, self.out_channels)
        step = max(1, MOST_PRODUCTS[input.dtype] // (rows * columns * side**2 * self.out_channels))
        for sources, targets in zip(tiles.split(step), out.split(step), strict=True):
            sources = of_inputs(sources.permute(4, 5, 0, 1, 2, 3))
            products = sources.view(side**2, -1, self.in_channels) @ self.kernels[tile]
            if self.bias is not None:
                products[0] += self.bias  # The point (1, 1) counts once in every output.
            targets = targets.permute(2, 4, 0, 1, 3, 5)
            targets.copy_(of_outputs(products.view(side, side, -1)).view_as(targets))
        out = out.view(count, rows * tile, columns * tile, -1)[:, :height, :width]
        return out.contiguous().permute(0, 3, 1, 2)

    def _best_tile(self, maps: Tensor) -> int | None:
        count, _, height, width = maps.shape
        kernels = self.in_channels * self.out_channels
        if maps.dtype != torch.float32:
            # Whatever the batch's size, or an image's rounding would depend on its company.
            large = min(height, width) >= LEAST_BFLOAT16_SIDE and kernels >= LEAST_BFLOAT16_KERNELS
            return 4 if large and bfloat16_without_amx(maps) else None
        costs: dict[int | None, float] = {None: 9 * count * height * width / LEAST_GAIN}
        for tile in POINTS:
            points, tiles = (tile + 2) ** 2, count * -(-height // tile) * -(-width // tile)
            if points * kernels <= MOST_KERNEL_VALUES:
                costs[tile] = points * (tiles + KERNEL_COST)
        return min(costs, key=costs.__getitem__)


class _Transform:
    """An (m, n) matrix, applied along the first two axes of (n, n, ...) to give (m, m, ...)."""

    def __init__(self, matrix: Tensor) -> None:
        self.matrix = matrix.float().contiguous()
        self.both_ways = torch.kron(self.matrix, self.matrix).bfloat16()

    def __call__(self, squares: Tensor) -> Tensor:
        m, n = self.matrix.shape
        if squares.dtype == torch.bfloat16:  # One product rounds once, and is quicker here.
            out = self.both_ways @ squares.reshape(n * n, -1)
        else:
            halfway = (self.matrix @ squares.reshape(n, -1)).view(m, n, -1)
            out = self.matrix.expand(m, m, n).bmm(halfway)
        return out.view(m, m, *squares.shape[2:])


@cache
def _transforms(tile: int) -> list[_Transform]:
    """Of the inputs, the kernels and the outputs."""
    points = torch.tensor(POINTS[tile], dtype=torch.float64)[:, None]

    def evaluation(terms: int) -> Tensor:
        return torch.cat([points ** torch.arange(terms), torch.eye(terms)[-1:]])

    # Lagrange's denominators go to the kernels, which leaves the inputs short binary fractions.
    denominators = pad((points - points.T).fill_diagonal_(1).prod(1), (0, 1), value=1)[:, None]
    of_inputs = (evaluation(tile + 2).inverse().T * denominators).round(decimals=12)
    return [_Transform(m) for m in (of_inputs, evaluation(3) / denominators, evaluation(tile).T)]
