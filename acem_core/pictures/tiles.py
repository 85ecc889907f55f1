"""Small square pictures of a region, set side by side."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageChops, ImageFilter, ImageOps

from acem_core.arrays import Bools

TILE = 112
OUTLINE = (255, 214, 10)


def tile(image: Image.Image, mask: Bools | None) -> Image.Image:
    """The region, outlined in its dimmed surroundings; without a mask, the whole image."""
    if mask is None or not mask.any():
        return ImageOps.pad(image, (TILE, TILE), color="white")
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    scale = np.array(image.size) / mask.shape[::-1]
    low = np.array([columns[0], rows[0]]) * scale
    high = np.array([columns[-1] + 1, rows[-1] + 1]) * scale
    side = np.minimum(max(1.5 * (high - low).max(), 0.25 * min(image.size)), image.size)
    side = np.maximum(np.minimum(side, side.min()), high - low)
    corner = np.clip((low + high - side) / 2, 0, image.size - side)
    width, height = np.maximum(np.rint(TILE * side / side.max()), 1).astype(int).tolist()
    box = np.concatenate([corner, np.minimum(corner + side, image.size)])
    view = image.resize((width, height), Image.Resampling.BICUBIC, tuple(box), reducing_gap=2)
    on_grid = np.minimum(box / np.tile(scale, 2), np.tile(mask.shape[::-1], 2))
    soft = Image.fromarray(mask.astype(np.uint8) * 255)
    soft = soft.resize(view.size, Image.Resampling.BILINEAR, tuple(on_grid))
    inside = soft.point(lambda value: 255 * (value >= 128))
    view = Image.composite(view, view.point(lambda value: int(value * 0.55)), inside)
    view.paste(OUTLINE, mask=ImageChops.subtract(inside.filter(ImageFilter.MaxFilter(3)), inside))
    return ImageOps.pad(view, (TILE, TILE), color="white")


def strip(tiles: Sequence[Image.Image]) -> bytes:
    """A JPEG of the tiles in a row."""
    content = io.BytesIO()
    Image.fromarray(np.concatenate(tiles, axis=1)).save(content, "JPEG", quality=82)
    return content.getvalue()
