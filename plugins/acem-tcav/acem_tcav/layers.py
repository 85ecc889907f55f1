"""Choosing an inner layer, and seeing its output as a map."""

import math
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor

from acem_core.api import AcemError, BlackBox, Size


def inner_layer(blackbox: BlackBox, size: Size) -> str:
    """Three quarters along the outermost level of the encoder that has several stages. Behind a
    linear probe, the last layer's gradient is the same for all images: every score is 0 or 1."""
    outputs: dict[str, Tensor] = {}

    def record(name: str, module: torch.nn.Module, inputs: object, output: object) -> None:
        if isinstance(output, Tensor) and output.ndim > 2 and output.requires_grad:
            outputs[name] = output

    with ExitStack() as hooks, torch.enable_grad():
        for name, module in blackbox.layers().items():
            hooks.enter_context(module.register_forward_hook(partial(record, name)))
        image = torch.zeros(1, 3, *size, device=blackbox.device, requires_grad=True)
        score = blackbox(image.clone()).logits.sum()
    # A network with a classifier of its own runs on past the layer that the head reads.
    slopes = torch.autograd.grad(score, [image, *outputs.values()], allow_unused=True)[1:]
    ran = [name for name, slope in zip(outputs, slopes, strict=True) if slope is not None]
    if not ran:
        raise AcemError("tcav: the encoder has no inner layer with a feature map.")
    weighted = [name for name in ran if list(blackbox.layers()[name].parameters())] or ran
    levels = [[name for name in weighted if name.count(".") == depth] for depth in range(4)]
    stages = next((level for level in levels if len(level) >= 4), max(levels, key=len) or ran)
    return stages[max(0, 3 * len(stages) // 4 - 1)]


def as_map(output: Tensor, size: Size) -> Tensor:
    """(B, D, h, w) from a layer's maps or tokens. A transformer's own tokens come first."""
    if output.ndim == 4:
        return output
    if output.ndim != 3:
        raise AcemError("tcav: that layer has no positions. Name an earlier one, or method=ace.")
    for patch in range(1, min(size) + 1):
        rows, columns = (max(1, round(side / patch)) for side in size)
        if 0 <= output.shape[1] - rows * columns <= min(8, math.isqrt(output.shape[1]) + 1):
            return output[:, -rows * columns :].mT.reshape(len(output), -1, rows, columns)
    raise AcemError(f"tcav: cannot lay {output.shape[1]} tokens over the image. Try method=ace.")
