"""Layers that several heads use."""

from collections.abc import Sequence
from itertools import pairwise

from torch import nn


def standardiser(width: int) -> nn.BatchNorm1d:
    """Puts any encoder's output on one scale, so that one learning rate serves them all."""
    return nn.BatchNorm1d(width, eps=1e-3, affine=False)


def predictor(inputs: int, hidden: Sequence[int], classes: int) -> nn.Sequential:
    """The label predictor: linear, or with hidden layers."""
    layers = nn.Sequential()
    for before, after in pairwise([inputs, *hidden]):
        layers.extend([nn.Linear(before, after), nn.LeakyReLU()])
    return layers.append(nn.Linear([inputs, *hidden][-1], classes))
