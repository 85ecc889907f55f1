"""Coloured outlines and their letters, on a photo."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image, ImageDraw

from acem_core.explaining.account import MARKS, Reason
from acem_core.pictures.lettering import INK, Colour, width, write

PALETTE: tuple[Colour, ...] = (
    (255, 176, 0),
    (56, 189, 248),
    (244, 114, 182),
    (52, 211, 153),
    (180, 155, 255),
    (255, 122, 69),
)
"""Light enough to stand out on a photo, and to carry a dark letter."""
UNMARKED: Colour = (148, 163, 184)
RADIUS = 11
SMOOTHING = 2
"""Pillow draws lines without anti-aliasing, so they are drawn this much larger and reduced."""


def colour_of(mark: str) -> Colour:
    return PALETTE[MARKS.index(mark)] if mark else UNMARKED


def marked_photo(photo: Image.Image, reasons: Sequence[Reason]) -> Image.Image:
    marked = [reason for reason in reasons if reason.mark]
    layer = Image.new("RGBA", (photo.width * SMOOTHING, photo.height * SMOOTHING))
    pen = ImageDraw.Draw(layer)
    for reason in reversed(marked):
        for loop in reason.outline:
            points = (np.array(loop + loop[:2]) * layer.size).ravel().tolist()
            pen.line(points, (*INK, 170), 4 * SMOOTHING + 1)
            pen.line(points, colour_of(reason.mark), 2 * SMOOTHING + 1)
    layer, result = layer.reduce(SMOOTHING), photo.copy()
    result.paste(layer, mask=layer)
    for reason in marked:
        centre = np.clip(np.multiply(reason.anchor, photo.size), RADIUS, None)
        x, y = np.minimum(centre, np.subtract(photo.size, RADIUS + 1)).astype(int).tolist()
        badge(result, (x, y), reason.mark)
    return result


def badge(picture: Image.Image, centre: tuple[int, int], mark: str) -> None:
    disc = _disc(mark)
    picture.paste(disc, (centre[0] - RADIUS, centre[1] - RADIUS), disc)


@cache
def _disc(mark: str) -> Image.Image:
    side = 8 * RADIUS
    disc = Image.new("RGBA", (side, side))
    ImageDraw.Draw(disc).ellipse((0, 0, side - 1, side - 1), colour_of(mark), INK, 4)
    write(disc, ((side - width(mark, 52, True)) / 2, 11), mark, 52, bold=True)
    return disc.reduce(4)
