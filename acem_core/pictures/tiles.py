"""Small square pictures of a region, set side by side."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

from acem_core.arrays import Bools

TILE = 112
OUTLINE = (255, 214, 10)
DIMMING, RIM = 72, 190
"""How much darker the surroundings and the outline's rim are, out of 255."""


def tile(image: Image.Image, mask: Bools | None, length: int = TILE) -> Image.Image:
    """The region, outlined in its dimmed surroundings; without a mask, the whole image."""
    if mask is None or not mask.any():
        return ImageOps.pad(image, (length, length), color="white")
    framed = _focus(mask)
    rows, columns = np.flatnonzero(framed.any(1)), np.flatnonzero(framed.any(0))
    scale = np.array(image.size) / mask.shape[::-1]
    low = np.array([columns[0], rows[0]]) * scale
    high = np.minimum(np.array([columns[-1] + 1, rows[-1] + 1]) * scale, image.size)
    side = np.minimum(max(1.5 * (high - low).max(), 0.25 * min(image.size)), image.size)
    side = np.maximum(np.minimum(side, side.min()), high - low)
    corner = np.clip((low + high - side) / 2, 0, image.size - side)
    width, height = np.maximum(np.rint(length * side / side.max()), 1).astype(int).tolist()
    box = np.concatenate([corner, np.minimum(corner + side, image.size)])
    view = image.resize((width, height), Image.Resampling.BICUBIC, tuple(box), reducing_gap=2)
    on_grid = np.minimum(box / np.tile(scale, 2), np.tile(mask.shape[::-1], 2))
    soft = Image.fromarray(mask.astype(np.uint8) * 255)
    soft = soft.resize(view.size, Image.Resampling.BILINEAR, tuple(on_grid))
    inside = np.asarray(soft) >= 128
    outlined = _grown(inside)
    # A dark rim keeps the outline visible on yellow petals.
    shade = np.where(_grown(outlined), RIM, DIMMING).astype(np.uint8) * ~inside
    view.paste("black", mask=Image.fromarray(shade))
    view.paste(OUTLINE, mask=Image.fromarray(outlined & ~inside))
    return ImageOps.pad(view, (length, length), color="white")


def _focus(mask: Bools) -> Bools:
    """Of a scattered region, its largest piece: a view of all of it would show only specks."""
    pieces, _ = ndimage.label(mask, np.ones((3, 3)))
    largest: Bools = mask & (pieces == np.bincount(pieces[mask]).argmax())
    return largest


def _grown(mask: Bools) -> Bools:
    padded = np.pad(mask, 1)
    rows = padded[:-2] | padded[1:-1] | padded[2:]
    return rows[:, :-2] | rows[:, 1:-1] | rows[:, 2:]


def strip(tiles: Sequence[Image.Image]) -> bytes:
    """A JPEG of the tiles in a row."""
    content = io.BytesIO()
    Image.fromarray(np.concatenate([np.asarray(each) for each in tiles], axis=1)).save(
        content, "JPEG", quality=82
    )
    return content.getvalue()
