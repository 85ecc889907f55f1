"""Noticing that a plugin's component no longer computes what a saved model was trained with.

The model keeps the component's answer to a fixed pattern. That is asked for again only if the
plugin's files have changed, so another processor's rounding alone cannot lock a model out.
"""

from collections.abc import Callable
from contextlib import suppress
from math import prod

import numpy as np
import torch
from torch import Tensor

from acem_core.arrays import Floats, Pixels, Size
from acem_core.components.kinds import Segmenter
from acem_core.features.batch import Features
from acem_core.features.network import Network, as_input
from acem_core.features.preparation import masks_of
from acem_core.features.readout import resize_masks
from acem_core.heads.bottleneck import Bottleneck

Probe = Callable[[], list[Tensor]]

TOLERANCE = 0.05
SAMPLES = 256
"""Kept of each output."""


def of_segmenter(segmenter: Segmenter, size: Size) -> list[Tensor]:
    """How many masks each two of 64 points share, which the masks' order does not change."""
    points = (resize_masks(masks_of(segmenter, image), (8, 8)) for image in _images(size))
    inside = [torch.tensor(each).flatten(1).float() for each in points]
    return [each.T @ each for each in inside]


def of_network(network: Network, size: Size) -> list[Tensor]:
    device = next(network.parameters(), torch.empty(0)).device
    return list(network.eval()(as_input(_images(size)[:1], device))[:2])


def of_head(module: Bottleneck) -> list[Tensor]:
    shape, images, segments = module.shape, 4, 16
    features = Features(
        image=_pattern(images, shape.image),
        logits=_pattern(images, shape.classes),
        segments=_pattern(images, segments, shape.segment),
        whole=_pattern(images, shape.whole),
        salience=_pattern(images, segments),
        areas=torch.full((images, segments), 1 / segments),
        positions=_pattern(images, segments, 2).abs(),
    )
    detection = module.detect(features)
    return [detection.logits, module.classify(detection)]


def answer(probe: Probe) -> Floats:
    """(outputs, SAMPLES)"""
    with torch.no_grad():
        outputs = [each.float().nan_to_num(0, 0, 0).flatten().cpu().numpy() for each in probe()]
    return np.stack([np.resize(each[:: len(each) // SAMPLES + 1], SAMPLES) for each in outputs])


def steady_answer(probe: Probe) -> Floats | None:
    """None for a component that cannot take the pattern, or answers at random."""
    with suppress(Exception):
        if agree(first := answer(probe), answer(probe)):
            return first
    return None


def agree(saved: Floats, now: Floats) -> bool:
    gaps, sizes = (np.linalg.norm(each, axis=1) for each in (now - saved, saved))
    return bool((gaps <= TOLERANCE * sizes).all())


def _pattern(*shape: int) -> Tensor:
    return torch.arange(prod(shape), dtype=torch.float64).square().cos().view(shape).float()


def _images(size: Size) -> Pixels:
    """Two, of coloured tiles of which about half are black."""
    tiles = _pattern(2, 7, 7, 4).numpy()
    colours = (127 * (1 + tiles[..., :3]) * (tiles[..., 3:] > 0)).astype(np.uint8)
    rows, columns = (np.arange(side) * 7 // side for side in size)
    return np.ascontiguousarray(colours[:, rows][:, :, columns])
