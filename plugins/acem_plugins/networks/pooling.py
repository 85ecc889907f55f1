"""Max-pooling for inference on a CPU."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool1d

from acem_plugins.networks.processor import cpu_inference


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
        if cpu_inference(input):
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
