"""The two ways of turning masks into segment features, written once for all spaces."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from acem_core.arrays import Bools, Pixels, Size

FILL = 117
"""ACE's grey, for the pixels of a patch that lie outside its segment."""


def pool(feature_map: Tensor, masks: Tensor) -> Tensor:
    """The mean of (B, D, h, w) features under each of (B, S, H, W) float masks: (B, S, D)."""
    rows = _overlap(feature_map.shape[2], masks.shape[2]).to(masks.device)
    columns = _overlap(feature_map.shape[3], masks.shape[3]).to(masks.device)
    weights = (rows @ masks @ columns.T).flatten(2)
    weights /= weights.sum(2, keepdim=True).clamp(min=1e-12)
    return weights @ feature_map.flatten(2).transpose(1, 2).float()


def geometry(masks: Tensor) -> tuple[Tensor, Tensor]:
    """Of (..., H, W) float masks: the share of the image each covers, and its centre's x and y."""
    by_column, by_row = masks.sum(-2), masks.sum(-1)
    count = by_row.sum(-1)
    moments = [
        profile @ ((torch.arange(side, device=masks.device) + 0.5) / side)
        for profile, side in ((by_column, masks.shape[-1]), (by_row, masks.shape[-2]))
    ]
    area = count / (masks.shape[-1] * masks.shape[-2])
    return area, torch.stack(moments, -1) / count.clamp(min=1)[..., None]


def cut_patch(image: Pixels, mask: Bools, size: Size) -> Pixels:
    """A segment alone on grey, cropped to its bounding box and stretched to `size`."""
    mask = resize_masks(mask, (image.shape[0], image.shape[1]))
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    patch = np.where(mask[box][..., None], image[box], np.uint8(FILL))
    # On bytes and with antialiasing, this is Pillow's bicubic filter, at seven times its speed.
    planes = torch.from_numpy(patch)[None].permute(0, 3, 1, 2)
    return interpolate(planes, size, mode="bicubic", antialias=True)[0].permute(1, 2, 0).numpy()


def resize_masks(masks: Bools, size: Size) -> Bools:
    """(..., h, w) masks on another grid, by nearest neighbour."""
    for axis, side in zip((-2, -1), size, strict=True):
        if masks.shape[axis] != side:
            masks = masks.take((2 * np.arange(side) + 1) * masks.shape[axis] // (2 * side), axis)
    return masks


@cache
def _overlap(coarse: int, fine: int) -> Tensor:
    """(coarse, fine) how much of the unit interval each pair of cells shares."""
    a, b = torch.linspace(0, 1, coarse + 1)[:, None], torch.linspace(0, 1, fine + 1)
    return (torch.minimum(a[1:], b[1:]) - torch.maximum(a[:-1], b[:-1])).clamp(min=0)
