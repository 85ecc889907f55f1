"""From a mask on the segmenter's coarse grid to a region of the original image."""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image
from skimage.measure import find_contours

from acem_core.arrays import Bools, Pixels
from acem_core.explaining.account import Outline

TRACED, POINTS = 64, 120
"""An outline is traced on at least this many cells across, and keeps at most this many points."""
STEP = 0.028
"""About the radius of a label, as a share of the photo."""


@dataclass(frozen=True)
class Region:
    """In the pixels of the original image, turned upright."""

    mask: Bools = field(repr=False)
    """(height, width)"""
    box: tuple[int, int, int, int]
    """Left, top, right and bottom, as `PIL.Image.crop` takes them."""


def enlarge(mask: Bools, size: tuple[int, int]) -> Region | None:
    """`size` is a width and a height. None if the image is too small to keep any of the mask."""
    full = _interpolated(mask, size) >= 128
    box = Image.fromarray(full).getbbox()
    return Region(full, box) if box else None


def outline(mask: Bools) -> Outline:
    """The edge of what `enlarge` gives, the longest loop first."""
    shape = np.multiply(mask.shape, -(-TRACED // max(mask.shape)))
    soft = np.pad(_interpolated(mask, (shape[1], shape[0])), 1)
    loops = []
    for loop in find_contours(soft, 127.5):
        # Averaging neighbours takes the grid's staircase out of the line.
        points = (np.roll(loop[:-1], 1, 0) + 2 * loop[:-1] + np.roll(loop[:-1], -1, 0)) / 4
        fractions = ((points[:: 1 + len(points) // POINTS] - 0.5) / shape).round(3)
        loops.append((len(loop), [(x, y) for y, x in fractions.tolist()]))
    return [loop for _, loop in sorted(loops, reverse=True)]


def anchors(outlines: list[Outline]) -> list[tuple[float, float]]:
    """A point for each outline's label: just outside it, and clear of the others and theirs."""
    loops = [np.array(each[0]) for each in outlines]
    chosen: list[tuple[float, float]] = []
    for loop in loops:
        outward = loop - loop.mean(0)
        places = loop + STEP * outward / np.linalg.norm(outward, axis=1)[:, None].clip(1e-6)
        places = places.clip(STEP, 1 - STEP)
        merit = -places[:, 1] / 100
        for others, weight in [*((each, 1) for each in loops), *(([at], 3) for at in chosen)]:
            distances = np.linalg.norm(places[:, None] - np.array(others), axis=2).min(1)
            merit += weight * np.minimum(distances, 4 * STEP)
        x, y = places[merit.argmax()].round(3).tolist()
        chosen.append((x, y))
    return chosen


def _interpolated(mask: Bools, size: tuple[int, int]) -> Pixels:
    picture = Image.fromarray(mask.astype(np.uint8) * 255)
    return np.asarray(picture.resize(size, Image.Resampling.BILINEAR))
